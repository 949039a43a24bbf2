"""What particular embedding models need: prefixes, a graph for very wide vectors, and a way to run without ONNX."""

from importlib import import_module

import numpy as np
import pytest
from django.apps import apps
from django.db import transaction

from memoryhub.core import sql
from memoryhub.index import hnsw_indexes
from memoryhub.index.embedders import local, prefixes
from memoryhub.operations.upkeep import queue_due_jobs
from memoryhub.spaces.models import Space
from tests.api.test_openai_embedder import by_animal
from tests.hub import Hub


def served_by(stand_in, model):
    stand_in.answer = by_animal
    return Hub(embedder={"kind": "openai", "url": stand_in.url, "model": model})


def sent(stand_in):
    """Since this was last asked. It leaves out the hub's own sentences, by which it learns the model's scale."""
    requests, stand_in.requests = stand_in.requests, []
    return [text for _, _, body in requests if len(body["input"]) != 32 for text in body["input"]]


@pytest.mark.parametrize(
    ("model", "before_memory", "before_query"),
    [
        ("intfloat/e5-small-v2", "passage: ", "query: "),
        ("jeffh/intfloat-multilingual-e5-large:f16", "passage: ", "query: "),
        ("nomic-embed-text:latest", "search_document: ", "search_query: "),
        ("text-embedding-nomic-embed-text-v1.5", "search_document: ", "search_query: "),
        (
            "multilingual-e5-large-instruct",
            "",
            "Instruct: Given a query, retrieve the memories that answer it\nQuery: ",
        ),
        ("text-embedding-3-small", "", ""),
        ("release5-base", "", ""),
    ],
)
def test_a_model_gets_the_prefixes_that_it_was_trained_with(stand_in, model, before_memory, before_query):
    hub = served_by(stand_in, model)
    hub.agent.write("a cat"), hub.agent.write_all([{"text": "a dog"}]), hub.work()
    assert sent(stand_in) == [f"{before_memory}a cat", f"{before_memory}a dog"]
    assert hub.agent.texts("meow", k=1) == ["a cat"]
    assert sent(stand_in) == [f"{before_query}meow"]


def test_a_change_of_model_changes_the_prefixes_when_it_switches(stand_in):
    hub = served_by(stand_in, "e5-base")
    hub.agent.write("a cat")
    hub.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": "nomic-embed-text"}})
    hub.agent.texts("meow"), hub.work(), hub.agent.texts("meow")
    assert sent(stand_in) == ["passage: a cat", "query: meow", "search_document: a cat", "search_query: meow"]


def test_vectors_that_were_stored_without_prefixes_are_made_again_after_the_upgrade(stand_in, monkeypatch):
    hub, other = served_by(stand_in, "e5-small-v2"), served_by(stand_in, "small")
    with monkeypatch.context() as release_0_1_0:
        release_0_1_0.setattr(prefixes, "_BY_NAME", {})
        hub.agent.write("a cat"), other.agent.write("a dog")
    assert sent(stand_in) == ["a cat", "a dog"]
    with monkeypatch.context() as only_these, transaction.atomic():
        ours = Space.objects.filter(slug__in=[hub.slug, other.slug])
        only_these.setattr(Space.objects, "all", lambda: ours)
        import_module("memoryhub.index.migrations.0008_prefixes").make_vectors_again(apps, None)
    assert hub.agent.texts("meow", mode="vector") == ["a cat"]
    assert sent(stand_in) == ["meow"], "like the vectors that still serve"
    hub.work()
    assert hub.agent.texts("meow", mode="vector") == ["a cat"]
    assert sent(stand_in) == ["passage: a cat", "query: meow"]


@pytest.mark.parametrize("dimensions", [4001, 4096])
def test_the_widest_vectors_are_searched_by_a_graph(monkeypatch, dimensions):
    monkeypatch.setattr(hnsw_indexes, "MIN_ENTRIES", 20)
    hub = Hub(embedder={"kind": "client", "dimensions": dimensions})
    vectors = np.random.default_rng(1).integers(-9, 10, size=(20, dimensions)).tolist()
    hub.agent.write_all([{"text": str(n), "embedding": vector} for n, vector in enumerate(vectors)])
    queue_due_jobs(hub.space), hub.work()
    with transaction.atomic():
        sql.execute("SET LOCAL enable_sort = off")  # Or PostgreSQL would spare itself a graph of so few.
        [found] = hub.agent.post("/search", embedding=vectors[7], k=1)["results"]
        graph = f"embedding_graph_{hub.space.scope_set.get().pk}"
        [(scans,)] = sql.rows("SELECT pg_stat_get_xact_numscans(%(graph)s::regclass)", {"graph": graph})
    assert scans > 0
    assert found["text"] == "7"
    assert found["score"] == pytest.approx(1, abs=1e-3)


def test_without_onnx_runtime_the_default_model_matches_the_vectors_that_are_stored(hub, monkeypatch, request):
    text = "The user takes oat milk, and never sugar."
    hub.agent.write(text)
    monkeypatch.setattr(local, "HAS_ONNX_RUNTIME", False)
    monkeypatch.delattr(local, "_onnx")
    local._load.cache_clear()
    request.addfinalizer(local._load.cache_clear)
    hub.agent.write_all([{"text": "The shop opens at nine."}]), hub.work()
    assert hub.agent.get("")["unembedded"] == 0
    assert hub.agent.texts(text, mode="vector", min_score=0.999) == [text]
