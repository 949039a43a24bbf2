"""Dates in other languages, put into the English that `date_phrases` reads.

The words are dateparser's, which has them from the Unicode CLDR. Nobody says which language a query is in, so only
what no other language could mean is taken: words such as "gestern" and "la semana pasada", "vor zwei Wochen", and a
month's full name with a preposition before it or a day and a year around it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from memoryhub.search.date_phrases import MONTHS, WEEKDAYS


class Grammar(NamedTuple):
    """The words that dateparser lacks, as patterns."""

    during: str = "(?!)"
    since: str = "(?!)"
    before: str = "(?!)"
    last: str = "(?!)"


_GRAMMARS = {
    "de": Grammar("am|im|vom", "seit(?: dem)?", "vor(?: dem)?", "letzten|vergangenen"),
    "es": Grammar("el|en|del", "desde(?: el)?", "antes del?", "pasado"),
    "fr": Grammar("le|en|du", "depuis(?: le)?", "avant(?: le)?", "dernier"),
    "it": Grammar("il|a|nel|in", "dal?", "prima d(?:i|el)", "scors[oa]"),
    "nl": Grammar("op|in", "sinds", "vóór", "afgelopen|vorige"),
    "pt": Grammar("em|no dia", "desde", "antes de", "passad[oa]"),
    "ru": Grammar("в", "со?", "до", "в прошл(?:ый|ую|ое)"),
    **dict.fromkeys(["ar", "da", "id", "ja", "ko", "pl", "sv", "tr", "uk", "vi", "zh"], Grammar()),
}
_UNSPACED = {"ja", "ko", "zh"}  # Korean has spaces, but joins its particles to a word.
_UNITS = ("hour", "day", "week", "month", "year")
_PAST = re.compile(r"(\d) (day|week|month|year) ago")
_FRENCH = re.compile(r"\b(?:je(?= (?:suis|l))|j(?=['’])|qu|que|quoi|quel|quelle|nous|vous|avons|est|le|les|la|soir)\b")
_INSIDE_OTHER_WORDS = re.compile("[目之以当提]前天|[基成版日]本[周月]|上周[围边期]|[过失]去年|[如至]今[天年]")
_NUMBERED = re.compile(r"(?<!\d)(?:(\d{4}) ?[年년] ?)?(?:(1[0-2]|0?[1-9]) ?[月월] ?(?:(\d\d?) ?[日号일])?|(?<=[年년]))")


class Translation(NamedTuple):
    start: int
    end: int
    english: str


@dataclass(frozen=True)
class _Language:
    key_words: frozenset[str]
    """Every phrase has one of these. It is empty if the language's words cannot be told apart by spaces."""
    pattern: re.Pattern[str]
    english: Mapping[str, str]
    """For each phrase, name and number that the pattern captures."""


def translations(text: str, words: set[str]) -> Iterator[Translation]:
    """The dates in a lower-case text, whose words these are."""
    may_be_unspaced = max(text, default="") >= "\u3040"
    if may_be_unspaced:
        for found in _NUMBERED.finditer(text):
            if found[0]:
                year, month, day = found.groups("")
                yield Translation(*found.span(), " ".join(["in", day, month and MONTHS[int(month) - 1], year]))
        text = _INSIDE_OTHER_WORDS.sub(lambda word: " " * len(word[0]), text)
    for language in languages():
        if not words.isdisjoint(language.key_words) if language.key_words else may_be_unspaced:
            for found in language.pattern.finditer(text):
                if found[0] != "hier" or len(words) == 1 or _FRENCH.search(text):  # It is "here" in German and Dutch.
                    yield from _translated(found, language.english)


