"""Camera models, calibration files, validation and rectification."""
