"""Fits Wang's depth-contrast curve to gaze data."""
