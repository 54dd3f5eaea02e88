"""The `stereosal_gaze` node."""
