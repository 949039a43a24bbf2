"""Recognising the properties that have one value at a time, such as where someone lives, however they are worded.

"Lives in Leeds" and "I moved to York" share no word. `properties.toml` lists the phrases that state each property, and
a statement that has one yields a `Fact`: whose property it is, and its value. A phrase counts only in a plain clause,
so "might move to York" and "her sister moved to York" say nothing about where the user lives.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memoryhub.review.detectors.pairs.owners import PARTICLES, USER, Owner, opens_clause, owner_of, same_owner
from memoryhub.review.detectors.pairs.phrases import Match, Phrase, find_phrases
from memoryhub.review.detectors.pairs.statements import Statement, Word

MAX_VALUE = 6
_ARTICLES = frozenset({"a", "an", "the"})
_OF_TIME = frozenset({"date", "momentary", "adverb", "recent", "hedge"})
_AFTER_A_VALUE = frozenset({"last", "next", "again", "most", "了"})
_YEAR = re.compile(r"(?:19|20)\d\d")


class Fact(NamedTuple):
    property: str
    owner: Owner
    value: frozenset[str]
    mentioned: frozenset[str]
    """All that its sentence holds."""
    place: tuple[int, int]
    is_news: bool
    is_vague: bool
    """The value is a country, or a description such as "a bank", which may well cover another value."""
    is_exclusive: bool
    """Another value contradicts it even if no change is announced."""
    year: int | None


def facts_of(statements: Sequence[Statement]) -> list[Fact]:
    """The statements are the sentences of one memory."""
    facts = [
        fact
        for position, statement in enumerate(statements)
        for match in find_phrases(statement)
        if (fact := _fact(match, statement, statements[:position]))
    ]
    name = next((fact.value for fact in facts if (fact.property, fact.owner) == ("name", USER)), frozenset())
    return [
        fact._replace(owner=USER | name) if fact.owner == USER and fact.property != "name" else fact for fact in facts
    ]


def rival_facts(older: Sequence[Fact], newer: Sequence[Fact], year: int | None) -> Iterator[tuple[Fact, Fact]]:
    """The facts that cannot both hold. `year` is when the older was observed: a change long before that is history."""
    for was in older:
        same = [now for now in newer if now.property == was.property and same_owner(now.owner, was.owner)]
        if all(was.value - now.value and now.value - was.value for now in same):
            since = was.year or (year and year - 1) or 0
            yield from (
                (was, now) for now in same if (now.year or since) >= since and (now.is_news or _exclude(was, now))
            )


def _exclude(was: Fact, now: Fact) -> bool:
    """They do not if one value may be the other in more detail, as a town is to its country."""
    may_be_one = was.is_vague != now.is_vague or was.value <= now.mentioned or now.value <= was.mentioned
    return was.is_exclusive and now.is_exclusive and not may_be_one


def _fact(match: Match, statement: Statement, earlier: Sequence[Statement]) -> Fact | None:
    phrase, words = match.phrase, statement.words
    if not (value := _value(match, statement)):
        return None
    start, end = min(match.words.start, value.start), max(match.words.stop, value.stop)
    opens = max((at for at in range(start + 1) if opens_clause(statement, at)), default=0)
    closes = next((at for at in range(end, len(words)) if opens_clause(statement, at)), len(words))
    owner = owner_of(start, statement, earlier)
    if owner is None or _is_doubted(statement, closes) or not _can_have(phrase, owner, statement, earlier):
        return None
    is_news = phrase.tense == "became" or any("change" in word.classes for word in words[opens:closes])
    if not is_news and any("date" in word.classes and word.form.endswith("days") for word in words[end:closes]):
        return None  # "on Sundays"
    is_region = "region" in words[value[-1]].classes and len(value) < 3 and value[-1] not in statement.pauses
    return Fact(
        property=phrase.property.sorts.get(words[value[0]].form, phrase.property.name),
        owner=owner,
        value=frozenset([phrase.value]) if phrase.value else _stems([words[at] for at in value]),
        mentioned=statement.content,
        place=(statement.places[value[0]][0], statement.places[value[-1]][1]),
        is_news=is_news,
        is_vague=is_region or not (phrase.value or words[value[0]].capital or statement.is_uncased),
        is_exclusive=phrase.tense != "may_be",
        year=max((int(word.form) for word in words[end:closes] if _YEAR.fullmatch(word.form)), default=None),
    )


def _stems(value: Sequence[Word]) -> frozenset[str]:
    if value[0].form == "new" and value[0].capital:  # New York is not York in more detail.
        return frozenset([" ".join(word.stem for word in value[:2])])
    return frozenset(word.stem for word in value if word.content)


def _is_doubted(statement: Statement, closes: int) -> bool:
    """A doubt in an earlier clause carries over, as in "if it sells, she moves to York"."""
    doubts = statement.cue("hedge") | statement.cue("also")
    if statement.unspaced:
        return bool(doubts or statement.cue("negation"))
    return any(f"_{doubt}_" in f"_{'_'.join(statement.stems[:closes])}_" for doubt in doubts)


def _can_have(phrase: Phrase, owner: Owner, statement: Statement, earlier: Sequence[Statement]) -> bool:
    if not phrase.property.personal or statement.unspaced:
        return True
    people = USER.union(*(side.names | side.cue("relative") | side.cue("pronoun") for side in (*earlier, statement)))
    return owner <= people and (phrase.tense != "may_be" or bool(statement.cue("job")))


def _value(match: Match, statement: Statement) -> range | None:
    phrase, words, value = match.phrase, statement.words, match.value
    if phrase.value:  # "is a vegan chef" is no diet.
        goes_on = value.stop < len(words) and value.stop not in statement.pauses and _can_be_value(words[value.stop])
        return None if goes_on and not statement.unspaced else value
    if not value:
        is_before = value.start == match.words.start
        value = _value_before(statement, value.start) if is_before else _value_after(statement, value.start)
    content = [words[at] for at in value if words[at].content]
    if not content or any(word.classes & phrase.property.unless for word in content):
        return None
    if phrase.property.name == "age":
        return value if len(content) == 1 and content[0].number else None
    if phrase.property.sorts:
        return value if words[value[0]].form in phrase.property.sorts else None
    is_bare = statement.is_uncased and len(content) < 3 and words[value.start - 1].form not in _ARTICLES
    is_a_name = content[0].capital or statement.unspaced or is_bare
    return (
        value
        if (is_a_name or not phrase.property.proper) and not (content[0].number and phrase.property.personal)
        else None
    )


def _can_be_value(word: Word) -> bool:
    is_of_time = "date" in word.classes if word.capital else word.classes & _OF_TIME
    return word.content and not is_of_time and word.form not in _AFTER_A_VALUE


def _value_after(statement: Statement, start: int) -> range:
    """A name runs on over commas, as in "Portland, Oregon"."""
    words = statement.words
    start += start < len(words) and words[start].form in _ARTICLES
    end = start
    while end < min(len(words), start + MAX_VALUE) and _can_be_value(words[end]):
        if end > start and not (words[end].capital or words[end].number):
            is_its_noun = words[end].classes & {"location", "label"}  # "the London office"
            if end in statement.pauses or (words[start].capital and not is_its_noun):
                break
        end += 1
    return range(start, end)


def _value_before(statement: Statement, end: int) -> range:
    start, words = end, statement.words
    while start > max(end - 2 * MAX_VALUE, 0) and words[start - 1].content and words[start - 1].form not in PARTICLES:
        start -= 1
        if start in statement.pauses or not statement.unspaced:
            break
    return range(start, end)
