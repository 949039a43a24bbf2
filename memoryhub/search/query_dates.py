"""Reading the date in a query: when the memories that it asks for were observed.

`date_phrases` knows the phrases, and `date_languages` puts those of other languages into English. This module finds
them, and decides by the words around each whether it is meant that way. It is not if it lies in the future, is a habit
("Can I deploy on Friday?"), or belongs to a name, a version, a path or a line of a log. The preposition then says
whether the period is that stretch of time, or all that came before or after it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cache
from typing import NamedTuple

from memoryhub.search import date_languages
from memoryhub.search.date_phrases import (
    COUNT,
    FORMS,
    KEY_WORDS,
    UNIT,
    WEEKDAYS,
    Form,
    Span,
    counted,
    length,
    southern_zones,
)

EDGE = 500
"""Only this many characters are read at each end of a query. What lies between is a paste, whose dates are its own."""

_PARTS = {
    "early": (0, 1 / 3),
    "beginning of": (0, 1 / 3),
    "start of": (0, 1 / 3),
    "mid": (1 / 3, 2 / 3),
    "middle of": (1 / 3, 2 / 3),
    "late": (2 / 3, 1),
    "end of": (2 / 3, 1),
    "first half of": (0, 1 / 2),
    "second half of": (1 / 2, 1),
}
_WEEKS = ["first", "second", "third", "fourth", "last"]
_PLAIN = "in|on|during|from|over|within|throughout|around|at"
_OPEN = "since|after|before|prior to|until|till|up to|as of|between"
_LEAD = re.compile(
    rf"(?:\b(?:(?:{COUNT}|the|last) (?:{UNIT}|weekend) (before|after)|(?:back )?({_PLAIN}|{_OPEN}|of|for|by)) )?"
    rf"(?:\b(?:the )?(?:({'|'.join(_PARTS)})|({'|'.join(_WEEKS)}) week of|(morning|afternoon|evening|night) of)[ -])?$"
)
_JOIN = re.compile(r" (?:and|or|to|through|until|till) (?:on |in )?| ?[-–] ?")
_NOT_THIS_ONE = re.compile(
    r"\b(?:next|every|each|coming|upcoming|any|my|your|his|her|version|half|(?:twen|thir|for|fif)ty) $"
)
_A_SENDER = re.compile(r"\b(?:(?:hear|heard|mail|email|letter|gift|reply) from (?:april|may|june)|from jan)$")
_TIMESTAMP = re.compile(r",? ?(?:at )?\d\d?:\d\d:\d\d|\]|[ :|]*(?:error|warn|warning|info|debug|trace|fatal)\b")
_A_NAME_GOES_ON = re.compile(r"['’]s\b| (?!I\b)[A-Z][a-z]")
_QUOTED = re.compile(r"""["“'‘].+["”'’]""")
_MAY_BE_A_VERB = re.compile(r"\d+ (?:may|march|mar)|(?:may|march|mar|^May) \d+")
_PAST = re.compile(
    r"\b(?:did|didn|was|wasn|were|had|said|told|went|made|took|got|met|saw|wrote|sent|came|gave|spoke|bought|broke|ran"
    r"|left|found|been|done|agreed|remember|recall)\b"
    r"|\b(?:i|we|you|he|she|they|who|what|that|which|has|have) (?!scheduled|planned|booked)[a-z]{2,}[^e\W]ed\b"
)
_FUTURE = re.compile(
    r"\b(?:(?:can|could|will|would)(?! you)|should|shall|must|won|ll|going to|(?:need|want|have) to|remind me to"
    r"|let['’]s|may (?:i|we)|due|scheduled|planned|usually|always|never)\b|^\W*(?:book|schedule|plan)\b"
)
_PRESENT = re.compile(r"\b(?:is|are|am|do|does|don|doesn)\b(?! (?:you|we) know)|(?<=what|when|.who)['’]s\b")
_SMALL_TALK = re.compile(r"\b(?:is|are|am|do|does|thanks?|hello|hi|bye)\b|\b(?:that|it|how|i|we)['’](?:s|m|re)\b")
_ASKS_FOR_THINGS = re.compile(r"\b(?:what|which|any|anything|show|list|tell|summari[sz]e)\b")
_SENTENCE_END = re.compile(r"[.?!] |\n")
_WORD = re.compile(r"\w+")
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True)
class Period:
    phrase: str
    """As it was typed, with a preposition that changes its meaning, such as "since"."""
    since: datetime | None
    until: datetime | None
    """The first moment after it."""
    rest: str
    """What to search for. It may be empty.

    A phrase that is counted from now is left out with its preposition, since an old memory's "yesterday" is another
    day. One that names a date or a weekday stays, since a memory may say it too.
    """
    is_aside: bool
    """It only means "now", as in "How are you today?", and so makes no memory related."""


