"""A date in a query favours the memories that were observed then."""

import pytest

from tests.hub import Hub

NOW = "2026-03-11T03:00:00Z"  # A Wednesday in UTC, and still Tuesday in America.
NOTES = {
    "Renewed the domain name.": "2026-03-10T15:00:00Z",
    "Cleared out the stock room.": "2026-03-09T20:00:00Z",
    "Interviewed two candidates.": "2026-03-03T10:00:00Z",
    "Yesterday we finished our work on the catalogue.": "2025-08-01T10:00:00Z",
    "Ordered new chairs.": "2026-01-20T00:00:00Z",
    "The lease on the van ends on 4 February.": "2025-11-02T10:00:00Z",
    "Repainted the hallway.": "2026-02-04T10:00:00Z",
}


@pytest.fixture(scope="module")
def diary():
    hub = Hub()
    hub.agent.write_all([{"text": text, "observed_at": at, "tags": [text.split()[0]]} for text, at in NOTES.items()])
    hub.work()
    return hub


def first(diary, query, **options):
    return diary.agent.texts(query, **{"now": NOW} | options)[0]


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
def test_yesterday_is_a_day_and_not_a_word(diary, mode):
    assert first(diary, "What work did we finish yesterday?", mode=mode) == "Renewed the domain name."


def test_a_date_alone_is_a_query(diary):
    assert first(diary, "last week?") == "Interviewed two candidates."


def test_the_period_makes_a_memory_relevant(diary):
    assert diary.agent.texts("What did we do last week?", now=NOW, min_relevance=0.5) == ["Interviewed two candidates."]


@pytest.mark.parametrize("where", [{"timezone": "America/Chicago"}, {"now": "2026-03-10T22:00:00-05:00"}])
def test_days_are_those_of_the_asker(diary, where):
    assert first(diary, "What did we do yesterday?", **where) == "Cleared out the stock room."


def test_a_date_without_a_time_is_that_day_everywhere(diary):
    assert first(diary, "What happened on 20 January?", timezone="America/Chicago") == "Ordered new chairs."


def test_a_detailed_question_still_finds_what_was_noted_at_another_time(diary):
    assert "lease" in first(diary, "Which van had a lease that ended on 4 February?")


def test_the_searchs_filters_hold_in_the_period(diary):
    assert diary.agent.texts("What did we do yesterday?", now=NOW, tags=["Ordered"]) == ["Ordered new chairs."]
    assert first(diary, "What did we do yesterday?", until="2025-09-01T00:00:00Z").startswith("Yesterday")


def test_the_answer_says_how_the_date_was_read(diary):
    assert diary.agent.post("/search", query="What did we do last week?", now=NOW)["period"] == {
        "phrase": "last week",
        "since": "2026-03-02T00:00:00Z",
        "until": "2026-03-09T00:00:00Z",
    }
    assert diary.agent.post("/search", query="chairs")["period"] is None


def test_a_retrievals_page_shows_the_date_as_it_was_read_then(diary):
    id = diary.agent.post("/search", query="What did we do last week?", now=NOW, k=1)["retrieval_id"]
    page = diary.person().get(f"/s/{diary.slug}/retrievals/{id}/").text
    assert "date 1.20" in page
    assert "no change" in page


def test_today_in_small_talk_makes_nothing_related(hub):
    hub.agent.write("York is in England.")
    assert hub.agent.texts("How are you today?", min_relevance=0.5) == []
    assert hub.agent.texts("Thanks, that's all for today", min_relevance=0.5) == []
    assert hub.agent.texts("What did we do today?", min_relevance=0.5) == ["York is in England."]
