"""Calibration and pixel coordinates."""
