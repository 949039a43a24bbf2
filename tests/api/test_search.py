import random

import numpy as np
import pytest
from django.utils import timezone

from memoryhub.core import sql
from memoryhub.index import actions, hnsw_indexes, search_sql
from memoryhub.operations.upkeep import queue_due_jobs
from tests.hub import CLIENT_VECTORS, Hub


def test_meaning_finds_what_shares_no_word(hub):
    for text in ("Dana is allergic to peanuts.", "The office is in Lisbon.", "Invoices go out on Fridays."):
        hub.agent.write(text)
    assert hub.agent.texts("food intolerance", k=1) == ["Dana is allergic to peanuts."]
    assert hub.agent.texts("food intolerance", mode="keyword") == []


def test_a_rare_word_outweighs_common_ones(hub):
    hub.agent.write_all([{"text": f"The order for the shop was shipped on day {n}"} for n in range(20)])
    hub.agent.write("ZX9 failed")
    hub.work()
    assert hub.agent.texts("the order zx9", mode="keyword")[0] == "ZX9 failed"


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("京都の住所", "佐藤さんは京都市に住んでいる。"),
        ("猫", "田中さんは猫を二匹飼っている。"),
        ("ｺｰﾋｰ", "毎朝コーヒーを飲む。"),
        ("running", "She runs daily."),
        ("CAFE", "The café opens early."),
        ("not", "He is not vegetarian."),
        ("МОСКВА", "Москва далеко."),
    ],
)
def test_keywords_work_across_scripts_and_forms(hub, query, text):
    hub.agent.write_all([{"text": text}, {"text": "東側は雨だ。"}, {"text": "He is vegetarian."}])
    assert hub.agent.texts(query, mode="keyword") == [text]


@pytest.mark.parametrize(
    "query", ["'; DROP TABLE ledger_memory; --", "%(scopes)s %s {0} \\", "?| & ! :*", "x" * 100_000]
)
def test_a_query_is_only_text(hub, query):
    hub.agent.write("A fact")
    assert hub.agent.texts(query) == ["A fact"]


def test_scopes_are_compared_exactly(hub):
    for scope in ("", "team-a", "team_a", "Team-a", "team-a "):
        hub.agent.write(f"In [{scope}]", scope=scope)
    Hub().agent.write("In another space", scope="team-a")
    assert hub.agent.texts("in", scope="team-a") == ["In [team-a]"]
    assert hub.agent.texts("in") == ["In []"]
    assert sorted(hub.agent.texts("in", scope=["team_a", "nobody", ""])) == ["In []", "In [team_a]"]


def test_filters_apply_before_the_best_are_chosen(hub):
    hub.agent.write_all([{"text": f"Coffee fact {n}", "tags": ["a"]} for n in range(60)])
    hub.agent.write("Unrelated", kind="note", key="k", tags=["a", "b"])
    hub.work()
    for wanted in ({"kind": "note"}, {"key": "k"}, {"tags": ["b", "a"]}):
        assert hub.agent.texts("coffee", k=1, **wanted) == ["Unrelated"]
    assert "Unrelated" not in hub.agent.texts("coffee", k=200, min_score=0.5)


def test_k_results_come_back_while_vectors_are_missing(hub):
    hub.agent.write("Embedded")
    hub.agent.write_all([{"text": f"Waiting {n}"} for n in range(5)])
    assert [len(hub.agent.texts("zebra", k=4, mode=mode)) for mode in ("hybrid", "vector")] == [4, 4]


def test_as_of_searches_the_past_and_is_never_logged(hub):
    before = timezone.now().isoformat()
    old = hub.agent.write("The kettle costs $10.", key="price")
    new = hub.agent.write("The kettle costs $12.", key="price")
    for mode in ("hybrid", "vector", "keyword"):
        assert hub.operator.texts("kettle", as_of=before, mode=mode) == []
        assert hub.operator.texts("kettle", as_of=old["created_at"], mode=mode) == [old["text"]]
        assert hub.operator.texts("kettle", as_of=new["created_at"], mode=mode) == [new["text"]]
    assert hub.admin.items("/retrievals") == []
    assert "as_of" in hub.agent.refused("/search", 403, query="kettle", as_of=before)


def test_a_clients_vectors_are_compared_by_cosine():
    hub = Hub(embedder=CLIENT_VECTORS)
    hub.agent.write("long", embedding=[1e300, 1e300, 0])
    hub.agent.write("short", embedding=[1e-300, 0, 0])
    hub.agent.write("no vector")
    found = hub.agent.post("/search", embedding=[5, 0, 0])["results"]
    assert [(memory["text"], round(memory["score"], 3)) for memory in found] == [
        ("short", 1),
        ("long", 0.707),
        ("no vector", -1),
    ]
    assert (hub.agent.texts("vector"), hub.agent.get("")["unembedded"]) == (["no vector"], 0)


