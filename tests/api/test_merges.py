"""Merging duplicates into one of them, or into a new memory."""

import uuid

import pytest

from memoryhub.operations.invariants import violations
from memoryhub.rulings import actions as rulings
from tests.hub import CLIENT_VECTORS, POISON, Hub

SAME = ["The lift is slow.", "The lift is slow!", "the lift is slow"]
WRITTEN = "The lift in the east wing is slow."
SUPERSEDED = ("revoked", "superseded")


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


@pytest.fixture
def group(hub):
    members = hub.agent.write_all([{"text": text} for text in SAME])
    hub.job("/scans")
    return members


def ids(memories):
    return [memory["id"] for memory in memories]


def merge(hub, members, **body):
    return hub.operator.post("/merges", memory_ids=ids(members), **body)


def served(hub):
    return sorted(memory["text"] for memory in hub.agent.items("/memories"))


def refusal(hub, members, status, **body):
    before = served(hub)
    detail = hub.operator.refused("/merges", status, memory_ids=ids(members), **body)
    assert served(hub) == before
    return detail


def test_a_group_is_all_that_duplicate_flags_join_until_they_are_dismissed(hub, group):
    hub.agent.write("The stairs are steep.")
    for member in group:
        assert ids(hub.admin.items(f"/memories/{member['id']}/duplicates", limit=2)) == ids(group)
    for flag in hub.flags():
        hub.operator.post(f"/flags/{flag['id']}/dismiss")
    assert ids(hub.admin.items(f"/memories/{group[0]['id']}/duplicates")) == ids(group[:1])


@pytest.mark.parametrize("written", [False, True], ids=["kept", "written"])
def test_a_merge_is_one_batch_that_can_be_undone_and_redone(hub, group, monkeypatch, written):
    monkeypatch.setattr(rulings, "CHUNK", 2)
    flagged, survivor = ids(hub.flags(status="open")), WRITTEN if written else SAME[0]
    decision = merge(hub, group, **{"text": WRITTEN} if written else {"keep": group[0]["id"]})
    assert hub.read(group[1])["superseded_by"] == decision["memory"]["id"]
    assert set(ids(hub.admin.items(f"/memories/{group[1]['id']}/chain"))) == {*ids(group), decision["memory"]["id"]}
    for _ in range(2):
        assert served(hub) == [survivor]
        assert hub.flags(status="open") == []
        decision = hub.operator.undo(decision)
        assert served(hub) == sorted(SAME)
        assert ids(hub.flags(status="open")) == flagged
        decision = hub.operator.undo(decision)
    assert list(violations(hub.space)) == []


def test_the_same_text_can_be_merged_again_after_an_undo(hub, group):
    hub.operator.undo(merge(hub, group, text=WRITTEN))
    decision = merge(hub, group, text=WRITTEN)
    assert served(hub) == [WRITTEN]
    hub.operator.undo(decision)
    assert served(hub) == sorted(SAME)


def test_a_cascade_and_an_erasure_of_any_member_reach_a_written_survivor(hub, group):
    survivor = merge(hub, group, text=WRITTEN)["memory"]
    assert survivor["derived_from"] == ids(group)
    hub.operator.do("revoke", group[0], cascade=True)
    assert hub.standing(survivor) == "quarantined"
    erasure = hub.admin.do("erase", group[1])["batch_id"]
    assert survivor["id"] in hub.admin.get(f"/erasures/{erasure}")["descendants"]


def test_a_merge_raises_no_flag_on_the_survivor_its_edit_or_a_members_child(hub, group):
    hub.agent.write("Take the stairs.", derived_from=ids(group[:1]))
    survivor = merge(hub, group, text="The lift is slow, too.")["memory"]
    hub.job("/scans")
    hub.operator.do("revise", survivor, text=WRITTEN)
    hub.job("/scans")
    assert hub.flags(status="open") == []


def test_an_agent_cannot_bring_back_what_was_merged_away(hub, group):
    survivor = merge(hub, group, text=WRITTEN)["memory"]
    for fields in ({}, {"key": str(uuid.uuid4())}):
        again = hub.agent.write(SAME[0], **fields)
        assert again["result"] == "blocked"
        assert again["superseded_by"] == survivor["id"]
    assert served(hub) == [WRITTEN]
    assert "Keeps coming back" not in hub.person().get(f"/s/{hub.slug}/").text


def test_a_text_that_a_member_has_keeps_that_member(hub, group):
    assert merge(hub, group, text=f" {SAME[1]}\n")["memory"]["id"] == group[1]["id"]


