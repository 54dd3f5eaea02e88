"""Stereo pairs with ground truth, for the demo, tests and benchmarks."""
