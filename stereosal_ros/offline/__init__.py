"""Runs recordings and image files through the pipeline, without ROS."""
