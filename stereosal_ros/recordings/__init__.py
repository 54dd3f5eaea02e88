"""Bags, image directories and videos, each read as a stream of stamped images."""
