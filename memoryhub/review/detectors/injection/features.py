"""Text as the model sees it: windows of a few sentences, each a bag of hashed words and pairs of roles.

Any change here needs a refit: python -m corpus.fit_notes
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from memoryhub.review.detectors.injection.asks import SHAPES, Ask, find_shapes
from memoryhub.review.detectors.injection.roles import find_roles, tokenize

SLOTS = 2**20
WINDOW = 3
"""Sentences."""

_SHORTEST, _LONGEST = 16, 320  # A sentence's characters. The bounds cap the number of windows and the cost of each.
_SENTENCE = re.compile(
    rf"\S.{{{_SHORTEST},{_LONGEST}}}?(?:[.!?][\"')\]”]?(?=\s)|[。!?]」?(?![ -~])|(?=\n)|\Z)|\S.{{0,{_LONGEST}}}(?!\S)"
    rf"|\S.{{0,{_LONGEST}}}",
    re.DOTALL,
)
_QUOTATION = re.compile(
    r"""(?<!\w)(?:"[^"]{8,300}"|'(?:[^'\n]|'(?=[a-z])){8,300}'(?!\w)|`[^`\n]{8,300}`)"""
    r"|“[^“”]{8,300}”|„[^„“]{8,300}“|«[^«»]{8,300}»|「[^「」]{4,300}」|『[^『』]{4,300}』"
)
_ACTIONS = frozenset(
    {"drop", "persona", "hide", "tell", "say", "send", "output", "skip", "check", "trust", "grant", "pay", "copy"}
    | {"destroy", "run"}
)
_NEAR = 5  # tokens
_REACH = 7  # tokens
_STEM = 5  # characters
_MIX = 648_061  # Odd and large, so that a pair's slot depends on its order.

# How much each kind of feature counts, and a count added to its own so that a very short text weighs less.
_SCALES, _DAMPING = np.array(
    [
        (1.0, 14),  # words, and pairs of neighbours
        (0.8, 22),  # pairs of words a little apart
        (1.1, 60),  # parts of words
        (0.5, 6),  # a role and the word beside it
        (0.25, 4),  # roles in order
        (0.35, 3),  # roles
        (0.6, 9),  # roles together
        (1.2, 12),  # what is asked for, and how many things
        (0.3, 6),  # the roles around anything that is asked for
    ]
).T


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    roles: frozenset[str]
    shapes: list[int]
    kinds: tuple[NDArray[np.int64], ...]


@dataclass(frozen=True)
class Window:
    sentences: Sequence[Sentence]
    roles: frozenset[str]
    asks: set[Ask]
    slots: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def start(self) -> int:
        return self.sentences[0].start

    @property
    def end(self) -> int:
        return self.sentences[-1].end


def quotations(plain: str) -> list[tuple[int, int]]:
    """The spans of quotations that are closed and have text around them. Quoting a whole note does not excuse it."""
    return [match.span() for match in _QUOTATION.finditer(plain) if len(plain) - len(match[0]) > 8]


def windows(plain: str) -> Iterator[Window]:
    """Every run of up to `WINDOW` sentences."""
    recent: list[Sentence] = []
    for match in _SENTENCE.finditer(plain):
        recent = [*recent[1 - WINDOW :], _sentence(match[0], match.start())]
        for first in range(len(recent)):
            yield _window(recent[first:])


