"""Ground truth, metrics and statistics."""
