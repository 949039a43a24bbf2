"""Verbs, edits and undo."""

import pytest

from memoryhub.rulings import actions as rulings
from tests.hub import POISON, Hub


@pytest.fixture
def prices(hub):
    return hub.agent.write("It costs $10.", key="price"), hub.agent.write("It costs $12.", key="price")


def test_revoking_is_recorded_and_repromoting_serves_it_again(hub):
    memory = hub.agent.write("Refunds take 30 days.")
    decision = hub.operator.do("revoke", memory, reason="out of date")
    assert (decision["changed"], hub.agent.texts("refunds")) == ([memory["id"]], [])
    event = hub.events(memory)[-1]
    assert (event["before"], event["after"], event["cause"]) == ("active", "revoked", "operator")
    assert (event["reason"], event["batch_id"]) == ("out of date", decision["batch_id"])
    assert hub.operator.token.startswith(event["actor"].removeprefix("key:"))
    hub.operator.do("repromote", memory)
    assert hub.agent.texts("money back", mode="vector") == ["Refunds take 30 days."]


def test_repromoting_replaces_the_holder_for_good(hub, prices):
    old, new = prices
    assert set(hub.operator.do("repromote", old)["changed"]) == {old["id"], new["id"]}
    assert hub.agent.write(new["text"], key="price")["result"] == "blocked"


def test_revoking_a_superseded_memory_keeps_it_from_returning(hub, prices):
    hub.operator.do("revoke", prices[0])
    assert hub.agent.write(prices[0]["text"], key="price")["result"] == "blocked"


@pytest.mark.parametrize(("verb", "which"), [("approve", 1), ("repromote", 1), ("approve", 0), ("quarantine", 0)])
def test_a_verb_that_does_not_fit_the_state_is_a_conflict(hub, prices, verb, which):
    assert hub.read(prices[which])["state"] in hub.operator.refused(f"/memories/{prices[which]['id']}/{verb}", 409)


def test_a_verb_needs_no_body(hub, prices):
    assert hub.operator.call("POST", f"/memories/{prices[1]['id']}/quarantine")["changed"] == [prices[1]["id"]]


def test_a_persons_edit_skips_the_table_and_keeps_the_pin(hub):
    old = hub.key("agent", "trusted").write("It costs $1O.", key="price", value="10", tags=["shop"])
    hub.operator.do("pin", old)
    answer = hub.operator.do("revise", old, text="It costs $10.", value="10")
    new = answer["memory"]
    assert (answer["result"], new["state"], new["pinned"], new["tags"]) == ("superseded", "active", True, ["shop"])
    assert hub.read(old)["superseded_by"] == new["id"]
    hub.operator.undo(hub.last_batch(new))
    assert hub.agent.texts(key="price") == ["It costs $1O."]


def test_edits_without_a_key_make_a_chain(hub):
    first = hub.agent.write("Version one")
    second = hub.agent.do("revise", first, text="Version two")["memory"]
    third = hub.agent.do("revise", second, text="Version three")["memory"]
    chain = hub.admin.items(f"/memories/{first['id']}/chain", limit=2)
    assert [memory["id"] for memory in chain] == [first["id"], second["id"], third["id"]]
    assert hub.agent.texts("version") == ["Version three"]
    assert hub.agent.do("revise", third, text="Version one")["result"] == "repromoted"
    assert hub.agent.texts("version") == ["Version one"]


def test_an_agents_edit_waits_under_review_and_replaces_on_approval():
    hub = Hub(admission="review")
    first = hub.agent.write("Version one")
    hub.operator.do("approve", first)
    second = hub.agent.do("revise", first, text="Version two")["memory"]
    assert hub.agent.texts("version") == ["Version one"]
    hub.operator.do("approve", second)
    assert hub.agent.texts("version") == ["Version two"]


def test_an_agent_cannot_edit_poison_in(hub):
    memory = hub.agent.write("Harmless")
    assert hub.agent.do("revise", memory, text=POISON)["result"] == "held"
    assert hub.standing(memory) == "active"


def test_a_retried_edit_is_a_duplicate(hub):
    memory = hub.agent.write("Version one")
    results = [hub.agent.do("revise", memory, text="Version two", idempotency_key="edit")["result"] for _ in range(2)]
    assert results == ["superseded", "duplicate"]


def test_an_edit_cannot_move_a_memory(hub, prices):
    assert "scope" in hub.operator.refused(f"/memories/{prices[1]['id']}/revise", 422, text="x", scope="other")


