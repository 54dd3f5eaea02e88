"""Reuse across motion: key frames are computed in full, and the frames between warp their results."""
