"""Compiles the kernels ahead of their use, and in parallel."""
