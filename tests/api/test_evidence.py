from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.core import clock
from tests.hub import CLIENT_VECTORS, Hub


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS, conflict="evidence")


@pytest.fixture
def holder(hub):
    return hub.agent.write("push", key="door")


def say(hub, *texts, **fields):
    return [hub.agent.write(text, key="door", **fields)["result"] for text in texts]


def fail(hub, memory, times):
    return [hub.agent.serve([memory], 0) for _ in range(times)]


def test_a_challenger_waits_until_the_holder_is_falsified_and_the_old_one_can_return(hub, holder):
    assert say(hub, *["pull"] * 5) == ["held"] * 4 + ["superseded"]
    [challenger] = hub.agent.items("/memories")
    assert (hub.standing(holder), hub.read(holder)["superseded_by"]) == (("revoked", "falsified"), challenger["id"])
    assert say(hub, *["push"] * 5) == ["held"] * 4 + ["superseded"]
    assert [memory["id"] for memory in hub.agent.items("/memories")] == [holder["id"]]


def test_a_batch_weighs_as_single_writes_do(hub, holder):
    texts = ["pull"] * 5 + ["push"] * 5 + ["pull"]
    results = [memory["result"] for memory in hub.agent.write_all([{"text": text, "key": "door"} for text in texts])]
    assert results == (["held"] * 4 + ["superseded"]) * 2 + ["held"]
    assert say(hub, *["pull"] * 4) == ["held"] * 3 + ["superseded"]


def test_bad_outcomes_falsify_at_once_and_free_the_key(hub, holder):
    fail(hub, holder, 4)
    assert hub.standing(holder) == "active"
    fail(hub, holder, 1)
    assert (hub.standing(holder), hub.agent.texts("push")) == (("revoked", "falsified"), [])
    assert hub.events(holder)[-1]["reason"] == "Only 0 of 5 observations supported it."
    assert say(hub, "push") == ["repromoted"]
    fail(hub, holder, 4)
    assert hub.standing(holder) == "active", "it starts afresh"


def test_a_long_good_record_falls_to_a_short_run(hub, holder):
    hub.agent.write_all([{"text": "push", "key": "door"}] * 20)
    assert say(hub, "pull", "pull") == ["held", "superseded"]


def test_the_most_seen_challenger_since_the_last_support_takes_over(hub, holder):
    say(hub, "lift", "lift", "push", "pull", "pull", "slide")
    assert hub.agent.texts(key="door") == ["pull"]


@pytest.mark.parametrize("sightings", [1, 2])
def test_a_flagged_challenger_does_not_take_over(hub, holder, sightings):
    for _ in range(sightings):
        challenger = hub.agent.write("pull", key="door")
    hub.agent.post("/flags", memory_id=challenger["id"], reason="Doubtful")
    fail(hub, holder, 4)
    assert hub.standing(holder) == ("revoked", "falsified")
    assert hub.standing(challenger) == "pending"


def test_a_value_that_keeps_changing_always_has_a_holder_and_few_challengers(hub, holder):
    for n in range(1, 21):
        say(hub, f"code {n}")
        assert hub.agent.texts(key="door") == [f"code {n - n % 5}" if n >= 5 else "push"]
    hub.agent.write_all([{"text": f"code {n}", "key": "door"} for n in range(21, 63)])
    pending = [memory["text"] for memory in hub.admin.items("/memories", state="pending")]
    assert len(pending) <= 10
    assert "code 62" in pending


def test_a_holder_that_never_falls_keeps_its_ten_latest_challengers(hub, holder):
    for n in range(14):
        say(hub, "push", "push", f"code {n}")
    pending = [memory["text"] for memory in hub.admin.items("/memories", state="pending")]
    assert pending == [f"code {n}" for n in range(4, 14)]


@pytest.mark.parametrize("decision", ["revoke", "falsification"])
def test_an_undo_puts_the_evidence_back(hub, holder, decision):
    fail(hub, holder, 4 if decision == "revoke" else 5)
    hub.operator.undo(hub.operator.do("revoke", holder) if decision == "revoke" else hub.last_batch(holder))
    fail(hub, holder, 1)
    assert hub.standing(holder) == ("revoked", "falsified")


def test_an_outcome_counts_only_if_it_singles_the_holder_out(hub, holder):
    other = hub.agent.write("Another fact")
    retrievals = [hub.agent.serve([holder, other], 0) for _ in range(5)]
    assert hub.standing(holder) == "active"
    for id in retrievals:
        hub.agent.post(f"/retrievals/{id}/outcome", utility=0, used=[holder["id"], other["id"]])
    assert (hub.standing(holder), hub.standing(other)) == (("revoked", "falsified"), "active")


