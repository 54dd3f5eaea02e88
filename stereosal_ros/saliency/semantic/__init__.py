"""A learned conspicuity map: a small readout on a frozen backbone."""
