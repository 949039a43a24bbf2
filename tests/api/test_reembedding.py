import pytest
from django.utils import timezone

from memoryhub.accounts.actors import Actor
from memoryhub.embedding import reembedding
from memoryhub.index import hnsw_indexes
from memoryhub.index.embedders import local
from memoryhub.index.models import Corpus, Reembedding, StagedVector
from memoryhub.search.actions import search
from memoryhub.search.inputs import Search
from memoryhub.spaces.policy import DEFAULT_MODEL, MULTILINGUAL_MODEL
from memoryhub.writes.actions import admit
from memoryhub.writes.drafts import draft_one
from memoryhub.writes.inputs import Write
from tests.hub import CLIENT_VECTORS, Hub, problem

AGENT = Actor("an agent", role="agent")
ANIMALS = ["a cat", "a dog", "a cow", "a hen", "an elk"]


def mirrored(body):
    """Two models of one size. Each has cats where the other has everything else, so mixing them shows."""
    if body["model"] == "unknown" or any("refuse" in text for text in body["input"]):
        return 400, {}
    is_cat = ["cat" in text or "meow" in text for text in body["input"]]
    return 200, {"data": [{"embedding": [1, 0] if cat == (body["model"] == "old") else [0, 1]} for cat in is_cat]}


class Killed(BaseException):
    pass


@pytest.fixture
def hub(stand_in, monkeypatch):
    monkeypatch.setattr(reembedding, "STAGED_AT_ONCE", 2)
    monkeypatch.setattr(reembedding, "MOVED_AT_ONCE", 2)
    stand_in.answer = mirrored
    hub = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "old", "api_key": "sk-secret"})
    hub.memories = hub.agent.write_all([{"text": text} for text in ANIMALS])
    hub.work()
    hub.choose = lambda model: hub.admin.call(
        "PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": model}}
    )
    return hub


def meowing(hub):
    results = hub.agent.post("/search", query="meow", mode="vector", min_score=0.5)["results"]
    return sorted(memory["text"] for memory in results)


def asked(stand_in, model):
    return [text for _, _, body in stand_in.requests if body["model"] == model for text in body["input"]]


def test_the_old_embedder_serves_until_the_new_one_is_ready(hub, stand_in):
    hub.operator.do("revoke", kitten := hub.agent.write("a small cat"))
    space = hub.choose("new")
    assert (space["embedder"]["model"], space["reembedding"]["serving"]["model"]) == ("new", "old")
    assert (space["unembedded"], meowing(hub), asked(stand_in, "new")) == (5, ["a cat"], [])
    assert "sk-secret" not in str(space)

    hub.work()
    space = hub.admin.get("")
    assert (space["embedder"]["model"], space["reembedding"], space["unembedded"]) == ("new", None, 0)
    hub.operator.do("repromote", kitten)
    assert meowing(hub) == ["a cat", "a small cat"]
    assert hub.agent.post("/keywords", text="meow")["items"][0]["keyword"] == "cat"
    _, headers, body = stand_in.requests[-1]
    assert (body["model"], headers["Authorization"]) == ("new", "Bearer sk-secret")


@pytest.mark.parametrize("steps", range(1, 6))
def test_a_worker_may_be_killed_at_any_step(hub, stand_in, steps):
    def die(share, left=iter(range(steps - 1))):  # noqa: B008
        if next(left, None) is None:
            raise Killed

    hub.choose("new")
    with pytest.raises(Killed):
        reembedding.reembed(hub.space, die)
    assert meowing(hub) == ["a cat"]
    assert len(hub.agent.texts("meow")) == 5
    hub.agent.write("another cat")

    hub.work()
    reembedding.reembed(hub.space)
    assert (meowing(hub), hub.admin.get("")["unembedded"]) == (["a cat", "another cat"], 0)
    assert sorted(text for text in asked(stand_in, "new") if text in ANIMALS) == sorted(ANIMALS)
    assert not StagedVector.objects.exists()


