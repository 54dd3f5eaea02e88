"""Messages to rectified pairs: synchronization, throttling, decoding, calibration and the view check."""
