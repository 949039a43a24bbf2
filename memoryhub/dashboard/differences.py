"""What changed between two versions: word by word, and character by character in scripts without spaces."""

from difflib import SequenceMatcher
from itertools import takewhile

import regex

from memoryhub.index.terms import UNSPACED

TOKEN = regex.compile(rf"[\w--[{UNSPACED}]]+|\s+|.", regex.V1 | regex.DOTALL)
_CUT_WORD = regex.compile(r"^\S{1,20} ")

Part = tuple[str, str]
"""A tag, `del`, `ins` or none, and its text."""


def between(old: str, new: str, *, context: int, limit: int = 4000) -> list[Part]:
    """From `context` characters before the first change to as many after the last, or for `limit` characters."""
    before, after = TOKEN.findall(old), TOKEN.findall(new)
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    opening, ending = "".join(after[:head]), "".join(after[len(after) - tail :])
    gone, come = "".join(before[head : len(before) - tail]), "".join(after[head : len(after) - tail])
    if max(len(gone), len(come)) > limit:
        gone, come, ending = gone[:limit], come[:limit], "…"
    return [
        ("", opening if len(opening) <= context else f"…{_CUT_WORD.sub('', opening[-context:])}"),
        *_changes(TOKEN.findall(gone), TOKEN.findall(come)),
        ("", ending if len(ending) <= context else f"{ending[:context]}…"),
    ]


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _changes(before: list[str], after: list[str]) -> list[Part]:
    parts: list[Part] = []
    gone = come = ""
    # As junk, spaces start no match. Otherwise they would split each change, and take quadratic time.
    for operation, i, j, m, n in SequenceMatcher(str.isspace, before, after).get_opcodes():
        if operation == "equal":
            parts += [("del", gone), ("ins", come), ("", "".join(after[m:n]))]
            gone = come = ""
        else:
            gone, come = gone + "".join(before[i:j]), come + "".join(after[m:n])
    return [*parts, ("del", gone), ("ins", come)]
