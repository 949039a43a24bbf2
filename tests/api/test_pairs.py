"""Conflicts and duplicates among memories that share no key."""

import json
from io import StringIO
from random import Random
from uuid import uuid4

import pytest
from django.core.management import call_command

from memoryhub.index import hnsw_indexes, neighbours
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
    ("Friday deploys are permitted.", "The staging database is reset on Sundays."),
    ("How do I reset my router?", "How can I reset my router?"),
    ("Hi Ingrid, how are you today?", "Hi Ingrid! How are you?"),
    ("Write a poem about the sea.", "Write a poem about the sky."),
    ("2025-03-01 10:00:02 The queue depth is 14", "2025-03-01 10:05:02 The queue depth is 90"),
]


def langmem(content):
    return json.dumps({"content": {"content": content}, "kind": "Memory"})


PLAIN_CHANGES = [
    ("Ann lives in Leeds.", "Ann lives in York."),
    ("User lives in Leeds", "I moved to York"),
    ("Lives in Leeds", "User has moved to York and wants to find a gym."),
    ("User is a nurse living in Leeds.", "Hi! I just moved from Leeds to York. Any good pubs?"),
    ("Works at Acme", "User started a new job at Globex."),
    ("User's favourite colour is blue.", "My favorite color is green."),
    ("Uses Vim", "User switched to Helix."),
    ("I drink coffee.", "User no longer drinks coffee."),
    ("I eat fish.", "Hey, I don't eat fish anymore. What should I cook?"),
    ("Ann is employed by Bank of Oslo.", "Ann is employed by Bank of Bergen."),
    ("Friday deploys are permitted.", "Friday deploys are not permitted."),
    ("Ich wohne in Kassel.", "Ich bin nach Erfurt gezogen."),
    (langmem("User lives in Leeds"), langmem("User has moved to York")),
    tuple(json.dumps({"object": city, "predicate": "lives_in", "subject": "Ann"}) for city in ("Leeds", "York")),
    ('{"age": 30, "city": "Leeds", "name": "Ann"}', '{"age": 30, "city": "York", "name": "Ann"}'),
]
NO_CHANGES = [
    ("Is allergic to peanuts", "Is allergic to shellfish"),
    (langmem("User likes jazz"), langmem("User likes techno")),
    ("User speaks Polish.", "User now speaks Czech."),
    ("Has a dog named Rex", "Has a dog named Juno"),
    ("User works at Acme.", "User also works at Globex."),
    ("Ann is a citizen of Peru.", "Ann is not only a citizen of Peru."),
    ("User lives in Leeds", "User's sister moved to York"),
    ("User lives in Leeds", "User might move to York"),
    ("User lives in Leeds", "User moved to York in 2009"),
    ("User lives in Leeds", "User moved to Linux"),
    ("User lives in Japan", "User lives in Osaka"),
    ("Uses Vim", "Uses Helix"),
    ("User drinks coffee.", "User doesn't drink coffee after lunch."),
    ("The fix works for Acme.", "The fix works for Globex."),
    ("The Anvil cafe opens at 8.", "The Anvil cafe has changed its menu."),
    ("The camera is at 10.0.12.4.", "Version 2.3.1 added dark mode."),
    ("User ran 5 km on Monday.", "User ran 8 km on Thursday."),
    ('{"city": "Leeds", "name": "Ann"}', '{"city": "York", "name": "Bo"}'),
    ('{"email": "kit@corp.example", "type": "work"}', '{"email": "kit@home.example", "type": "home"}'),
    ('{"city": "Leeds", "hotel": "The Swan"}', '{"city": "York", "hotel": "The Bell"}'),
]


def scan(hub):
    """The pair flags, as (signal, older text, newer text)."""
    assert hub.job("/scans")["failed_detectors"] == []
    texts = {memory["id"]: memory["text"] for memory in hub.admin.items("/memories")}
    flags = [flag for flag in hub.flags() if flag["signal"] in ("conflict", "duplicate")]
    return sorted((flag["signal"], texts[flag["memory_id"]], texts[flag["other_id"]]) for flag in flags)


def confident(hub):
    """The conflicts that reorder searches, as (older text, newer text)."""
    texts = {memory["id"]: memory["text"] for memory in hub.admin.items("/memories")}
    flags = [flag for flag in hub.flags(signal="conflict") if flag["confident"]]
    return sorted((texts[flag["memory_id"]], texts[flag["other_id"]]) for flag in flags)


def write_apart(hub, pairs):
    """Each pair in a scope of its own."""
    hub.agent.write_all([{"text": text, "scope": str(n)} for n, pair in enumerate(pairs) for text in pair])


def write(hub, *texts, **fields):
    return hub.agent.write_all([{"text": text, **fields} for text in texts])


def test_changed_values_rewording_and_negation_conflict_in_one_scope(hub):
    write(hub, *(text for pair in CONFLICTS for text in pair))
    assert scan(hub) == sorted(("conflict", *pair) for pair in CONFLICTS)


def test_facts_that_can_both_be_true_are_left_alone(hub):
    write_apart(hub, COEXISTING)
    assert scan(hub) == []