def test_a_large_scope_gets_a_graph_and_keeps_its_promises(monkeypatch):
    monkeypatch.setattr(hnsw_indexes, "MIN_ENTRIES", 500)
    monkeypatch.setattr(actions, "MAX_GRAPH_RETURNS", 0)
    hub = Hub(embedder={"kind": "client", "dimensions": 8})
    vectors = np.random.default_rng(1).normal(size=(1000, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    writes = [{"text": str(n), "embedding": v.tolist(), "tags": [f"t{n % 100}"]} for n, v in enumerate(vectors)]
    stored = hub.agent.write_all(writes)
    queue_due_jobs(hub.space)
    hub.work()
    graph = f"embedding_graph_{hub.space.scope_set.get().pk}"

    def scans():
        sql.execute("SELECT pg_stat_force_next_flush()")
        return sql.rows("SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = %(name)s", {"name": graph})[0][
            0
        ]

    before = scans()
    for n in random.Random(1).sample(range(1000), 10):
        exact = [str(position) for position in np.argsort(-vectors @ vectors[n])[:10]]
        assert hub.agent.texts(embedding=vectors[n].tolist()) == exact
    assert scans() >= before + 10
    assert len(hub.agent.texts(embedding=vectors[0].tolist(), tags=["t7"])) == 10
    assert len(hub.agent.texts(embedding=vectors[0].tolist(), k=200)) == 200

    hub.operator.do("revoke", stored[0])
    assert "0" not in hub.agent.texts(embedding=vectors[0].tolist())
    hub.operator.do("repromote", stored[0])
    assert hub.agent.get("")["unembedded"] == 1
    hub.work()
    assert hub.agent.texts(embedding=vectors[0].tolist(), k=1) == ["0"]


def test_as_of_is_not_rewritten_by_a_later_expiry(hub):
    assert hub.operator.texts("sale", as_of=timezone.now().isoformat(), scope=None, k=None) == []
    sale = hub.agent.write("The sale is on.")
    hub.agent.write("The sale is on.", expires_at="2020-01-01T00:00:00Z")
    assert (hub.operator.texts("sale", as_of=sale["created_at"]), hub.agent.texts("sale")) == ([sale["text"]], [])


def test_a_search_is_logged_once_with_what_it_served_whichever_plan_answers():
    hub = Hub(embedder={"kind": "client", "dimensions": 3})
    near, far = (hub.agent.write(text, embedding=at) for text, at in [("near", [1, 0, 0]), ("far", [0, 1, 0])])
    assert hub.agent.texts(embedding=[1, 0, 0], min_score=0.5) == ["near"]
    waiting = hub.agent.write("no vector")  # The quick plan now finds too few.
    assert hub.agent.texts(embedding=[1, 0, 0]) == ["near", "far", "no vector"]
    logged = [retrieval["served"] for retrieval in hub.admin.items("/retrievals")]
    assert logged == [[near["id"], far["id"], waiting["id"]], [near["id"]]]


@pytest.mark.parametrize("dimensions", [640, 641, 4096])
def test_vectors_too_wide_to_lie_together_are_searched_alike(dimensions):
    hub = Hub(embedder={"kind": "client", "dimensions": dimensions})
    vectors = np.random.default_rng(0).normal(size=(5, dimensions))
    hub.agent.write_all([{"text": str(n), "embedding": vector.tolist()} for n, vector in enumerate(vectors)])
    cosines = vectors @ vectors[2] / np.linalg.norm(vectors, axis=1)
    assert hub.agent.texts(embedding=vectors[2].tolist()) == [str(n) for n in np.argsort(-cosines)]


@pytest.mark.parametrize("scored_whole", [0, 300])
def test_a_rare_word_brings_in_a_memory_that_is_far_by_vector(monkeypatch, scored_whole):
    monkeypatch.setattr(search_sql, "SCORED_WHOLE", scored_whole)
    monkeypatch.setattr(search_sql, "PROBE_BUDGET", 10)
    hub = Hub(embedder={"kind": "client", "dimensions": 3})
    hub.agent.write_all([{"text": f"the note {n}", "embedding": [1, 0.1, n / 100]} for n in range(60)])
    hub.agent.write("the zebra", embedding=[1, 0.8, 0])
    hub.operator.do("revoke", hub.agent.write("a zebra", embedding=[1, 0, 0]))
    assert hub.agent.texts("the zebra", embedding=[1, 0, 0], k=2) == ["the zebra", "the note 0"]
