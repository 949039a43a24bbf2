import pytest
from django.utils import timezone

from memoryhub.index import embedders
from memoryhub.index.models import Backlog
from tests.hub import Hub


def by_animal(body):
    if any("refuse" in text for text in body["input"]):
        return 400, {}
    data = [
        {"index": n, "embedding": [3, 0] if "cat" in text or "meow" in text else [0, 3]}
        for n, text in enumerate(body["input"])
    ]
    return 200, {"data": data[::-1]}


@pytest.fixture
def hub(stand_in):
    stand_in.answer = by_animal
    return Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small", "api_key": "sk-secret"})


def test_vectors_come_from_the_service_and_its_key_is_never_shown(hub, stand_in):
    hub.admin.call("PATCH", "", {"embedder": hub.admin.get("")["embedder"]})
    hub.agent.write_all([{"text": "a cat"}, {"text": "a dog"}])
    hub.work()
    assert hub.agent.texts("meow") == ["a cat", "a dog"]
    path, headers, body = stand_in.requests[1]
    assert (path, headers["Authorization"], body) == (
        "/v1/embeddings",
        "Bearer sk-secret",
        {"model": "small", "input": ["meow"]},
    )
    assert "sk-secret" not in str(hub.admin.get(""))


@pytest.mark.parametrize(
    "answer", [(500, {}), (200, "nonsense"), (200, {"data": []}), (200, {"data": [{"embedding": [0, 0]}]})]
)
def test_agents_go_on_by_keywords_during_an_outage(hub, stand_in, answer):
    stand_in.answer = lambda body: answer
    assert hub.agent.write("a cat")["result"] == "created"
    found = hub.agent.post("/search", query="cat")
    assert (len(found["results"]), found["by_vector"], len(stand_in.requests)) == (1, False, 1)
    hub.work()
    assert hub.agent.get("")["unembedded"] == 1

    stand_in.answer = by_animal
    embedders._down_until.clear()
    Backlog.objects.filter(space=hub.space).update(due_at=timezone.now())
    hub.work()
    assert (hub.agent.get("")["unembedded"], hub.agent.post("/search", query="meow")["results"][0]["score"]) == (0, 1)


def test_one_refused_text_does_not_hold_up_the_rest(hub):
    hub.agent.write_all([{"text": text} for text in ("a cat", "refuse this", "a dog", "a cow")])
    hub.work()
    assert hub.agent.get("")["unembedded"] == 1


def test_vectors_of_mixed_widths_are_not_stored(hub, stand_in):
    stand_in.answer = lambda body: (200, {"data": [{"embedding": [1, 0]}, {"embedding": [1, 0, 0]}]})
    hub.agent.write_all([{"text": "a cat"}, {"text": "a dog"}])
    hub.work()
    assert hub.agent.get("")["unembedded"] == 2