@pytest.mark.parametrize("embedder", [None, CLIENT_VECTORS], ids=["default embedder", "no vectors"])
def test_the_hub_is_confident_of_a_plain_change_and_of_nothing_less(embedder):
    hub = Hub(embedder)
    write_apart(hub, PLAIN_CHANGES + NO_CHANGES)
    scan(hub)
    assert confident(hub) == sorted(PLAIN_CHANGES)


def test_a_move_is_found_among_memories_that_are_nearer_to_it():
    hub = Hub(CLIENT_VECTORS)
    sights = ("walls", "pubs", "river", "parks", "shops", "museums")
    write(hub, "Lives in Leeds", embedding=[1, 0, 0])
    write(hub, *(f"Likes the {sight} of York" for sight in sights), embedding=[0, 1, 0])
    hub.agent.write("I moved to York", embedding=[0, 1, 0])
    assert confident(hub) == [("Lives in Leeds", "I moved to York")]


def test_a_flag_on_a_langmem_item_marks_the_values_inside_its_json(hub):
    older, newer = write(hub, langmem('User is called "Kit".\nUser lives in Leeds'), langmem("I moved to York"))
    scan(hub)
    [flag] = hub.flags(signal="conflict")
    assert [older["text"][start:end] for _, start, end in flag["spans"]] == ["Leeds"]
    assert [newer["text"][start:end] for _, start, end in flag["other_spans"]] == ["York"]


def test_two_speakers_each_have_a_home(hub):
    said = {"ann": "I live in Leeds", "bo": "I moved to York"}
    hub.agent.write_all([{"text": text, "metadata": {"actor_id": name}} for name, text in said.items()])
    assert scan(hub) == []


def test_only_a_correction_is_flagged_in_a_markdown_folder(hub, tmp_path):
    files = {
        "ann.md": "# Ann\n\n- Lives in Leeds\n- Likes chess\n- Likes rowing\n",
        "bo.md": "# Bo\n\n- Lives in Hull\n- Moved to Ely\n",
        "plan.md": "# Ideas\n\n- Frost warnings\n- Seed swapping\n\n# Staging\n\n- The port of the app is 81.\n"
        "- Add unit tests\n\n# Production\n\n- The port of the app is 82.\n- Add unit tests\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    call_command("import", str(tmp_path), space=hub.slug, stdout=StringIO())
    assert scan(hub) == [("conflict", "Bo: Lives in Hull", "Bo: Moved to Ely")]


def test_a_write_corrects_an_imported_entry(hub, tmp_path):
    (tmp_path / "team.md").write_text("# Releases\n\n- Friday deploys are permitted.\n")
    call_command("import", str(tmp_path / "team.md"), space=hub.slug, stdout=StringIO())
    hub.work()
    hub.agent.write("Friday deploys are no longer permitted.")
    assert [older for older, _ in confident(hub)] == ["Releases: Friday deploys are permitted."]


def test_a_repeat_is_a_duplicate_unless_the_roles_are_swapped(hub):
    repeats = [("Ingrid has a sesame allergy.", "Ingrid is allergic to sesame."), ("The lift is slow.", "lift is slow")]
    write(hub, *repeats[0], *repeats[1], "Otto manages Pia.", "Pia manages Otto.")
    assert [flag for flag in scan(hub) if flag[0] == "duplicate"] == [("duplicate", *pair) for pair in repeats]


@pytest.mark.parametrize("around", ["", "The council met and talked at length. " * 40], ids=["short", "long"])
def test_the_flag_marks_both_values(hub, around):
    older, newer = write(hub, f"{around}{OLD} {around}", f"{around}{NEW} {around}")
    scan(hub)
    [flag] = hub.flags(signal="conflict")
    assert [(field, older["text"][start:end]) for field, start, end in flag["spans"]] == [("text", "Ada Novak")]
    assert [newer["text"][start:end] for _, start, end in flag["other_spans"]] == ["Bruno Osei"]


def test_the_older_is_the_one_observed_earlier(hub):
    hub.agent.write(NEW)
    scan(hub)
    hub.agent.write(OLD, observed_at="2020-01-01T00:00:00Z")
    assert scan(hub) == [("conflict", OLD, NEW)]


@pytest.mark.parametrize("singly", [False, True], ids=["in a batch", "singly"])
def test_every_version_but_the_last_is_outdated_in_whatever_order_they_arrive(monkeypatch, singly):
    monkeypatch.setattr(neighbours, "MAX_POSTINGS", 3)  # As in a far longer run, their words are too common to help.
    hub = Hub(CLIENT_VECTORS)
    versions = [f"The quota of the archive is {100 + day} files." for day in range(21)]
    writes = [
        # They form three clusters, none of which has a neighbour in another.
        {"text": text, "observed_at": f"2020-01-{day + 1:02}T00:00:00Z", "embedding": [1, day % 3, day / 1000]}
        for day, text in enumerate(versions)
    ]
    Random(0).shuffle(writes)
    if singly:
        for one in writes:
            hub.agent.write(**one)
    else:
        hub.agent.write_all(writes)
        hub.job("/scans")
    assert {older for older, _ in confident(hub)} == set(versions[:-1])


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