def test_a_task_counts_once_and_a_second_report_replaces_it(hub, holder):
    for _ in range(6):
        hub.agent.serve([holder], task_id="t")
        hub.agent.post("/outcomes", task_id="t", utility=0)
    first, second, _ = fail(hub, holder, 3)
    hub.agent.post(f"/retrievals/{first}/outcome", utility=0.5)
    hub.agent.post(f"/retrievals/{second}/outcome", utility=0, used=[])
    page = hub.person().get(f"/s/{hub.slug}/memories/{holder['id']}/").content.decode()
    assert "1 for and 2 against" in page


def test_less_trust_is_no_evidence_and_more_needs_none(hub, holder):
    stranger = hub.key("agent", "untrusted")
    for _ in range(6):
        stranger.write("pull", key="door")
        stranger.serve([holder], 0)
    assert hub.standing(holder) == "active"
    assert hub.key("agent", "trusted").write("slide", key="door")["result"] == "superseded"


def test_a_pinned_holder_and_one_in_replace_mode_are_never_falsified(hub, holder):
    hub.operator.do("pin", holder)
    replacing = Hub(embedder=CLIENT_VECTORS)
    for each, memory in ((hub, holder), (replacing, replacing.agent.write("push", key="door"))):
        fail(each, memory, 6)
        assert each.standing(memory) == "active"


def test_the_numbers_are_policy_and_a_falsification_can_be_undone(hub, holder):
    hub.admin.call("PATCH", "", {"policy": {"evidence": {"observations": 2}}})
    assert say(hub, "pull", "pull") == ["held", "superseded"]
    hub.operator.undo(hub.last_batch(holder))
    assert hub.agent.texts(key="door") == ["push"]


def test_a_challenger_is_put_before_a_person_only_once_its_key_is_empty(hub, holder):
    say(hub, "pull")
    assert "All done" in hub.person().get(f"/s/{hub.slug}/review/").text
    hub.operator.do("revoke", holder)
    assert "1 waiting" in hub.person().get(f"/s/{hub.slug}/review/").text


def test_a_rise_in_trust_sets_less_trusted_evidence_aside(hub):
    say(hub, "push", *["pull"] * 4, trust="untrusted")
    assert hub.agent.write("push", key="door")["state"] == "active"


def test_a_return_within_a_batch_has_a_clean_record(hub, holder):
    hub.agent.write_all([{"text": text, "key": "door"} for text in ["pull"] * 5 + ["push"] * 5])
    hub.agent.post(f"/retrievals/{fail(hub, holder, 1)[0]}/outcome", utility=1)
    assert hub.standing(holder) == "active"


def test_a_task_blames_no_holder_that_it_was_served_with_others_or_by_a_stranger(hub, holder):
    other, stranger = hub.agent.write("Another fact"), hub.key("agent", "untrusted")
    for n in range(5):
        hub.agent.serve([holder], task_id=f"two {n}"), hub.agent.serve([other], task_id=f"two {n}")
        hub.agent.post("/outcomes", task_id=f"two {n}", utility=0)
        stranger.serve([holder], 0, task_id=f"mixed {n}"), hub.agent.serve([], 1, task_id=f"mixed {n}")
    assert hub.standing(holder) == "active"


def test_an_expired_holder_holds_nothing_off(hub):
    hub.agent.write("push", key="door", expires_at=(timezone.now() + timedelta(hours=1)).isoformat())
    with clock.set_to(timezone.now() + timedelta(hours=2)):
        assert say(hub, "pull") == ["created"]


def test_the_newest_challenger_takes_over_though_the_holder_was_supported_since():
    hub = Hub(embedder=CLIENT_VECTORS, conflict="evidence")
    holder, *_ = [hub.agent.write(text, key="door") for text in ("Left", "Right", "Left")]
    while hub.standing(holder) == "active":
        hub.agent.serve([holder], 0)
    assert hub.agent.texts(key="door") == ["Right"]


def test_a_pinned_holder_keeps_ten_challengers_too():
    hub = Hub(embedder=CLIENT_VECTORS, conflict="evidence")
    hub.operator.do("pin", hub.agent.write("It is 0", key="level"))
    for start in (1, 16):
        hub.agent.write_all([{"text": f"It is {n}", "key": "level"} for n in range(start, start + 15)])
    pending = {memory["text"] for memory in hub.admin.items("/memories", state="pending")}
    assert pending == {f"It is {n}" for n in range(21, 31)}


def test_undoing_a_return_and_the_revocation_before_it_restores_the_evidence():
    hub = Hub(embedder=CLIENT_VECTORS, conflict="evidence")
    holder, *_ = [hub.agent.write(text, key="door") for text in ("Left", "Left", "Right")]
    revoked, returned = hub.operator.do("revoke", holder), hub.operator.do("repromote", holder)
    hub.agent.write("Left", key="door")
    hub.operator.undo(returned)
    hub.operator.undo(revoked)
    assert "1 for and 1 against" in hub.person().get(f"/s/{hub.slug}/memories/{holder['id']}/").text
