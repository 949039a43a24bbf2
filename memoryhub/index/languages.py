"""Telling a text's languages, and stemming its words in them.

Every word is stemmed as English whatever its language, so a word always matches itself. A memory in another language
has that language's stems as well. A wrong guess therefore loses no match, and a text that may be in either of two close
languages gets the stems of both.

Most scripts have one language with a stemmer. For the others a classifier chooses. It takes a second and 80 MB to load,
so it is not asked about text whose function words show it to be English.
"""

import threading
from collections.abc import Iterable, Sequence
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from memoryhub.index.function_words import ENGLISH, FUNCTION_WORDS, foreign_votes
from memoryhub.index.terms import STEM_MARK, stem_of, without_accents

_STEMMERS = {
    "Latin": {
        "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "eo": "esperanto", "es": "spanish",
        "et": "estonian", "eu": "basque", "fi": "finnish", "fr": "french", "ga": "irish", "hu": "hungarian",
        "id": "indonesian", "it": "italian", "lt": "lithuanian", "nl": "dutch", "no": "norwegian", "pl": "polish",
        "pt": "portuguese", "ro": "romanian", "sr": "serbian", "st": "sesotho", "sv": "swedish", "tr": "turkish",
    },
    "Cyrillic": {"ru": "russian", "sr": "serbian"},
    "Arabic": {"ar": "arabic", "fa": "persian"},
    "Devanagari": {"hi": "hindi", "ne": "nepali"},
    "Greek": {"el": "greek"},
    "Armenian": {"hy": "armenian"},
    "Tamil": {"ta": "tamil"},
    "Hebrew": {"yi": "yiddish"},
}  # fmt: skip
"""Snowball's stemmers other than English, by script and language."""
LANGUAGES = frozenset(language for stemmers in _STEMMERS.values() for language in stemmers)

SAMPLE = 30
"""The classifier reads this many of a text's distinct words."""
MAX_GUESSES = 3
CLOSE_SECOND = 0.3
"""A language is kept beside the likeliest one, if it has this share of its probability."""
ENGLISH_ODDS = 2
"""English is favoured by this much, since a terse note of names and codes could be in any language."""
QUOTED_FROM = 3
"""With this many function words of another language, a text is taken to hold a passage in it."""

_SCRIPT = regex.compile("|".join(rf"(?P<{script}>\p{{{script}}})[\p{{L}}\p{{M}}]+" for script in _STEMMERS))
_loading = threading.Lock()


def guess_languages(spellings: Iterable[str]) -> set[str]:
    """The languages other than English that a text with these words seems to be in."""
    by_script: dict[str | None, list[str]] = {}
    for word in dict.fromkeys(spellings):
        by_script.setdefault(_script_of(word), []).append(word)
    found: set[str] = set()
    for script, words in by_script.items():
        if script == "Latin":
            found.update(_latin_languages(words))
        elif script:
            found.update(_STEMMERS[script] if len(_STEMMERS[script]) == 1 else _classify(words, _STEMMERS[script]))
    return found


def stems_of(spelling: str, languages: Iterable[str]) -> list[str]:
    """The word's stem in each of these languages that is written in its script, as a term such as `~de:haus`."""
    stemmers = _STEMMERS.get(_script_of(spelling) or "", {})
    return [
        f"{STEM_MARK}{language}:{without_accents(stem)}"
        for language in languages
        if language in stemmers
        and spelling not in FUNCTION_WORDS[language]
        and (stem := stem_of(spelling, stemmers[language]))
    ]


def _script_of(word: str) -> str | None:
    """None for a single letter, a word with digits, and a script without a stemmer."""
    if word.isascii():
        return "Latin" if len(word) > 1 and word.isalpha() else None
    return found.lastgroup if (found := _SCRIPT.fullmatch(word)) else None


def _latin_languages(words: Sequence[str]) -> list[str]:
    distinct = set(words)
    english, votes = distinct & FUNCTION_WORDS[ENGLISH], foreign_votes(distinct)
    # In a long English text, a few words like "die", "war" and "hat" are there by chance.
    quoted = [language for language, count in votes.most_common(1) if count >= QUOTED_FROM + len(distinct) // 50]
    if _looks_english(words, english, max(votes.values(), default=0)):
        return quoted
    return [*_classify(words, [ENGLISH, *_STEMMERS["Latin"]]), *quoted]


def _looks_english(words: Sequence[str], english: set[str], foreign: int) -> bool:
    """Its English function words outnumber the signs of another language, and are not all shared with one."""
    accented = sum(not word.isascii() for word in words)
    return len(english) > foreign + accented and not any(
        english <= FUNCTION_WORDS[language] for language in _STEMMERS["Latin"]
    )


def _classify(words: Sequence[str], candidates: Iterable[str]) -> list[str]:
    with _loading:
        classifier = _classifier()
    wanted = set(candidates)
    chances = {name: chance for name, chance in classifier.rank(f" {' '.join(words[:SAMPLE])} ") if name in wanted}
    english = chances.pop(ENGLISH, 0)
    if ENGLISH_ODDS * english >= (best := max(chances.values())):
        return []
    return [language for language, chance in chances.items() if chance >= CLOSE_SECOND * best][:MAX_GUESSES]


@cache
def _classifier() -> LanguageIdentifier:
    classifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    classifier.set_languages([ENGLISH, *LANGUAGES.intersection(classifier.labels)])
    return classifier
