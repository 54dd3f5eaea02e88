"""Plans and runs the jobs of an evaluation."""
