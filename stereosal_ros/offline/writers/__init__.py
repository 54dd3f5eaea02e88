"""The output files of replay and of a single pair. Each stays readable if a run is interrupted."""
