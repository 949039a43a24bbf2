"""What a person may type into a search box: words, "exact phrases", one OR another, and -not these."""

import operator
import re
import unicodedata
from dataclasses import dataclass, field
from functools import reduce

from django.db.models import OuterRef, Q, QuerySet

from memoryhub.core import sql
from memoryhub.core.errors import Invalid
from memoryhub.index.models import Entry
from memoryhub.index.terms import count_terms
from memoryhub.ledger.models import Memory

MAX_CONDITIONS = 32
MAX_PHRASE = 1000

_LOOKALIKES = ["'\u2018\u2019\u02bc", "-\u2010\u2011\u2013\u2014"]
_ANY_LOOKALIKE = {mark: f"[{marks}]" for marks in _LOOKALIKES for mark in marks}
_ANY_SPACE = "[[:space:]\u00a0\u202f]+"

# Phones curl their quotes, and a phrase is still open while it is being typed. "-5" is a number.
_PIECE = re.compile(r'(-(?=[^\s\d-]))?(?:["“”„]([^"“”„]*)["“”„]?|(\S+))')


@dataclass(frozen=True)
class Piece:
    text: str
    quoted: bool

    @property
    def matches(self) -> Q:
        """A word in any of its forms, and a phrase as `pattern` finds it."""
        if not self.quoted and (terms := list(count_terms(self.text))):
            return sql.exists(Entry.objects.filter(pk=OuterRef("pk"), terms__has_keys=terms))
        phrase = pattern(self.text)
        return Q(text__iregex=phrase) | Q(execution__iregex=phrase) | Q(key__iregex=phrase)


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