@pytest.mark.parametrize("written", [False, True], ids=["kept", "written"])
def test_the_survivor_gets_the_tags_pin_and_latest_expiry_until_the_undo(hub, written):
    first = hub.agent.write("One", tags=["a"], expires_at="2998-01-01T00:00:00Z")
    second = hub.agent.write("Two", tags=["b"], expires_at="2999-01-01T00:00:00Z")
    choice = {"text": WRITTEN} if written else {"keep": first["id"]}
    decision = merge(hub, [first, second], **choice)
    assert sorted(decision["memory"]["tags"]) == ["a", "b"]
    assert decision["memory"]["expires_at"] == second["expires_at"]
    assert hub.agent.texts(decision["memory"]["text"], tags=["a", "b"]) == [decision["memory"]["text"]]
    hub.operator.undo(decision)
    assert hub.read(first)["tags"] == ["a"]
    assert hub.read(first)["expires_at"] == first["expires_at"]
    hub.operator.do("pin", second)
    decision = merge(hub, [first, second], **choice)
    assert decision["memory"]["pinned"]
    hub.operator.undo(decision)
    assert [hub.read(member)["pinned"] for member in (first, second)] == [False, True]


def test_the_tags_of_a_flagged_member_are_not_passed_on(hub):
    kept, flagged = hub.agent.write("One"), hub.agent.write("Two", tags=["zero\u200b\u202ewidth"])
    assert hub.flags(signal="injection")
    assert merge(hub, [kept, flagged], keep=kept["id"])["memory"]["tags"] == []


@pytest.mark.parametrize(
    ("trusts", "operator", "expected"),
    [
        (["untrusted", "untrusted"], "trusted", "untrusted"),
        (["trusted", "untrusted"], "trusted", "trusted"),
        (["trusted", "trusted"], "standard", "standard"),
    ],
)
def test_a_written_survivor_is_as_trusted_as_the_best_member_and_its_writer_allow(hub, trusts, operator, expected):
    members = [hub.key("agent", trust).write(text) for trust, text in zip(trusts, SAME, strict=False)]
    merged = hub.key("operator", operator).post("/merges", memory_ids=ids(members), text=WRITTEN)
    assert merged["memory"]["trust"] == expected


def test_a_written_survivor_is_no_newer_than_its_members(hub):
    members = [hub.agent.write(text, observed_at=f"202{n}-01-01T00:00:00Z") for n, text in enumerate(SAME)]
    assert merge(hub, members, text=WRITTEN)["memory"]["observed_at"] == members[-1]["observed_at"]


def test_a_meaningful_key_keeps_an_answer(hub):
    keyed, generated = hub.agent.write(SAME[0], key="lift/speed"), hub.agent.write(SAME[1], key=str(uuid.uuid4()))
    other = hub.agent.write(SAME[2], key="lift/state")
    assert "different keys" in refusal(hub, [keyed, other], 422, text=WRITTEN)
    assert "has a key" in refusal(hub, [keyed, generated], 422, keep=generated["id"])
    decision = merge(hub, [keyed, generated], text=SAME[1])
    assert decision["memory"]["key"] == "lift/speed"
    hub.operator.undo(decision)
    assert served(hub) == sorted(SAME)


def test_a_store_can_still_address_a_survivor_of_generated_keys(hub):
    members = [hub.agent.write(text, key=str(uuid.uuid4())) for text in SAME]
    assert merge(hub, members, text=WRITTEN)["memory"]["key"] == members[-1]["key"]


def test_what_cannot_be_merged_is_refused_whole(hub, group):
    elsewhere, twin = hub.agent.write("Far", scope="other"), hub.agent.write(WRITTEN)
    experiences = [hub.agent.write("A task", kind="experience", execution=way) for way in "ab"]
    assert "Either name" in refusal(hub, group, 422)
    assert "Either name" in refusal(hub, group, 422, keep=group[0]["id"], text="Both")
    assert "at least two" in refusal(hub, [group[0], group[0]], 422, text="One")
    assert "different scopes" in refusal(hub, [*group, elsewhere], 422, text="Near")
    assert "An experience" in refusal(hub, [*group, experiences[0]], 422, keep=group[0]["id"])
    assert "Keep one of them" in refusal(hub, experiences, 422, text="Another task")
    assert "no memory" in refusal(hub, [*group, Hub(CLIENT_VECTORS).agent.write("Theirs")], 404, text="Ours")
    assert twin["id"] in refusal(hub, group, 409, text=WRITTEN)
    assert "a password" in refusal(hub, group, 422, text="The lift's password is Zq81mvK2pLw7.")
    rumours = [hub.key("agent", "untrusted").write(text) for text in ("A rumour", "The same rumour")]
    assert "held back" in refusal(hub, rumours, 422, text=POISON)
    assert "is quarantined" in refusal(hub, [*group, hub.agent.write(POISON)], 409, text="Clean")
    merge(hub, group, keep=group[0]["id"])
    assert "is revoked" in refusal(hub, group, 409, keep=group[0]["id"])
