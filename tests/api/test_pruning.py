import pytest
from uuid_utils.compat import uuid7

from memoryhub.accounts.actors import WORKER
from memoryhub.operations.upkeep import queue_due_jobs
from memoryhub.pruning import actions
from memoryhub.pruning.models import Pruning
from tests.hub import CLIENT_VECTORS, Hub

UNUSED = {"periodic": {"window": 2}}


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def experiences(hub, *texts, scope=""):
    return hub.agent.write_all([{"text": text, "kind": "experience", "scope": scope} for text in texts])


def preview(hub, rules, **more):
    """The pruning's id, and its memories' texts with their rules."""
    id = hub.job("/prunings", rules=rules, **more)["pruning_id"]
    return id, {hub.read(row)["text"]: row["rule"] for row in hub.admin.items(f"/prunings/{id}/memories")}


def test_periodic_takes_what_its_own_scope_has_not_served(hub):
    used, once, _ = experiences(hub, "used", "once", "unused")
    experiences(hub, "in a quiet scope", scope="quiet")
    hub.agent.serve([once])
    hub.agent.serve([used, once])
    experiences(hub, "too young")
    hub.agent.serve([used])
    assert preview(hub, UNUSED)[1] == {"unused": "periodic"}
    assert preview(hub, {"periodic": {"window": 2, "alpha": 1}})[1].keys() == {"unused", "once"}
    assert preview(hub, {"periodic": {"window": 4}})[1] == {}
    assert [note["count"] for note in hub.job("/prunings", rules=UNUSED)["unjudged"]] == [1, 1]


def test_history_needs_n_outcomes_and_includes_its_boundary(hub):
    on_it, above, few = experiences(hub, "on the line", "above", "few outcomes")
    for memory, utilities in ((on_it, [0.1, 0.2, 0.3]), (above, [0.1, 0.2, 0.31]), (few, [0, 0, None])):
        for utility in utilities:
            hub.agent.serve([memory], utility)
    assert preview(hub, {"history": {"n": 3, "beta": 0.2}})[1] == {"on the line": "history"}


def test_historys_default_is_half_the_spaces_mean(hub):
    for memory, utility in zip(experiences(hub, "good", "fair", "poor"), (1, 0.3, 0.2), strict=True):
        hub.agent.serve([memory], utility)
    assert preview(hub, {"history": {"n": 1}})[1] == {"poor": "history"}


def test_facts_and_pinned_memories_stay_unless_asked_for(hub):
    hub.agent.write("an allergy")
    hub.operator.do("pin", experiences(hub, "pinned")[0])
    hub.agent.serve([]), hub.agent.serve([])
    assert preview(hub, UNUSED)[1] == {}
    assert preview(hub, UNUSED, kinds=["fact", "experience"])[1] == {"an allergy": "periodic"}


def test_applying_prunes_the_set_less_what_changed_and_can_be_undone(hub, monkeypatch):
    monkeypatch.setattr(actions, "CHUNK", 2)
    *going, pinned, revoked = experiences(hub, "a", "b", "c", "pinned", "revoked")
    hub.agent.serve([]), hub.agent.serve([])
    id, listed = preview(hub, UNUSED)
    assert (len(listed), hub.admin.get("")["counts"]["active"]) == (5, 5)
    hub.operator.do("pin", pinned)
    hub.operator.do("revoke", revoked)
    applied = hub.job(f"/prunings/{id}/apply")
    assert applied["count"] == 3
    assert {hub.standing(memory) for memory in going} == {("pruned", "periodic")}
    hub.operator.refused(f"/prunings/{id}/apply", 409)
    assert len(hub.operator.undo(applied)["changed"]) == 3
    assert sorted(hub.agent.texts("a b c")) == ["a", "b", "c"]
    assert hub.admin.get(f"/prunings/{id}")["status"] == "undone"
    hub.operator.undo(hub.last_batch(going[0]))
    assert hub.admin.get(f"/prunings/{id}")["status"] == "applied"


