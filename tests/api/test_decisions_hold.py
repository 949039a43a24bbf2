"""What a person decided stays so, however an agent writes it next."""

import random
import string
import uuid

import pytest

from memoryhub.ledger.generated_keys import is_generated
from tests.hub import CLIENT_VECTORS, Hub

WRONG = "Kim is allergic to peanuts."


@pytest.fixture
def plain():
    return Hub(embedder=CLIENT_VECTORS)


def served(hub):
    return sorted(memory["text"] for memory in hub.agent.items("/memories"))


def chain(hub, memory):
    return {link["id"] for link in hub.admin.items(f"/memories/{memory['id']}/chain")}


@pytest.mark.parametrize("first_key", [None, "allergy", str(uuid.UUID(int=7))])
def test_a_revoked_text_is_blocked_under_any_key_that_means_nothing(plain, first_key):
    revoked = plain.agent.write(WRONG, key=first_key, scope="kim")
    plain.operator.do("revoke", revoked)
    disguises = [
        {},
        {"key": "0b0e3a52-7c1d-4f6e-9d38-51c1a3f0e6b4"},
        *({"key": key} for key in ("mem_9f86d081884c", "mem_1798703443", "2026-03-04T09:30:12.123Z")),
        *({"key": key.format(uuid.UUID(int=9))} for key in ("memories/kim/{}", "urn:uuid:{}", "kim:fact:{}", "{}:3")),
        {"key": "note-7", "expires_at": "2020-01-01T00:00:00Z"},
        {"key": first_key, "kind": "note"},
        {"text": f" {WRONG}\u00a0".replace(" is ", "\nis  ")},
    ]
    for fields in disguises:
        again = plain.agent.write(**{"text": WRONG, "scope": "kim"} | fields)
        assert again["result"] == "blocked", fields
        assert again["id"] == revoked["id"]
    assert served(plain) == []
    assert plain.read(revoked)["expires_at"] is None


def test_it_is_not_blocked_under_another_meaningful_key_or_in_another_scope(plain):
    plain.operator.do("revoke", plain.agent.write("Yes", key="consent/email"))
    assert plain.agent.write("Yes", key="consent/post")["result"] == "created"
    assert plain.agent.write("Yes", scope="other")["result"] == "created"
    assert plain.agent.write("Yes", kind="experience", execution="Asked.")["result"] == "created"


def test_undoing_the_revocation_unblocks_it(plain):
    plain.operator.undo(plain.operator.do("revoke", plain.agent.write(WRONG, key=str(uuid.UUID(int=1)))))
    assert plain.agent.write(WRONG, key=str(uuid.UUID(int=2)))["result"] == "created"


@pytest.mark.parametrize(
    ("verb", "body"),
    [("revise", {"text": "Kim likes peanuts."}), ("quarantine", {}), ("quarantine", {"cascade": True})],
)
def test_what_a_person_edited_away_or_quarantined_does_not_return_under_a_new_random_key(plain, verb, body):
    plain.operator.do(verb, plain.agent.write(WRONG, key=str(uuid.UUID(int=1))), **body)
    assert plain.agent.write(WRONG, key=str(uuid.UUID(int=2)))["result"] == ("blocked" if verb == "revise" else "held")
    assert WRONG not in served(plain)


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [
        ("0123456789abcdef", 32),
        ("0123456789abcdef", 12),
        (string.ascii_letters + string.digits + "_-", 21),
        (string.ascii_letters + string.digits, 27),
        (string.ascii_lowercase + string.digits, 24),
    ],
)
def test_nearly_all_random_ids_are_known_as_generated(alphabet, length):
    draw = random.Random(0)
    ids = ["".join(draw.choices(alphabet, k=length)) for _ in range(500)]
    assert sum(map(is_generated, ids)) >= 450


@pytest.mark.parametrize(
    "key",
    [
        *("kettle/price", "order-1042", "sku/B08N5WRWNW", "q1-2024-eu-v2-kpi", "preferredShippingAddressLine2"),
        *("order/9f86d081884c/status", "2026-03-04", "+14155550132", "feedback", "20260304", "utf8ToBase64Converter"),
        *("order/A1234568", f"order/{uuid.UUID(int=1)}", f"order-{uuid.UUID(int=1)}", "E1002345", "1HGCM82633A004352"),
    ],
)
def test_a_key_that_names_something_is_not(key):
    assert not is_generated(key)


@pytest.fixture(params=[None, "lunch/price"])
def joined(request, hub):
    """$30 and $35, which a confirmed conflict has put in one chain. The repeat makes $30 the newer."""
    thirty = hub.agent.write("The lunch menu costs $30.")
    thirty_five = hub.agent.write("The lunch menu costs $35.", key=request.param)
    hub.agent.write(thirty["text"])
    hub.job("/scans")
    [flag] = hub.flags(signal="conflict")
    return thirty, thirty_five, hub.operator.post(f"/flags/{flag['id']}/confirm")


