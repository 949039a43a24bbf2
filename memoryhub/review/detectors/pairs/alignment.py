"""What two statements share at each end, and the patterns that need no model."""

from itertools import pairwise
from typing import NamedTuple

from memoryhub.review.detectors.pairs.statements import Statement, Word

MAX_VALUE = 12
MAX_PLAIN_VALUE = 3  # Words in lower case. More than this is a description, and not a value.
_LINKS = frozenset({"copula", "preposition"})
_CLAUSE = frozenset({"copula", "auxiliary", "negation", "addition"})
_PASSING = frozenset({"event", "intention", "disfavour", "negation"})
_NOT_SOLE = _PASSING | {"several", "ending"}
_ATTRIBUTIVE = frozenset({"of", "'s", "my", "our", "for", "in", "that", "which", "where", "who"})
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
    if older.unspaced or newer.unspaced:
        return False
    link = next((at for at in reversed(range(alignment.opening)) if _is_link(older.words[at])), 0)
    frame, was, now = older.words[: link + 1], older.words[link + 1 :], newer.words[link + 1 :]
    return (
        link >= max(older.verb, newer.verb, 2)
        and _is_value(was)
        and _is_value(now)
        and _are_rivals(was, now)
        and _names_one_property(frame, older.verb, proper=_is_proper(was) and _is_proper(now))
    )


def _is_link(word: Word) -> bool:
    return not word.capital and bool(word.classes & _LINKS)


def _names_one_property(frame: tuple[Word, ...], verb: int, *, proper: bool) -> bool:
    """`proper` says that both values are names or numbers. Others may be mere descriptions, so they need more."""
    forms = [word.form for word in frame]
    predicate = [word for word in frame[verb:] if not word.capital]
    if sum(word.content or "party" in word.classes or word.form == "my" for word in frame) < 2:
        return False
    if "copula" in frame[-1].classes:  # "The colour of the van is", but not "The van is"
        return (forms[0] == "the" and "of" in forms) or (proper and not _ATTRIBUTIVE.isdisjoint(forms))
    if len(frame) > 3 and forms[-1] == "of" and forms[-3] == "the":  # "holds the rank of"
        return not any(word.classes & _PASSING for word in predicate)
    return (  # "is insured by"
        proper
        and any("copula" in word.classes for word in predicate)
        and not any(word.classes & _NOT_SOLE or word.form.endswith("ing") for word in predicate)
    )


def _is_value(words: tuple[Word, ...]) -> bool:
    plain = [word for word in words if not word.capital and not word.number]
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
    return _head(words).capital or _head(words).number


def _is_figure(words: tuple[Word, ...]) -> bool:
    """Whether it is an amount or a date, and not a name that begins with one."""
    return (_head(words).number or "date" in _head(words).classes) and not any(
        word.capital and not word.number and "date" not in word.classes and len(word.form) > 3 for word in words
    )
