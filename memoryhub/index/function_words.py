"""Function words, such as "the" and "wie", which say little about a text's subject and much about its language."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Collection, Set
from pathlib import Path

import regex

ENGLISH = "en"
FUNCTION_WORDS = {
    language: frozenset(words.casefold().split())
    for language, words in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
}

_LATIN = regex.compile(r"\p{Latin}")
_LANGUAGES_OF: dict[str, list[str]] = defaultdict(list)
for _language, _words in FUNCTION_WORDS.items():
    for _word in _words:
        _LANGUAGES_OF[_word].append(_language)
_OF_OTHER_SCRIPTS = frozenset(word for word in _LANGUAGES_OF if not _LATIN.match(word))
_LOOK_FOREIGN = _LANGUAGES_OF.keys() - FUNCTION_WORDS[ENGLISH] - _OF_OTHER_SCRIPTS


def foreign_votes(spellings: Set[str]) -> Counter[str]:
    """For each other language in Latin letters, how many of these are function words in it and not in English."""
    return Counter(language for word in spellings & _LOOK_FOREIGN for language in _LANGUAGES_OF[word])


def function_words_among(spellings: Set[str], likely: Collection[str] = ()) -> Set[str]:
    """Those of a text's words that are function words in the text's own language.

    "War" and "hat" are such words only in German. So a text counts as English unless it has more function words of
    another language, and one alone is enough only for a language that is `likely`.
    """
    english, votes = spellings & FUNCTION_WORDS[ENGLISH], foreign_votes(spellings)
    most = max(votes.values(), default=0)
    foreign = [
        spellings & FUNCTION_WORDS[language]
        for language, count in votes.items()
        if count == most > len(english - FUNCTION_WORDS[language]) and (count > 1 or language in likely)
    ]
    return {*(spellings & _OF_OTHER_SCRIPTS), *english}.union(*foreign)
