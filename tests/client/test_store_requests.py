"""Deleting and renewing an item that the agent did not write alone."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from memoryhub_client import Refused
from memoryhub_client.langgraph_items import fields_of
from tests.hub import CLIENT_VECTORS, Hub

pytestmark = pytest.mark.xdist_group("langgraph")

NOTES = ("notes", "ann")


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def store(agent):
    from memoryhub_client.langgraph import HubStore

    return HubStore(agent)


@pytest.fixture
def person(hub):
    return hub.key("operator", "trusted")


def in_minutes(minutes):
    return datetime.now(UTC) + timedelta(minutes=minutes)


def about_to_expire(writer):
    return writer.write(**fields_of(NOTES, "home", {"content": "Leeds"}, ttl=100), expires_at=in_minutes(1).isoformat())


def minutes_left(hub):
    [memory] = hub.agent.items("/memories")
    return round((datetime.fromisoformat(memory["expires_at"]) - datetime.now(UTC)) / timedelta(minutes=1))


@pytest.mark.parametrize(("writer", "role"), [("another", "agent"), ("same", "agent"), ("same", "operator")])
def test_a_renewal_does_not_undo_a_delete_that_came_during_the_read(hub, connect, monkeypatch, writer, role):
    from memoryhub_client.langgraph import HubStore

    caller = hub.key(role)
    store = HubStore(connect(caller))
    about_to_expire(caller if writer == "same" else hub.key("agent"))
    search = store.hub.search

    def search_and_be_overtaken(**options):
        found = search(**options)
        store.delete(NOTES, "home")
        return found

    monkeypatch.setattr(store.hub, "search", search_and_be_overtaken)
    store.get(NOTES, "home")
    assert hub.agent.items("/memories") == []


def test_an_item_that_a_person_edited_lasts_while_it_is_read(hub, store, agent, person):
    edit = person.do("revise", about_to_expire(hub.agent), text="York")["memory"]
    store.get(NOTES, "home")
    assert minutes_left(hub) == 110
    assert agent.renew(edit["id"], in_minutes(200))


def test_an_expiry_that_a_person_chose_is_not_renewed(hub, store, person):
    person.do("revise", about_to_expire(hub.agent), text="York", expires_at=in_minutes(5).isoformat())
    store.get(NOTES, "home")
    assert minutes_left(hub) == 5


def test_a_renewal_never_shortens_a_life(hub, agent):
    lasting = hub.agent.write("For ever")
    assert not agent.renew(lasting["id"], in_minutes(5))
    assert not agent.renew(about_to_expire(hub.agent)["id"], in_minutes(-5))


def test_the_latest_put_sets_the_ttl_that_reads_renew(hub, store):
    store.put(NOTES, "home", {"content": "Leeds"}, ttl=1000)
    store.put(NOTES, "home", {"content": "Leeds"}, ttl=10)
    store.get(NOTES, "home")
    assert minutes_left(hub) == 11


def test_a_put_without_a_ttl_ends_the_last_ones(hub, store):
    store.put(NOTES, "home", {"content": "Leeds"}, ttl=10)
    store.put(NOTES, "home", {"content": "Leeds"})
    assert [memory["expires_at"] for memory in hub.agent.items("/memories")] == [None]


def test_a_put_without_a_ttl_keeps_an_expiry_that_no_put_gave(hub, store):
    hub.agent.write(**fields_of(NOTES, "home", {"content": "Leeds"}), expires_at=in_minutes(5).isoformat())
    store.put(NOTES, "home", {"content": "Leeds"})
    assert minutes_left(hub) == 5


def test_a_put_that_a_person_revoked_under_another_random_key_is_not_served(hub, store, caplog):
    store.put(NOTES, str(uuid4()), {"content": "Leeds"})
    hub.operator.do("revoke", hub.admin.items("/memories")[0])
    store.put(NOTES, key := str(uuid4()), {"content": "Leeds"})
    assert store.get(NOTES, key) is None
    assert "A person revoked this memory" in caplog.text


def pinned(hub):
    memory = hub.agent.write("Leeds", scope="notes.ann", key="home")
    hub.operator.do("pin", memory)
    return "home"


def added_without_a_key(hub):
    return hub.key("agent").write("Leeds", scope="notes.ann")["id"]


def written_where_changes_need_review(hub):
    hub.key("agent").write("Leeds", scope="notes.ann", key="home")
    hub.admin.call("PATCH", "", {"policy": {"admission": "review"}})
    return "home"


@pytest.mark.parametrize("protected", [pinned, added_without_a_key, written_where_changes_need_review])
def test_a_delete_that_the_agent_may_not_make_becomes_a_flag(hub, store, protected):
    key = protected(hub)
    store.delete(NOTES, key)
    assert store.get(NOTES, key).value == {"content": "Leeds"}
    assert [flag["signal"] for flag in hub.flags()] == ["deletion"]


def test_a_refused_removal_leaves_no_trace(hub, agent):
    theirs = hub.key("agent", trust="trusted").write("Leeds", key="home")
    with pytest.raises(Refused, match="Only a person can remove"):
        agent.remove(theirs["id"])
    assert [memory["state"] for memory in hub.admin.items("/memories")] == ["active"]
    assert hub.flags() == []


def test_a_proposal_never_replaces_a_colleagues_memory_by_itself(hub, agent):
    theirs = hub.key("agent").write("Leeds")
    assert agent.propose(theirs["id"], "York").result == "held"
    assert hub.standing(theirs) == "active"


def test_a_proposal_about_the_agents_own_memory_is_an_edit(hub, agent):
    assert agent.propose(hub.agent.write("Leeds")["id"], "York").result == "superseded"


@pytest.mark.parametrize("role", ["agent", "operator"])
def test_a_removal_whose_answer_was_lost_is_sent_again(hub, connect, line, role):
    memory = (caller := hub.key(role)).write("Leeds")
    client = connect(caller, space=hub.slug)
    line.faults = ["unanswered"]
    assert client.remove(memory["id"])
    assert hub.read(memory)["state"] == "revoked"


def test_a_proposal_of_other_metadata_leaves_a_colleagues_memory_as_it_is(hub, agent):
    theirs = hub.key("agent").write("Leeds", metadata={"checked": True})
    agent.propose(theirs["id"], "Leeds", metadata={"checked": False})
    assert [memory["metadata"] for memory in hub.agent.items("/memories")] == [{"checked": True}]
