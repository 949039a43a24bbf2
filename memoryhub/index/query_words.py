"""The words of a query, and the terms that each can match."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from memoryhub.index.function_words import ENGLISH, FUNCTION_WORDS, function_words_among
from memoryhub.index.identifiers import identifiers_in, normalized
from memoryhub.index.languages import LANGUAGES, stems_of
from memoryhub.index.terms import NAMED_MARK, UNSPACED, count_terms, spellings_of, term_of

_CONTRACTION = regex.compile(r"(?<!\p{L})\p{L}+n['’]t\b|(?<=\p{L})['’](?:m|d|re|ve|ll)\b", regex.IGNORECASE)
_CAPITALS = regex.compile(r"\b[A-Z]{2,}\b|(?<=[a-z\d] )(?:May|Will)\b")
_HIRAGANA = regex.compile(r"\p{Hiragana}+")
_UNSPACED = regex.compile(f"[{UNSPACED}]")


class QueryWord(NamedTuple):
    term: str
    """Its plain term."""
    spelling: str = ""
    stems: tuple[str, ...] = ()
    """Its stems in languages other than English."""
    names: tuple[str, ...] = ()
    """The terms that it has in a title, a description, a tag or a key."""
    is_function: bool = False
    is_part: bool = False
    """It is only a part of an identifier, or one ideograph of a longer run."""
    whole: str | None = None
    """The term of the identifier that it is a part of."""
    is_phrase: bool = False
    """It is words with hyphens, such as "well-known"."""
    can_be_function: bool = True
    """False for "US" and "IT"."""

    @property
    def terms(self) -> tuple[str, ...]:
        """One of these is enough for a match."""
        return (self.term, *self.stems, *self.names)


def query_words(text: str) -> list[QueryWord]:
    """Its distinct words in order. `in_languages` completes them, once it is known what is searched."""
    text = normalized(text)
    contracted = set(spellings_of(" ".join(_CONTRACTION.findall(text))))
    capitals = set() if text.isupper() else set(spellings_of(" ".join(_CAPITALS.findall(text))))
    words: dict[str, QueryWord] = {}
    for word in _words(text):
        if word.spelling in capitals:
            word = word._replace(can_be_function=False)
        elif word.spelling in contracted:
            word = word._replace(is_function=True)
        if word.term not in words or (words[word.term].is_part and not word.is_part):
            words[word.term] = word
    return list(words.values())


def in_languages(words: Sequence[QueryWord], languages: Collection[str]) -> list[QueryWord]:
    """The words with their stems in these languages. A stem that two words share goes to the first."""
    if not languages:
        return list(words)
    taken: set[str] = set()
    completed = []
    for word in words:
        stems = [] if word.is_function else [stem for stem in stems_of(word.spelling, languages) if stem not in taken]
        taken.update(stems)
        names = (*word.names, *(NAMED_MARK + stem for stem in stems))
        completed.append(word._replace(stems=tuple(stems), names=names) if stems else word)
    return completed


def with_function_words(words: Sequence[QueryWord], likely: Collection[str]) -> list[QueryWord]:
    found = function_words_among({word.spelling for word in words if word.can_be_function}, likely)
    return [word._replace(is_function=True) if word.spelling in found else word for word in words]


def is_plainly_english(words: Sequence[QueryWord]) -> bool:
    """Whether it is ASCII, with several function words that are all English."""
    function = {word.spelling for word in words if word.is_function}
    return len(function) > 1 and function <= FUNCTION_WORDS[ENGLISH] and all(word.spelling.isascii() for word in words)


def in_any_language(text: str) -> list[QueryWord]:
    return in_languages(query_words(text), sorted(LANGUAGES))


def terms_of_words(words: Iterable[QueryWord]) -> list[str]:
    return list(dict.fromkeys(term for word in words for term in word.terms))


def _words(text: str) -> Iterator[QueryWord]:
    position = 0
    for identifier in identifiers_in(text):
        yield from _plain_words(text[position : identifier.start])
        position, whole = identifier.start + len(identifier.text), identifier.term
        yield QueryWord(whole, names=(NAMED_MARK + whole,), is_phrase=identifier.is_phrase)
        inner = (QueryWord(term, names=(NAMED_MARK + term,)) for term in identifier.inner)
        for part in (*inner, *_plain_words(" ".join([identifier.text, *identifier.pieces]))):
            yield part._replace(is_part=True, whole=whole)
    yield from _plain_words(text[position:])


def _plain_words(text: str) -> Iterator[QueryWord]:
    for spelling in spellings_of(text):
        if spelling.isascii() or not _UNSPACED.match(spelling):
            term = term_of(spelling)
            yield QueryWord(term, spelling, names=(NAMED_MARK + term,))
            continue
        for term in count_terms(spelling):
            is_grammar, is_part = bool(_HIRAGANA.fullmatch(term)), len(term) == 1 < len(spelling)
            yield QueryWord(term, term, names=(NAMED_MARK + term,), is_function=is_grammar, is_part=is_part)
