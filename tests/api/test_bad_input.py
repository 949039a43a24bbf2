"""Each gets a problem document that names the field, and stores nothing."""

import json
import uuid

import pytest

from tests.hub import CLIENT_VECTORS, Hub, problem


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


BAD_WRITES = [
    ("text", " \n\u3000"),
    ("text", None),
    ("text", 7),
    ("text", "a\x00b"),
    ("text", "\ud83d"),
    ("text", "あ" * 87_382),
    ("execution", "x" * (256 * 1024 + 1)),
    ("kind", "rumour"),
    ("key", "k" * 513),
    ("scope", "s" * 513),
    ("scope", "\udc00"),
    ("value", "has no key"),
    ("verdict", "yes"),
    ("tags", "one"),
    ("tags", ["\x00"]),
    ("metadata", []),
    ("metadata", {"a": [{"\x00": 1}]}),
    ("metadata", {"a": float("nan")}),
    ("metadata", {"a": "x" * 256 * 1024}),
    ("metadata", nested(33)),
    ("observed_at", "2026-01-01T00:00:00"),
    ("observed_at", 2026),
    ("expires_at", "9999-12-31T23:59:59-12:00"),
    ("derived_from", [str(uuid.UUID(int=1))]),
    ("retrieval_id", str(uuid.UUID(int=1))),
    ("embedding", [0, 0, 0]),
    ("embedding", [1, 2]),
    ("embedding", [1, 2, float("inf")]),
    ("colour", "red"),
]


@pytest.fixture(scope="module")
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.mark.parametrize(
    ("field", "value"), BAD_WRITES, ids=[f"{field} {n}" for n, (field, _) in enumerate(BAD_WRITES)]
)
def test_a_bad_write_alone_or_in_a_batch(hub, field, value):
    bad = {"text": "Fine", field: value}
    assert hub.agent.refused("/memories", 422, **bad).startswith(field)
    assert hub.agent.refused("/memories/batch", 422, memories=[{"text": "Good"}, bad]).startswith(
        f"memories[1].{field}"
    )
    assert hub.admin.items("/memories") == []


def test_what_is_just_within_the_limits_is_taken():
    limit = 256 * 1024
    memory = Hub().agent.write("word " * (limit // 5), execution="あ" * (limit // 3), metadata=nested(32), tags=None)
    assert memory["result"] == "created"


@pytest.mark.parametrize("body", [b"{", b"[]", b"null", b"", b'{"text": "\xff"}', b"[" * 100_000, b"9" * 10_000])
def test_a_body_that_is_no_json_object(hub, body):
    assert problem(hub.agent.send("POST", "/memories", body), 422).startswith("body")


def test_too_much_at_once(hub):
    assert "memories" in hub.agent.refused("/memories/batch", 422, memories=[{"text": "x"}] * 1001)
    assert "32 MiB" in problem(
        hub.agent.send("POST", "/memories", json.dumps({"text": "x" * (32 << 20)}).encode()), 413
    )


@pytest.mark.parametrize(
    ("field", "body"),
    [
        ("query", {}),
        ("query", {"query": " "}),
        ("query", {"embedding": [1, 0, 0], "mode": "keyword"}),
        ("k", {"query": "q", "k": 201}),
        ("k", {"query": "q", "k": True}),
        ("scope", {"query": "q", "scope": []}),
        ("embedding", {"embedding": [1]}),
        ("limit", {"query": "q", "limit": 5}),
    ],
)
def test_a_bad_search(hub, field, body):
    assert hub.agent.refused("/search", 422, **body).startswith(field)
    assert hub.admin.items("/retrievals") == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("stat", "active"),
        ("state", "gone"),
        ("state", ["active", "pruned"]),
        ("limit", 1001),
        ("cursor", "abc"),
        ("cursor", "WzEsMl0"),
        ("key", "\x00"),
    ],
)
def test_a_bad_parameter(hub, field, value):
    assert problem(hub.admin.send("GET", "/memories", **{field: value}), 422).startswith(field)


def test_an_unknown_field_whose_name_is_not_unicode(hub):
    problem(hub.agent.send("POST", "/memories", {"text": "x", "\ud800": 1}), 422)


def test_a_wrong_path_or_method(hub):
    problem(hub.admin.send("GET", "/memories/not-an-id"), 404)
    problem(hub.admin.send("GET", "/memories/"), 404)
    problem(hub.admin.send("GET", "//spaces/%00"), 404)
    problem(hub.admin.send("DELETE", "/memories"), 405)