class _Reading(NamedTuple):
    start: int
    phrase_start: int
    end: int
    since: datetime | None
    until: datetime | None
    is_exact: bool
    is_relative: bool


def read_period(query: str, now: datetime, zone: tzinfo) -> Period | None:
    """The period that the query asks about, by the calendar of `zone`. Of several, a full date wins, then the first."""
    parts = [(0, len(query))]
    if len(query) > 2 * EDGE:  # Cut at spaces, since half of a word could be a date.
        parts = [(0, max(query.rfind(" ", 0, EDGE), 0) or EDGE), (query.find(" ", -EDGE) + 1 or -EDGE, len(query))]
    for first, last in parts:
        with suppress(OverflowError):
            if readings := list(_readings(query[first:last], now.astimezone(zone))):
                found = min(readings, key=lambda reading: (not reading.is_exact, reading.start))
                start, phrase_start, end = (first % len(query) + place for place in found[:3])
                rest = _without(query, start, end) if found.is_relative else query
                is_now = found.is_relative and found.until is not None and found.until > now
                is_aside = is_now and _is_about_the_present(query[first:last].lower())
                return Period(query[phrase_start:end].strip(), found.since, found.until, rest, is_aside)
    return None


def _is_about_the_present(text: str) -> bool:
    return bool(_SMALL_TALK.search(text)) and not (_PAST.search(text) or _ASKS_FOR_THINGS.search(text))


def prepare() -> None:
    """Load the words and compile the patterns, which would otherwise hold up the first search."""
    _patterns(), date_languages.languages(), southern_zones()


@cache
def _patterns() -> tuple[re.Pattern[str], list[re.Pattern[str]]]:
    """One that finds any form, and one for each. A date is never part of a longer name, number, path or call."""
    each = [rf"(?:{form.pattern})(?![\w/(=%+]|[-.:,]\d(?!\d{{3}}\b)|[-.][a-z]|\.\d)" for form in FORMS]
    return re.compile(rf"(?:(?<=mid-)|(?<![\w./#$=:`\[-]))(?=\w)(?:{'|'.join(each)})"), [*map(re.compile, each)]


def _readings(typed: str, now: datetime) -> Iterator[_Reading]:
    text = typed.replace("İ", "i").lower().replace("\xa0", " ")  # Each character keeps its place.
    words = set(_WORD.findall(text))
    if not words.isdisjoint(KEY_WORDS) or _YEAR.search(text):
        yield from _in_english(typed, text, now)
    for start, end, english in date_languages.translations(text.replace("’", "'"), words):
        plain = " ".join(english.split())
        for reading in _in_english(plain.title(), plain, now):
            yield reading._replace(start=start, phrase_start=start, end=end)


def _in_english(typed: str, text: str, now: datetime) -> Iterator[_Reading]:
    place = 0
    while found := _patterns()[0].search(text, place):
        place = found.end()
        with suppress(ValueError, OverflowError):  # 31 February, or 9999 years ago.
            if reading := _read(typed, text, found.start(), now):
                place = reading.end
                if reading.since is None or (reading.since.year >= 1900 and reading.since <= now):
                    yield reading


def _form_at(text: str, place: int) -> tuple[Form, re.Match[str]] | None:
    matches = ((form, pattern.match(text, place)) for form, pattern in zip(FORMS, _patterns()[1], strict=True))
    return next(((form, found) for form, found in matches if found), None)


