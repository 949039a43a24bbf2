"""Reading the date in a query. It is asked on Wednesday 10 June 2026, at 15:00."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from memoryhub.search.query_dates import read_period

NOW = datetime(2026, 6, 10, 15, tzinfo=UTC)

READ = {
    "What did we work on yesterday?": ("2026-06-09", "2026-06-10"),
    "What broke this morning?": ("2026-06-10", "2026-06-10T12"),
    "last night": ("2026-06-09T17", "2026-06-10T06"),
    "What is new this month?": ("2026-06-01", "2026-07-01"),
    "two weeks ago": ("2026-05-24", "2026-05-31"),
    "in the last 3 days": ("2026-06-07", "2026-06-11"),
    "last Wednesday": ("2026-06-03", "2026-06-04"),
    "Can you tell me what we decided on Monday?": ("2026-06-08", "2026-06-09"),
    "What do you remember of the call on Monday?": ("2026-06-08", "2026-06-09"),
    "over the weekend": ("2026-06-06", "2026-06-08"),
    "in December": ("2025-12-01", "2026-01-01"),
    "in March 2024": ("2024-03-01", "2024-04-01"),
    "in the first week of May": ("2026-05-01", "2026-05-08"),
    "on 4 July": ("2025-07-04", "2025-07-05"),
    "4th of May": ("2026-05-04", "2026-05-05"),
    "on 29 February": ("2024-02-29", "2024-03-01"),
    "What did she say of last week on May 4, 2023?": ("2023-05-04", "2023-05-05"),
    "notes 2026-05-04": ("2026-05-04", "2026-05-05"),
    "in 2023": ("2023-01-01", "2024-01-01"),
    "last summer": ("2025-06-01", "2025-09-01"),
    "between March and May 2023": ("2023-03-01", "2023-06-01"),
    "between 4 and 10 May": ("2026-05-04", "2026-05-11"),
    "the week before 10 May": ("2026-05-03", "2026-05-11"),
    "before March": (None, "2026-03-01"),
    "since Monday": ("2026-06-08", None),
    "Why did this fail yesterday?\n2026-05-04 12:00:01 ERROR no route": ("2026-06-09", "2026-06-10"),
    "Was haben wir seit gestern gemacht?": ("2026-06-09", None),
    "vor drei Tagen": ("2026-06-07", "2026-06-08"),
    "im März": ("2026-03-01", "2026-04-01"),
    "el 4 de mayo de 2023": ("2023-05-04", "2023-05-05"),
    "el viernes pasado": ("2026-06-05", "2026-06-06"),
    "Qu'avons-nous fait hier ?": ("2026-06-09", "2026-06-10"),
    "Что было в марте?": ("2026-03-01", "2026-04-01"),
    "我们上周做了什么": ("2026-06-01", "2026-06-08"),
    "2023年5月4日の会議": ("2023-05-04", "2023-05-05"),
}
NOT_READ = {
    "other words": ["May I ask?", "the march", "these 2 may fail", "sun cream", "second option", "Was ist hier los?"],
    "names": ["in Spring Boot", "a letter from June", "USA Today", "ADR-0012", "C++17", "date.today()", "目前天气"],
    "titles": ['Who wrote "Yesterday"?', "What does ‘last week’ mean?"],
    "numbers": ["version 2.10.1", "10.0.3.7", "port 2023", "listens on 2023", "in 2000 ms", "backup-2026-05-04.sql"],
    "logs": ["2026-05-04T12:00:01Z up", "May 14 12:00:01 sshd", "Mon, 04 May 2026 12:00:00", "Why?\n2026-05-04 up"],
    "the future": ["tomorrow", "next week", "next March", "this Friday", "in December 2026", "in 2 weeks"],
    "habits": ["on Mondays", "every Monday", "Can I deploy on Friday?", "Is the office closed on Friday?"],
    "plans": ["What should I cook today?", "Book a table on Friday", "plans for the summer"],
    "parts of something else": ["the last day of school", "at the last minute", "twenty two days ago"],
    "absurd dates": ["on 31 February 2023", "9999 years ago", "0000-00-00", "before 0001-01-01", "on 5/4/2023"],
}


def moment(written, zone=UTC):
    return written and datetime.fromisoformat(written).replace(tzinfo=zone)


def ends(query, now=NOW, zone=UTC):
    period = read_period(query, now, zone)
    return period and (period.since, period.until)


def test_a_phrase_is_read_as_the_whole_stretch_that_it_names():
    assert {query: ends(query) for query in READ} == {query: tuple(map(moment, READ[query])) for query in READ}


@pytest.mark.parametrize("kind", NOT_READ)
def test_what_only_looks_like_a_date_is_left_alone(kind):
    assert [query for query in NOT_READ[kind] if ends(query)] == []


def test_a_date_that_a_memory_could_name_too_stays_in_the_query():
    for query in ("What was released in 2019?", "Who came on Monday?"):
        assert read_period(query, NOW, UTC).rest == query


def test_a_phrase_that_counts_from_now_is_taken_out_of_the_query():
    period = read_period("What did İpek paint during Last Week at home?", NOW, UTC)
    assert period.phrase == "Last Week"
    assert period.rest == "What did İpek paint at home?"
    assert read_period("Yesterday?", NOW, UTC).rest == ""


def test_last_week_holds_the_day_a_week_ago_on_every_weekday():
    for now in (NOW + timedelta(days) for days in range(7)):
        since, until = ends("last week", now)
        assert since <= now - timedelta(7) < until <= now


def test_days_and_seasons_are_those_of_the_zone():
    sydney, berlin = ZoneInfo("Australia/Sydney"), ZoneInfo("Europe/Berlin")
    assert ends("today", zone=sydney) == (moment("2026-06-11", sydney), moment("2026-06-12", sydney))
    assert ends("last summer", zone=sydney) == (moment("2025-12-01", sydney), moment("2026-03-01", sydney))
    assert ends("on 29 March", zone=berlin) == (moment("2026-03-28T23"), moment("2026-03-29T22"))  # The clocks changed.


def test_a_long_query_is_read_at_its_ends_and_not_in_its_paste():
    paste = "line " * 1000
    assert read_period(f"{paste}Did this happen yesterday?", NOW, UTC).rest == f"{paste}Did this happen?"
    assert ends(f"{paste}yesterday {paste}") is None


@pytest.mark.parametrize("now", [datetime.min, datetime.max])  # noqa: DTZ901
def test_the_ends_of_the_calendar_raise_nothing(now):
    assert ends("this year", now.replace(tzinfo=UTC), ZoneInfo("Asia/Tokyo")) is None
