"""What changed between two versions of a text, word by word, or by character in scripts without spaces."""

from difflib import SequenceMatcher
from itertools import takewhile

import regex

from memoryhub.index.terms import UNSPACED

TOKEN = regex.compile(rf"[\w--[{UNSPACED}]]+|\s+|.", regex.V1 | regex.DOTALL)
_CUT_WORD = regex.compile(r"^\S{1,20} ")

Part = tuple[str, str]
"""An HTML tag (`del`, `ins`, or empty for unchanged text), and the text in it."""


def between(old: str, new: str, *, context: int, limit: int = 4000) -> list[Part]:
    """The changed stretch, cut to `limit` characters, with `context` unchanged characters on each side."""
    before, after = TOKEN.findall(old), TOKEN.findall(new)
    head = _common_prefix_length(before, after)
    tail = _common_prefix_length(before[head:][::-1], after[head:][::-1])
    opening, ending = "".join(after[:head]), "".join(after[len(after) - tail :])
    removed, added = "".join(before[head : len(before) - tail]), "".join(after[head : len(after) - tail])
    if max(len(removed), len(added)) > limit:
        removed, added, ending = removed[:limit], added[:limit], "…"
    return [
        ("", opening if len(opening) <= context else f"…{_CUT_WORD.sub('', opening[-context:])}"),
        *_changes(TOKEN.findall(removed), TOKEN.findall(added)),
        ("", ending if len(ending) <= context else f"{ending[:context]}…"),
    ]


def _common_prefix_length(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _changes(before: list[str], after: list[str]) -> list[Part]:
    parts: list[Part] = []
    removed = added = ""
    # Spaces are marked as junk, so they start no match. Otherwise they would split changes, in quadratic time.
    for operation, i, j, m, n in SequenceMatcher(str.isspace, before, after).get_opcodes():
        if operation == "equal":
            parts += [("del", removed), ("ins", added), ("", "".join(after[m:n]))]
            removed = added = ""
        else:
            removed, added = removed + "".join(before[i:j]), added + "".join(after[m:n])
    return [*parts, ("del", removed), ("ins", added)]
