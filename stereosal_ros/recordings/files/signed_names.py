"""Distinguishes a minus sign in a file name from a hyphen."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_POSSIBLE_SIGN = re.compile(r"(?<!\d)[-+](?=\d)")
#: A decimal number after this is negative, since the hyphen has nothing to separate.
_CERTAIN_MINUS = re.compile(r"(?<![^_= ])-\d+\.\d")


class SignedName(NamedTuple):
    #: The file's stem without the signs of its numbers.
    stem: str
    #: The indices in `stem` at which negative numbers start.
    negative_indices: frozenset[int] = frozenset()

    def get_sign(self, index: int) -> int:
        return -1 if index in self.negative_indices else 1


def parse_signed_names(files: Sequence[Path]) -> dict[Path, SignedName]:
    """A hyphen is a sign if another name of `files` differs in having none or a plus there."""
    patterns = {_NUMBER.sub("*", file.stem) for file in files}
    return {file: _remove_signs(file.stem, patterns) for file in files}


def _remove_signs(stem: str, patterns: set[str]) -> SignedName:
    unsigned_stem, negative_indices = stem, set()
    for match in _POSSIBLE_SIGN.finditer(stem):
        prefix, suffix = stem[: match.start()], stem[match.end() :]
        variants = {_NUMBER.sub("*", prefix + sign + suffix) for sign in ("", "-", "+") if sign != match[0]}
        if variants & patterns or _CERTAIN_MINUS.match(stem, match.start()):
            index = len(unsigned_stem) - len(suffix) - 1
            unsigned_stem = unsigned_stem[:index] + suffix
            negative_indices.update([index] if match[0] == "-" else [])
    return SignedName(unsigned_stem, frozenset(negative_indices))
