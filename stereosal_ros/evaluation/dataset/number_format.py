"""Infers whether the numbers of a table use a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

_DIGIT_GROUP = "[1-9][0-9]{0,2}"
#: Such as 1.420 or 1,420: three decimals in one locale, and thousands in the other.
_AMBIGUOUS = rf"[-+]?{_DIGIT_GROUP}[.,][0-9]{{3}}"
_GROUPING_SPACES = " '’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_REPEATED_GROUP = re.compile(r"[.,][0-9]{3}[.,]")
AMBIGUOUS_NUMBER = re.compile(_AMBIGUOUS)


def _create_number_pattern(decimal_separator: str, thousands_separator: str) -> str:
    groups = "|".join(f"(?:[{mark}][0-9]{{3}})+" for mark in thousands_separator + _GROUPING_SPACES)
    decimals = f"(?:[{decimal_separator}][0-9]*)?"
    return f"[-+]?(?=.*[0-9])(?:{_DIGIT_GROUP}(?:{groups}){decimals}|[0-9]*{decimals}(?:[eE][-+]?[0-9]+)?)"


_THOUSANDS_SEPARATORS = {".": ",", ",": "."}
_NUMBER_PATTERNS = {
    separator: re.compile(_create_number_pattern(separator, thousands_separator))
    for separator, thousands_separator in _THOUSANDS_SEPARATORS.items()
}
#: A line that is a number with that decimal separator only.
_EVIDENCE_PATTERNS = {
    separator: re.compile(rf"^(?=.*[.,])(?!{_AMBIGUOUS}$){pattern.pattern}$", re.MULTILINE)
    for separator, pattern in _NUMBER_PATTERNS.items()
}


def find_decimal_separators(cells: Iterable[str]) -> set[str]:
    """Return each of "." and "," for which a cell, such as 1,5 or 1.234.567, allows no other reading."""
    text = "\n".join(cells)
    # Searching for an absent separator would dominate the time to parse a large table.
    return {
        separator
        for separator, pattern in _EVIDENCE_PATTERNS.items()
        if (separator in text or _REPEATED_GROUP.search(text)) and pattern.search(text)
    }


def normalize_number(cell: str, decimal_separator: str) -> str:
    """Rewrite a number in Python's syntax. Return any other text unchanged."""
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER_PATTERNS[decimal_separator].fullmatch(cell):
        return cell
    separators = _THOUSANDS_SEPARATORS[decimal_separator] + _GROUPING_SPACES
    return cell.translate(str.maketrans(",", ".", separators))
