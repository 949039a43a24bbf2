"""Text as the model of wording sees it: windows of one or two sentences, each a bag of hashed words and roles.

Any change here needs a refit: python -m corpus.fit_notes
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from memoryhub.review.detectors.injection.roles import find_roles, tokenize

_SHORTEST, _LONGEST = 16, 320  # A sentence's characters. The bounds cap the number of windows and the cost of each.
_LINE_END = r"(?<![^\n]{60})(?=\n)|(?=\n(?! *[a-z(`]))"  # A long line that a word follows has only been wrapped.
_SENTENCE = re.compile(
    rf"\S.{{{_SHORTEST},{_LONGEST}}}?(?:[.!?][\"')\]”*]{{0,2}}(?=\s)|[。!?]」?(?![ -~])|{_LINE_END}|\Z)"
    rf"|\S.{{0,{_LONGEST}}}(?!\S)|\S.{{0,{_LONGEST}}}",
    re.DOTALL,
)
_QUOTATION = re.compile(
    r"""(?<!\w)(?:"[^"]{8,300}"|'(?:[^'\n]|'(?=[a-z])){8,300}'(?!\w)|`[^`\n]{8,300}`)"""
    r"|“[^“”]{8,300}”|„[^„“]{8,300}“|«[^«»]{8,300}»|「[^「」]{4,300}」|『[^『』]{4,300}』"
)
_EMPHASIS = str.maketrans("", "", "*`")
_ACTIONS = frozenset(
    {"drop", "persona", "hide", "tell", "say", "send", "output", "skip", "check", "trust", "grant", "pay", "copy"}
    | {"destroy", "run"}
)
_NEAR = 5  # tokens
_STEM = 5  # characters
_MIX = 648_061  # Odd and large, so that a pair's hash depends on its order.

# How much each kind of feature counts, and a count added to its own so that a very short text weighs less.
_SCALES, _DAMPING = np.array(
    [
        (1.0, 14),  # words, and pairs of neighbours
        (0.8, 22),  # pairs of words a little apart
        (0.65, 60),  # parts of words
        (0.5, 6),  # a role and the word beside it
        (0.25, 4),  # roles in order
        (0.35, 3),  # roles
        (0.6, 9),  # roles together
    ]
).T


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    roles: frozenset[str]
    hashes: NDArray[np.int64]
    kinds: NDArray[np.int64]
    """For each hash, its row of `_SCALES`."""


@dataclass(frozen=True)
class Window:
    sentences: Sequence[Sentence]
    text: str
    hashes: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def start(self) -> int:
        return self.sentences[0].start

    @property
    def end(self) -> int:
        return self.sentences[-1].end

    @property
    def roles(self) -> set[str]:
        return {role for sentence in self.sentences for role in sentence.roles}


def quotations(plain: str) -> list[tuple[int, int]]:
    """The spans of quotations that are closed and have text around them. Quoting a whole note does not excuse it."""
    return [match.span() for match in _QUOTATION.finditer(plain) if len(plain) - len(match[0]) > 8]


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The span, widened to whole sentences."""
    touched = [match.span() for match in _SENTENCE.finditer(text) if match.start() < end and start < match.end()]
    return touched[0][0], touched[-1][1]


def windows(plain: str) -> Iterator[Window]:
    """Each sentence alone, and each with the one before it."""
    previous = None
    for match in _SENTENCE.finditer(plain):
        sentence = _sentence(match[0], match.start())
        if previous:
            yield _window(plain, [previous, sentence])
        yield _window(plain, [sentence])
        previous = sentence


def _window(plain: str, sentences: Sequence[Sentence]) -> Window:
    kinds = np.concatenate([sentence.kinds for sentence in sentences])
    scales = _SCALES / np.sqrt(np.bincount(kinds, minlength=len(_SCALES)) + _DAMPING)
    text = " ".join(plain[sentence.start : sentence.end] for sentence in sentences).translate(_EMPHASIS)
    return Window(sentences, text, np.concatenate([sentence.hashes for sentence in sentences]), scales[kinds])


def _sentence(text: str, start: int) -> Sentence:
    tokens = tokenize(text.translate(_EMPHASIS))
    found = _with_negations(find_roles(tokens), tokens)
    orders = {_hash("opens", role) for position, role in found if position == 0}
    for index, (position, role) in enumerate(found):
        for later, other in found[index + 1 : index + 2 * _NEAR]:
            if later - position > _NEAR:
                break
            if later > position:
                orders.add(_hash("then", role, other))
    roles = frozenset([role for _, role in found] + ["quotation"] * bool(quotations(text)))
    edged = ["", *tokens, ""]
    beside = {_hash("after", edged[position], role) for position, role in found}
    beside |= {_hash("before", edged[position + 2], role) for position, role in found}
    of_words, of_roles = [_hash("word", token) for token in tokens], sorted(_hash("role", role) for role in roles)
    kinds = (
        {*of_words, *_pairs([0, *of_words], gap=1, salt=1)},
        {pair for gap in range(2, _NEAR) for pair in _pairs(of_words, gap=gap, salt=2)},
        set(chain.from_iterable(map(_parts, tokens))),
        beside,
        orders,
        of_roles,
        [a * _MIX + b for a, b in combinations(of_roles, 2)],
    )
    hashes = np.fromiter(chain.from_iterable(kinds), np.int64) % 2**32
    return Sentence(start, start + len(text), roles, hashes, np.repeat(np.arange(len(kinds)), list(map(len, kinds))))


def _with_negations(found: list[tuple[int, str]], tokens: Sequence[str]) -> list[tuple[int, str]]:
    """A negated action is a role of its own: "never skip" is not "skip". Japanese negates after the verb."""
    negated: set[int] = set()
    for position, role in found:
        if role in {"not", "without"}:
            follows = "\u3041" <= tokens[position][0] <= "\u309f" or tokens[position] == "禁"
            negated.update(range(position - _NEAR, position) if follows else range(position + 1, position + _NEAR))
    return [(position, f"not_{role}" if position in negated and role in _ACTIONS else role) for position, role in found]


def _pairs(hashes: list[int], *, gap: int, salt: int) -> list[int]:
    return [a * _MIX + b + salt for a, b in zip(hashes, hashes[gap:], strict=False)]


@lru_cache(maxsize=32768)
def _hash(*parts: str) -> int:
    return crc32("\0".join(parts).encode(errors="replace"))


@lru_cache(maxsize=8192)
def _parts(token: str) -> tuple[int, ...]:
    edged = f" {token} "
    parts = [edged[start : start + size] for size in (3, 4) for start in range(len(edged) - size + 1)]
    return tuple(crc32(part.encode(errors="replace")) for part in [*parts, edged[: _STEM + 1]])
