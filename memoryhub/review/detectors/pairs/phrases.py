"""Finding the phrases of `properties.toml` in a statement. That file explains their notation."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import NamedTuple

from memoryhub.index.terms import count_terms
from memoryhub.review.detectors.pairs.statements import Statement, forms_of


class Property(NamedTuple):
    name: str
    proper: bool
    personal: bool
    unless: frozenset[str]
    sorts: dict[str, str]
    """If it has `among`, the sort of each value."""


class Phrase(NamedTuple):
    property: Property
    tense: str
    """The list that it is in: `is`, `may_be` or `became`."""
    pattern: re.Pattern[str]
    value: str
    """Empty if the statement gives the value."""


class Match(NamedTuple):
    """The ranges are of words."""

    phrase: Phrase
    words: range
    value: range
    """Empty if the value lies before or after the phrase, at the end where this starts."""


def _compile(slots: Sequence[str]) -> re.Pattern[str]:
    """A pattern for words that are each followed by a space."""
    pattern = ""
    for position, slot in enumerate(slots):
        if slot == "_":
            pattern += "(?P<value>)" if position in {0, len(slots) - 1} else r"(?P<value>(?:\S+ ){1,4}?)"
        elif slot == "*":
            pattern += r"(?:\S+ ){1,4}?"
        else:
            options = "|".join(re.escape(" ".join(forms_of(option))) for option in _options(slot))
            pattern += f"(?:(?:{options}) )" + "?" * slot.endswith("?")
    return re.compile(rf"(?<!\S){pattern}")


def _options(slot: str) -> list[str]:
    return slot.removesuffix("?").replace("+", " ").split("|")


def _load() -> tuple[dict[str, list[Phrase]], dict[str, set[str]]]:
    phrases, terms = defaultdict(list), defaultdict[str, set[str]](set)
    for name, about in tomllib.loads(files(__package__).joinpath("properties.toml").read_text("utf-8")).items():
        sorts = {form: sort for sort, forms in about.get("among", {}).items() for form in forms.split()}
        for form, sort in sorts.items():
            terms[sort].update(count_terms(form))
        property = Property(name, "proper" in about, "personal" in about, frozenset(about.get("unless", ())), sorts)
        for tense in ("is", "may_be", "became"):
            for line in about.get(tense, ()):
                words, _, value = line.partition(" = ")
                slots = words.split()
                needed = [_options(slot) for slot in slots if slot not in "_*" and not slot.endswith("?")]
                rarest = max(needed, key=lambda options: min(map(len, options)))
                for anchor in {max(forms_of(option), key=len) for option in rarest}:
                    phrases[anchor].append(Phrase(property, tense, _compile(slots), value))
                if tense != "may_be":
                    terms[name].update(max(count_terms(option), key=len) for option in rarest)
    return dict(phrases), dict(terms)


_BY_A_WORD_THAT_THEY_NEED, TERMS = _load()
"""`TERMS` has, for each property, the terms under which the search index holds the memories that state it."""


def find_phrases(statement: Statement) -> Iterator[Match]:
    forms = [word.form for word in statement.words]
    line = " ".join(forms) + " "

    def in_words(start: int, end: int) -> range:
        return range(line.count(" ", 0, start), line.count(" ", 0, end))

    possible = (phrase for form in forms for phrase in _BY_A_WORD_THAT_THEY_NEED.get(form, ()))
    for phrase in {phrase.pattern: phrase for phrase in possible}.values():
        for found in phrase.pattern.finditer(line):
            yield Match(phrase, in_words(*found.span()), in_words(*found.span(0 if phrase.value else "value")))
