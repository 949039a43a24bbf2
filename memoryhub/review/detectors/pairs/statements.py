"""Splitting a text into words, and guessing its subject and values from `lexicon.toml` and the words' spelling.

Agents write of the person whom a scope is about as "I", as "the user", or with no subject at all. Those openings are
dropped, so that "I live in Leeds", "User lives in Leeds" and "Lives in Leeds" are one statement with an empty subject.
"""

import tomllib
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

import regex

from memoryhub.index.terms import stem_of
from memoryhub.review.detectors.pairs.excerpts import Excerpt

_BY_CHARACTER = r"\p{Han}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED = rf"{_BY_CHARACTER}\p{{Hiragana}}\p{{Katakana}}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(
    r"(?<![\w.+-])[a-zA-Z0-9_.+-]++@[a-zA-Z0-9.-]+\w|"
    rf"(?:(?<!\S)-)?\d+(?:[.,:]\d+|[万千億]\d*)*|{_LETTER}+(?:(?<=n)['’]t\b|\++|#)?|['’](?:s|m|re|ve|ll|d)\b"
    rf"|[\p{{Katakana}}ー]+|[{_BY_CHARACTER}\p{{Hiragana}}]|[:=<>%\p{{Sc}}\p{{So}}]",
    regex.V1,
)
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_IS_KANA = regex.compile(r"\p{Hiragana}")
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_NUMBER_PADDING = regex.compile(r",(?=\d{3})|[:.]00$|^0+(?=\d)")
_SELF = regex.compile(
    r"(?i:the )?(?i:user) (?:said|says|mentioned|stated|noted|shared|reported|confirmed) (?:that )?(?:they|he|she) ?"
    r"|(?:(?i:the |el |la |l['’]|der |die |o |a )?"
    r"(?i:user|customer|usu[aá]ri[oa]|utilisat(?:eur|rice)|(?:be)?nutzer(?:in)?|utente|пользователь)(?:['’]s)?"
    r"|I|i|[Mm]y|Ich|Meine?|Je|Mon|Ma|Yo|Mi|Eu|Io|Ik|Я)(?:,? +(?=[\p{Ll}\d])|(?=['’](?:m|ve|ll|d)\b))"
    r"|(?:[Tt]he )?[Uu]ser(?:['’]s)?,? +|Meine? |J['’]"
    r"|(?:ユーザー?|私|僕)[はがの]、?|(?:用户|我)的?(?!们)|(?:사용자|나|저)는 "
)
_PAUSE = regex.compile(r"[,;(—–、，!?]|\. | - ")
_GRAMMAR = frozenset({"copula", "auxiliary", "preposition", "function", "negation", "party"})
_ASIDES = frozenset({"change", "addition", "adverb"})
_OF_NAMES = frozenset({"date", "region", "product", "setting", "negation", "device", "system", "plan", "relative"})
_AFTER_A_SUBJECT = frozenset({"change", "ending", "event", "negation", "also", "verb", "adverb"})
MAX_SUBJECT = 14


class Word(NamedTuple):
    form: str
    """In lower case, without accents."""
    stem: str
    classes: frozenset[str]
    capital: bool
    number: bool
    """An email address counts as one."""
    content: bool


@dataclass(frozen=True, slots=True)
class Statement:
    words: tuple[Word, ...]
    places: tuple[tuple[int, int], ...]
    """Where each word is in the memory's text."""
    pauses: frozenset[int]
    """The positions of the words that follow a comma, a bracket or a stop."""
    stems: tuple[str, ...]
    content: frozenset[str]
    names: frozenset[str]
    numbers: frozenset[str]
    values: frozenset[str]
    """The names, numbers and dates that follow the subject."""
    verb: int
    """The position of the word that seems to end the subject."""
    subject: frozenset[str]
    names_self: bool
    """It opened with a word such as "I" or "user"."""
    cues: dict[str, frozenset[str]]
    """For each class of the lexicon that occurs, the entries that do."""
    topics: frozenset[str]
    trigrams: frozenset[str]
    unspaced: bool
    is_uncased: bool
    """It is typed all in lower case, names included."""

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
        self.same = {form: stem for stem, forms in lists["same"].items() for form in forms.split()}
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
                    self.stems["_".join(map(self.stem, entry.split("_")))].add(name)
        self.openers = {entry.partition("_")[0] for entry in [*self.forms, *self.stems] if "_" in entry}
        unspaced = sorted(filter(_IS_UNSPACED.match, self.forms), key=len, reverse=True)
        self.unspaced = regex.compile("|".join(unspaced))

    def stem(self, form: str) -> str:
        return stem_of(self.same.get(form, form))

    def classes(self, form: str, stem: str) -> frozenset[str]:
        return frozenset({*self.forms.get(form, ()), *self.stems.get(stem, ())})


_LEXICON = _Lexicon()


def _word(written: str, first: bool) -> Word:
    form = _fold(written)
    number = form.lstrip("-")[:1].isdigit() or form in _LEXICON.numbers or "@" in form
    stem = _LEXICON.numbers.get(form) or _NUMBER_PADDING.sub("", form) if number else _LEXICON.stem(form)
    classes = _LEXICON.classes(form, stem)
    if written.isupper() and form not in {"i", "not", "no", "never"} and (len(written) > 1 or not first):
        classes -= _GRAMMAR  # "US", "IT", "plan A"
    if form in {":", "=", "は", "が"}:
        classes |= {"copula"}
    content = not (classes & _GRAMMAR or _IS_KANA.match(form))
    is_common = first and bool(classes - {"region", "product"}) and not written[1:2].isupper()
    return Word(form, stem, classes, any(map(str.isupper, written[:3])) and not is_common, number, content)


