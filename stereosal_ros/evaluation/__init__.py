"""Scores saliency models against eye-tracking data, object masks and instance labels."""
