"""Formats lists of names for notes and errors."""

from collections.abc import Iterable

_MAX_LISTED_NAMES = 3


def abbreviate_names(names: Iterable[str]) -> str:
    """Join the first few names, and count the others."""
    names = list(names)
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
