"""The English phrases that name a stretch of time, and the stretch that each one names.

A parser of dates gives one moment, while a question means a whole day, week or season. So each form here is a pattern
for lower-case text, with a function that turns its groups into a `Span`. dateutil reads the written dates, and does the
calendar's arithmetic. Whatever comes round again, such as "Monday" or "March", is the latest one that has begun.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from dateutil.parser import parserinfo
from dateutil.relativedelta import relativedelta

from memoryhub.importers.tables.dates import parse_date

MONTHS = [names[-1].lower() for names in parserinfo.MONTHS]
WEEKDAYS = [names[-1].lower() for names in parserinfo.WEEKDAYS]
UNITS = ["minute", "hour", "day", "week", "fortnight", "month", "quarter", "year"]

_TO_TEN = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBERS = {word: place + 1 for place, word in enumerate(_TO_TEN)}
_NUMBERS |= {"eleven": 11, "twelve": 12, "fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "ninety": 90}
_VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (17, 30)}
_MONTH_NAMES = [name.lower() for names in parserinfo.MONTHS for name in reversed(names)]

COUNT = rf"(\d{{1,4}}|an?|{'|'.join(_NUMBERS)}|(?:a )?(?:couple(?: of)?|few)|several)"
UNIT = f"({'|'.join(UNITS)})s?"
_MONTH = rf"({'|'.join(_MONTH_NAMES)})"
_WEEKDAY = f"({'|'.join(WEEKDAYS)})"
_SEASON = f"({'|'.join(_SEASONS)})"
_DAY = r"([0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"((?:19|20)\d\d)"
_OF_YEAR = rf"\.?,? ?(?:of )?(?:{_YEAR}|(this|last) year)"
_TIME_OF_DAY = f"(?: ({'|'.join(_HOURS)}))?"
_LAST = "(last|this past|this)"

KEY_WORDS = frozenset([*_MONTH_NAMES, *WEEKDAYS, *UNITS, *(f"{unit}s" for unit in UNITS), *_SEASONS, *_HOURS]) | {
    "today",
    "tonight",
    "yesterday",
    "weekend",
}
"""Every phrase has one of these words, or else a year."""


class Span(NamedTuple):
    since: datetime
    until: datetime
    """The first moment after it."""


@dataclass(frozen=True)
class Form:
    pattern: str
    read: Callable[..., Span]
    """Takes the present moment, and the pattern's groups. Raises ValueError for a date that does not exist."""
    is_written: bool = False
    """It is a date of the calendar, as a log or a document also has them."""
    recurs: bool = False
    """It could as well be the next one, or every one."""
    only_after: str | None = None
    """A pattern for the prepositions, if it is a date only after one of them: "in 2023", but not "on 2023"."""


def length(unit: str, count: int = 1) -> relativedelta:
    name, size = {"fortnight": ("week", 2), "quarter": ("month", 3)}.get(unit, (unit, 1))
    lengths: dict[str, Any] = {f"{name}s": count * size}
    return relativedelta(**lengths)


def counted(count: str | None) -> tuple[int, int]:
    """The least and the most that a `COUNT` stands for."""
    word = (count or "a").removeprefix("a ").removesuffix(" of")
    number = int(word) if word.isdecimal() else _NUMBERS.get(word, 1)
    return _VAGUE.get(word, (number, number))


def _whole(unit: str, moment: datetime) -> Span:
    """The day, week, month, quarter or year of the calendar that holds the moment. A week begins on Monday."""
    day = datetime.combine(moment.date(), time.min, moment.tzinfo)
    since = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return Span(since, since + length(unit))


def _day(now: datetime, back: int, time_of_day: str | None = None) -> Span:
    midnight = _whole("day", now).since - timedelta(days=back)
    first, last = _HOURS.get(time_of_day or "", (0, 24))
    return Span(midnight + timedelta(hours=first), midnight + timedelta(hours=last))


def _this_or_last(now: datetime, which: str, unit: str) -> Span:
    return _whole(unit, now - length(unit, int(which != "this")))


