"""The overlay and the summary figure."""
