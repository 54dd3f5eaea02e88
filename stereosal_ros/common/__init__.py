"""Array types, the settings base class and diagnostics."""
