"""The camera's motion between frames."""