def test_requests_that_span_the_switch_mix_no_vectors(hub):
    before = hub.space
    draft = draft_one(before, Write(text="a late dog"), AGENT)
    hub.choose("new")
    hub.work()
    assert search(before, Search(query="meow", mode="vector", min_score=0.5), actor=AGENT).results == []
    admit(before, [draft], actor=AGENT)
    assert (meowing(hub), hub.admin.get("")["unembedded"]) == (["a cat"], 1)
    hub.work()
    assert (meowing(hub), hub.admin.get("")["unembedded"]) == (["a cat"], 0)


def test_an_embedder_that_fails_never_takes_over(hub):
    hub.choose("unknown")
    hub.work()
    assert "answered 400" in hub.admin.get("")["reembedding"]["error"]
    assert meowing(hub) == ["a cat"]
    space = hub.choose("old")
    assert (space["reembedding"], space["unembedded"], meowing(hub)) == (None, 0, ["a cat"])


def test_a_change_goes_on_after_an_outage_and_past_a_refused_text(hub, stand_in):
    hub.agent.write("refuse this")
    stand_in.answer = lambda body: (500, {})
    hub.choose("new")
    hub.work()
    stand_in.answer = mirrored
    Reembedding.objects.update(due_at=timezone.now())
    hub.work()
    space = hub.admin.get("")
    assert (space["reembedding"], space["unembedded"], meowing(hub)) == (None, 1, ["a cat"])


def test_a_change_to_client_vectors_applies_at_once_and_graphs_are_rebuilt(hub, monkeypatch):
    monkeypatch.setattr(hnsw_indexes, "MIN_ENTRIES", 3)
    hnsw_indexes.build_hnsw_indexes(hub.space)
    hub.admin.call("PATCH", "", {"embedder": CLIENT_VECTORS})
    hub.agent.write("a hen", embedding=[0, 0, 1])
    problem(hub.admin.send("PATCH", "", {"embedder": {"kind": "local"}}), 409)
    hub.work()
    assert hub.agent.texts(embedding=[0, 0, 1], min_score=0.5) == ["a hen"]
    assert Corpus.objects.get(scope__space=hub.space).graph_dimensions == 3

    hub.choose("new")
    hub.work()
    assert (meowing(hub), Corpus.objects.get(scope__space=hub.space).graph_dimensions) == (["a cat"], 2)


def test_an_empty_space_changes_at_once():
    space = Hub().admin.call("PATCH", "", {"embedder": CLIENT_VECTORS})
    assert (space["embedder"], space["reembedding"]) == (CLIENT_VECTORS, None)


def test_a_bert_in_safetensors_gives_the_vectors_of_its_onnx_form():
    twin, texts = "sentence-transformers/all-MiniLM-L6-v2", ["Tea", "The user takes oat milk, and never sugar."]
    local.download(twin)
    for one, other in zip(local.embed(twin, texts), local.embed(DEFAULT_MODEL, texts), strict=True):
        assert one == pytest.approx(other, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "suggested"),
    [
        ("ユーザーはPythonが好きです", True),
        ("Пользователь не ест мясо", True),
        ("Der Kunde möchte die Rechnung per Post", True),
        ("El cliente vive en Madrid", True),
        ("José works at the café in São Paulo", False),
        ("SKU-4411 price 12.50 EUR", False),
    ],
)
def test_the_multilingual_model_is_suggested_for_a_space_that_is_mostly_not_english(text, suggested):
    hub = Hub()
    hub.agent.write_all([{"text": f"{said} {n}"} for n, said in enumerate([text] * 7 + ["It is a fact"] * 4)])
    multilingual = {"kind": "local", "model": MULTILINGUAL_MODEL}
    assert hub.admin.get("")["suggested_embedder"] == (multilingual if suggested else None)
    assert hub.admin.call("PATCH", "", {"embedder": CLIENT_VECTORS})["suggested_embedder"] is None
    hub.work()
