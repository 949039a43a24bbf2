"""Files of other memory systems."""

import json
import uuid

import pytest
from langgraph.store.memory import InMemoryStore

from memoryhub.importers import writing
from memoryhub_client.langgraph_items import fields_of
from memoryhub_client.mem0_entries import write_of
from tests.guides import run_examples
from tests.imports.reading import counts, database, stored

TEA, PORT, FREEZE = (str(uuid.UUID(int=n)) for n in range(1, 4))
HISTORY_COLUMNS = ["id", "memory_id", "old_memory", "new_memory", "event", "created_at", "updated_at"]
CHANGES = [
    ("1", TEA, None, "Likes coffee", "ADD", "2026-01-01T00:00:00Z", None),
    ("2", PORT, None, "Port 80", "ADD", "2026-01-02T00:00:00Z", None),
    ("3", TEA, "Likes cocoa", "Likes tea", "UPDATE", "2026-01-01T00:00:00Z", "2026-01-03T23:00:00-08:00"),
    ("4", TEA, "Likes coffee", "Likes cocoa", "UPDATE", "2026-01-01T00:00:00Z", "2026-01-04T00:00:00Z"),
    ("5", FREEZE, None, "A freeze", "ADD", "2026-01-05T00:00:00Z", None),
    ("6", PORT, "Port 80", None, "DELETE", None, None),
]
HISTORY = database("history", HISTORY_COLUMNS, CHANGES)
LISTING = {
    "results": [
        {"id": TEA, "memory": "Likes tea", "metadata": None, "user_id": "dana", "run_id": "7", "categories": ["food"],
         "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-04T07:00:00Z"},
        {"id": FREEZE, "memory": "A freeze", "metadata": {"a": 1}, "agent_id": "bot", "expiration_date": "2026-01-09",
         "created_at": "2026-01-05T00:00:00Z", "updated_at": None},
    ]
}  # fmt: skip
VALUES = [{"content": "Plain"}, {"content": "Two  spaces"}, {"content": "{}"}, {"b": "e\u0301", "a": [1, None]}, {}]
STORE = database(
    "store",
    ["prefix", "key", "value", "created_at", "updated_at"],
    [
        ("a.team_b", f" k{n}", json.dumps(value).encode(), *["2026-01-02 03:04:05"] * 2)
        for n, value in enumerate(VALUES)
    ],
)
GRAPH = "\n".join(
    map(json.dumps, [
        {"type": "_aim", "source": "a server"},
        {"type": "entity", "name": "Dana", "entityType": "person", "observations": ["Likes tea", "Rows"]},
        {"name": "Dana", "observations": ["Sings"]},
        {"from": "Dana", "to": "Nobody", "relationType": "knows"},
    ])
)  # fmt: skip
EDGES = [
    {"uuid": "a", "fact": "Current", "group_id": "shop", "valid_at": "2026-01-02T00:00:00", "expired_at": None},
    {"uuid": "b", "fact": "Expired alone", "expired_at": "2026-01-03T00:00:00", "invalid_at": None},
    {"uuid": "c", "fact": "Ends later", "expired_at": "2026-01-03T00:00:00", "invalid_at": "2999-01-01T00:00:00Z"},
]
AGENTS = {
    "agents": [{"name": "help", "block_ids": ["b1", "b2", "b3"], "secrets": {"KEY": "s3cret"}},
               {"name": "sales", "block_ids": ["b3"]}],
    "blocks": [{"id": "b1", "label": "human", "value": "\nLikes tea\n"}, {"id": "b2", "label": "todo", "value": " "},
               {"id": "b3", "label": "rules", "value": "Be kind"}, {"id": "b4", "label": "rules", "value": "Be brief"}],
    "tools": [{"source_code": "s3cret"}],
}  # fmt: skip
FILES = {
    "mem0": (LISTING, 2),
    "mem0-history": (HISTORY, 5),
    "langgraph": (STORE, 5),
    "mcp-memory": (GRAPH, 4),
    "graphiti": (EDGES, 3),
    "letta": (json.dumps(json.dumps(AGENTS)), 3),
    "markdown": ("# Tea\n\n- Green\n- Black\n", 2),
}


