"""Splitting a text into words to show to a person. Matching uses the stemmed terms of `terms.py` instead."""

import unicodedata
from difflib import SequenceMatcher
from functools import cached_property

import regex

from memoryhub.index.function_words import function_words_among
from memoryhub.index.terms import MAX_TERM, UNSPACED, count_terms, without_accents

MISSPELT_FROM = 0.8  # difflib's ratio
OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)

# Japanese grammar is written in hiragana, so what lies between is a word. A lone kanji is one only if no
# inflection follows. Chinese has no such marks, and gives phrases.
_WORD = regex.compile(
    rf"""
    \p{{Katakana}}[\p{{Katakana}}ー]+
    | [\p{{Han}}々]{{2,}} | \p{{Han}}(?=[はがをにのとでもへや]|\P{{Hiragana}}|$)
    | [[{UNSPACED}]--[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}ー々]]{{2,}}
    | (?P<part>[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+)(?:(?:['’]|-(?=\d))(?&part))*
    """,
    regex.V1 | regex.VERBOSE,
)
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_MAX_PHRASE = 12


class Word:
    """A word, a tag or a key."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """Its stems, which are the same for two forms of one word."""
        return tuple(count_terms(self.text))

    @cached_property
    def plain(self) -> str:
        return without_accents(self.text)

    @cached_property
    def is_unspaced(self) -> bool:
        return bool(_IS_UNSPACED.match(self.text))

    @property
    def is_latin(self) -> bool:
        return not OTHER_SCRIPT.search(self.text)

    def spelt_like(self, typed: "Word") -> float:
        """1 for the same word, less for a part of it or a misspelling, and 0 for another."""
        if self.terms == typed.terms:
            return 1
        if self.is_unspaced:
            shorter, longer = sorted([self.plain, typed.plain], key=len)
            if shorter in longer:
                return 0.5 + 0.4 * len(shorter) / len(longer)
            shared = sum(len(term) > 1 and term in typed.terms for term in self.terms)
            return 0.4 + 0.4 * shared / len(self.plain) if shared else 0
        if len(typed.plain) > 1 and self.plain.startswith(typed.plain):
            return 0.5 + 0.4 * len(typed.plain) / len(self.plain)
        if len(typed.plain) < 4 or self.plain[:1] != typed.plain[:1] or not typed.plain.isalpha():
            return 0
        ratio = SequenceMatcher(None, self.plain, typed.plain).ratio()
        return 0.8 * ratio if ratio >= MISSPELT_FROM else 0


def words_of(text: str) -> list[Word]:
    """The text's distinct words in order, without function words."""
    found: dict[str, Word] = {}
    words = [Word(regex.sub(r"['’]s$", "", match[0])) for match in _WORD.finditer(unicodedata.normalize("NFKC", text))]
    function_words = function_words_among({word.text.casefold() for word in words})
    for word in words:
        lower = word.text.casefold()
        if lower in function_words or regex.search(r"['’](t|m|d|re|ve|ll)$", lower):
            continue
        if len(word.text) <= _MAX_PHRASE if word.is_unspaced else 1 < len(word.text) <= MAX_TERM:
            found.setdefault(lower, word)
    return list(found.values())