def _read(typed: str, text: str, start: int, now: datetime) -> _Reading | None:
    first, lead = _form_at(text, start), _LEAD.search(text, max(start - 60, 0), start)
    assert first
    assert lead
    form, found = first
    count, unit, direction, preposition, part, week, time_of_day = lead.groups()
    join = _JOIN.match(text, found.end())
    second = _form_at(text, join.end()) if join else None
    end = (second or first)[1].end()
    is_led = bool(direction or part or week or time_of_day) or preposition not in {None, "of", "for", "by"}
    if form.only_after and not (direction or part or week or re.fullmatch(form.only_after, preposition or "")):
        return None
    if not _is_a_date(typed, text, form, found, is_led):
        return None
    span = _joined(first, second, now) if second else form.read(now, *found.groups())
    is_open_to_doubt = form.recurs and not _YEAR.search(text, start, end)
    if preposition not in {"since", "from"} and _looks_ahead(text, start, is_open_to_doubt, span.until > now):
        return None
    span = _part_of(span, part, week)
    if direction:  # With the day itself, since what happened in the week before a day is often told on that day.
        reach = length(unit or "week", counted(count)[1])
        span = Span(span.since - reach, span.until) if direction == "before" else Span(span.since, span.until + reach)
    if span.since > now or span.since >= span.until:
        return None
    since, until = _opened(span, preposition)
    is_neutral = preposition and preposition not in _OPEN.split("|") and not (second and preposition == "from")
    phrase_start = lead.end(4) + 1 if is_neutral else lead.start()
    is_exact, is_relative = form.is_written and not is_open_to_doubt, not (form.is_written or form.recurs)
    return _Reading(lead.start(), phrase_start, end, since, until, is_exact, is_relative)


def _is_a_date(typed: str, text: str, form: Form, found: re.Match[str], is_led: bool) -> bool:
    start, end = found.span()
    if _NOT_THIS_ONE.search(text, max(start - 10, 0), start):
        return False
    if not form.is_written and _QUOTED.fullmatch(text, max(start - 1, 0), end + 1):  # A title, or the word itself.
        return False
    if form.is_written:
        is_pasted = "\n" in text.strip() or re.match(r",? \d\d?:\d\d", text[end : end + 8])
        is_in_doubt = is_pasted or _MAY_BE_A_VERB.fullmatch(typed, start, end)
        return not _TIMESTAMP.match(text, end) and (is_led or not is_in_doubt)
    if form.recurs:  # "In Spring Boot", "from May's desk", "a letter from June".
        is_a_name = typed[start:end] == "Spring" or _A_SENDER.search(text, max(start - 20, 0), end)
        return not (is_a_name or (found[0] not in WEEKDAYS and _A_NAME_GOES_ON.match(typed, end)))
    return is_led or not re.search(r"[A-Z]\w* Today$", typed[:end])


def _looks_ahead(text: str, start: int, recurs: bool, is_still_on: bool) -> bool:
    """Whether the sentence is about a plan or a habit. A verb in the past tense settles that it is not."""
    if not (recurs or is_still_on):
        return False
    sentence = _SENTENCE_END.split(text[:start])[-1] + _SENTENCE_END.split(text[start:])[0]
    is_about_now = recurs and _PRESENT.search(sentence)
    return bool(is_about_now or _FUTURE.search(sentence)) and not _PAST.search(sentence)


def _joined(first: tuple[Form, re.Match[str]], second: tuple[Form, re.Match[str]], now: datetime) -> Span:
    """Both, and what lies between. In "between March and May 2023", March is the one before that May."""
    (form, found), (last_form, last_found) = first, second
    last = last_form.read(now, *last_found.groups())
    span = form.read(min(now, last.until - timedelta.resolution) if form.recurs else now, *found.groups())
    if last_form.recurs and form.is_written and not form.recurs:  # "From 4 May 2023 to 10 June".
        last = last_form.read(span.since + length("year") - timedelta.resolution, *last_found.groups())
    return Span(min(span.since, last.since), max(span.until, last.until))


def _part_of(span: Span, part: str | None, week: str | None) -> Span:
    days = (span.until - span.since).days
    if week:
        first = days - 7 if week == "last" else 7 * _WEEKS.index(week)
        return Span(span.since + timedelta(first), span.since + timedelta(first + 7))
    if part and days >= 7:
        return Span(*(span.since + timedelta(round(days * share)) for share in _PARTS[part]))
    return span


def _opened(span: Span, preposition: str | None) -> tuple[datetime | None, datetime | None]:
    match preposition:
        case "since":
            return span.since, None
        case "after":
            return span.until, None
        case "before" | "prior to":
            return None, span.since
        case "until" | "till" | "up to" | "as of":
            return None, span.until
    return span


def _without(query: str, start: int, end: int) -> str:
    before, after = query[:start].rstrip(" "), re.sub(r"^['’]s\b", "", query[end:]).lstrip(" ")
    rest = f"{before}{'' if after[:1] in '.,?!:;' else ' '}{after}".strip().lstrip(",:; ")
    return rest if _WORD.search(rest) else ""
