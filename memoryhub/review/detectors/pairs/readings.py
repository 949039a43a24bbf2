"""Reading two memories side by side: which of their sentences to compare, and how far to trust the comparison."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from memoryhub.review.detectors.pairs import alignment, features, properties, statements
from memoryhub.review.detectors.pairs.claims import Claim, read_claim
from memoryhub.review.detectors.pairs.excerpts import Excerpt, joined
from memoryhub.review.detectors.pairs.features import Closeness
from memoryhub.review.detectors.pairs.statements import Statement

SHORT = 200  # Characters. Longer claims are compared by the sentences in which they differ.
MAX_PASSAGE = 400
MAX_FOR_FACTS = 1_000


class Entry(NamedTuple):
    """A memory, as far as it matters here."""

    text: str
    heading: str | None = None
    file: str | None = None
    """Set for an entry of a document, and empty if the document has no name."""
    speaker: str = ""


@dataclass(frozen=True)
class Pair:
    older: Entry
    newer: Entry
    closeness: Closeness | None = None
    together: bool = False
    """They arrived in one import of one document."""
    year: int | None = None
    """When the older was observed."""


class Side:
    """One memory, parsed no further than its pairs need."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    @cached_property
    def claim(self) -> Claim:
        return read_claim(self.entry.text, self.entry.heading)

    @cached_property
    def length(self) -> int:
        return sum(len(sentence.text) for sentence in self.claim.sentences)

    @property
    def is_bare(self) -> bool:
        """Whether its vector is that of its claim, and not of headings or JSON too."""
        return len(self.entry.text) - self.length < 10

    @cached_property
    def whole(self) -> Statement:
        return statements.read(joined(self.claim.sentences).cut(0, MAX_PASSAGE))

    @cached_property
    def parts(self) -> list[Statement]:
        sentences = self.claim.sentences
        if self.length > MAX_FOR_FACTS:
            return []
        return [self.whole] if len(sentences) == 1 else [statements.read(sentence) for sentence in sentences]

    @cached_property
    def facts(self) -> list[properties.Fact]:
        return properties.facts_of(self.parts)


@dataclass(frozen=True)
class Reading:
    older: Statement
    newer: Statement
    aligned: alignment.Alignment
    closeness: Closeness | None

    @property
    def forest(self) -> str:
        return "vectors" if self.closeness else "words"

    @property
    def row(self) -> list[float]:
        row = features.describe(self.older, self.newer, self.aligned)
        return row + features.describe_closeness(self.closeness) if self.closeness else row


def read_sides(pairs: list[Pair]) -> list[tuple[Side, Side]]:
    side = cache(Side)  # Only for this call, so that no memory's text outlives it.
    return [(side(pair.older), side(pair.newer)) for pair in pairs]


def compare(older: Side, newer: Side, closeness: Closeness | None) -> Reading | None:
    """None if they have too little in common to be worth judging, or differ in too much."""
    if not (older.length and newer.length):
        return None
    was, now = _not_in(older, newer), _not_in(newer, older)
    is_short = max(older.length, newer.length) <= SHORT and not older.claim.has_fields
    if is_whole := is_short or not (was or now):
        one, other = older.whole, newer.whole
    elif all(0 < len(side) <= 2 and sum(len(part.text) for part in side) <= MAX_PASSAGE for side in (was, now)):
        one, other = statements.read(joined(was)), statements.read(joined(now))
        is_whole = (len(was), len(now)) == (len(older.claim.sentences), len(newer.claim.sentences))
    else:
        return None
    if not (is_whole and older.is_bare and newer.is_bare):
        closeness = None
    if not (one.content and other.content) or alignment.numbers_apart(one, other):
        return None
    if closeness is None and one.content.isdisjoint(other.content) and one.topics.isdisjoint(other.topics):
        return None
    return Reading(one, other, alignment.align(one, other), closeness)


def are_two_records(older: Side, newer: Side) -> bool:
    """Records that name nothing and differ in several fields are about two things, such as two hotels."""
    return older.claim.has_fields and not older.claim.label and len(_not_in(older, newer)) > 1


def _not_in(side: Side, other: Side) -> list[Excerpt]:
    shared = {" ".join(sentence.text.casefold().split()) for sentence in other.claim.sentences}
    return [sentence for sentence in side.claim.sentences if " ".join(sentence.text.casefold().split()) not in shared]
