from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.core import clock


@pytest.fixture
def pair(hub):
    return hub.agent.write_all([{"text": "Tea is brewed hot.", "key": "tea"}, {"text": "Coffee is ground fine."}])


def scores(hub, memories):
    hub.work()
    return [(now["retrievals"], now["outcomes"], now["utility"]) for now in map(hub.read, memories)]


def test_a_search_is_logged_and_no_outcome_is_not_a_bad_outcome(hub, pair):
    found = hub.agent.post("/search", query="tea", task_id="t")
    [logged] = hub.admin.items("/retrievals")
    assert (logged["id"], logged["query"], logged["scope"], logged["utility"]) == (
        found["retrieval_id"],
        "tea",
        "",
        None,
    )
    assert logged["served"] == [memory["id"] for memory in found["results"]]
    assert scores(hub, pair) == [(1, 0, None)] * 2


def test_viewers_and_unlogged_searches_count_for_nothing(hub, pair):
    assert hub.key("viewer").post("/search", query="tea")["retrieval_id"] is None
    assert hub.agent.post("/search", query="tea", log=False)["retrieval_id"] is None
    hub.person().get(f"/s/{hub.slug}/memories/?q=tea")
    assert scores(hub, pair) == [(0, 0, None)] * 2


def test_utility_is_the_mean_outcome_with_an_interval(hub, pair):
    for utility in (1, 0.5, 0):
        hub.agent.serve(pair, utility)
    assert scores(hub, pair) == [(3, 3, 0.5)] * 2
    low, high = hub.read(pair[0])["utility_interval"]
    assert 0 < low < 0.5 < high < 1


def test_a_second_report_replaces_the_first(hub, pair):
    id = hub.agent.serve(pair, 0.1)
    hub.work()
    hub.agent.post(f"/retrievals/{id}/outcome", utility=0.7, used=[pair[0]["id"]])
    assert scores(hub, pair) == [(1, 1, 0.7), (1, 0, None)]


def test_a_tasks_outcome_counts_once_for_each_memory(hub, pair):
    first = hub.agent.serve(pair, task_id="t")
    hub.agent.serve(pair[:1], task_id="t")
    hub.agent.post("/outcomes", task_id="t", utility=1)
    assert scores(hub, pair) == [(2, 1, 1), (1, 1, 1)]
    assert [logged["utility"] for logged in hub.admin.items("/retrievals")] == [1, 1]
    hub.agent.post(f"/retrievals/{first}/outcome", utility=0.25)
    assert scores(hub, pair) == [(2, 1, 0.25), (1, 1, 0.25)]


def test_a_report_must_fit_the_log(hub, pair):
    id = hub.agent.serve(pair[:1])
    assert "used" in hub.agent.refused(f"/retrievals/{id}/outcome", 422, utility=1, used=[pair[1]["id"]])
    assert "task_id" in hub.agent.refused("/outcomes", 404, task_id="never", utility=1)
    hub.agent.refused(f"/retrievals/{pair[0]['id']}/outcome", 404, utility=1)
    assert scores(hub, pair[:1]) == [(1, 0, None)]


def test_another_stores_search_keeps_only_what_is_active_here(hub, pair):
    hub.operator.do("revoke", pair[1])
    found = hub.agent.post("/retrievals", query="drinks", served=[pair[1]["id"], "tea", "unknown", pair[0]["id"]])
    assert [memory["id"] for memory in found["results"]] == [pair[0]["id"]]
    assert hub.agent.post("/retrievals", query="drinks", scope="other", served=["tea", pair[0]["id"]])["results"] == []


def test_the_log_can_be_filtered(hub, pair):
    early = hub.agent.serve(pair[:1], task_id="a")
    between = timezone.now().isoformat()
    late = hub.agent.serve(pair[1:], scope=["", "dana"])

    def ids(**wanted):
        return [logged["id"] for logged in hub.admin.items("/retrievals", limit=1, **wanted)]

    assert ids() == ids(scope="") == [late, early]
    assert ids(task_id="a") == ids(memory=pair[0]["id"]) == ids(until=between) == [early]
    assert ids(scope="dana") == ids(since=between) == [late]


def test_strength_gains_one_with_each_retrieval_and_halves_in_a_month(hub, pair):
    hub.agent.serve(pair[:1])
    hub.work()
    with clock.set_to(timezone.now() + timedelta(days=30)):
        hub.agent.serve(pair[:1])
        hub.work()
        assert [hub.read(memory)["strength"] for memory in pair] == pytest.approx([2, 0.5], abs=0.001)


def test_less_trust_cannot_replace_an_outcome(hub, pair):
    hub.key("agent", "untrusted").refused(f"/retrievals/{hub.agent.serve(pair, 1)}/outcome", 409, utility=0)
    assert scores(hub, pair) == [(1, 1, 1)] * 2
