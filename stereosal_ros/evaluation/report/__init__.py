"""Renders the results as tables, plots, an HTML report and CSV files."""
