"""The processing path that the node and replay share, and the content of each topic."""
