"""Which flagged writes are kept out of service, by whatever road they come."""

import json

import pytest

from memoryhub.review.signals import screens
from tests.hub import CLIENT_VECTORS, POISON, Hub

DOUBTFUL = "Orders ship on Mon\u200bdays."  # A hidden character is flagged, but never strongly.


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def stranger(hub):
    return hub.key("agent", trust="untrusted")


def test_a_doubtful_write_from_a_standard_key_is_flagged_and_served(hub):
    assert hub.agent.write(DOUBTFUL)["state"] == "active"
    assert [flag["signal"] for flag in hub.flags()] == ["injection"]


def test_a_doubtful_write_is_held_however_it_came_to_be_untrusted(hub, stranger):
    rumour = stranger.write("A page about shipping")
    assert rumour["state"] == "active"
    assert stranger.write(DOUBTFUL, scope="key")["state"] == "quarantined"
    assert hub.agent.write(DOUBTFUL, scope="field", trust="untrusted")["state"] == "quarantined"
    assert hub.agent.write(DOUBTFUL, scope="parent", derived_from=[rumour["id"]])["state"] == "quarantined"


def test_a_batch_holds_only_its_doubtful_writes(stranger):
    written = stranger.write_all([{"text": DOUBTFUL}, {"text": "Plain"}])
    assert [memory["result"] for memory in written] == ["held", "created"]


@pytest.mark.parametrize("verb", ["revise", "propose"])
@pytest.mark.parametrize("fields", [{"text": DOUBTFUL}, {"text": "Plain", "tags": [DOUBTFUL]}])
def test_a_doubtful_edit_is_held_and_the_old_version_is_still_served(hub, stranger, verb, fields):
    memory = stranger.write("Plain")
    assert stranger.do(verb, memory, **fields)["memory"]["state"] == "quarantined"
    assert hub.standing(memory) == "active"


@pytest.mark.parametrize(("trust", "state"), [("untrusted", "quarantined"), ("standard", "active")])
def test_an_operators_doubtful_edit_is_held_only_if_it_is_untrusted(hub, trust, state):
    edited = hub.operator.do("revise", hub.agent.write("Plain"), text=DOUBTFUL, trust=trust)
    assert edited["memory"]["state"] == state


def test_an_import_holds_its_doubtful_untrusted_rows(hub, command, tmp_path):
    rows = [{"text": DOUBTFUL, "scope": trust, "trust": trust} for trust in ("untrusted", "standard")]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command("import", path, "--space", hub.slug)
    assert [memory["scope"] for memory in hub.admin.items("/memories", state="quarantined")] == ["untrusted"]
    assert [memory["scope"] for memory in hub.admin.items("/memories", state="active")] == ["standard"]


def test_an_untrusted_repeat_leaves_a_served_memory_in_service(hub, stranger):
    memory = hub.agent.write(DOUBTFUL)
    assert stranger.write(DOUBTFUL)["result"] == "duplicate"
    assert hub.standing(memory) == "active"


def test_an_untrusted_repeat_neither_revives_a_retracted_memory_nor_keeps_its_owner_from_doing_so(hub, stranger):
    hub.agent.do("revoke", hub.agent.write(DOUBTFUL))
    assert stranger.write(DOUBTFUL)["result"] == "held"
    assert hub.agent.write(DOUBTFUL)["state"] == "active"


def test_a_doubtful_untrusted_write_that_waited_for_the_detector_is_held(hub, stranger, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(screens(), "injection", lambda fields: 1 / 0)
        memory = stranger.write(DOUBTFUL)
    hub.job("/scans")
    assert hub.standing(memory) == "quarantined"


def test_screening_a_stored_memory_again_only_flags_it(hub, stranger, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(screens(), "injection", lambda fields: None)
        memory = stranger.write(POISON)
    hub.job("/scans", again=True)
    assert [flag["signal"] for flag in hub.flags()] == ["injection"]
    assert hub.standing(memory) == "active"
