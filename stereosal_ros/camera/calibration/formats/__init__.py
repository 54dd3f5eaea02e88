"""One parser for each calibration file format."""
