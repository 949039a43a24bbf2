"""Credit, and the retention that must leave it whole."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.core import clock
from memoryhub.search.models import Retrieval
from tests.hub import CLIENT_VECTORS, Hub

SCORES = ["retrievals", "outcomes", "utility", "credit", "strength"]


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS, pruning={"rules": {"periodic": {"window": 3}}})


@pytest.fixture
def named(hub):
    names = ["harmful", "friend", "a", "b", "hard 1", "hard 2", "twin 1", "twin 2", "alone", "unscored"]
    memories = dict(
        zip(names, hub.agent.write_all([{"text": name, "kind": "experience"} for name in names]), strict=True)
    )
    tasks = [
        (["harmful", "friend"], 0, 12),
        (["harmful", "a"], 0, 4),
        (["friend", "a"], 1, 3),
        (["friend", "b"], 1, 3),
        (["a", "b"], 1, 4),
        (["hard 1", "hard 2"], 0.1, 6),
        (["hard 1"], 0.1, 1),
        (["twin 1", "twin 2", "b"], 0, 5),
        (["alone"], 1e-200, 5),
        ([], 1, 4),
    ]
    for served, utility, times in tasks:
        for _ in range(times):
            hub.agent.serve([memories[name] for name in served], utility)
    return memories


def scores(hub):
    return {(memory["text"], score): memory[score] for memory in hub.admin.items("/memories") for score in SCORES}


def pruned(hub, rules):
    preview = hub.job("/prunings", rules=rules)
    return {hub.read(row)["text"] for row in hub.admin.items(f"/prunings/{preview['pruning_id']}/memories")}, preview


def test_credit_blames_neither_bad_company_nor_hard_tasks_nor_twins(hub, named):
    assert pruned(hub, {"history": {"beta": 0.5}})[0] > {"harmful", "friend", "hard 1", "twin 1"}
    going, preview = pruned(hub, {"credit": {}})
    assert going == {"harmful"}
    assert {note["why"].split()[0]: note["count"] for note in preview["unjudged"]} == {
        "always": 2,
        "never": 1,
        "with": 1,
    }
    harmful = hub.read(named["harmful"])
    assert harmful["credit_interval"][0] < harmful["credit"] < harmful["credit_interval"][1] < 0
    assert {hub.read(named[name])["credit"] for name in ("twin 1", "alone", "unscored")} == {None}
    assert (
        "cannot be told from the 1 memory" in hub.person().get(f"/s/{hub.slug}/memories/{named['twin 1']['id']}/").text
    )

    hub.operator.do("revoke", named["harmful"]), hub.operator.do("repromote", named["harmful"])
    assert (hub.read(harmful)["credit"], pruned(hub, {"credit": {}})[0]) == (None, set()), "it starts afresh"


def test_used_decides_who_is_credited_and_a_task_counts_once(hub):
    good, bad = hub.agent.write_all([{"text": "good"}, {"text": "bad"}])
    for n in range(16):
        hub.agent.serve([good, bad], task_id=str(n)), hub.agent.serve([good], task_id=str(n))
        hub.agent.post("/outcomes", task_id=str(n), utility=n % 2, used=[(bad, good)[n % 2]["id"]])
    hub.job("/scans")
    assert hub.read(bad)["credit"] == pytest.approx(-0.8, abs=0.01), "a difference of 1, shrunk by 8 / (8 + 2)"


def test_retention_drops_old_retrievals_and_keeps_every_score(hub, named):
    hub.operator.do("revoke", named["a"]), hub.operator.do("repromote", named["a"])
    for n in range(3):
        hub.agent.serve([named["a"], named["b"]], task_id=f"t{n}"), hub.agent.serve([named["friend"]], task_id=f"t{n}")
        hub.agent.post(
            "/outcomes", task_id=f"t{n}", utility=1, used=[named["a"]["id"], named["friend"]["id"]], execution=f"{n}"
        )
    quiet = hub.agent.serve([], scope="quiet")
    with clock.set_to(timezone.now() + timedelta(days=10)):
        hub.admin.call("PATCH", "", {"policy": {"retention_days": 11}})
        assert hub.job("/scans")["retrievals_folded"] == 0
        before, rules = scores(hub), {"history": {}, "credit": {}, "decay": {"half_life_days": 5, "floor": 1}}
        going = pruned(hub, rules)[0]

        hub.admin.call("PATCH", "", {"policy": {"retention_days": 9}})
        assert hub.job("/scans")["retrievals_folded"] == 49
        left = hub.admin.items("/retrievals")
        assert [row["task_id"] for row in left] == [None, "t2", "t2", "t1", "t1"], "each scope's window, in whole tasks"
        assert left[0]["id"] == quiet
        assert hub.job("/scans")["retrievals_folded"] == 0
        assert scores(hub) == pytest.approx(before, abs=2e-3)
        assert pruned(hub, rules)[0] == going > {"harmful", "unscored"}
    assert len(hub.admin.items("/examples")) == 3
    assert Retrieval.objects.filter(space=hub.space).count() == 5


def test_periodic_does_not_judge_across_the_gaps_that_retention_leaves(hub):
    hub.admin.call("PATCH", "", {"policy": {"retention_days": 0}})
    a, b = hub.agent.write_all([{"text": name, "kind": "experience"} for name in "ab"])
    for memory, task in ((b, "long"), (a, None), (b, None), (b, None), (b, "long")):
        hub.agent.serve([memory], task_id=task)
    assert hub.job("/scans")["retrievals_folded"] == 1
    assert [pruned(hub, {"periodic": {"window": window}})[0] for window in (3, 4)] == [{"a"}, set()]
