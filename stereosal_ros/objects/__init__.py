"""Object detection, range estimation and tracking."""
