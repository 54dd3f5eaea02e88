"""Uejima et al. 2023, as published."""