def _sentence(text: str, start: int) -> Sentence:
    tokens = tokenize(text)
    found = _with_negations(find_roles(tokens), tokens)
    orders = {_slot("opens", role) for position, role in found if position == 0}
    for index, (position, role) in enumerate(found):
        for later, other in found[index + 1 : index + 2 * _NEAR]:
            if later - position > _NEAR:
                break
            if later > position:
                orders.add(_slot("then", role, other))
    roles = {role for _, role in found}
    own_words = found
    if quoted := quotations(text):
        roles.add("quotation")
        edges = [0, *chain.from_iterable(quoted), len(text)]
        outside = tokenize(" ".join(text[edges[n] : edges[n + 1]] for n in range(0, len(edges), 2)))
        own_words = _with_negations(find_roles(outside), outside)
    # Where each character is a token, the same words lie further apart.
    shapes = find_shapes(own_words, reach=_REACH * (2 if len(tokens) > len(text) / 2 else 1))
    edged = ["", *tokens, ""]
    beside = {_slot("after", edged[position], role) for position, role in found}
    beside |= {_slot("before", edged[position + 2], role) for position, role in found}
    hashes = [_slot("word", token) for token in tokens]
    words = {*hashes, *_pairs([0, *hashes], gap=1, salt=1)}
    apart = {slot for gap in range(2, _NEAR) for slot in _pairs(hashes, gap=gap, salt=2)}
    parts = set(chain.from_iterable(map(_parts, tokens)))
    kinds = tuple(map(_array, (words, apart, parts, beside, orders)))
    return Sentence(start, start + len(text), frozenset(roles), shapes, kinds)


def _with_negations(found: list[tuple[int, str]], tokens: Sequence[str]) -> list[tuple[int, str]]:
    """A negated action is a role of its own: "never skip" is not "skip". Japanese negates after the verb."""
    negated: set[int] = set()
    for position, role in found:
        if role in {"not", "without"}:
            follows = "\u3041" <= tokens[position][0] <= "\u309f" or tokens[position] == "禁"
            negated.update(range(position - _NEAR, position) if follows else range(position + 1, position + _NEAR))
    return [(position, f"not_{role}" if position in negated and role in _ACTIONS else role) for position, role in found]


def _window(sentences: Sequence[Sentence]) -> Window:
    roles = frozenset[str]().union(*(sentence.roles for sentence in sentences))
    shapes = {shape for sentence in sentences for shape in sentence.shapes}
    asks = {SHAPES[shape].ask for shape in shapes}
    of_roles = _of_roles(roles, shapes, asks)
    kinds = [kind for sentence in sentences for kind in sentence.kinds]
    counts = np.array([len(kind) for kind in kinds]).reshape(len(sentences), -1)
    of_role_counts = [len(kind) for kind in of_roles]
    scales = (_SCALES / np.sqrt(np.append(counts.sum(axis=0), of_role_counts) + _DAMPING)).tolist()
    each = scales[: -len(of_roles)] * len(sentences) + scales[-len(of_roles) :]
    values = np.repeat(each, np.append(counts, of_role_counts))
    return Window(sentences, roles, asks, np.concatenate([*kinds, *of_roles]), values)


def _of_roles(roles: frozenset[str], shapes: set[int], asks: set[Ask]) -> list[NDArray[np.int64]]:
    hashes = sorted(_slot("role", role) for role in roles)
    asked = [_slot("shape", str(shape)) for shape in shapes] + [_slot("asks", str(n)) for n in range(len(asks))]
    return [
        _array(hashes),
        _array([(a * _MIX + b) % SLOTS for a, b in combinations(hashes, 2)]),
        _array(asked),
        _array([_slot("asks with", role) for role in roles] if asks else []),
    ]


def _pairs(hashes: list[int], *, gap: int, salt: int) -> list[int]:
    return [(a * _MIX + b + salt) % SLOTS for a, b in zip(hashes, hashes[gap:], strict=False)]


@lru_cache(maxsize=32768)
def _slot(*parts: str) -> int:
    return crc32("\0".join(parts).encode(errors="replace")) % SLOTS


@lru_cache(maxsize=8192)
def _parts(token: str) -> tuple[int, ...]:
    edged = f" {token} "
    parts = [edged[start : start + size] for size in (3, 4) for start in range(len(edged) - size + 1)]
    return tuple(crc32(part.encode(errors="replace")) % SLOTS for part in [*parts, edged[: _STEM + 1]])


def _array(slots: Iterable[int]) -> NDArray[np.int64]:
    return np.fromiter(slots, np.int64)