def _translated(found: re.Match[str], english: Mapping[str, str]) -> Iterator[Translation]:
    part = {name: english.get(word, word) for name, word in found.groupdict("").items()}
    preposition = next((name for name in ("since", "before", "during") if part[name]), "")
    if part["month"] and not (preposition or (part["day"] and (part["year"] or not found["month"].isascii()))):
        return
    if count := next(filter(None, (part[name] for name in part if name.startswith("count"))), None):
        unit = next(name.split("_")[1] for name in part if name.startswith("count") and part[name])
        phrase = f"{count} {unit} ago"
    elif weekday := part["weekday"] or part["weekday_first"]:
        phrase = f"last {weekday}"
    else:
        phrase = part["phrase"] or f"{part['day']} {part['month']} {part['year']}"
    yield Translation(*found.span(), f"{preposition} {phrase}")


@cache
def languages() -> list[_Language]:
    from dateparser.languages.loader import default_loader  # It is slow to import, and most commands never search.

    return [_language(default_loader.get_locale(code).info, grammar) for code, grammar in _GRAMMARS.items()]


def _language(info: Mapping[str, Any], grammar: Grammar) -> _Language:
    phrases = {
        phrase: _in_english(int(past[1]), past[2])
        for meaning, said in info["relative-type"].items()
        if (past := _PAST.fullmatch(meaning))
        for phrase in said
    }
    numbers = {
        word: number
        for rule in info.get("simplifications", [])
        for word, number in rule.items()
        if word.isalpha() and number.isdecimal()
    }
    months, weekdays = (_full_names(info, names) if grammar != Grammar() else {} for names in (MONTHS, WEEKDAYS))
    if info["name"] == "ru":  # The case that follows "в".
        months |= {name[:-1] + "е": month for name, month in months.items() if name[-1] in "ая"}
    counts = [
        (unit, *re.split(r"\(.*\)", said))
        for unit in _UNITS
        for said in info["relative-type-regex"].get(rf"\1 {unit} ago", [])
        if "\\s" not in said and said.count("(") == 1
    ]
    if info["name"] == "ru":  # The plural that follows five and more.
        counts += [
            (unit, "", f" {word} назад") for unit, word in [("day", "дней"), ("week", "недель"), ("year", "лет")]
        ]
    counts.sort(key=lambda count: -len(count[2]))
    ago = [
        rf"{before}(?P<count{place}_{unit}>\d{{1,3}}|{_one_of(numbers)}){after}"
        for place, (unit, before, after) in enumerate(counts)
    ]
    dates = [
        f"(?P<phrase>{_one_of(phrases)})",
        *ago,
        f"(?:{grammar.last}) (?P<weekday>{_one_of(weekdays)})",
        f"(?P<weekday_first>{_one_of(weekdays)}) (?:{grammar.last})",
        rf"(?:(?P<day>\d\d?)(?:\.|er|º)? (?:de )?)?(?P<month>{_one_of(months)})(?: (?:del? )?(?P<year>\d{{4}}))?",
    ]
    preposition = f"(?:(?P<since>{grammar.since})|(?P<before>{grammar.before})|(?P<during>{grammar.during})) "
    pattern = f"(?:{preposition})??(?:{'|'.join(dates)})"
    english = phrases | numbers | months | weekdays
    if info["name"] in _UNSPACED:
        return _Language(frozenset(), re.compile(rf"(?<!\d){pattern}"), english)
    said = [*phrases, *months, *weekdays, *(f"{before} {after}" for _, before, after in counts)]
    key_words = frozenset(max(re.findall(r"\w+", phrase), key=len) for phrase in said)
    return _Language(key_words, re.compile(rf"(?<![\w./-]){pattern}(?![\w/-])"), english)


def _in_english(back: int, unit: str) -> str:
    if unit == "day" or back > 1:
        return f"{back} {unit} ago" if back else "today"
    return f"{'last' if back else 'this'} {unit}"


def _full_names(info: Mapping[str, Any], names: list[str]) -> dict[str, str]:
    """Abbreviations are left out, since most are words too."""
    return {
        word.lower(): name
        for name in names
        for word in info[name]
        if len(word) >= min(4, max(map(len, info[name]))) or (name == "may" and not word.isascii())
    }


def _one_of(words: Mapping[str, str]) -> str:
    longest_first = sorted(words, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first)) or "(?!)"
