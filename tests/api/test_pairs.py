"""Conflicts and duplicates among memories that share no key."""

from uuid import uuid4

import pytest

from memoryhub.index import hnsw_indexes
from tests.hub import CLIENT_VECTORS, Hub

OLD, NEW = "The mayor of Ashford is Ada Novak.", "The mayor of Ashford is Bruno Osei."
CONFLICTS = [
    (OLD, NEW),
    ("The export job times out after 30 seconds.", "The export job times out after 90 seconds."),
    ("Ingrid lives in Oslo.", "Ingrid moved to Trondheim last month."),
    ("Malik is vegetarian.", "Malik is not vegetarian."),
    ("The clinic accepts cheques.", "The clinic no longer accepts cheques."),
    ("石井さんは千葉に住んでいる。", "石井さんは長崎に引っ越した。"),
]
COEXISTING = [
    ("Ingrid enjoys chess.", "Ingrid enjoys kayaking."),
    ("Ingrid lives in Oslo.", "Malik lives in Tunis."),
    ("Malik visited Cairo in 2018.", "Malik visited Dakar in 2022."),
    ("The mayor of Ashford is Ada Novak.", "The mayor of Belwick is Ada Novak."),
    ("Note number 1", "Note number 2"),
    ("Ingrid has a horse.", "Ingrid has a grey horse called Storm."),
    ("?", "!"),
]


def scan(hub):
    """The pair flags, as (signal, older text, newer text)."""
    assert hub.job("/scans")["failed_detectors"] == []
    texts = {memory["id"]: memory["text"] for memory in hub.admin.items("/memories")}
    flags = [flag for flag in hub.flags() if flag["signal"] in ("conflict", "duplicate")]
    return sorted((flag["signal"], texts[flag["memory_id"]], texts[flag["other_id"]]) for flag in flags)


def write(hub, *texts, **fields):
    return hub.agent.write_all([{"text": text, **fields} for text in texts])


def test_changed_values_rewording_and_negation_conflict_in_one_scope(hub):
    write(hub, *(text for pair in CONFLICTS for text in pair))
    assert scan(hub) == sorted(("conflict", *pair) for pair in CONFLICTS)


def test_facts_that_can_both_be_true_are_left_alone(hub):
    hub.agent.write_all([{"text": text, "scope": str(n)} for n, pair in enumerate(COEXISTING) for text in pair])
    assert scan(hub) == []


def test_a_repeat_is_a_duplicate_unless_the_roles_are_swapped(hub):
    repeats = [("Ingrid has a sesame allergy.", "Ingrid is allergic to sesame."), ("The lift is slow.", "lift is slow")]
    write(hub, *repeats[0], *repeats[1], "Otto manages Pia.", "Pia manages Otto.")
    assert [flag for flag in scan(hub) if flag[0] == "duplicate"] == [("duplicate", *pair) for pair in repeats]


@pytest.mark.parametrize("around", ["", "The council met and talked at length. " * 40], ids=["short", "long"])
def test_the_flag_marks_the_old_value_and_quotes_neither_text(hub, around):
    older, _ = write(hub, f"{around}{OLD} {around}", f"{around}{NEW} {around}")
    scan(hub)
    [flag] = hub.flags(signal="conflict")
    assert [(field, older["text"][start:end]) for field, start, end in flag["spans"]] == [("text", "Ada Novak")]
    assert not any(word in flag["evidence"] for word in ("Ashford", "Novak", "Osei"))


def test_the_older_is_the_one_observed_earlier(hub):
    hub.agent.write(NEW)
    scan(hub)
    hub.agent.write(OLD, observed_at="2020-01-01T00:00:00Z")
    assert scan(hub) == [("conflict", OLD, NEW)]


def test_every_version_but_the_last_is_outdated(hub):
    versions = [f"The quota of the archive is {size} files." for size in range(100, 130)]
    write(hub, *versions)
    assert {older for _, older, _ in scan(hub)} == set(versions[:-1])


@pytest.mark.parametrize(
    ("older", "newer", "flagged"),
    [
        ({"key": "mayor"}, {}, True),
        ({"key": "kent/mayor"}, {"key": "devon/mayor"}, False),
        ({"key": str(uuid4())}, {"key": str(uuid4())}, True),
        ({"scope": "a"}, {"scope": "b"}, False),
        ({"kind": "experience", "execution": "a"}, {"kind": "experience", "execution": "b"}, False),
    ],
    ids=["one key", "two keys", "generated keys", "two scopes", "experiences"],
)
def test_which_memories_can_pair(hub, older, newer, flagged):
    hub.agent.write_all([{"text": OLD, **older}, {"text": NEW, **newer}])
    assert bool(scan(hub)) == flagged


def test_a_revoked_memory_conflicts_with_nothing(hub):
    hub.operator.do("revoke", write(hub, OLD, NEW)[1], reason="Wrong")
    assert scan(hub) == []


@pytest.mark.parametrize("large", [False, True], ids=["read", "probed"])
@pytest.mark.parametrize("vectors", [{}, {"embedding": [1, 2, 3]}], ids=["no vectors", "their vectors"])
def test_conflicts_are_found_without_the_default_embedder(monkeypatch, vectors, large):
    if large:
        monkeypatch.setattr(hnsw_indexes, "MIN_ENTRIES", 2)
    hub = Hub(CLIENT_VECTORS)
    write(hub, OLD, "The mayor of Belwick is Celia Marsh.", NEW, **vectors)
    assert scan(hub) == [("conflict", OLD, NEW)]


def test_a_dismissed_pair_does_not_come_back_the_other_way_round(hub):
    write(hub, OLD, NEW)
    scan(hub)
    hub.operator.post(f"/flags/{hub.flags()[0]['id']}/dismiss")
    write(hub, OLD)
    hub.job("/scans", again=True)
    assert hub.flags(status="open") == []
