"""JIT compilation, SIMD vectors, buffers, pyramids, resampling and threads."""
