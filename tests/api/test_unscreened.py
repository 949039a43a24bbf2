"""Writes wait while a detector fails."""

from importlib import import_module

import pytest

from memoryhub.core import sql
from memoryhub.review.signals import screens
from tests.hub import CLIENT_VECTORS, POISON, Hub


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def fail_on(monkeypatch, words="", detector="injection"):
    detect = screens()[detector]
    monkeypatch.setitem(screens(), detector, lambda fields: 1 / 0 if words in fields["text"] else detect(fields))


def served(hub):
    return [memory["text"] for memory in hub.agent.items("/memories")]


@pytest.mark.parametrize("detector", ["injection", "secret"])
def test_writes_wait_and_are_then_decided_in_order(hub, monkeypatch, detector):
    hub.agent.write("Ten", key="price")
    with monkeypatch.context() as patch:
        fail_on(patch, detector=detector)
        answer = hub.agent.post("/memories", text="Eleven", key="price")
        _, poison = hub.agent.write_all([{"text": "Twelve", "key": "price"}, {"text": POISON}])
        hub.job("/scans")
        assert answer["result"] == "held"
        assert "screened" in answer["why"]
        assert served(hub) == ["Ten"]
    hub.job("/scans")
    assert served(hub) == ["Twelve"]
    assert hub.standing(poison) == "quarantined"


def test_an_equal_value_does_not_let_an_unscreened_text_in(hub, monkeypatch):
    fail_on(monkeypatch, "odd")
    hub.agent.write("An odd way to say ten", key="price", value="10")
    assert hub.agent.write("Ten", key="price", value="10")["result"] == "held"


def test_screening_is_no_way_past_the_rest_of_the_table(hub, monkeypatch):
    hub.operator.write("Ten", key="price", trust="standard")
    with monkeypatch.context() as patch:
        fail_on(patch)
        rumour = hub.agent.write("One", key="price", trust="untrusted")
    hub.job("/scans")
    assert hub.standing(rumour) == "pending"
    assert [flag["signal"] for flag in hub.flags()] == ["trust_conflict"]


def test_secrets_that_an_earlier_release_served_are_flagged_after_the_upgrade(hub, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(screens(), "secret", lambda fields: None)
        card = hub.agent.write("My card is 4111 1111 1111 1111")
        hub.job("/scans")
    assert hub.flags() == []
    [operation] = import_module("memoryhub.review.migrations.0009_screen_for_secrets_again").Migration.operations
    sql.execute(operation.sql)
    hub.job("/scans")
    assert [flag["signal"] for flag in hub.flags()] == ["secret"]
    assert hub.standing(card) == "active"


@pytest.mark.parametrize("order", ["XYX", "YA"])
def test_the_last_write_of_a_batch_that_waited_takes_the_key(hub, monkeypatch, order):
    hub.agent.write("A", key="k")
    with monkeypatch.context() as patch:
        fail_on(patch)
        hub.agent.write_all([{"text": text, "key": "k"} for text in order])
    hub.job("/scans")
    assert served(hub) == [order[-1]]


def test_a_copy_that_waited_does_not_go_live_once_a_person_has_revoked_its_words(hub, monkeypatch):
    with monkeypatch.context() as patch:
        fail_on(patch)
        first, _ = hub.agent.write_all([{"text": "Wrong", "key": f"mem_{n}"} for n in range(2)])
    hub.operator.do("revoke", first)
    hub.job("/scans")
    assert served(hub) == []
