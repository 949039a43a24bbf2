"""`metadata`, `since` and `until`, in a search, a list and the dashboard."""

import json
from urllib.parse import quote
from uuid import uuid4

import pytest

from tests.hub import CLIENT_VECTORS, Hub, problem
from tests.pages.forms import form_of
from tests.pages.test_pages import HTMX, html
from tests.traces import tables_with

STORED = {
    "a": {"topic": "food", "stars": 1, "by": {"name": "Ann", "age": 30}, "on": "2026-03-01", "tags": ["x", "Party"]},
    "b": {"topic": "Fast Food", "stars": "1", "by.name": "Ann", "done": True, "steps": [{"n": 1, "ok": True}]},
    "c": {"topic": None, "stars": 10.0, "by": ["Ann"], "on": "2025-12-31", "stars__gt": 0, "it's 100%s $0": 1},
    "d": {},
}
KEPT = [
    ({}, "abcd"),
    ({"topic": "food"}, "a"),
    ({"topic": "food", "stars": 2}, ""),
    ({"stars": 1.0}, "a"),
    ({"stars": "1"}, "b"),
    ({"done": 1}, ""),
    ({"topic": None}, "cd"),
    ({"topic": {"$ne": "food"}}, "bcd"),
    ({"by": {"name": "Ann"}}, "a"),
    ({"by": {"$eq": {"name": "Ann"}}}, ""),
    ({"by": {"0": "Ann"}}, ""),
    ({"by.name": "Ann"}, "b"),
    ({"stars__gt": 0}, "c"),
    ({"it's 100%s $0": 1}, "c"),
    ({"tags": ["x", "Party"]}, "a"),
    ({"tags": ["x"]}, ""),
    ({"steps": [{"n": {"$gte": 1}}]}, "b"),
    ({"stars": {"$gte": 1, "$lt": "2"}}, "ab"),
    ({"on": {"$gt": "2026"}}, "a"),
    ({"topic": {"$lte": 5}}, ""),
    ({"stars": {"$in": [10, "1"]}}, "bc"),
    ({"stars": {"$nin": [10, "1"]}}, "ad"),
    ({"topic": {"$contains": "Food"}}, "b"),
    ({"topic": {"$icontains": "FOOD"}}, "ab"),
    ({"tags": {"$icontains": "party"}}, "a"),
    ({"tags": {"$contains": "art"}}, ""),
    ({"$or": [{"done": True}, {"stars": 10}]}, "bc"),
    ({"$not": {"stars": {"$gt": 5}}}, "abd"),
]
REFUSED = [
    ({"n": {"$near": 1}}, "not '$near'"),
    ({"n": {"$gt": 1, "name": 2}}, "not 'name'"),
    ({"n": {"$gt": [1]}}, "takes a number or a string"),
    ({"n": {"$in": "food"}}, "takes a list"),
    ({"n": {"$in": [0] * 1001}}, "up to 1,000"),
    ({"$gt": 1}, "where a field's name belongs"),
    ({"$or": []}, "takes a list of filters"),
    ({"n": "\x00"}, "NUL"),
    ({str(n): n for n in range(201)}, "more than 200 conditions"),
]


@pytest.fixture(scope="module")
def filled():
    """Memory `a` was observed at noon on 1 March, `b` on the 2nd, and so on."""
    hub = Hub(CLIENT_VECTORS)
    for day, (name, metadata) in enumerate(STORED.items(), 1):
        hub.agent.write(name, metadata=metadata, observed_at=f"2026-03-0{day}T12:00:00Z", embedding=[1, day, 0])
    return hub


def listed(hub, **filters):
    return "".join(memory["text"] for memory in hub.agent.items("/memories", **filters))


def searched(hub, **filters):
    return "".join(hub.agent.texts(embedding=[1, 0, 0], log=False, **filters))


def test_a_list_keeps_what_passes(filled):
    assert [(wanted, listed(filled, metadata=json.dumps(wanted))) for wanted, _ in KEPT] == KEPT


@pytest.mark.parametrize("few", [1000, 0])
def test_a_search_keeps_the_same_whether_few_or_many_pass(filled, monkeypatch, few):
    monkeypatch.setattr("memoryhub.search.filters.FEW", few)
    assert [(wanted, searched(filled, metadata=wanted)) for wanted, _ in KEPT] == KEPT
    assert searched(filled, metadata={"topic": None}, k=1) == "c"


