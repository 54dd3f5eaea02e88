"""Trains the readout of the `semantic` preset."""