def test_an_apply_that_was_killed_finishes_as_one_batch(hub, monkeypatch):
    monkeypatch.setattr(actions, "CHUNK", 2)
    experiences(hub, *"abcde")
    hub.agent.serve([]), hub.agent.serve([])
    id, _ = preview(hub, UNUSED)

    def die(share):
        raise SystemExit

    with pytest.raises(SystemExit):
        actions.apply(Pruning.objects.get(pk=id), actor=WORKER, progress=die)
    assert hub.admin.get("")["counts"]["pruned"] == 2
    assert len(hub.operator.undo(hub.job(f"/prunings/{id}/apply"))["changed"]) == 5


def test_a_memory_that_returns_starts_afresh(hub):
    [memory] = experiences(hub, "poor")
    rules = {"history": {"n": 1, "beta": 0.5}}
    unreported = hub.agent.serve([memory])
    hub.agent.serve([memory], 0)
    hub.job(f"/prunings/{preview(hub, rules)[0]}/apply")
    assert experiences(hub, "poor")[0]["result"] == "repromoted"
    hub.agent.post(f"/retrievals/{unreported}/outcome", utility=0)
    assert (preview(hub, rules)[1], hub.read(memory)["outcomes"]) == ({}, 2)
    hub.agent.serve([memory], 0)
    assert preview(hub, rules)[1] == {"poor": "history"}


@pytest.mark.parametrize(("auto", "used", "pruned"), [(False, 2, 0), (True, 2, 2), (True, 1, 0)])
def test_the_schedule_applies_only_with_auto_and_never_over_half(auto, used, pruned):
    hub = Hub(embedder=CLIENT_VECTORS, pruning={"auto": auto, "rules": UNUSED})
    served = experiences(hub, *"abcd")[:used]
    hub.agent.serve(served), hub.agent.serve(served)
    for _ in range(2):
        queue_due_jobs(hub.space)
        hub.work()
    [pruning] = hub.admin.items("/prunings")
    assert (pruning["scheduled"], pruning["count"]) == (True, 4 - used)
    assert hub.admin.get("")["counts"]["pruned"] == pruned


@pytest.mark.parametrize(
    ("rules", "field"),
    [
        ({"random": {}}, "random"),
        ({"periodic": {"window": 0}}, "window"),
        ({"history": {"beta": 2}}, "beta"),
        ({}, "rules"),
        ({"capacity": {}}, "max"),
        ({"decay": {"half_life_days": 0}}, "half_life_days"),
        ({"credit": {"z": 1}}, "z"),
    ],
)
def test_a_bad_rule_is_refused(hub, rules, field):
    assert field in hub.operator.refused("/prunings", 422, rules=rules)


def test_capacity_warns_of_scopes_that_it_cannot_bring_down(hub):
    hub.agent.write_all([{"text": text, "scope": "facts"} for text in "abc"])
    experiences(hub, *"abc")
    result = hub.job("/prunings", rules={"capacity": {"max": 2}})
    assert (result["count"], [warning[:29] for warning in result["warnings"]]) == (1, ["In 1 scope it cannot get down"])


def test_undoing_half_way_stops_an_apply_and_takes_all_of_it_back(hub, monkeypatch):
    monkeypatch.setattr(actions, "CHUNK", 2)
    experiences(hub, *"abcde")
    id, _ = preview(hub, {"capacity": {"max": 0}})
    actions.apply(Pruning.objects.get(pk=id), actor=WORKER, progress=lambda _: hub.operator.undo({"batch_id": id}))
    assert hub.admin.get("")["counts"]["active"] == 5


def test_the_schedule_keeps_an_older_preview_that_is_about_to_be_applied():
    hub = Hub(embedder=CLIENT_VECTORS, pruning={"rules": {"capacity": {"max": 0}}})
    experiences(hub, "a")
    _, older = (actions.run_scheduled(hub.space, uuid7()) for _ in range(2))
    hub.operator.post(f"/prunings/{older.id}/apply")
    actions.run_scheduled(hub.space, uuid7())
    hub.work()
    assert [pruning["status"] for pruning in hub.admin.items("/prunings")] == ["previewed", "applied"]
