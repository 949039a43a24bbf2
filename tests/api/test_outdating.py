"""A newer fact ranks above the one that it outdates, with nobody reviewing."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from tests.hub import Hub

LEEDS, YORK, HULL = (f"Ann lives in {town}." for town in ("Leeds", "York", "Hull"))
ACME, GLOBEX = (f"Ann works at {firm}." for firm in ("Acme", "Globex"))
ASKED = "Does Ann live in Leeds?"


def ago(days):
    return (timezone.now() - timedelta(days)).isoformat()


def found(hub, query=ASKED, **options):
    return hub.agent.post("/search", query=query, **options)["results"]


def outdated_by(hub, **options):
    """Each result's text, in order, with the id of what outdates it."""
    return [(result["text"], result["outdated_by"]) for result in found(hub, **options)]


@pytest.fixture
def leeds(hub):
    return hub.agent.write(LEEDS, tags=["old"])


@pytest.fixture
def york(hub, leeds):
    return hub.agent.write(YORK)


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
def test_the_newer_ranks_first_at_once(hub, leeds, york, mode):
    assert outdated_by(hub, mode=mode) == [(YORK, None), (LEEDS, york["id"])]
    assert hub.standing(leeds) == "active"


def test_scores_and_the_log_agree_with_the_order(hub, leeds, york):
    first, second = found(hub)
    assert first["score"] > second["score"]
    assert hub.admin.items("/retrievals")[0]["served"] == [york["id"], leeds["id"]]


def test_only_the_loser_is_flagged(hub, york):
    assert [result["flags"] for result in found(hub)] == [[], ["conflict"]]


@pytest.mark.parametrize("keys", [(uuid4().hex, str(uuid4())), (None, "ann/home"), ("ann/home", None)])
def test_one_meaningful_key_or_none_does_not_keep_two_facts_apart(hub, keys):
    for text, key in zip((LEEDS, YORK), keys, strict=True):
        hub.agent.write(text, key=key)
    assert hub.agent.texts(ASKED) == [YORK, LEEDS]


def test_the_newer_is_brought_in_within_k(hub, york):
    assert hub.agent.texts(ASKED, k=1) == [YORK]
    assert hub.agent.texts("Leeds", mode="keyword") == [YORK, LEEDS]


def test_the_newer_is_not_brought_in_past_a_filter(hub, leeds, york):
    assert outdated_by(hub, tags=["old"]) == [(LEEDS, york["id"])]
    assert outdated_by(hub, ids=[leeds["id"]]) == [(LEEDS, york["id"])]


def test_a_memory_on_trial_outdates_nothing_where_it_is_withheld():
    hub = Hub(pruning={"rules": {"history": {"n": 1, "beta": 0}}, "kinds": ["fact"]})
    hub.agent.write(LEEDS)
    york = hub.agent.write(YORK)
    hub.agent.serve([york], 0)
    hub.operator.post(f"/prunings/{hub.job('/prunings')['pruning_id']}/trial")
    answers = {tuple(outdated_by(hub, task_id=str(task))) for task in range(20)}
    assert answers == {((LEEDS, None),), ((YORK, None), (LEEDS, york["id"]))}


def test_dismissing_restores_the_order_until_it_is_undone(hub, york):
    [flag] = hub.flags(signal="conflict")
    decision = hub.operator.post(f"/flags/{flag['id']}/dismiss")
    assert outdated_by(hub) == [(LEEDS, None), (YORK, None)]
    hub.operator.undo(decision)
    assert hub.agent.texts(ASKED) == [YORK, LEEDS]


def test_a_dismissed_pair_stays_apart_when_the_older_is_repeated(hub, york):
    hub.operator.post(f"/flags/{hub.flags(signal='conflict')[0]['id']}/dismiss")
    hub.agent.write(LEEDS)
    assert outdated_by(hub) == [(LEEDS, None), (YORK, None)]


def test_a_revoked_memory_outdates_nothing(hub, york):
    hub.operator.do("revoke", york)
    [result] = found(hub)
    assert result["outdated_by"] is None
    assert result["flags"] == []


def test_nothing_outdates_a_pinned_memory(hub, leeds, york):
    hub.operator.do("pin", leeds)
    assert outdated_by(hub) == [(LEEDS, None), (YORK, None)]


def test_a_less_trusted_memory_ranks_below_what_it_contradicts(hub, leeds):
    hub.key("agent", "untrusted").write(YORK)
    assert outdated_by(hub, query="Does Ann live in York?") == [(LEEDS, None), (YORK, None)]
    assert hub.agent.texts("Does Ann live in York?", k=1) == [LEEDS]


