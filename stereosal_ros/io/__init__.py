"""Image, YAML and parameter files."""
