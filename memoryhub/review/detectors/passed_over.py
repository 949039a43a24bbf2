"""Flags a write that rewords an old version of its key, after a person chose another version over that one.

Vectors cannot tell: "It costs $140" is as close to "It costs $130" as a rewording is. So this looks at what sets the
old version apart from the one that the person chose, and asks whether the write has that.
"""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

import regex

from memoryhub.index.terms import count_terms
from memoryhub.review.detectors.lookalike import LOOKALIKE
from memoryhub.review.findings import Finding

SCORE = 0.7
MIN_WORD = 4

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?")
_AMOUNT = regex.compile(r"\p{Sc} ?\d[\d,.]{0,30}|\d[\d,.]{0,30} ?[\p{Sc}%]")
_NAME = regex.compile(r"(?<=[\p{L}\p{N},] )\p{Lu}\p{L}+")  # A capital that begins no sentence.
_NEGATION = re.compile(r"n['’]t\b|\bno longer\b|\bnever\b", re.IGNORECASE)


class _Wording(NamedTuple):
    amounts: set[Decimal]
    numbers: set[Decimal]
    names: set[str]
    words: set[str]

    @classmethod
    def of(cls, text: str) -> "_Wording":
        return cls(
            amounts=_numbers(" ".join(_AMOUNT.findall(text))),
            numbers=_numbers(text),
            names=set(count_terms(" ".join(_NAME.findall(text)))),
            words=set(count_terms(_NEGATION.sub(" not", _NUMBER.sub(" ", text)))),
        )


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}


def detect(written: str, chosen: str, versions: Mapping[UUID, str]) -> Finding | None:
    write, choice = _Wording.of(written), _Wording.of(chosen)
    for id, text in versions.items():
        if _brings_back(write, old := _Wording.of(text), choice):
            what = "a number" if old.numbers - choice.numbers else "a name" if old.names - choice.words else "the sense"
            evidence = f"It brings back {what} of a version that a person passed over when they chose another."
            return Finding(LOOKALIKE, SCORE, evidence, other_id=id)
    return None


def _brings_back(write: _Wording, old: _Wording, chosen: _Wording) -> bool:
    """Decide by the clearest difference between the two versions: an amount, a number, a name, or else other words."""
    if (amounts := old.amounts - chosen.numbers) and amounts <= write.numbers:
        return True
    if numbers := old.numbers - chosen.numbers:
        has_none_of_its_own = write.numbers <= old.numbers
        return numbers <= write.numbers or (has_none_of_its_own and bool(numbers & write.numbers))
    if names := old.names - chosen.words:
        return names <= write.words or (write.names <= old.words and bool(names & write.words))
    words = old.words - chosen.words
    if write.numbers - old.numbers or (write.names - old.words and not (words and old.words <= write.words)):
        return False
    if words:
        return _has_half(write, {word for word in words if len(word) >= MIN_WORD} or words)
    # The chosen version only adds to the old one, as a "not" does.
    added = (chosen.words - old.words) | (chosen.numbers - old.numbers)
    return bool(added) and not added & (write.words | write.numbers) and _has_half(write, old.words)


def _has_half(write: _Wording, words: set[str]) -> bool:
    return 2 * len(words & write.words) >= len(words)
