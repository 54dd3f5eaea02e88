"""Multi-object tracking in 3D, and the memory of objects that are out of view."""
