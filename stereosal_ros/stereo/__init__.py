"""Disparity maps, from stereo matching or from a depth image."""
