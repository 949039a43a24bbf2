"""Cutting a long text into passages, each of which gets a vector of its own.

A vector is a mean over its text, so one sentence among a few others is already faint in it. A passage is therefore
about one sentence, or one line. Short ones are packed together. What has no such boundaries, like one endless line, is
covered by windows that overlap by half. Sizes are in bytes of UTF-8, since a Japanese character says about as much as
three English ones. A very long text gets larger passages, so that it never has more than `MAX_PASSAGES`.

The usual splitting libraries fill chunks up to a size, and the one that was tried took seconds on an endless line.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

LONG_ABOVE = 400
"""A text of more bytes than this has passages."""
MAX_PASSAGES = 1024
FRAGMENT = 20
"""What is shorter, such as a heading or "Dr.", goes with what follows it."""
PACKED = 70
WINDOW = 140
LONGEST_SENTENCE = 300
SENTENCES_AT_AN_END = 3

_SENTENCE_END = re.compile(
    r"""
    [.!?…؟।] (?<!\n\d\.) (?<!\n\d\d\.) (?<!\#\ \d\.) ["'”’)\]*_]{0,3} (?=\s)  # Not the number of an item or a heading.
    | [。！？] [」』）]?
    | \n (?: (?<![a-z,]\n) | (?![ \t]{0,8}[a-z]) )  # Not a break between small letters, as in a wrapped sentence.
    """,
    re.VERBOSE,
)
_LINE_END = re.compile(r"[\n\r]|\\n")  # The last is how JSON writes one.
_SPACE = re.compile(r"\s")
_HAS_WORD = re.compile(r"[^\W_]")


class Span(NamedTuple):
    """Offsets into a text, in characters."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class Piece(NamedTuple):
    """What one vector is made from: a passage of a memory, or with no `span` the memory as a whole."""

    memory_id: UUID
    span: Span | None = None


def is_long(text: str) -> bool:
    return len(text) > LONG_ABOVE or len(text.encode()) > LONG_ABOVE


def split(text: str) -> list[Span]:
    """The passages in order, which together have all of the text's words. A short text has none."""
    if not is_long(text):
        return []
    size = len(text.encode())
    per_byte, packed = len(text) / size, max(PACKED, 1.25 * size / MAX_PASSAGES)
    while True:
        longest = max(LONGEST_SENTENCE, packed) * per_byte
        parts = _parts(text, longest, window=max(WINDOW, packed) * per_byte)
        if len(spans := _pack(parts, packed * per_byte, FRAGMENT * per_byte, longest)) <= MAX_PASSAGES:
            return spans
        packed *= max(len(spans) / MAX_PASSAGES, 1.2)


def distinct_passages(text: str) -> dict[Span, str]:
    """The passages to embed. One that the text repeats is there only where it first occurs."""
    first: dict[str, Span] = {}
    for span in split(text):
        first.setdefault(span.of(text), span)
    return {span: passage for passage, span in first.items()}


def ends_of(query: str) -> list[str]:
    """Where a long query may say what it asks: its first and last sentences, and a question close to either."""
    if not is_long(query):
        return []
    reach = SENTENCES_AT_AN_END * LONGEST_SENTENCE
    ends = []
    for inwards in (_sentences(query[:reach]), _sentences(query[-reach:])[::-1]):
        questions = [sentence for sentence in inwards[:SENTENCES_AT_AN_END] if sentence.endswith(("?", "？", "؟"))]
        ends += inwards[:1] + questions[:1]
    return list(dict.fromkeys(ends))


def _sentences(text: str) -> list[str]:
    per_byte = len(text) / len(text.encode())
    parts = _parts(text, LONGEST_SENTENCE * per_byte, WINDOW * per_byte)
    return [part.of(text) for part in parts if part.end - part.start >= FRAGMENT * per_byte / 2]


def _parts(text: str, longest: float, window: float) -> Iterator[Span]:
    """The sentences. One that is too long is given as its lines, and such a line as windows."""
    for sentence in _cut(text, Span(0, len(text)), _SENTENCE_END):
        for line in [sentence] if sentence.end - sentence.start <= longest else _cut(text, sentence, _LINE_END):
            yield from [line] if line.end - line.start <= longest else _windows(text, line, int(window / 2))


def _cut(text: str, span: Span, after: re.Pattern[str]) -> Iterator[Span]:
    cuts = [span.start, *(found.end() for found in after.finditer(text, *span)), span.end]
    return _trimmed(text, cuts[:-1], cuts[1:])


def _windows(text: str, span: Span, step: int) -> Iterator[Span]:
    cuts = [span.start]
    for place in range(span.start + step, span.end - step // 2, step):
        space = _SPACE.search(text, place, place + step // 3)
        cuts.append(space.start() if space else place)
    cuts.append(span.end)
    return _trimmed(text, cuts[:-2], cuts[2:])


def _trimmed(text: str, starts: Sequence[int], ends: Sequence[int]) -> Iterator[Span]:
    """These spans without the white space around them, less those that have no word."""
    for start, end in zip(starts, ends, strict=True):
        if _HAS_WORD.search(part := text[start:end]):
            yield Span(end - len(part.lstrip()), start + len(part.rstrip()))


def _pack(parts: Iterator[Span], packed: float, fragment: float, longest: float) -> list[Span]:
    spans: list[Span] = []
    for part in parts:
        last = spans[-1] if spans else None
        if last and part.end - last.start <= (longest if last.end - last.start < fragment else packed):
            spans[-1] = Span(last.start, part.end)
        else:
            spans.append(part)
    return spans