@pytest.mark.parametrize("format", FILES)
def test_it_is_recognised_imported_once_and_undone_whole(hub, bring, format):
    content, count = FILES[format]
    assert counts(bring(content, "--dry-run")) == (count, count, 0, [])
    report = bring(content)
    assert (report["format"], counts(report)) == (format, (count, count, 0, []))
    imported = stored(hub, "text", "state", "cause")
    hub.operator.undo(report)
    assert hub.admin.items("/memories", state="active") == []
    bring(content)
    assert stored(hub, "text", "state", "cause") == imported

    hub.operator.do("revoke", hub.admin.items("/memories", state="active")[0])
    revoked = hub.admin.items("/memories")
    assert counts(bring(content)) == (count, 0, count, [])
    assert stored(hub, "state", "sightings") == [(memory["state"], memory["sightings"]) for memory in revoked]


def test_mem0_owners_times_and_expiry(hub, bring):
    bring(LISTING)
    assert stored(hub, "key", "scope", "observed_at", "expires_at", "cause", "tags", "metadata") == [
        (
            TEA,
            "dana",
            "2026-01-04T07:00:00Z",
            None,
            None,
            ["food"],
            {"run_id": "7", "created_at": "2026-01-01T00:00:00Z"},
        ),
        (FREEZE, "bot", "2026-01-05T00:00:00Z", "2026-01-10T00:00:00Z", "expired", [], {"a": 1, "agent_id": "bot"}),
    ]
    assert bring([{"id": 1, "memory": "Not Mem0's"}])["format"] == "json"


@pytest.mark.parametrize("chunk", [1, 500])
def test_mem0_history_joins_its_owners(hub, bring, monkeypatch, chunk):
    monkeypatch.setattr(writing, "CHUNK", chunk)
    bring(LISTING)
    report = bring(HISTORY)
    assert counts(report) == (5, 3, 2, [])
    assert ["deleted (1). They go, revoked, into the scope mem0-deleted" in note for note in report["notes"]] == [True]
    assert stored(hub, "text", "scope", "cause", "sightings") == [
        ("Likes tea", "dana", None, 1),
        ("A freeze", "bot", "expired", 1),
        ("Likes coffee", "dana", "superseded", 1),
        ("Likes cocoa", "dana", "superseded", 1),
        ("Port 80", "mem0-deleted", "retracted", 1),
    ]
    chain = hub.admin.items(f"/memories/{hub.admin.items('/memories')[0]['id']}/chain")
    assert [memory["text"] for memory in chain] == ["Likes coffee", "Likes cocoa", "Likes tea"]


def test_mem0_history_does_not_put_an_old_version_in_place_of_a_revoked_one(hub, bring):
    bring(LISTING)
    hub.operator.do("revoke", hub.admin.items("/memories")[0])
    bring(HISTORY)
    assert hub.admin.items("/memories", state="active") == []


@pytest.mark.parametrize("mirrored", [False, True])
def test_mem0_history_does_not_bring_an_erased_user_back(hub, bring, mirrored):
    if mirrored:
        write = write_of(LISTING["results"][0], "mem0")
        hub.agent.write(**write | {"observed_at": write["observed_at"].isoformat()})
    else:
        bring(LISTING)
    for scope, left in {"dana": {"A freeze", "Port 80"}, "mem0-deleted": {"A freeze"}}.items():
        hub.admin.post("/scopes/erase", scope=scope)
        hub.work()
        bring(HISTORY)
        assert {text for (text,) in stored(hub, "text") if text} == left


def test_a_later_mem0_history_brings_its_updates_and_deletions(hub, bring):
    assert "names no owners" in bring(database("history", HISTORY_COLUMNS, CHANGES[:2]))["notes"][0]
    bring(HISTORY)
    assert [memory["text"] for memory in hub.admin.items("/memories", state="active")] == ["Likes tea", "A freeze"]


