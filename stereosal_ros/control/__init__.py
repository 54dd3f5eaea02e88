"""The pan-tilt head controller. It does not import ROS."""
