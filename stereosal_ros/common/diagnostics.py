"""A condition that is reported without stopping the processing."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """Programs compare `code`. `message` is for people: it names the cause and the fix, and may change."""

    code: str
    message: str


def join_messages(diagnostics: Iterable[Diagnostic]) -> str | None:
    """Return the messages as one line, or None if there are none."""
    return "; ".join(diagnostic.message for diagnostic in diagnostics) or None
