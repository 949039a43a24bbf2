"""Identifiers: names that match whole, and also by the words inside them.

An identifier's whole term leaves out its separators, except those between digits. So `max_retry_count` is the same as
`maxRetryCount`, and `ADR-0012` as `ADR0012`, while `2.10.1` differs from `21.0.1`.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

from memoryhub.index.terms import SPACED, term_of

MAX_PIECES = 12
"""A run of letters that changes its case more often than this is a token or a hash."""

_DASH = r"\-\u2010"
_NAME = regex.compile(
    rf"""
      (?P<signed> \p{{Latin}}++\+\+(?![+\p{{Latin}}]) | \p{{Latin}}\#(?![{SPACED}\#]) )
    | (?P<dot> (?<![{SPACED}.)\]])\.(?=\p{{Latin}}{{2}}) )? (?P<run> {SPACED}++ (?: (?:[.{_DASH}]|_++) {SPACED}++ )*+ )
    """,
    regex.V1 | regex.VERBOSE,
)
_ASCII_SIGN = re.compile(r"[._-]\w|[A-Z\d](?<=\w\w)|\d[a-z]|[+#]")
"""ASCII without one of these has no identifier."""
_SEPARATOR = regex.compile(rf"[._{_DASH}]+")
_NOT_BETWEEN_DIGITS = regex.compile(rf"(?<!\d)[._{_DASH}]++|[._{_DASH}]++(?!\d)|^[vV](?=\d+\.\d)")
_INNER = [
    regex.compile(pattern, regex.V1)
    for pattern in (
        r"\d++(*SKIP)(?:\.\d++)++",  # the version in node-v2.10.1
        rf"\d++(*SKIP)(?:[{_DASH}]\d++)++",  # the date in backup-2026-03-04
        rf"\p{{L}}++(*SKIP)[{_DASH}]\d++(?!\.\d)",  # the ticket in ADR-0012-use-postgres
        rf"{SPACED}++(*SKIP)(?:_++{SPACED}++)++",  # the name in config.max_retry_count
        rf"{SPACED}++(*SKIP)(?:[_{_DASH}]++{SPACED}++)++",  # the host in kite-api.example.com
    )
]
_PIECE = regex.compile(r"\p{Lu}{2,}+s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|\d+")
_HASH = regex.compile(r"(?:[a-f]*+\d++){2}[a-f\d]*+|(?:\D*+\d++){3}.*", regex.IGNORECASE)
_PHRASE = regex.compile(rf"\p{{L}}++(?:[{_DASH}]\p{{L}}++)++")


class Identifier(NamedTuple):
    text: str
    start: int
    term: str
    """The term of the whole."""
    inner: list[str]
    """The terms of the shorter identifiers in it."""
    pieces: list[str]
    """The words in it that no separator sets apart, such as those of `parseUserConfig`."""

    @property
    def is_phrase(self) -> bool:
        """Whether it is only words with hyphens, which others may write with spaces."""
        return bool(_PHRASE.fullmatch(self.text))


def normalized(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def identifiers_in(text: str) -> Iterator[Identifier]:
    """`text` must be `normalized`."""
    if text.isascii() and not _ASCII_SIGN.search(text):
        return
    for found in _NAME.finditer(text):
        name = found[0]
        if name.isalpha() and (name.islower() or name.istitle()):
            continue
        if found["signed"]:
            yield Identifier(name, found.start(), term_of(name), [], [])
            continue
        run = found["run"]
        words = _SEPARATOR.split(run)
        pieces = [piece for word in words for piece in _pieces(word)]
        if len(words) > 1 or pieces or found["dot"]:
            term = _whole(run) if len(words) > 1 or not found["dot"] else term_of(name)
            inner = {_whole(each) for pattern in _INNER for each in pattern.findall(run)} if len(words) > 2 else set()
            if "NET" in words[1:] or (found["dot"] and words[0] == "NET"):  # as in ASP.NET
                inner.add(".net")
            yield Identifier(name, found.start(), term, sorted(inner - {term}), pieces)


def _whole(run: str) -> str:
    return term_of(_NOT_BETWEEN_DIGITS.sub("", run).replace("\u2010", "-"))


def _pieces(word: str) -> list[str]:
    pieces = _PIECE.findall(word)
    if not 1 < len(pieces) <= MAX_PIECES or _HASH.fullmatch(word):
        return []
    kept = [piece for piece in pieces if len(piece) > 1 or piece.isdigit()]
    # The digits of "k8s" and "S3" are no word, but those of "v2" are.
    return kept if pieces[0] in ("v", "V") or not all(map(str.isdigit, kept)) else []
