"""Image directory and video readers."""