@pytest.mark.parametrize("found", [listed, searched])
def test_since_and_until_include_their_ends(filled, found):
    assert found(filled, since="2026-03-02T12:00:00Z") == "bcd"
    assert found(filled, since="2026-03-02T12:00:01Z", until="2026-03-03T13:00:00+01:00") == "c"


def test_a_url_has_a_short_form(filled):
    assert listed(filled, metadata="topic:Fast Food") == "b"
    assert listed(filled, metadata="stars:1") == "ab"
    assert listed(filled, metadata="done:true") == "b"


def test_a_bad_filter_is_refused_with_its_cause(filled):
    for wanted, cause in REFUSED:
        assert cause in filled.agent.refused("/search", 422, query="x", metadata=wanted)
        assert cause in problem(filled.agent.send("GET", "/memories", metadata=json.dumps(wanted)), 422)
    for typed in ("food", '{"topic": ', '{"n": NaN}'):
        assert problem(filled.agent.send("GET", "/memories", metadata=typed), 422).startswith("metadata: ")
    assert problem(filled.agent.send("GET", "/memories", **{"metadata.topic": "food"}), 422)
    backwards = {"since": "2026-03-02T00:00:00Z", "until": "2026-03-01T00:00:00Z"}
    assert filled.agent.refused("/search", 422, query="x", **backwards) == "until: is earlier than since"


def test_a_filter_serves_nothing_that_is_revoked_or_in_another_scope():
    hub = Hub(CLIENT_VECTORS)
    food = {"metadata": {"topic": "food"}}
    hub.agent.write("Tea for Bob", scope="bob", **food)
    hub.agent.write_all([{"text": "Tea for two", **food}, {"text": "Rice", **food}])
    hub.operator.do("revoke", hub.agent.write("Tea at five", **food))
    assert hub.agent.texts("tea", **food) == ["Tea for two"]


def test_a_decision_on_all_matching_takes_the_dashboards_filters():
    hub = Hub(CLIENT_VECTORS)
    for text, topic, day in [("Early", "food", 1), ("Wanted", "food", 2), ("Other", "work", 2), ("Late", "food", 3)]:
        hub.agent.write(text, metadata={"topic": topic}, observed_at=f"2026-03-0{day}T23:30:00Z")
    browser = hub.person()
    page = html(browser, hub, "memories/matching/?metadata=topic:food&since=2026-03-02&until=2026-03-02")
    assert "observed from" in page
    address, fields = form_of(page, "matching")
    browser.post(address, fields | {"verb": "revoke"})
    assert [memory["text"] for memory in hub.admin.items("/memories", state="revoked")] == ["Wanted"]


def test_the_dashboard_takes_a_date_without_a_time_as_that_day_in_every_zone():
    hub = Hub(CLIENT_VECTORS)
    times = {"Dated-2": "02T00:00", "Dated-3": "03T00:00", "Eve-of-1": "02T03:00", "Eve-of-2": "03T03:00"}
    hub.agent.write_all([{"text": text, "observed_at": f"2026-03-{at}:00Z"} for text, at in times.items()])
    browser = hub.person()
    browser.cookies["memoryhub_zone"] = "America/New_York"
    page = html(browser, hub, "memories/?since=2026-03-02&until=2026-03-02")
    assert [text for text in times if text in page] == ["Dated-2", "Eve-of-2"]


def test_a_half_typed_filter_is_explained_in_place_of_the_list(filled):
    page = filled.person().get(f"/s/{filled.slug}/memories/?metadata={quote('{top')}", headers=HTMX)
    assert page.status_code == 200
    assert "is not valid JSON" in page.text


@pytest.mark.parametrize("is_served", [True, False])
def test_erasure_blanks_a_logged_filter_that_quotes_the_memory(is_served):
    hub, mark = Hub(CLIENT_VECTORS), uuid4().hex
    contact = f"{mark}\n'O\"Neil"
    memory = hub.agent.write("Likes tea", metadata={"contact": contact})
    hub.agent.texts("tea", metadata={"contact": {"$in" if is_served else "$nin": [contact]}})
    assert "recall_retrieval" in tables_with(mark)
    hub.admin.do("erase", memory)
    assert tables_with(mark) == set()