_common_word = lru_cache(maxsize=4096)(_word)
"""For words in lower case. In a large scope, names and numbers would push one another and those out of the cache."""


def forms_of(text: str) -> list[str]:
    """The words of a text, as `Word.form` spells them."""
    return [_fold(written) for written in _WORD.findall(text)]


def read(excerpt: Excerpt) -> Statement:
    text = excerpt.text
    names_self = _SELF.match(text)
    matches = list(_WORD.finditer(text, names_self.end() if names_self else 0))
    words = tuple((_common_word if match[0].islower() else _word)(match[0], match is matches[0]) for match in matches)
    if _opens_with_a_title(words) and matches[0][0][0].isupper():
        words = (words[0]._replace(capital=True, classes=words[0].classes & {"function"}), *words[1:])
    elif _opens_with_a_name(words) and matches[0][0].istitle():
        words = (words[0]._replace(capital=True, content=True, classes=words[0].classes - _GRAMMAR), *words[1:])
    starts = [match.start() for match in matches]
    unspaced = not text.isascii() and bool(_IS_UNSPACED.search(text))
    cues = _cues(words, _fold(text) if unspaced else "")
    content = [word for word in words if word.content and (word.capital or not word.classes & _ASIDES)]
    verb = 0 if _opens_with_verb(words, names_self[0] if names_self else "") else _find_verb(words, unspaced)
    joined = ("" if unspaced else " ").join([word.form for word in words if word.content or unspaced])
    size = 2 if unspaced else 3
    return Statement(
        words=words,
        places=tuple(excerpt.place(*match.span()) for match in matches),
        pauses=frozenset(
            bisect_left(starts, pause.end()) for pause in _PAUSE.finditer(text) if not text[pause.end() :][:1].isdigit()
        ),
        stems=tuple(word.stem for word in words),
        content=frozenset(word.stem for word in content),
        names=frozenset(word.stem for word in content if word.capital and "date" not in word.classes),
        numbers=frozenset(word.stem for word in words if word.number),
        values=frozenset(word.stem for word in words[verb:] if word.content and _is_value(word)),
        verb=verb,
        subject=frozenset(word.stem for word in words[:verb] if word.content and not word.classes & _ASIDES),
        names_self=bool(names_self),
        cues=cues,
        topics=_LEXICON.topics.intersection(cues),
        trigrams=frozenset([joined[start : start + size] for start in range(len(joined) - size + 1)]),
        unspaced=unspaced,
        is_uncased=text.islower(),
    )


def _is_value(word: Word) -> bool:
    return word.capital or word.number or "date" in word.classes


def _cues(words: tuple[Word, ...], unspaced_text: str) -> dict[str, frozenset[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for position, word in enumerate(words):
        if word.capital and position and not word.classes & _OF_NAMES:
            continue  # A word of a name or a title means something else there.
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


def _opens_with_a_title(words: tuple[Word, ...]) -> bool:
    """Whether the first word belongs to a name, as in "No Man's Land was filmed in Wales"."""
    after = next((at for at, word in enumerate(words[1:], 1) if not word.capital and word.form != "'s"), 0)
    return after > 1 and "copula" in words[after].classes


def _opens_with_a_name(words: tuple[Word, ...]) -> bool:
    """Whether the first word is a name though the lexicon has it, as in "Max lives" and "May's birthday"."""
    if len(words) < 2 or not (words[1].form == "'s" or ("base_verb" in words[1].classes and _is_inflected(words[1]))):
        return False
    is_a_noun = words[0].content and not words[0].classes & {"verb", "base_verb", "adverb", "change"}
    return is_a_noun or words[0].form in {"will", "may"}


def _opens_with_verb(words: tuple[Word, ...], dropped: str) -> bool:
    """`dropped` is the word for the user that came before, if any."""
    first, second, *_ = (*(word for word in words[:4] if "adverb" not in word.classes), None, None)
    if first is None or dropped.rstrip().lower().endswith(("'s", "’s", "my", "の", "的")):
        return False
    if dropped.strip() == "I" or dropped.endswith(("は", "が")) or first.classes & {"copula", "auxiliary"}:
        return True
    if second and not second.capital and second.classes & {"copula", "auxiliary"}:
        return False
    if "verb" in first.classes or ("base_verb" in first.classes and _is_inflected(first)):
        return True
    # "Deployed the fix", but not "Mohammed lives here".
    is_before_a_verb = (
        not second
        or second.capital
        or _is_inflected(second)
        or second.form == "'s"
        or second.classes & _AFTER_A_SUBJECT
    )
    return len(first.form) > 4 and first.form.endswith("ed") and not is_before_a_verb


def _is_inflected(word: Word) -> bool:
    return word.content and word.form.endswith(("s", "ed")) and not word.form.endswith(("ss", "us"))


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
        if (_is_inflected(word) or word.classes & _AFTER_A_SUBJECT) and "copula" not in after:
            return position
    return min(2 if unspaced else 1, len(words))