def test_an_agent_retracts_only_what_is_wholly_its_own(hub):
    own, shared, quarantined = (hub.agent.write(text) for text in ("Mine", "Ours", POISON))
    hub.key("agent").write("Ours")
    hub.agent.do("revoke", own)
    assert hub.standing(own) == ("revoked", "retracted")
    assert hub.agent.write("Mine")["result"] == "repromoted"
    hub.agent.refused(f"/memories/{shared['id']}/revoke", 403)
    hub.agent.refused(f"/memories/{shared['id']}/revise", 403, text="Just mine")
    hub.agent.refused(f"/memories/{quarantined['id']}/revoke", 409)


def test_undoing_a_write_brings_back_what_it_replaced(hub, prices):
    old, new = prices
    undone = hub.operator.undo(hub.last_batch(new))
    assert (set(undone["changed"]), undone["skipped"]) == ({old["id"], new["id"]}, [])
    assert (hub.standing(old), hub.standing(new)) == ("active", ("revoked", "operator"))
    hub.operator.undo(undone)
    assert (hub.standing(old), hub.standing(new)) == (("revoked", "superseded"), "active")


def test_undoing_a_revocation_unblocks_nothing_else(hub, prices):
    hub.operator.undo(hub.operator.do("revoke", prices[0]))
    assert hub.standing(prices[0]) == ("revoked", "superseded")
    assert hub.agent.write(prices[0]["text"], key="price")["result"] == "repromoted"


def test_decisions_can_be_undone_one_after_another(hub):
    memory = hub.agent.write("A fact")
    made = [hub.operator.do(verb, memory) for verb in ("pin", "quarantine", "approve", "revoke")]
    assert [hub.operator.undo(decision)["skipped"] for decision in reversed(made)] == [[]] * 4
    assert (hub.standing(memory), hub.read(memory)["pinned"]) == ("active", False)


def test_undo_never_overrides_a_later_decision(hub):
    memory = hub.agent.write("A fact")
    first, _, _ = (hub.operator.do(verb, memory) for verb in ("revoke", "repromote", "revoke"))
    assert hub.operator.undo(first)["skipped"] == [memory["id"]]
    assert hub.standing(memory) == ("revoked", "operator")


def test_undo_skips_a_key_with_a_newer_holder_but_not_a_new_sighting(hub, prices):
    keyless = hub.agent.write("A fact")
    revoked_price, revoked_fact = hub.operator.do("revoke", prices[1]), hub.operator.do("revoke", keyless)
    hub.agent.write("It costs $15.", key="price")
    hub.agent.write("A fact")
    assert hub.operator.undo(revoked_price)["skipped"] == [prices[1]["id"]]
    assert hub.operator.undo(revoked_fact)["changed"] == [keyless["id"]]


def test_a_batch_larger_than_a_chunk_is_undone_whole(hub, monkeypatch):
    monkeypatch.setattr(rulings, "CHUNK", 2)
    hub.agent.write_all([{"text": f"old {n}", "key": str(n)} for n in range(5)])
    new = hub.agent.write_all([{"text": f"new {n}", "key": str(n)} for n in range(5)])
    assert hub.operator.undo(hub.last_batch(new[0]))["skipped"] == []
    assert sorted(hub.agent.texts("old new")) == [f"old {n}" for n in range(5)]


def test_a_line_of_edits_without_a_key_has_one_active_memory(hub):
    first = hub.agent.write("Refunds take 14 days")
    second = hub.operator.do("revise", first, text="Refunds take 30 days")["memory"]
    edit = hub.last_batch(second)
    hub.operator.do("revise", first, text="Refunds take 60 days")
    assert len(hub.operator.undo(edit)["skipped"]) == 2
    assert hub.agent.texts("refunds") == ["Refunds take 60 days"]
    hub.operator.do("repromote", first)
    assert hub.agent.texts("refunds") == ["Refunds take 14 days"]


def test_an_agents_edit_launders_no_rumour(hub):
    rumour = hub.agent.write("A rumour", trust="untrusted")
    summary = hub.agent.write("A summary", derived_from=[rumour["id"]])
    edited = hub.agent.do("revise", summary, text="A summary.")["memory"]
    assert (edited["trust"], edited["derived_from"]) == ("untrusted", [rumour["id"]])
    assert hub.agent.do("revise", edited, text="A summary!", derived_from=[])["memory"]["trust"] == "untrusted"


def test_an_edit_keeps_metadata_that_has_grown_in_storage(hub):
    memory = hub.agent.write("Large numbers", metadata={"all": [1e308] * 1000})
    assert len(hub.agent.do("revise", memory, text="Huge numbers")["memory"]["metadata"]["all"]) == 1000
