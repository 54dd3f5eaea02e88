"""Measures the disparity of single pixels on the input views, and withholds it unless it is verified."""