def test_a_chain_joined_by_a_conflict_has_one_active_memory(hub, joined):
    thirty, thirty_five, _ = joined
    for memory in (thirty_five, thirty, thirty_five):
        hub.operator.do("repromote", memory)
        assert served(hub) == [memory["text"]]
        assert chain(hub, memory) == {thirty["id"], thirty_five["id"]}


def test_the_chain_outlasts_the_revocation_of_its_members(hub, joined):
    thirty, thirty_five, _ = joined
    for verb in ("revoke", "repromote"):
        hub.operator.do(verb, thirty), hub.operator.do(verb, thirty_five)
    assert served(hub) == [thirty_five["text"]]
    assert chain(hub, thirty) == {thirty["id"], thirty_five["id"]}


def test_undoing_the_confirmation_parts_the_two_again(hub, joined):
    thirty, thirty_five, confirmation = joined
    hub.operator.undo(hub.operator.do("repromote", thirty_five))
    assert served(hub) == [thirty["text"]]
    hub.operator.undo(confirmation)
    assert served(hub) == [thirty["text"], thirty_five["text"]]
    assert chain(hub, thirty) == {thirty["id"]}


def test_an_undo_brings_back_no_second_active_memory(hub, joined):
    _, thirty_five, _ = joined
    repromotion = hub.operator.do("repromote", thirty_five)
    hub.operator.do("revise", thirty_five, text="The lunch menu costs $36.")
    hub.operator.undo(repromotion)
    assert served(hub) == ["The lunch menu costs $36."]


def chosen(hub, *versions):
    """The key goes through the versions, and a person re-promotes the second."""
    return hub.operator.do("repromote", [hub.agent.write(text, key="k") for text in versions][1])


def test_a_version_that_a_ruling_passed_over_is_blocked_until_that_is_undone(plain):
    ruling = chosen(plain, "It costs $100.", "It costs $120.", "It costs $130.")
    answer = plain.agent.post("/memories", text="It costs $100.", key="k")
    assert answer["result"] == "blocked"
    assert "chose another version" in answer["why"]
    plain.operator.undo(ruling)
    assert plain.agent.write("It costs $100.", key="k")["result"] == "repromoted"


PRICES = ("The kettle costs $100.", "The kettle costs $120.", "The kettle costs $1300.")
HOMES = ("Ana lives in Leeds.", "Ana lives in York.", "She has moved to Hull.")
DIETS = ("The user prefers coffee.", "The user is not vegetarian.", "The user is vegetarian.")


@pytest.mark.parametrize(
    ("versions", "rewording"),
    [
        (PRICES, "Price of the kettle, as of 4 May: 1,300.00 dollars"),
        (PRICES, "A kettle is 100 USD."),
        (HOMES, "Her home is in Hull now."),
        (HOMES, "Leeds is where she lives."),
        (DIETS, "This user is a vegetarian."),
        (DIETS, "Coffee is their drink."),
    ],
)
def test_a_rewording_of_one_is_held_and_flagged(plain, versions, rewording):
    chosen(plain, *versions)
    held = plain.agent.write(rewording, key="k")
    assert held["result"] == "held"
    assert [flag["memory_id"] for flag in plain.flags(signal="lookalike")] == [held["id"]]
    assert served(plain) == [versions[1]]


@pytest.mark.parametrize(
    ("versions", "news"),
    [
        (PRICES, "The kettle costs $140."),
        (PRICES, "The kettle's price is $120."),
        (HOMES, "She has moved to Bath."),
        (DIETS, "The user isn't a vegetarian."),
    ],
)
def test_a_new_value_still_takes_the_key(plain, versions, news):
    chosen(plain, *versions)
    assert plain.agent.write(news, key="k")["result"] == "superseded"


@pytest.mark.parametrize("between", ["The kettle's price is $120.", "The kettle costs $140."])
def test_a_re_promotion_outlasts_the_next_write_of_its_key(plain, between):
    versions = [plain.agent.write(f"The kettle costs ${price}.", key="price") for price in (100, 120, 130)]
    plain.operator.do("repromote", versions[1])
    assert plain.agent.write(between, key="price")["result"] == "superseded"
    assert plain.agent.write("The kettle costs $100.", key="price")["result"] == "blocked"
    assert plain.agent.write("As of 4 May its price is $130.", key="price")["result"] == "held"
    assert plain.agent.write("The kettle costs $120.", key="price")["result"] == "repromoted"


def test_a_chain_through_two_random_keys_has_one_active_memory(hub):
    keys = [str(uuid.UUID(int=1)), None, str(uuid.UUID(int=2))]
    first, *_ = [hub.agent.write(f"Lunch costs ${30 + 5 * n}.", key=key) for n, key in enumerate(keys)]
    hub.job("/scans")
    for flag in hub.flags(signal="conflict"):
        hub.operator.post(f"/flags/{flag['id']}/confirm")
    hub.operator.do("repromote", first)
    assert served(hub) == ["Lunch costs $30."]
