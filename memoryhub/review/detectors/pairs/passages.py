"""Choosing which part of two texts to compare, so that long texts take no longer than short ones."""

from os.path import commonprefix
from typing import NamedTuple

import regex

MAX_PASSAGE = 600
MAX_TEXT = 20_000

_BREAK = r"[.!?](?=\s)|[。！？\n]"
_NEXT_BREAK = regex.compile(_BREAK)
_LAST_BREAK = regex.compile(_BREAK, regex.REVERSE)


class Passage(NamedTuple):
    older: str
    newer: str
    offset: int
    whole: bool


def differing(older: str, newer: str) -> Passage | None:
    """Short texts are compared whole, and long ones by the sentences that differ. None if those are too many."""
    longest = max(len(older), len(newer))
    if longest <= MAX_PASSAGE:
        return Passage(older, newer, 0, whole=True)
    if longest > MAX_TEXT or abs(len(older) - len(newer)) > MAX_PASSAGE:
        return None
    if older.casefold().split() == newer.casefold().split():
        return Passage(older[:MAX_PASSAGE], older[:MAX_PASSAGE], 0, whole=False)
    opening = len(commonprefix([older, newer]))  # noqa: RUF071 - these are not paths
    closing = len(commonprefix([older[opening:][::-1], newer[opening:][::-1]]))  # noqa: RUF071
    before, after = _LAST_BREAK.search(older, 0, opening), _NEXT_BREAK.search(older, len(older) - closing)
    start, rest = before.end() if before else 0, len(older) - after.end() if after else 0
    if longest - start - rest > MAX_PASSAGE:
        return None
    return Passage(older[start : len(older) - rest], newer[start : len(newer) - rest], start, whole=False)
