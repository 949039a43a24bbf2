"""Whether a newer memory outdates or repeats an older one, and whether the hub is sure enough to act on it.

A strong conflict changes what agents are told, so it needs a reason that can be put in words: another value of a
property that has only one, a denial of the same statement, or a change that the newer memory announces. The forest,
which corpus/fit_pairs.py fits to model-labelled pairs, finds looser conflicts and paraphrases. By itself it only asks a
person.

The forest knows plain statements of fact. Turns of a chat, log lines and entries of documents mislead it, so between
those only the plainest reasons count.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np

from memoryhub.review.detectors.pairs import CONFLICT, DUPLICATE, alignment, coexistence, corrections, evidence
from memoryhub.review.detectors.pairs.forest import Forest
from memoryhub.review.detectors.pairs.owners import USER
from memoryhub.review.detectors.pairs.properties import rival_facts
from memoryhub.review.detectors.pairs.readings import (
    MAX_FOR_FACTS,
    MAX_PASSAGE,
    Entry,
    Pair,
    Reading,
    Side,
    are_two_records,
    compare,
    read_sides,
)
from memoryhub.review.detectors.pairs.statements import Statement
from memoryhub.review.findings import Finding, Span

CLASSES = (None, CONFLICT, DUPLICATE)
# Most pairs in a real store can both be true, so a flag needs much more than an even chance.
THRESHOLDS = {CONFLICT: 0.75, DUPLICATE: 0.75}
# The chance from which a conflict is strong, if one value is swapped or given up, or else if a change is announced.
WITH_A_REASON, WITH_AN_ANNOUNCEMENT = 0.6, 0.85
SURE = 0.9  # The score of what is decided without the forest.
MIN_COSINE = 0.3
MAX_WORDS = 30  # Of content. The forest has seen nothing longer.
MIN_REPEATED = 80  # Characters. Less, such as "Add unit tests", means something else under each heading.
GROUP = 48  # Pairs read at once. With thousands alive, collecting garbage took half of a scan.
WEIGHTS = "weights.npz"

Forests = dict[str, Forest]
"""`vectors` for pairs with a closeness, and `words` for those without."""


def judge(pairs: Sequence[Pair], forests: Forests | None = None) -> list[Finding | None]:
    """For each pair, a finding about its older memory, or None. The caller adds `other_id`."""
    groups = (list(pairs[start : start + GROUP]) for start in range(0, len(pairs), GROUP))
    return [finding for group in groups for finding in _judge_group(group, forests or load_forests())]


@cache
def load_forests() -> Forests:
    with files(__package__).joinpath(WEIGHTS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return {name: Forest(*(arrays[f"{name}_{part}"] for part in Forest._fields)) for name in ("vectors", "words")}


def _judge_group(pairs: list[Pair], forests: Forests) -> list[Finding | None]:
    findings: list[Finding | None] = [None] * len(pairs)
    undecided: dict[int, Reading] = {}
    for at, (pair, (older, newer)) in enumerate(zip(pairs, read_sides(pairs), strict=True)):
        if not _are_comparable(pair.older, pair.newer) or are_two_records(older, newer):
            continue
        findings[at] = _by_property(pair, older, newer)
        if findings[at] or (pair.closeness and pair.closeness.cosine < MIN_COSINE):
            continue
        if older.claim.is_talk or newer.claim.is_talk:
            findings[at] = _by_retraction(pair, older, newer)
        elif reading := compare(older, newer, pair.closeness):
            findings[at] = _by_wording(pair, older, newer, reading)
            if not findings[at] and _are_plain(pair, older, newer) and _is_for_the_forest(reading):
                undecided[at] = reading
    for name, forest in forests.items():
        if among := {at: reading for at, reading in undecided.items() if reading.forest == name}:
            chances = forest.chances(np.array([reading.row for reading in among.values()], dtype=np.float32))
            for (at, reading), row in zip(among.items(), chances.tolist(), strict=True):
                findings[at] = _by_chances(reading, dict(zip(CLASSES, row, strict=True)))
    return findings


def _are_comparable(older: Entry, newer: Entry) -> bool:
    """Long texts are compared only if they are nearly the same, and two speakers each speak for themselves."""
    shorter, longer = sorted((len(older.text), len(newer.text)))
    has_two_speakers = bool(older.speaker and newer.speaker) and older.speaker != newer.speaker
    return not has_two_speakers and (longer <= 2 * MAX_FOR_FACTS or longer - shorter <= MAX_PASSAGE)


def _share_a_context(pair: Pair, older: Side, newer: Side) -> bool:
    """Whether a sentence would mean the same in either memory. Under another heading or name, it may not."""
    files = {pair.older.file, pair.newer.file} - {None}
    return older.claim.label == newer.claim.label and len(files) < 2


def _are_plain(pair: Pair, older: Side, newer: Side) -> bool:
    both_in_documents = pair.older.file is not None and pair.newer.file is not None
    return (
        _share_a_context(pair, older, newer)
        and not (both_in_documents or " > " in older.claim.label)
        and not any(side.claim.is_logged or side.claim.code for side in (older, newer))
    )


def _by_property(pair: Pair, older: Side, newer: Side) -> Finding | None:
    if not (older.length and newer.length and newer.facts):
        return None
    for was, now in rival_facts(older.facts, newer.facts, pair.year):
        is_named = bool(was.owner & now.owner - USER)
        if _share_a_context(pair, older, newer):
            strong = now.is_news or not pair.together
            if newer.claim.is_talk and not now.is_news:
                continue
        elif older.claim.label and newer.claim.label and not (is_named or _both_say_user(older, newer)):
            continue
        elif now.is_news:
            # Without a subject, an entry may be about whoever its heading or its file names.
            strong = is_named or all(_is_about_the_user(side) for side in (older, newer))
        else:
            strong = False
        return Finding(
            CONFLICT,
            SURE if strong else THRESHOLDS[CONFLICT],
            evidence.explain_fact(now),
            (Span("text", *was.place),),
            other_spans=(Span("text", *now.place),),
            strong=strong,
        )
    return None


def _both_say_user(older: Side, newer: Side) -> bool:
    return all(side.entry.file is not None and side.whole.names_self for side in (older, newer))


def _is_about_the_user(side: Side) -> bool:
    if side.entry.file is not None:
        return side.whole.names_self or "user" in f"{side.claim.label} {side.entry.file.lower()}"
    return not side.claim.label


def _by_wording(pair: Pair, older: Side, newer: Side, reading: Reading) -> Finding | None:
    if older.claim.code != newer.claim.code:
        return None
    was, now = reading.older, reading.newer
    same_context = _share_a_context(pair, older, newer)
    announced = corrections.announces_change(was, now)
    if (older.claim.is_logged or newer.claim.is_logged) and not announced:
        return None
    if alignment.repeats(was, now):
        is_long = older.length >= MIN_REPEATED
        in_documents = pair.older.file is not None and pair.newer.file is not None
        return _finding(DUPLICATE, SURE, reading) if same_context or (is_long and in_documents) else None
    if coexistence.adds(was, now) or was.cue("momentary") or now.cue("momentary"):
        return None
    if not (same_context or _corrects_a_document(older, newer, was)):
        return None
    if alignment.replaces_value(was, now, reading.aligned) or corrections.negates(was, now):
        return _finding(CONFLICT, SURE, reading, strong=announced or (same_context and not pair.together))
    was_edited = same_context and not (pair.together or _are_plain(pair, older, newer))
    if was_edited and corrections.swaps_one_value(was, now, reading.aligned):
        return _finding(CONFLICT, THRESHOLDS[CONFLICT], reading)
    return None


def _corrects_a_document(older: Side, newer: Side, was: Statement) -> bool:
    """Whether a plain write may be about an entry of a document, which has a subject besides its heading."""
    is_plain = newer.entry.file is None and not newer.claim.label
    return is_plain and older.entry.file is not None and bool(was.subject or was.names_self)


def _by_retraction(pair: Pair, older: Side, newer: Side) -> Finding | None:
    """In a conversation, only a sentence that says that something has ended takes it back."""
    if not _share_a_context(pair, older, newer):
        return None
    for now in newer.parts:
        if now.cue("ending") and now.content and not now.cue("momentary"):
            for was in older.parts:
                if was.content and was.names_self and corrections.negates(was, now):
                    reading = Reading(was, now, alignment.align(was, now), None)
                    return _finding(CONFLICT, SURE, reading, strong=True)
    return None


def _is_for_the_forest(reading: Reading) -> bool:
    return max(len(reading.older.content), len(reading.newer.content)) <= MAX_WORDS


def _by_chances(reading: Reading, chances: dict[str | None, float]) -> Finding | None:
    older, newer = reading.older, reading.newer
    signal = max(THRESHOLDS, key=chances.__getitem__)
    score = chances[signal]
    if score < WITH_A_REASON:
        return None
    if signal == DUPLICATE:
        repeats = score >= THRESHOLDS[DUPLICATE] and not _cannot_repeat(older, newer)
        return _finding(DUPLICATE, score, reading) if repeats else None
    if coexistence.can_both_be_true(older, newer):
        return None
    strong = _has_a_reason(reading, score)
    return _finding(CONFLICT, score, reading, strong=strong) if strong or score >= THRESHOLDS[CONFLICT] else None


def _has_a_reason(reading: Reading, score: float) -> bool:
    older, newer = reading.older, reading.newer
    if not corrections.same_subject(older, newer) or corrections.is_doubtful(older, newer):
        return False
    if corrections.swaps_one_value(older, newer, reading.aligned) or corrections.abandons(older, newer):
        return True
    return score >= WITH_AN_ANNOUNCEMENT and corrections.changes_the_same_thing(older, newer)


def _finding(signal: str, score: float, reading: Reading, *, strong: bool = False) -> Finding:
    older, newer = reading.older, reading.newer
    finding = Finding(signal, round(score, 2), evidence.explain(signal, older, newer), strong=strong)
    if signal == DUPLICATE:
        return replace(finding, spans=evidence.whole_span(older), other_spans=evidence.whole_span(newer))
    return replace(
        finding, spans=evidence.differing_spans(older, newer), other_spans=evidence.differing_spans(newer, older)
    )


def _cannot_repeat(older: Statement, newer: Statement) -> bool:
    """Confirming a false duplicate loses a fact, so these differences are not left to the forest."""
    return (
        corrections.is_against(older) != corrections.is_against(newer)
        or bool(older.numbers - newer.numbers and newer.numbers - older.numbers)
        or alignment.swaps_roles(older, newer)
        or (
            all(side.subject and side.subject <= side.names for side in (older, newer))
            and older.subject.isdisjoint(newer.subject)
        )
    )