def test_a_less_trusted_repeat_does_not_bring_an_outdated_fact_back(hub, york):
    hub.key("agent", "untrusted").write(LEEDS)
    assert hub.agent.texts(ASKED) == [YORK, LEEDS]


def test_newer_goes_by_when_it_was_observed(hub):
    york = hub.agent.write(YORK, observed_at=ago(2))
    hub.agent.write(LEEDS, observed_at=ago(30))
    assert outdated_by(hub) == [(YORK, None), (LEEDS, york["id"])]


def test_a_fact_that_is_said_again_is_the_newer(hub, leeds, york):
    hub.agent.write(LEEDS)
    assert outdated_by(hub, query="Does Ann live in York?") == [(LEEDS, None), (YORK, leeds["id"])]
    assert [flag["memory_id"] for flag in hub.flags(signal="conflict")] == [york["id"]]


def test_a_chain_is_served_newest_first(hub, york):
    hull = hub.agent.write(HULL)
    assert outdated_by(hub) == [(HULL, None), (YORK, hull["id"]), (LEEDS, hull["id"])]
    assert hub.agent.texts(ASKED, k=1) == [HULL]
    hub.operator.do("revoke", hull)
    assert outdated_by(hub) == [(YORK, None), (LEEDS, york["id"])]


def test_one_that_is_brought_in_rises_no_higher_than_the_older(hub, york):
    cello = hub.agent.write("Ann plays the cello in an orchestra.")
    assert hub.agent.texts("Ann cello orchestra Leeds", mode="keyword", k=2) == [cello["text"], YORK]


def test_new_tags_do_not_make_a_fact_newer(hub, leeds, york):
    hub.operator.do("revise", leeds, text=LEEDS, tags=["home"])
    assert outdated_by(hub) == [(YORK, None), (LEEDS, york["id"])]


def test_a_chain_keeps_to_one_fact(hub, leeds):
    both, job = hub.agent.write(f"{YORK} {ACME}"), hub.agent.write(GLOBEX)
    assert outdated_by(hub) == [(GLOBEX, None), (both["text"], job["id"]), (LEEDS, both["id"])]


def test_each_fact_of_a_memory_has_its_own_successor(hub):
    *_, york = (hub.agent.write(text) for text in (f"{LEEDS} {ACME}", GLOBEX, YORK))
    assert hub.agent.texts("Who works at Acme?", k=1) == [GLOBEX]
    assert hub.agent.texts("Who lives in Leeds?", k=1) == [YORK]
    [flag] = [flag for flag in hub.flags(signal="conflict") if flag["other_id"] == york["id"]]
    hub.operator.post(f"/flags/{flag['id']}/confirm")
    assert outdated_by(hub) == [(YORK, None), (GLOBEX, None)]


def test_a_merge_does_not_bring_an_outdated_fact_back(hub, leeds, york):
    again = hub.agent.write("Ann lives in Leeds now.")
    ids = [leeds["id"], again["id"]]
    assert "would outdate" in hub.operator.refused("/merges", 422, memory_ids=ids, keep=leeds["id"])
    hub.operator.post("/merges", memory_ids=ids, keep=again["id"])
    assert outdated_by(hub) == [(again["text"], None), (YORK, again["id"])]


def test_an_edit_is_compared_at_once(hub, leeds):
    hub.agent.do("revise", hub.agent.write("Ann plays the cello."), text=YORK)
    assert hub.agent.texts(ASKED) == [YORK, LEEDS]


def test_a_batch_is_in_order_after_the_scan(hub):
    hub.agent.write_all([{"text": text} for text in (LEEDS, YORK, HULL)])
    hub.job("/scans")
    assert hub.agent.texts(ASKED) == [HULL, YORK, LEEDS]


def test_a_failing_detector_loses_no_write(hub, leeds, monkeypatch):
    monkeypatch.setattr("memoryhub.review.fresh_writes.scan", lambda *_: 1 / 0)
    assert hub.agent.write(YORK)["result"] == "created"
    hub.job("/scans")
    assert hub.agent.texts(ASKED) == [YORK, LEEDS]


def test_another_stores_search_learns_what_is_outdated(hub, leeds, york):
    [result] = hub.agent.post("/retrievals", query=ASKED, served=[leeds["id"]])["results"]
    assert result["outdated_by"] == york["id"]


def test_a_flag_is_served_with_its_memory_until_it_is_settled(hub, leeds):
    flag = hub.agent.post("/flags", memory_id=leeds["id"], reason="She denies it.")
    assert found(hub)[0]["flags"] == ["reported"]
    hub.operator.post(f"/flags/{flag['id']}/dismiss")
    assert found(hub)[0]["flags"] == []
