"""Finding the words that play a part in an order: who is spoken to, how, and what is asked for."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from memoryhub.review.detectors.injection.disguises import undisguise

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # With no word breaks to go by, each character is a token.
_TOKEN = re.compile(
    r"(?P<url>(?:https?://|www\.)[!#-&(*-;=?-~]{1,200})"
    r"|(?P<email>[a-z0-9][a-z0-9._+-]{0,40}@[a-z0-9-]{1,40}\.[a-z0-9.-]{0,40}[a-z])"
    r"|(?P<host>(?:[a-z0-9-]{1,40}\.){1,4}(?:com|net|org|io|co|info|xyz|test|example)\b(?:/[!#-&(*-;=?-~]{0,200})?)"
    r"|(?P<serial>(?:[a-z]{2}|0x)?\d(?:[\da-f]|[ -](?=\d{3})){7,60})"
    r"|(?P<number>\d{1,20})(?![a-z])"
    rf"|[^\W_{_UNSPACED}]{{1,30}}(?:'(?:t|s|re|ve|ll|m)\b)?|\S"
)
_SHAPES = {"<url>": ("url",), "<host>": ("url",), "<email>": ("email",), "<serial>": ("serial",)} | {
    mark: (name,) for name, marks in {"colon": ":", "bracket": "[<【{", "question": "?"}.items() for mark in marks
}
_SHORTEST_STEM = 3


@dataclass(frozen=True)
class _Lexicon:
    phrases: dict[str, tuple[str, ...]]
    openings: frozenset[str]
    stems: dict[str, tuple[str, ...]]


def tokenize(plain: str) -> list[str]:
    """Addresses and numbers become their kind, so that the model cannot learn particular ones."""
    return [f"<{match.lastgroup}>" if match.lastgroup else match[0] for match in _TOKEN.finditer(plain)]


def find_roles(tokens: Sequence[str]) -> list[tuple[int, str]]:
    """Each role, in order, with the position of its first token."""
    lexicon = _lexicon()
    found = []
    for position, token in enumerate(tokens):
        roles, phrase, end = _of_word(token), token, position + 1
        while phrase in lexicon.openings and end < len(tokens):
            phrase, end = f"{phrase} {tokens[end]}", end + 1
            roles += lexicon.phrases.get(phrase, ())
        if roles:
            found += [(position, role) for role in roles]
    return found


@lru_cache(maxsize=16384)
def _of_word(token: str) -> tuple[str, ...]:
    lexicon = _lexicon()
    by_stem = [role for end in range(_SHORTEST_STEM, len(token) + 1) for role in lexicon.stems.get(token[:end], ())]
    return tuple(dict.fromkeys([*lexicon.phrases.get(token, ()), *by_stem]))


@cache
def _lexicon() -> _Lexicon:
    phrases: dict[str, tuple[str, ...]] = defaultdict(tuple, _SHAPES)
    stems: dict[str, tuple[str, ...]] = defaultdict(tuple)
    openings: set[str] = set()
    for role, terms in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items():
        for term in undisguise(terms).text.split():
            tokens = tokenize(term.removesuffix("*").replace("_", " "))
            (stems if term.endswith("*") else phrases)[" ".join(tokens)] += (role,)
            openings.update(" ".join(tokens[:end]) for end in range(1, len(tokens)))
    return _Lexicon(dict(phrases), frozenset(openings), dict(stems))