def _ago(now: datetime, count: str, unit: str) -> Span:
    """People round, so "two weeks ago" reaches half a week to each side."""
    least, most = counted(count)
    first, last = now - length(unit, most), now - length(unit, least)
    if unit in {"minute", "hour"}:
        slack = max(timedelta(minutes=30), (now - first) / 4)
        return Span(first - slack, last + slack)
    slack = timedelta(days=(now - (now - length(unit))).days // 2)
    return Span(_whole("day", first - slack).since, _whole("day", last + slack).until)


def _up_to_now(now: datetime, count: str | None, unit: str) -> Span:
    since = now - length(unit, counted(count)[1])
    return Span(since if unit in {"minute", "hour"} else _whole("day", since).since, _whole("day", now).until)


def _weekday(now: datetime, which: str | None, name: str, time_of_day: str | None) -> Span:
    back = now.weekday() - WEEKDAYS.index(name)
    return _day(now, back if which == "this" else back % 7 or (7 if which else 0), time_of_day)


def _weekend(now: datetime, which: str) -> Span:
    back = now.weekday() - 5
    saturday = _day(now, back if which == "this" or (which == "the" and back >= 0) else back + 7).since
    return Span(saturday, saturday + timedelta(days=2))


def _year_meant(now: datetime, year: str | None, which: str | None) -> int:
    return int(year) if year else now.year - (which == "last")


def _date(now: datetime, written: str) -> Span:
    return _whole("day", parse_date(written).replace(tzinfo=now.tzinfo))


def _day_of_month(now: datetime, day: str, month: str, year: str | None = None, which: str | None = None) -> Span:
    if year or which:
        return _date(now, f"{day} {month} {_year_meant(now, year, which)}")
    in_year = (_month_number(month), int(day))
    latest = now.year - (in_year > (now.month, now.day))
    return _date(now, f"{day} {month} {latest - latest % 4 if in_year == (2, 29) else latest}")


def _days_of_month(now: datetime, first: str, last: str, *month_and_year: Any) -> Span:
    since = _day_of_month(now, first, *month_and_year).since
    return Span(since, since.replace(day=int(last)) + timedelta(days=1))


def _month_number(name: str) -> int:
    return [month[:3] for month in MONTHS].index(name[:3]) + 1


def _months(now: datetime, first: int, count: int, year: int) -> Span:
    since = datetime(year, first, 1, tzinfo=now.tzinfo)
    return Span(since, since + length("month", count))


def _latest_months(now: datetime, first: int, count: int, which: str | None) -> Span:
    """With "last", the latest that has ended. With "this", the one that is on or is in this year."""
    spans = [_months(now, first, count, now.year - back) for back in range(3)]
    if which == "this":
        return spans[1] if now < spans[1].until else spans[0]
    return next(span for span in spans if (span.until if which else span.since) <= now)


def _month(now: datetime, name: str, year: str | None, which: str | None) -> Span:
    return _months(now, _month_number(name), 1, _year_meant(now, year, which))


def _latest_month(now: datetime, which: str | None, name: str) -> Span:
    return _latest_months(now, _month_number(name), 1, which)


def _season_starts(now: datetime, name: str) -> int:
    return (_SEASONS[name] + 5) % 12 + 1 if str(now.tzinfo) in southern_zones() else _SEASONS[name]


def _season(now: datetime, name: str, year: str | None, which: str | None) -> Span:
    return _months(now, _season_starts(now, name), 3, _year_meant(now, year, which))


def _latest_season(now: datetime, which: str | None, name: str) -> Span:
    return _latest_months(now, _season_starts(now, name), 3, which)


@cache
def southern_zones() -> frozenset[str]:
    """The time zones whose city has a negative latitude."""
    table = files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8")
    return frozenset(re.findall(r"^\w\w\t-\S+\t(\S+)", table, re.MULTILINE))


_BOUNDS = "from|since|before|prior to|after|until|till|between|as of"
_ON_A_DAY, _IN_A_SEASON = f"on|{_BOUNDS}", f"in|during|throughout|{_BOUNDS}"
_TO = "(?: ?[-–] ?| to | and )"
_NOT_A_PART = "(?! (?:of|before|after) )"  # "The last day of school" is not counted from now.
_ON = rf"(?:(?:{'|'.join(WEEKDAYS)}),? )?(?:the )?"
_DAY_MONTH = rf"{_ON}{_DAY} (?:of )?{_MONTH}"
_MONTH_DAY = rf"{_ON}{_MONTH}\.? (?:the )?{_DAY}"

# Of two forms that match at one place, the first wins.
FORMS = [
    Form(r"(\d{4}[-/]\d\d?[-/]\d\d?)", _date, is_written=True),
    Form(r"(\d\d?[-/.]\d\d?[-/.]\d{4})", _date, is_written=True, only_after=_ON_A_DAY),
    Form(rf"{_DAY}{_TO}{_DAY} (?:of )?{_MONTH}(?:{_OF_YEAR})?", _days_of_month, is_written=True, recurs=True),
    Form(
        rf"{_MONTH} {_DAY}{_TO}{_DAY}(?! {_MONTH.replace('(', '(?:')})(?:{_OF_YEAR})?",
        lambda now, month, first, last, *year: _days_of_month(now, first, last, month, *year),
        is_written=True,
        recurs=True,
    ),
    Form(_DAY_MONTH + _OF_YEAR, _day_of_month, is_written=True),
    Form(_MONTH_DAY + _OF_YEAR, lambda now, month, day, *year: _day_of_month(now, day, month, *year), is_written=True),
    Form(_DAY_MONTH, _day_of_month, is_written=True, recurs=True),
    Form(_MONTH_DAY, lambda now, month, day: _day_of_month(now, day, month), is_written=True, recurs=True),
    Form(_MONTH + _OF_YEAR, _month, is_written=True),
    Form(rf"(?:the )?{_SEASON}{_OF_YEAR}", _season, is_written=True),
    Form(
        rf"q([1-4]) (?:of )?{_YEAR}", lambda now, n, year: _months(now, 3 * int(n) - 2, 3, int(year)), is_written=True
    ),
    Form(
        rf"{_YEAR}-(0[1-9]|1[0-2])",
        lambda now, year, month: _months(now, int(month), 1, int(year)),
        is_written=True,
        only_after=_IN_A_SEASON,
    ),
    Form(
        rf"(?:the year )?{_YEAR}(?! (?!was|as|has|is|does|vs)[a-z]+s\b)",  # "In 2000 steps" is a count.
        lambda now, year: _months(now, 1, 12, int(year)),
        is_written=True,
        only_after=_IN_A_SEASON,
    ),
    Form("(?:the )?day before yesterday", lambda now: _day(now, 2)),
    Form("the (week|month|year) before last", lambda now, unit: _whole(unit, now - length(unit, 2))),
    Form(f"yesterday{_TIME_OF_DAY}", lambda now, time_of_day: _day(now, 1, time_of_day)),
    Form("(?:earlier )?today", lambda now: _day(now, 0)),
    Form("(?:earlier )?this (morning|afternoon|evening)", lambda now, time_of_day: _day(now, 0, time_of_day)),
    Form("tonight", lambda now: _day(now, 0, "evening")),
    Form(f"last (?:night|evening){_NOT_A_PART}", lambda now: _day(now, 1, "night")),
    Form("the other day", lambda now: Span(_day(now, 7).since, _day(now, 1).until)),
    Form(f"(?:about |around )?{COUNT} {UNIT} ago", _ago),
    Form(
        f"(?:the (?:last|past)|this past|past) (?:{COUNT} )?{UNIT}{_NOT_A_PART}(?<!t minute)(?<!t minutes)", _up_to_now
    ),
    Form(f"last {COUNT} {UNIT}{_NOT_A_PART}", _up_to_now),
    Form(
        f"{_WEEKDAY},? (?:of )?(this|last) week",
        lambda now, name, which: _weekday(now - length("week", int(which == "last")), "this", name, None),
    ),
    Form(f"(?:earlier )?(this|last) (week|month|quarter|year){_NOT_A_PART}", _this_or_last),
    Form(f"{_LAST} weekend{_NOT_A_PART}", _weekend),
    Form("(the) weekend(?! (?:before|after) )", _weekend, recurs=True, only_after=f"at|over|during|{_ON_A_DAY}"),
    Form(f"{_LAST} {_WEEKDAY}{_TIME_OF_DAY}{_NOT_A_PART}", _weekday),
    Form(f"(){_WEEKDAY}{_TIME_OF_DAY}(?! next)", _weekday, recurs=True, only_after=_ON_A_DAY),
    Form(f"(?!this (?:may|march)){_LAST} ({'|'.join(MONTHS)})", _latest_month),
    Form(f"(){_MONTH}(?! next)", _latest_month, recurs=True, only_after=_IN_A_SEASON),
    Form(f"{_LAST} {_SEASON}(?! (?:back|under|into|through|within))", _latest_season),
    Form(f"()(?:the )?{_SEASON}(?! (?:of|next) )", _latest_season, recurs=True, only_after=f"over|{_IN_A_SEASON}"),
]
