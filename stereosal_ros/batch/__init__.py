"""Jobs, checkpoints and executors."""
