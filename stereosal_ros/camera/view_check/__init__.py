"""Checks that a stereo pair is rectified and not swapped."""
