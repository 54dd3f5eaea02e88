"""Fits the depth curve, the AIM basis and the semantic readout."""
