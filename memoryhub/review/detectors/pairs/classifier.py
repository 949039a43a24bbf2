"""Whether a newer text outdates or repeats an older one.

Two patterns decide at once: the same words again are a duplicate, and the same property with another value is a
conflict. Every other pair is scored by a forest, which corpus/fit_pairs.py fits to model-labelled pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from memoryhub.review.detectors.pairs import CONFLICT, DUPLICATE, alignment, evidence, features, passages, statements
from memoryhub.review.detectors.pairs.features import Closeness
from memoryhub.review.detectors.pairs.forest import Forest
from memoryhub.review.detectors.pairs.statements import Statement
from memoryhub.review.findings import Finding

CLASSES = (None, CONFLICT, DUPLICATE)
# Most pairs in a real store can both be true, so a flag needs much more than an even chance.
THRESHOLDS = {CONFLICT: 0.8, DUPLICATE: 0.75}
PATTERN_SCORE = STRONG = 0.9
MIN_COSINE = 0.3
GROUP = 48  # Pairs read at once. With thousands alive, collecting garbage took half of a scan.
WEIGHTS = "weights.npz"

Forests = dict[str, Forest]
"""`vectors` for pairs with a closeness, and `words` for those without."""


@dataclass(frozen=True)
class Pair:
    older: str
    newer: str
    closeness: Closeness | None = None


@dataclass(frozen=True)
class Reading:
    older: Statement
    newer: Statement
    offset: int
    """Where the older statement starts in its text."""
    pattern: str | None
    forest: str
    row: list[float]


def judge(pairs: Sequence[Pair], forests: Forests | None = None) -> list[Finding | None]:
    """For each pair, a finding about its older text, or None. The caller adds `other_id`."""
    groups = (pairs[start : start + GROUP] for start in range(0, len(pairs), GROUP))
    return [finding for group in groups for finding in _judge_group(group, forests or load_forests())]


def _judge_group(pairs: Sequence[Pair], forests: Forests) -> list[Finding | None]:
    readings = read_pairs(pairs)
    findings: list[Finding | None] = [None] * len(pairs)
    for name, forest in forests.items():
        among = {at: reading for at, reading in enumerate(readings) if reading and reading.forest == name}
        if among:
            chances = forest.chances(np.array([reading.row for reading in among.values()], dtype=np.float32))
            for (at, reading), row in zip(among.items(), chances.tolist(), strict=True):
                findings[at] = _decide(reading, dict(zip(CLASSES, row, strict=True)))
    return findings


def read_pairs(pairs: Sequence[Pair]) -> list[Reading | None]:
    """None for a pair that has too little in common to be worth judging."""
    read = cache(statements.read)  # Only for this call, so that no memory's text outlives it.
    readings: list[Reading | None] = []
    for pair in pairs:
        passage = passages.differing(pair.older, pair.newer)
        if passage is None or (pair.closeness and pair.closeness.cosine < MIN_COSINE):
            readings.append(None)
            continue
        # The cosine of two long texts says nothing about the sentence in which they differ.
        closeness = pair.closeness if passage.whole else None
        readings.append(_compare(read(passage.older), read(passage.newer), passage.offset, closeness))
    return readings


@cache
def load_forests() -> Forests:
    with files(__package__).joinpath(WEIGHTS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return {name: Forest(*(arrays[f"{name}_{part}"] for part in Forest._fields)) for name in ("vectors", "words")}


def _compare(older: Statement, newer: Statement, offset: int, closeness: Closeness | None) -> Reading | None:
    if not (older.content and newer.content) or alignment.numbers_apart(older, newer):
        return None
    if closeness is None and older.content.isdisjoint(newer.content) and older.topics.isdisjoint(newer.topics):
        return None
    aligned = alignment.align(older, newer)
    pattern = None
    if alignment.repeats(older, newer):
        pattern = DUPLICATE
    elif alignment.replaces_value(older, newer, aligned):
        pattern = CONFLICT
    row = features.describe(older, newer, aligned) + (features.describe_closeness(closeness) if closeness else [])
    return Reading(older, newer, offset, pattern, "vectors" if closeness else "words", row)


def _decide(reading: Reading, chances: dict[str | None, float]) -> Finding | None:
    older, newer = reading.older, reading.newer
    signal = reading.pattern or max(THRESHOLDS, key=chances.__getitem__)
    score = max(chances[signal], PATTERN_SCORE if reading.pattern else 0)
    ruled_out = _cannot_repeat if signal == DUPLICATE else _share_only_names
    if score < THRESHOLDS[signal] or (not reading.pattern and ruled_out(older, newer)):
        return None
    return Finding(
        signal,
        round(score, 2),
        evidence.explain(signal, older, newer),
        evidence.differing_spans(older, newer, reading.offset),
        other_spans=evidence.differing_spans(newer, older, reading.offset),
        strong=signal == CONFLICT and score >= STRONG,
    )


def _share_only_names(older: Statement, newer: Statement) -> bool:
    """A long name in common makes two unrelated facts about its bearer look very much alike."""
    shared = older.content & newer.content
    return (
        bool(shared)
        and shared <= older.names & newer.names
        and (len(shared) > 1 or not shared <= older.subject & newer.subject)
        and older.content - older.names != newer.content - newer.names
        and older.topics.isdisjoint(newer.topics)
        and not features.signals_change(older, newer)
    )


def _cannot_repeat(older: Statement, newer: Statement) -> bool:
    """Confirming a false duplicate loses a fact, so these differences are not left to the forest."""
    return (
        features.is_against(older) != features.is_against(newer)
        or bool(older.numbers - newer.numbers and newer.numbers - older.numbers)
        or alignment.swaps_roles(older, newer)
    )
