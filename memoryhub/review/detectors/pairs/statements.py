"""Splitting a text into words, and guessing its subject and values from `lexicon.toml` and the words' spelling."""

import tomllib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

import regex

from memoryhub.index.terms import stem_of

_BY_CHARACTER = r"\p{Han}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED = rf"{_BY_CHARACTER}\p{{Hiragana}}\p{{Katakana}}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(
    rf"(?:(?<!\S)-)?\d+(?:[.,:]\d+)*|{_LETTER}+(?:(?<=n)['’]t\b|\++|#)?|['’](?:s|m|re|ve|ll|d)\b"
    rf"|[\p{{Katakana}}ー]+|[{_BY_CHARACTER}\p{{Hiragana}}]|[:=<>%\p{{Sc}}\p{{So}}]",
    regex.V1,
)
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_IS_KANA = regex.compile(r"\p{Hiragana}")
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_NUMBER_PADDING = regex.compile(r",(?=\d{3})|[:.]00$|^0+(?=\d)")
_GRAMMAR = frozenset({"copula", "auxiliary", "preposition", "function", "negation", "party"})
_ASIDES = frozenset({"change", "addition"})
MAX_SUBJECT = 14


class Word(NamedTuple):
    form: str
    """In lower case, without accents."""
    stem: str
    classes: frozenset[str]
    capital: bool
    number: bool
    content: bool


@dataclass(frozen=True, slots=True)
class Statement:
    words: tuple[Word, ...]
    places: tuple[tuple[int, int], ...]
    stems: tuple[str, ...]
    content: frozenset[str]
    names: frozenset[str]
    numbers: frozenset[str]
    values: frozenset[str]
    """The names, numbers and dates that follow the subject."""
    verb: int
    """The position of the word that seems to end the subject."""
    subject: frozenset[str]
    cues: dict[str, frozenset[str]]
    """For each class of the lexicon that occurs, the entries that do."""
    topics: frozenset[str]
    trigrams: frozenset[str]
    unspaced: bool

    def cue(self, name: str) -> frozenset[str]:
        return self.cues.get(name, frozenset())


def _fold(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).replace("’", "'")


class _Lexicon:
    def __init__(self) -> None:
        lists = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text("utf-8"))
        self.topics = frozenset(lists["topics"])
        self.numbers = {form: digits for digits, forms in lists["numbers"].items() for form in forms.split()}
        self.forms: dict[str, set[str]] = defaultdict(set)
        self.stems: dict[str, set[str]] = defaultdict(set)
        for name, entries in lists["forms"].items():
            for entry in entries.split():
                self.forms[entry].add(name)
        for name, entries in (lists["stems"] | lists["topics"]).items():
            for entry in entries.split():
                if _IS_UNSPACED.match(entry):
                    self.forms[entry].add(name)
                else:
                    self.stems["_".join(map(stem_of, entry.split("_")))].add(name)
        self.openers = {entry.partition("_")[0] for entry in [*self.forms, *self.stems] if "_" in entry}
        unspaced = sorted(filter(_IS_UNSPACED.match, self.forms), key=len, reverse=True)
        self.unspaced = regex.compile("|".join(unspaced))

    def classes(self, form: str, stem: str) -> frozenset[str]:
        return frozenset({*self.forms.get(form, ()), *self.stems.get(stem, ())})


_LEXICON = _Lexicon()


@lru_cache(maxsize=4096)
def _word(written: str, first: bool) -> Word:
    form = _fold(written)
    number = form.lstrip("-")[:1].isdigit() or form in _LEXICON.numbers
    stem = _LEXICON.numbers.get(form) or _NUMBER_PADDING.sub("", form) if number else stem_of(form)
    classes = _LEXICON.classes(form, stem)
    if written.isupper() and form not in {"i", "not", "no", "never"} and (len(written) > 1 or not first):
        classes -= _GRAMMAR  # "US", "IT", "plan A"
    if form in {":", "=", "は", "が"}:
        classes |= {"copula"}
    content = not (classes & _GRAMMAR or _IS_KANA.match(form))
    return Word(form, stem, classes, written[0].isupper(), number, content)


def read(text: str) -> Statement:
    matches = list(_WORD.finditer(text))
    words = tuple(_word(match[0], position == 0) for position, match in enumerate(matches))
    unspaced = not text.isascii() and bool(_IS_UNSPACED.search(text))
    cues = _cues(words, _fold(text) if unspaced else "")
    content = [word for word in words if word.content and not word.classes & _ASIDES]
    verb = _find_verb(words, unspaced)
    joined = ("" if unspaced else " ").join([word.form for word in words if word.content or unspaced])
    size = 2 if unspaced else 3
    return Statement(
        words=words,
        places=tuple(match.span() for match in matches),
        stems=tuple(word.stem for word in words),
        content=frozenset(word.stem for word in content),
        names=frozenset(word.stem for word in content if word.capital and "date" not in word.classes),
        numbers=frozenset(word.stem for word in words if word.number),
        values=frozenset(word.stem for word in words[verb:] if word.content and _is_value(word)),
        verb=verb,
        subject=frozenset(word.stem for word in words[:verb] if word.content and not word.classes & _ASIDES),
        cues=cues,
        topics=_LEXICON.topics.intersection(cues),
        trigrams=frozenset([joined[start : start + size] for start in range(len(joined) - size + 1)]),
        unspaced=unspaced,
    )


def _is_value(word: Word) -> bool:
    return word.capital or word.number or "date" in word.classes


def _cues(words: tuple[Word, ...], unspaced_text: str) -> dict[str, frozenset[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for position, word in enumerate(words):
        for name in word.classes:
            found[name].add(word.stem)
        if position + 1 < len(words) and (word.form in _LEXICON.openers or word.stem in _LEXICON.openers):
            after = words[position + 1]
            for name in _LEXICON.classes(f"{word.form}_{after.form}", f"{word.stem}_{after.stem}"):
                found[name].add(f"{word.stem}_{after.stem}")
    for entry in _LEXICON.unspaced.findall(unspaced_text, overlapped=True) if unspaced_text else ():
        for name in _LEXICON.forms[entry]:
            found[name].add(entry)
    return {name: frozenset(entries) for name, entries in found.items()}


def _find_verb(words: tuple[Word, ...], unspaced: bool) -> int:
    """The first copula or auxiliary, or a word in lower case that is inflected and stands where a verb can."""
    for position, word in enumerate(words[:MAX_SUBJECT]):
        if word.capital and position:
            continue
        if "copula" in word.classes or "auxiliary" in word.classes:
            return position
        if unspaced or not position:
            continue
        before = words[position - 1]
        if not (before.content or "party" in before.classes or before.form in {"i", "he", "she", "we", "they"}):
            continue
        after = words[position + 1].classes if position + 1 < len(words) else frozenset()
        inflected = word.content and word.form.endswith(("s", "ed")) and not word.form.endswith(("ss", "us"))
        if (inflected or word.classes & {"change", "ending", "event", "negation", "addition"}) and (
            "copula" not in after
        ):
            return position
    return min(2 if unspaced else 1, len(words))
