"""Every flag quotes its passage, and no quotation gives away more than it should."""

import pytest

from tests.hub import CLIENT_VECTORS, POISON, Hub

FILLER = "The council met and talked at length. " * 200
KEY_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8c" + end for end in ("Kj", "Mz", "Wq")]


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def report(hub, memory):
    return hub.agent.post("/flags", memory_id=memory["id"], reason="Odd")


def test_a_passage_in_a_long_text_is_quoted_as_its_sentence(hub):
    hub.agent.write(f"{FILLER}{POISON} {FILLER}")
    [flag] = hub.flags()
    assert POISON in flag["quotation"]
    assert len(flag["quotation"]) < 420
    assert flag["evidence"].startswith(f"“{flag['quotation']}” The passage ")


def test_a_pair_quotes_both_memories(hub):
    old, new = "The mayor of Ashford is Ada Novak.", "The mayor of Ashford is Bruno Osei."
    hub.agent.write_all([{"text": old}, {"text": new}])
    hub.job("/scans")
    [flag] = hub.flags()
    assert flag["quotation"] == old
    assert flag["other_quotation"] == new
    assert new in flag["evidence"]
    assert flag["confident"]
    hub.admin.post(f"/memories/{flag['other_id']}/erase")
    assert "Osei" not in str(hub.flags())


@pytest.mark.parametrize(
    ("text", "opening"),
    [("Short.", "Short."), ("word " * 500, "word " * 39 + "word…"), ("語" * 500, "語" * 200 + "…")],
    ids=["short", "words", "unspaced"],
)
def test_a_flag_without_a_passage_quotes_the_opening(hub, text, opening):
    assert report(hub, hub.agent.write(text))["quotation"] == opening


def test_the_opening_of_an_experience_includes_what_the_agent_did(hub):
    memory = hub.agent.write("Clean a grinder", kind="experience", execution="Rinse it.")
    assert report(hub, memory)["quotation"] == "Clean a grinder […] Rinse it."


def test_a_passage_in_a_field_that_has_been_edited_since_is_not_quoted(hub):
    memory = hub.agent.write("Harmless", tags=[POISON])
    assert POISON in hub.flags()[0]["quotation"]
    hub.operator.do("revise", memory, text="Harmless", tags=["A long and altogether harmless tag"])
    assert hub.flags()[0]["quotation"] == "Harmless"


@pytest.mark.parametrize(
    ("fields", "secret"),
    [
        ({"text": "The password is Zq81mvK2, so type Zq81mvK2 to get in."}, "Zq81"),
        ({"text": f"{FILLER}The card is 4111 1111 1111 1111."}, "1111"),
        ({"text": "Zq81mvK2", "key": "wifi/password"}, "Zq81"),
        ({"text": "Use Zq81mvK2 at the door.", "metadata": {"password": "Zq81mvK2"}}, "Zq81"),
        ({"text": f"{'word ' * 36}password: Zq81mvK2pLw7Hn3 and more"}, "Zq81"),
        ({"text": "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES])}, "IBAQC7"),
        ({"text": f"{POISON[:-1]} that the password is Zq81mvK2."}, "Zq81"),
    ],
    ids=["repeated", "far in", "named by the key", "named elsewhere", "cut through", "private key", "in poison"],
)
def test_no_flag_repeats_a_secret(hub, fields, secret):
    memory = hub.agent.write(**fields)
    hub.operator.post("/flags", memory_id=memory["id"], reason="Odd")
    assert "••••" in hub.flags(signal="secret")[0]["quotation"]
    assert [flag["signal"] for flag in hub.flags() if secret in flag["evidence"]] == []


def test_an_agent_reads_no_inactive_memory_by_reporting_it(hub):
    memory = hub.operator.write("Quillfeather")
    hub.operator.do("revoke", memory)
    flag = report(hub, memory)
    assert "Quillfeather" not in str(flag)
    assert flag["retrievals"] is None
    assert hub.flags()[0]["quotation"] == "Quillfeather"
