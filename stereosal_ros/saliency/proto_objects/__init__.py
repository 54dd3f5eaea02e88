"""The proto-object channel of the paper presets, as published."""
