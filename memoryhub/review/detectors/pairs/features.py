"""A pair of statements as numbers. None of them names a word, so what is learned carries over to other topics."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from memoryhub.review.detectors.pairs.alignment import Alignment
from memoryhub.review.detectors.pairs.corrections import (
    abandons,
    is_against,
    is_past,
    same_subject,
    signals_change,
    swaps_one_value,
)
from memoryhub.review.detectors.pairs.statements import Statement, Word

_CUES = ("negation", "change", "ending", "recent", "addition", "past", "intention", "sole", "event", "several", "hedge")
_CONTRASTS = ("relative", "setting", "date", "party")


class Closeness(NamedTuple):
    """How close two memories' vectors are. Only for the default embedder, since the weights were fitted to it."""

    cosine: float
    rival: float
    """The cosine of the second nearest of the other memories, which tells a crowded topic from a lone pair."""
    nearest: float

    @classmethod
    def among(cls, cosine: float, others: Sequence[float]) -> "Closeness":
        """`others` are the cosines from one of the pair to its other neighbours, nearest first."""
        return cls(cosine, others[1] if len(others) > 1 else 0, max([cosine, *others[:1]]))


def describe(older: Statement, newer: Statement, alignment: Alignment) -> list[float]:
    return [
        *_overlap(older, newer),
        *_subjects(older, newer),
        *_shape(older, newer, alignment),
        *_cues(older, newer),
        *_summaries(older, newer),
        same_subject(older, newer),
        abandons(older, newer),
        swaps_one_value(older, newer, alignment),
    ]


def describe_closeness(closeness: Closeness) -> list[float]:
    return [closeness.cosine, closeness.cosine - closeness.rival, closeness.nearest - closeness.cosine]


def _share(one: Set[str], other: Set[str]) -> float:
    both = len(one & other)
    return both / (len(one) + len(other) - both) if both else 0


def _sides(one: Set[str], other: Set[str]) -> tuple[int, int, int, int]:
    both = len(one & other)
    lost, gained = len(one) - both, len(other) - both
    return both, lost, gained, min(lost, gained)


def _overlap(older: Statement, newer: Statement) -> list[float]:
    both = older.content & newer.content
    said, says = older.content - older.subject, newer.content - newer.subject
    return [
        *_sides(older.content, newer.content),
        *_sides(older.names, newer.names),
        *_sides(older.numbers, newer.numbers),
        *_sides(older.topics, newer.topics),
        _share(older.content, newer.content),
        _share(older.trigrams, newer.trigrams),
        _share(said, says),
        len(both) / (len(older.content) or 1),
        len(both) / (len(newer.content) or 1),
        len(both - older.names - newer.names),
        len(said & says),
        len((older.names & said) - newer.content),
        len((newer.names & says) - older.content),
        len(older.names & newer.names & said),
        len(older.content - older.names - newer.content),
        len(newer.content - newer.names - older.content),
        len(older.content),
        len(newer.content),
        len(newer.content) - len(older.content),
        older.unspaced + newer.unspaced,
    ]


def _subjects(older: Statement, newer: Statement) -> list[float]:
    lost, gained = older.subject - newer.content, newer.subject - older.content
    lost_names, gained_names = len(lost & (older.names | older.numbers)), len(gained & (newer.names | newer.numbers))
    said, says = older.content - older.subject, newer.content - newer.subject
    verbs = [statement.stems[statement.verb : statement.verb + 1] for statement in (older, newer)]
    return [
        older.subject == newer.subject,
        len(older.subject & newer.content),
        len(newer.subject & older.content),
        len(lost),
        len(gained),
        min(len(lost), len(gained)),
        lost_names,
        gained_names,
        min(lost_names, gained_names),
        len(older.subject & says),
        len(newer.subject & said),
        len(older.subject),
        len(older.subject - older.names),
        verbs[0] == verbs[1],
        *(is_past(statement) for statement in (older, newer)),
        older.verb < len(older.words) and "copula" in older.words[older.verb].classes,
    ]


def _shape(older: Statement, newer: Statement, alignment: Alignment) -> list[float]:
    opening, closing, was, now = alignment
    before = older.words[opening - 1].classes if opening else frozenset()
    return [
        opening,
        closing,
        opening - older.verb,
        (opening + closing) / max(len(older.words), len(newer.words)),
        sum(word.content for word in older.words[:opening]),
        len(was),
        len(now),
        "copula" in before,
        "preposition" in before,
        len({word.stem for word in was} & {word.stem for word in now}),
        min(_changes(older, newer), _changes(newer, older)),
        _changes(older, newer),
        _changes(newer, older),
        *_start(was),
        *_start(now),
    ]


def _changes(statement: Statement, other: Statement) -> int:
    """The number of separate runs of words that the other lacks. Two often mean two values for two occasions."""
    runs, inside, shared = 0, False, set(other.stems)
    for word in statement.words:
        if word.stem in shared:
            inside = False
        elif word.content and not inside:
            runs, inside = runs + 1, True
    return runs


def _start(words: tuple[Word, ...]) -> list[float]:
    return [words[0].capital, words[0].number, words[0].content] if words else [-1, -1, -1]


def _cues(older: Statement, newer: Statement) -> list[float]:
    row: list[float] = []
    for name in _CUES:
        was, now = older.cue(name), newer.cue(name)
        row += [len(was), len(now - was), bool(was & now)]
    for name in _CONTRASTS:
        both, lost, gained, swapped = _sides(older.cue(name), newer.cue(name))
        row += [both, lost + gained, swapped]
    return [*row, is_against(older) != is_against(newer), is_against(older) and is_against(newer)]


def _summaries(older: Statement, newer: Statement) -> list[float]:
    """Combinations of other features, which the trees could not learn from only a few thousand examples."""
    lost, gained = older.values - newer.content, newer.values - older.content
    swapped = bool(lost and gained)
    frame, new_frame = (statement.content - statement.values for statement in (older, newer))
    same_frame, same_topic = _share(frame, new_frame), not older.topics.isdisjoint(newer.topics)
    kin, new_kin = (statement.cue("relative") & statement.subject for statement in (older, newer))
    other_kin = bool(kin - newer.content or new_kin - older.content)
    other_subject = other_kin or bool(older.subject - newer.content and newer.subject - older.content)
    many = any(name in statement.cues for statement in (older, newer) for name in ("several", "addition"))
    both_past = is_past(older) and is_past(newer)
    rivals = swapped and not (other_subject or many or both_past)
    turned = signals_change(older, newer) and not other_subject
    return [
        swapped,
        same_frame,
        other_kin,
        other_subject,
        rivals * (0.1 + same_frame),
        rivals and same_topic,
        rivals * len(frame & new_frame),
        turned * (0.1 + _share(older.content - older.subject, newer.content - newer.subject)),
        turned and same_topic,
        rivals + turned,
        bool(older.values) and older.values == newer.values,
        older.content <= newer.content or newer.content <= older.content,
    ]
