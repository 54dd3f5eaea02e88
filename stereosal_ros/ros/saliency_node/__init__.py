"""The `stereosal` node."""