def test_the_guides_script_exports_all_of_a_real_mem0(hub, bring, tmp_path, monkeypatch, capsys):
    from mem0 import Memory
    from mem0.embeddings.mock import MockEmbeddings

    monkeypatch.chdir(tmp_path)
    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"provider": "qdrant", "config": {"path": str(tmp_path / "vectors"), "embedding_model_dims": 10}}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": vectors, "history_db_path": str(tmp_path / "history.db")}
    )
    memory.embedding_model = MockEmbeddings()
    try:
        many = memory.add([{"role": "user", "content": f"Fact {n}"} for n in range(25)], user_id="dana", infer=False)
        memory.add("Over", agent_id="bot", expiration_date="2020-01-01", infer=False)
        memory.update(many["results"][0]["id"], "Better")
        memory.delete(many["results"][1]["id"])
        run_examples("importing.md", memory=memory)
    finally:
        memory.vector_store.client.close()
        memory.db.close()
    assert capsys.readouterr().out == "25 memories\n"
    assert counts(bring(tmp_path / "mem0.json")) == (25, 25, 0, [])
    assert counts(bring(tmp_path / "history.db")) == (27, 2, 25, [])
    assert sorted(row for row in stored(hub, "text", "scope", "cause") if row[2]) == [
        ("Fact 0", "dana", "superseded"),
        ("Fact 1", "mem0-deleted", "retracted"),
        ("Over", "bot", "expired"),
    ]


def test_langgraph_items_get_the_fields_that_the_clients_store_gives_them(hub, bring):
    expected = [tuple(fields_of(("a", "team_b"), f" k{n}", value).values()) for n, value in enumerate(VALUES)]
    bring(STORE)
    assert stored(hub, "scope", "key", "text", "metadata") == expected
    assert set(stored(hub, "observed_at")) == {("2026-01-02T03:04:05Z",)}
    store = InMemoryStore()
    for n, value in enumerate(VALUES):
        store.put(("a", "team_b"), f" k{n}", value)
    items = [item.dict() for item in store.search(("a",))]
    report = bring("\n".join(map(json.dumps, [*items, items[0] | {"namespace": ["a.b"]}, items[0] | {"value": 1}])))
    assert (report["format"], counts(report)) == ("langgraph", (7, 0, 5, [6, 7]))


def test_mcp_observations_and_relations(hub, bring):
    damaged = 'ame": "Cut"}\n' + GRAPH + '\n{"type": "relation", "from": "Dana"}\n{"type": "ent'
    assert counts(bring(damaged)) == (7, 4, 0, [1, 6, 7])
    assert stored(hub, "text") == [("Dana: Likes tea",), ("Dana: Rows",), ("Dana: Sings",), ("Dana knows Nobody",)]


def test_a_graphiti_edge_is_served_until_it_is_invalid(hub, bring):
    bring({"edges": EDGES, "nodes": [{"name": "Dana"}]})
    assert stored(hub, "scope", "cause", "expires_at") == [
        ("shop", None, None),
        ("", "expired", "2026-01-03T00:00:00Z"),
        ("", None, "2999-01-01T00:00:00Z"),
    ]


def test_letta_blocks_in_both_shapes(hub, bring):
    bring(AGENTS)
    bring({"agent_type": "memgpt_agent", "name": "old", "core_memory": [{"label": "human", "value": "Rows"}]})
    assert stored(hub, "text", "scope", "key", "state") == [
        ("Likes tea", "help", "human", "active"),
        ("Be kind", "", "rules", "active"),
        ("Be brief", "", "rules/b4", "active"),
        ("Rows", "old", "human", "active"),
    ]
    assert "s3cret" not in json.dumps(hub.admin.items("/memories"))
    assert bring(json.dumps({"text": "Letta has", "memory_blocks": []}))["format"] == "jsonl"
    assert "not a whole agent file" in bring(json.dumps(AGENTS)[:-5])
