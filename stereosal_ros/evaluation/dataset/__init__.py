"""Data set readers."""

from stereosal_ros.evaluation.dataset.reader import read_dataset

__all__ = ["read_dataset"]
