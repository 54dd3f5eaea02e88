"""The default model and its conspicuity maps."""
