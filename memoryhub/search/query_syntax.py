"""What a person may type into a search box: words, "exact phrases", one OR another, and -not these."""

import operator
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from django.db.models import OuterRef, Q, QuerySet

from memoryhub.core import sql
from memoryhub.core.errors import Invalid
from memoryhub.index.models import Entry
from memoryhub.index.query_words import QueryWord, in_any_language
from memoryhub.ledger.models import Memory

MAX_CONDITIONS = 32
MAX_PHRASE = 1000
MAX_WORDS = 32
"""Of one piece without spaces, such as a path."""

_LOOKALIKES = ["'\u2018\u2019\u02bc", "-\u2010\u2011\u2013\u2014"]
_ANY_LOOKALIKE = {mark: f"[{marks}]" for marks in _LOOKALIKES for mark in marks}
_ANY_SPACE = "[[:space:]\u00a0\u202f]+"

_WORDS = re.compile(r"[^\d+#]*")

# Phones curl their quotes, and a phrase is still open while it is being typed. "-5" is a number.
_PIECE = re.compile(r'(-(?=[^\s\d-]))?(?:["“”„]([^"“”„]*)["“”„]?|(\S+))')


@dataclass(frozen=True)
class Piece:
    text: str
    quoted: bool

    @property
    def matches(self) -> Q:
        """A word in any of its forms, and a phrase as `pattern` finds it."""
        if self.quoted or not (words := in_any_language(self.text)[:MAX_WORDS]):
            return self._as_phrase()
        matches = _has_all([word for word in words if not word.whole])
        if not (wholes := {word.whole for word in words if word.whole}):
            return matches
        # "ice-cream" is also "ice cream", but 10.0.3.7 is not 10.0.7.3, and C++ is not C.
        by_parts = _has_all([word for word in words if word.term not in wholes])
        return matches | (by_parts if _WORDS.fullmatch(self.text) else by_parts & self._as_phrase())

    def _as_phrase(self) -> Q:
        phrase = pattern(self.text)
        return Q(text__iregex=phrase) | Q(execution__iregex=phrase) | Q(key__iregex=phrase)


def _has_all(words: Sequence[QueryWord]) -> Q:
    each = (Q(terms__has_any_keys=list(word.terms)) for word in words)
    return sql.exists(Entry.objects.filter(*each, pk=OuterRef("pk")))


@dataclass
class ParsedQuery:
    choices: list[list[Piece]] = field(default_factory=list)
    """The pieces that OR joins are one choice."""
    excluded: list[Piece] = field(default_factory=list)

    @property
    def required(self) -> list[list[Piece]]:
        return [choice for choice in self.choices if len(choice) > 1 or choice[0].quoted]

    @property
    def ranks_by(self) -> str | None:
        """The text to rank by. It is None if there are only phrases and operators, which filter without ranking."""
        if len(self.required) == len(self.choices):
            return None
        return " ".join(piece.text for choice in self.choices for piece in choice)

    def narrow(self, memories: QuerySet[Memory]) -> QuerySet[Memory]:
        for choice in self.required:
            memories = memories.filter(reduce(operator.or_, (piece.matches for piece in choice)))
        for piece in self.excluded:
            memories = memories.exclude(piece.matches)
        return memories


def pattern(phrase: str) -> str:
    """For `iregex`: the phrase letter for letter, with any white space, and any kind of apostrophe or dash."""
    if len(phrase) > MAX_PHRASE:
        raise Invalid(f"A phrase can have up to {MAX_PHRASE:,} characters.")
    spellings = {unicodedata.normalize(form, phrase) for form in ("NFC", "NFD")} | {phrase}
    return "|".join(
        _ANY_SPACE.join("".join(_ANY_LOOKALIKE.get(c) or re.escape(c) for c in word) for word in re.split(r"\s+", each))
        for each in sorted(spellings)
    )


def parse_query(typed: str) -> ParsedQuery:
    phrasing, joins = ParsedQuery(), False
    for minus, phrase, word in _PIECE.findall(typed):
        piece = Piece(word or phrase, quoted=not word)
        if word == "OR" and not minus:
            joins = bool(phrasing.choices)
            continue
        if not piece.text.strip():
            continue
        if minus:
            phrasing.excluded.append(piece)
        elif joins:
            phrasing.choices[-1].append(piece)
        else:
            phrasing.choices.append([piece])
        joins = False
    if sum(map(len, phrasing.required)) + len(phrasing.excluded) > MAX_CONDITIONS:
        raise Invalid(f"A search can have up to {MAX_CONDITIONS} phrases, alternatives and exclusions.")
    return phrasing
