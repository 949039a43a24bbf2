"""The terms that a memory is indexed under.

Its text gives a plain term for each word, the terms of its identifiers, and stems in its languages. Its names (title,
description, tags and key) give the same, marked as names. So they are counted apart: a tag that many memories have does
not make the word a common one in texts, and memories with one title do not look alike.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from memoryhub.index.identifiers import identifiers_in, normalized
from memoryhub.index.languages import guess_languages, stems_of
from memoryhub.index.terms import LANGUAGE_MARK, NAMED_MARK, count_terms, labels_of, spellings_of

TITLES = ("title", "name", "aliases")
DESCRIPTIONS = ("description", "summary")
"""Fields of metadata, in any case."""
MAX_NAME = 1000
"""The characters that are read of the titles, and of the descriptions."""
IN_TITLE = 2
"""A word of the title counts as often as this, and a word of another name once."""


class EntryTerms(NamedTuple):
    terms: dict[str, int]
    length: int
    """The number of words in the text. Further terms for the same words do not make it longer."""
    labels: list[str]


def entry_terms(text: str, subject: str | None, tags: Sequence[str], metadata: Mapping[str, Any]) -> EntryTerms:
    title, others = names_in(subject, tags, metadata)
    spellings = spellings_of(text)
    languages = guess_languages([*spellings, *spellings_of(f"{title}\n{_fields(metadata, DESCRIPTIONS)}")])
    # Names are short, and so are judged alone only if their letters show that they may not be English.
    if not (title + others).isascii():
        languages |= guess_languages(spellings_of(f"{title}\n{others}"))
    terms = count_terms(text)
    length = terms.total()
    _add_other_terms(terms, text, spellings, languages)
    if others:
        terms.update(NAMED_MARK + term for term in terms_in(others, languages) if term not in terms)
    if title:  # Also the words that the text has, since they count for little in a long one.
        terms |= Counter({NAMED_MARK + term: IN_TITLE for term in terms_in(title, languages)})
    labels = [*labels_of(subject, tags), *(LANGUAGE_MARK + language for language in sorted(languages))]
    return EntryTerms(dict(terms), length, labels)


def names_in(subject: str | None, tags: Sequence[str], metadata: Mapping[str, Any]) -> tuple[str, str]:
    """A memory's titles, and its other names."""
    return _fields(metadata, TITLES), "\n".join(filter(None, [subject, *tags, _fields(metadata, DESCRIPTIONS)]))


def terms_in(text: str, languages: Collection[str]) -> Counter[str]:
    """All terms of a text in these languages."""
    terms = count_terms(text)
    _add_other_terms(terms, text, spellings_of(text) if languages else [], languages)
    return terms


def _add_other_terms(terms: Counter[str], text: str, spellings: Sequence[str], languages: Collection[str]) -> None:
    for identifier in identifiers_in(normalized(text)):
        plain = count_terms(identifier.text)
        terms.update(term for term in [identifier.term, *identifier.inner] if term not in plain)
        terms.update(count_terms(" ".join(identifier.pieces)))
        if identifier.text[1:] in ("++", "#"):  # C++ is not C.
            terms.subtract(plain)
    for term in [term for term, count in terms.items() if count <= 0]:
        del terms[term]
    if languages:
        for spelling, count in Counter(spellings).items():
            for stem in stems_of(spelling, languages):
                terms[stem] += count


def _fields(metadata: Mapping[str, Any], names: Sequence[str]) -> str:
    return "\n".join(_strings(metadata, names))[:MAX_NAME]


def _strings(metadata: Mapping[str, Any], names: Sequence[str]) -> Iterator[str]:
    for name, value in sorted(metadata.items()):
        if name.lower() in names:
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
