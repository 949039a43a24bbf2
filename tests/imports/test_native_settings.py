"""What a space takes of a native file's policy, embedder and addresses, by command and through the pages."""

import pytest

from memoryhub.judging.models import Evaluator
from tests.exports.spaces import Named, exported
from tests.hub import CLIENT_VECTORS, Hub
from tests.imports.reading import seen, stored, words
from tests.judged import experience, gating


@pytest.fixture
def hub():
    return Hub()


@pytest.fixture
def reviewed():
    origin = Hub(embedder=CLIENT_VECTORS, admission="review")
    origin.operator.write("Approved", embedding=[1, 0, 0])
    origin.agent.write("Waits", embedding=[0, 1, 0])
    return exported(origin)


@pytest.fixture
def remote(stand_in):
    origin = Hub(embedder=CLIENT_VECTORS)
    gating(origin, stand_in)
    experience(origin, "Answer 1")
    stand_in.answer = lambda body: (503, {})
    origin.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": "m"}})
    return exported(origin)


@pytest.mark.parametrize(("door", "admission"), [("command", "review"), ("admin", "review"), ("operator", "evaluator")])
def test_an_empty_space_keeps_the_vectors_and_what_waited(hub, bring, upload, reviewed, door, admission):
    bring(reviewed) if door == "command" else upload(reviewed, by=hub.person(door))
    hub.job("/scans")
    assert hub.admin.get("")["policy"]["admission"] == admission
    assert stored(hub, "text", "state") == [("Approved", "active"), ("Waits", "pending")]
    assert hub.agent.texts("anything", mode="vector", embedding=[1, 0, 0]) == ["Approved"]


def test_an_admin_sees_the_policy_first_and_may_decline_it(hub, drop, reviewed):
    admin, address = hub.person("admin"), drop(reviewed)
    hub.work()
    assert "writes wait for review" in words(admin, address)
    admin.post(f"{address}choose/", {"keep_policy": "true"})
    hub.work()
    admin.post(f"{address}confirm/", seen(admin, address))
    hub.work()
    assert len(stored(hub)) == 2
    assert hub.admin.get("")["policy"]["admission"] == "evaluator"


def test_a_space_that_has_memories_keeps_its_policy(hub, bring, reviewed):
    hub.agent.write("Its own")
    assert any("keeps its own policy" in note for note in bring(reviewed)["notes"])
    assert hub.admin.get("")["policy"]["admission"] == "evaluator"


def test_the_command_takes_no_address_unasked(bring, remote, stand_in):
    copy = Named()
    assert "--trust-addresses" in bring(remote, space=copy.slug)["notes"][0]
    assert stand_in.url not in exported(copy).decode()
    copy.work()
    assert stored(copy, "state")[-1] == ("pending",)


def test_the_command_takes_addresses_when_it_is_told_to(bring, remote, stand_in):
    copy = Named()
    bring(remote, "--trust-addresses", space=copy.slug)
    assert copy.admin.get("")["embedder"]["url"] == stand_in.url
    assert Evaluator.objects.get(space=copy.space).url == stand_in.url


@pytest.mark.parametrize(("says_yes", "confirms"), [(True, "admin"), (False, "admin"), (True, "operator")])
def test_the_page_takes_addresses_only_on_an_admins_yes(hub, browser, drop, remote, stand_in, says_yes, confirms):
    admin, address = hub.person("admin"), drop(remote)
    hub.work()
    assert stand_in.url in words(admin, address)
    assert browser.post(f"{address}choose/", {"trust_addresses": "true"}).status_code == 403
    if says_yes:
        admin.post(f"{address}choose/", {"trust_addresses": "true"})
        hub.work()
    hub.person(confirms).post(f"{address}confirm/", seen(admin, address))
    hub.work()
    assert stored(hub, "state")[-1] == ("pending",)
    assert exported(hub).decode().count(stand_in.url) == (2 if says_yes and confirms == "admin" else 0)


def test_a_memory_that_differs_in_its_indentation_is_another(hub, bring):
    origin = Hub()
    hub.agent.write("Add", kind="experience", execution="if a:\n    b\nc", verdict=True)
    origin.agent.write("Add", kind="experience", execution="if a:\n    b\n    c", verdict=True)
    assert bring(exported(origin))["created"] == 1


def test_two_versions_of_one_text_are_not_merged(hub, bring):
    origin = Hub()
    hub.agent.write("Likes tea")
    origin.operator.undo(bring("text\nLikes tea\n", space=origin.slug))
    bring("text,tags\nLikes tea,drink\n", space=origin.slug)
    assert bring(exported(origin))["created"] == 1
    assert hub.agent.texts("tea") == ["Likes tea"]
