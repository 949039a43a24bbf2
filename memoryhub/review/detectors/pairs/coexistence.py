"""The signs that two statements can both be true, however alike they look. Any one of them overrules the forest."""

from memoryhub.review.detectors.pairs.corrections import announces_change, is_against, is_past, signals_change
from memoryhub.review.detectors.pairs.statements import Statement


def can_both_be_true(older: Statement, newer: Statement) -> bool:
    return (
        adds(older, newer)
        or _share_nothing(older, newer)
        or _share_only_names(older, newer)
        or _tell_of_occasions(older, newer)
        or _is_of_another(older, newer)
        or _is_only_an_idea(older, newer)
        or _differ_in_a_preposition(older, newer)
    )


def adds(older: Statement, newer: Statement) -> bool:
    """Whether the newer says that it comes on top of what is known, by a word such as "also" or "not only"."""
    return bool(newer.cue("also")) and not (newer.cue("ending") or newer.cue("also") == older.cue("also"))


def _tell_of_occasions(older: Statement, newer: Statement) -> bool:
    """Whether they report what happened or how things stood on some day, which no later day makes false."""
    if announces_change(older, newer) or (newer.cue("change") and older.cue("change")):
        return False
    return bool(older.cue("momentary") or newer.cue("momentary")) or (
        is_past(older) and is_past(newer) and not older.topics & newer.topics and is_against(older) == is_against(newer)
    )


def _is_of_another(older: Statement, newer: Statement) -> bool:
    """Whether the older is about the user, and the newer about someone or something of theirs."""
    owned = [word for word in newer.words[: newer.verb] if word.content and word.stem not in older.stems]
    return (
        older.verb == 0
        and newer.names_self
        and not newer.unspaced
        and bool(owned)
        and not any(word.classes & older.topics for word in owned)
    )


def _share_nothing(older: Statement, newer: Statement) -> bool:
    """An embedder finds any two weekdays or dotted numbers alike, but a conflict needs a subject in common.

    An empty subject is the user. If only one is empty, a topic in common will do.
    """
    if not older.content.isdisjoint(newer.content) or not (older.subject or newer.subject):
        return False
    return bool(older.subject and newer.subject) or older.topics.isdisjoint(newer.topics)


def _is_only_an_idea(older: Statement, newer: Statement) -> bool:
    return bool(newer.cue("idea") and not older.cue("idea"))


def _differ_in_a_preposition(older: Statement, newer: Statement) -> bool:
    one, other = ([word.stem for word in side.words if "preposition" not in word.classes] for side in (older, newer))
    return one == other


def _share_only_names(older: Statement, newer: Statement) -> bool:
    """A long name in common makes two unrelated facts about its bearer look very much alike."""
    shared = older.content & newer.content
    return (
        bool(shared)
        and shared <= older.names & newer.names
        and (len(shared) > 1 or not shared <= older.subject & newer.subject)
        and older.content - older.names != newer.content - newer.names
        and older.topics.isdisjoint(newer.topics)
        and not signals_change(older, newer)
    )
