"""What two statements share at each end, and the patterns that need no model."""

from itertools import pairwise
from typing import NamedTuple

from memoryhub.review.detectors.pairs.statements import Statement, Word

MAX_VALUE = 12
MAX_PLAIN_VALUE = 3  # Words in lower case. More than this is a description, and not a value.
_LINKS = frozenset({"copula", "preposition"})
_CLAUSE = frozenset({"copula", "auxiliary", "negation", "also"})
_PASSING = frozenset({"event", "intention", "disfavour", "negation"})
_NOT_SOLE = _PASSING | {"several", "ending"}
_ATTRIBUTIVE = frozenset({"of", "'s", "my", "our", "for", "in", "that", "which", "where", "who"})
_IN_NAMES = frozenset({"de", "del", "di", "da", "du", "van", "von", "al", "el", "es"})
_ARTICLES = frozenset({"a", "an", "the"})


class Alignment(NamedTuple):
    opening: int
    """The number of words with which both begin."""
    closing: int
    was: tuple[Word, ...]
    """What lies between the two in the older statement."""
    now: tuple[Word, ...]


def align(older: Statement, newer: Statement) -> Alignment:
    one, other = older.stems, newer.stems
    shorter, opening, closing = min(len(one), len(other)), 0, 0
    while opening < shorter and one[opening] == other[opening]:
        opening += 1
    while opening + closing < shorter and one[-1 - closing] == other[-1 - closing]:
        closing += 1
    return Alignment(
        opening, closing, older.words[opening : len(one) - closing], newer.words[opening : len(other) - closing]
    )


def repeats(older: Statement, newer: Statement) -> bool:
    """Whether they differ only in case, accents, punctuation and articles."""
    if older.content != newer.content:
        return False
    one, other = (
        [word.form for word in statement.words if word.content or word.form not in _ARTICLES]
        for statement in (older, newer)
    )
    return one == other


def swaps_roles(older: Statement, newer: Statement) -> bool:
    """Whether the same names stand in each other's places."""
    one, other = ([None if stem in side.names else stem for stem in side.stems] for side in (older, newer))
    return one == other and older.names == newer.names and older.stems != newer.stems


def numbers_apart(older: Statement, newer: Statement) -> bool:
    """Whether they open by naming two numbered things, such as two tickets."""
    for position, (was, now) in enumerate(zip(older.words, newer.words, strict=False)):
        if was.stem != now.stem:
            return position > 0 and was.number and now.number and "label" in older.words[position - 1].classes
        if _is_link(was):
            break
    return False


def replaces_value(older: Statement, newer: Statement, alignment: Alignment) -> bool:
    """Whether both name the same property of the same thing, word for word, and end in different values."""
    if older.unspaced or newer.unspaced or not (older.words and newer.words):
        return False
    link = next((at for at in reversed(range(alignment.opening)) if _ends_a_frame(older.words, at)), 0)
    frame, was, now = older.words[: link + 1], older.words[link + 1 :], newer.words[link + 1 :]
    return (
        link >= max(older.verb, newer.verb, 1)
        and _is_value(was)
        and _is_value(now)
        and _are_rivals(was, now)
        and not (_is_figure(was) and _happened(frame))
        and _names_one_property(frame, older, proper=_is_proper(was) and _is_proper(now))
    )


def _is_link(word: Word) -> bool:
    return not word.capital and bool(word.classes & _LINKS)


def _ends_a_frame(words: tuple[Word, ...], at: int) -> bool:
    """The "of" in "Bank of Oslo" does not."""
    return _is_link(words[at]) and not (words[at].form == "of" and words[at - 1].capital)


def _happened(frame: tuple[Word, ...]) -> bool:
    """Whether it tells of something that can happen again, on another date or with another result."""
    return any(word.form in {"was", "were"} for word in frame) and not any("origin" in word.classes for word in frame)


def _names_one_property(frame: tuple[Word, ...], statement: Statement, *, proper: bool) -> bool:
    """`proper` says that both values are names or numbers. Others may be mere descriptions, so they need more."""
    forms = [word.form for word in frame]
    predicate = [word for word in frame[statement.verb :] if not word.capital]
    is_of_the_user = statement.names_self or statement.verb == 0
    if sum(word.content or "party" in word.classes for word in frame) + is_of_the_user < 2:
        return False
    if "copula" in frame[-1].classes:  # "The colour of the van is", but not "The van is"
        if forms[0] != "the" and not frame[-2].capital and frame[-2].classes & {"several", "pets"}:
            return False  # "Her hobby is"
        return (forms[0] == "the" and "of" in forms) or (proper and (is_of_the_user or bool(_ATTRIBUTIVE & {*forms})))
    if len(frame) > 3 and forms[-1] == "of" and forms[-3] == "the":  # "holds the rank of"
        is_one_of_many = "copula" in frame[-4].classes  # "is the father of"
        return not (is_one_of_many or any(word.classes & _PASSING for word in predicate))
    if sum("preposition" in word.classes for word in predicate) > 1 or (is_of_the_user and not _is_passive(frame)):
        return False  # "is in a band with", "I am new to"
    return (  # "is insured by"
        proper
        and any("copula" in word.classes for word in predicate)
        and not any(word.classes & _NOT_SOLE or word.form.endswith("ing") for word in predicate)
    )


def _is_passive(frame: tuple[Word, ...]) -> bool:
    return frame[-2].form.endswith(("ed", "en", "born"))


def _is_value(words: tuple[Word, ...]) -> bool:
    plain = [word for word in words if not (word.capital or word.number or word.form in _IN_NAMES)]
    return (
        0 < len(words) <= MAX_VALUE
        and sum(word.content for word in plain) <= MAX_PLAIN_VALUE
        and not any(word.classes & _CLAUSE for word in plain)
        # "for the server in Oslo" qualifies the property, where "for Bank of Oslo" is its value.
        and (words[0].capital or not any("preposition" in word.classes for word in plain))
        and not any("preposition" in word.classes and after.number for word, after in pairwise(words))  # "in 2019"
    )


def _are_rivals(was: tuple[Word, ...], now: tuple[Word, ...]) -> bool:
    """Neither only adds to the other, and they are the same sort of thing: a date is no rival to a place."""
    one, other = ({word.stem for word in words if word.content} for words in (was, now))
    return bool(one - other and other - one) and _is_figure(was) == _is_figure(now)


def _head(words: tuple[Word, ...]) -> Word:
    return next((word for word in words if word.form not in _ARTICLES), words[0])


def _is_proper(words: tuple[Word, ...]) -> bool:
    return _head(words).number or any(word.capital for word in words)


def _is_figure(words: tuple[Word, ...]) -> bool:
    """Whether it is an amount or a date, and not a name that begins with one."""
    return (_head(words).number or "date" in _head(words).classes) and not any(
        word.capital and not word.number and "date" not in word.classes and len(word.form) > 3 for word in words
    )
