"""The real Mem0, on its embedded Qdrant, with a stand-in for its model and its embedder.

Mem0 is slow to import, so only the process that runs these tests does it.
"""

import asyncio
import json
import zlib

import pytest

from memoryhub_client import Refused
from memoryhub_client.mem0 import AsyncMirror, Mirror
from tests.guides import run_examples
from tests.hub import POISON
from tests.stand_in import said

pytestmark = pytest.mark.xdist_group("mem0")

ANN = {"user_id": "ann"}
EXTRACTED = "Ann is vegetarian."


def bag_of_words(text):
    vector = [3.0] + [0.0] * 63
    for word in text.lower().split():
        vector[1 + zlib.crc32(word.encode()) % 63] += 1
    return vector


@pytest.fixture
def config(stand_in, tmp_path, monkeypatch):
    from qdrant_client import QdrantClient

    def answer(body):
        if "messages" in body:
            return said(json.dumps({"memory": [{"text": EXTRACTED}]}))
        return 200, {"data": [{"index": n, "embedding": bag_of_words(text)} for n, text in enumerate(body["input"])]}

    monkeypatch.delenv("OPENROUTER_API_KEY", raising=False)  # Mem0 would prefer it to the stand-in.
    stand_in.answer = lambda body: (*answer(body), {"Content-Type": "application/json"})
    service = {"provider": "openai", "config": {"api_key": "none", "openai_base_url": stand_in.url}}
    vectors = {"client": QdrantClient(":memory:"), "path": str(tmp_path), "embedding_model_dims": 64}
    return {
        "llm": service,
        "embedder": service,
        "vector_store": {"provider": "qdrant", "config": vectors},
        "history_db_path": ":memory:",
    }


@pytest.fixture
def mem0(config):
    from mem0 import Memory

    with Memory.from_config(config) as memory:
        yield memory


@pytest.fixture
def mirror(mem0, agent):
    return Mirror(mem0, agent, pause=0)


def add(memory, text, **options):
    return memory.add(text, infer=False, **options or ANN)["results"][0]["id"]


def found(memory, query="tea", **options):
    return [entry["memory"] for entry in memory.search(query, filters=ANN, **options)["results"]]


def holder(hub, id):
    [memory] = hub.admin.items("/memories", key=id, state="active")
    return memory


def active(hub):
    return sorted((memory["scope"], memory["text"]) for memory in hub.agent.items("/memories"))


def test_the_guide_runs_and_its_outcome_shows_as_utility(configured, config, utility_of):
    assert [entry["memory"] for entry in run_examples("mem0-mirror.md", config=config)["found"]["results"]] == [
        EXTRACTED
    ]
    assert utility_of(EXTRACTED) == 1


def test_what_an_operator_revoked_is_no_longer_returned(hub, mem0, mirror):
    best, other = add(mirror, "tea"), add(mirror, "green tea with milk")
    assert found(mirror, top_k=1) == ["tea"]
    decision = hub.operator.do("revoke", holder(hub, best))
    assert (found(mem0, top_k=1), found(mirror, top_k=1)) == (["tea"], ["green tea with milk"])
    assert hub.admin.items("/retrievals")[0]["served"] == [holder(hub, other)["id"]]
    assert mirror.get(best) is None
    assert [entry["id"] for entry in mirror.get_all(filters=ANN)["results"]] == [other]
    hub.operator.undo(decision)
    assert found(mirror, top_k=1) == ["tea"]


def test_updates_and_deletions_are_copied_for_their_owner_alone(hub, mirror):
    changed, deleted = add(mirror, "tea", **ANN, metadata={"topic": "drinks"}), add(mirror, "coffee")
    add(mirror, "cocoa", agent_id="bot", expiration_date="2999-01-31")
    mirror.update(changed, "green tea")
    mirror.delete(deleted)
    assert active(hub) == [("ann", "green tea"), ("bot", "cocoa")]
    assert hub.agent.items("/memories", scope="bot")[0]["expires_at"].startswith("2999-01-31T23:59:59")
    chain = hub.admin.items(f"/memories/{holder(hub, changed)['id']}/chain")
    assert [(each["text"], each["metadata"]["topic"]) for each in chain] == [("tea", "drinks"), ("green tea", "drinks")]
    assert [event["event"] for event in mirror.history(changed)] == ["ADD", "UPDATE"]
    with pytest.raises(ValueError, match="At least one filter"):
        mirror.delete_all()
    mirror.delete_all(user_id="ann")
    assert active(hub) == [("bot", "cocoa")]


def test_the_hubs_text_is_served_and_what_it_holds_back_is_not(hub, mem0, mirror, caplog):
    hub.operator.do("revise", holder(hub, add(mirror, "tea")), text="mint tea")
    add(mirror, POISON)
    add(mem0, "tea\x00")
    add(mem0, "black tea")
    assert found(mirror) == ["mint tea", "black tea"]
    assert "NUL" in caplog.text


def test_earlier_entries_are_copied_but_nothing_retired_comes_back(hub, mem0, mirror, command, tmp_path):
    revoked, erased, kept = (add(mem0, text) for text in ("old tea", "private tea", "imported tea"))
    (tmp_path / "all.json").write_text(json.dumps(mem0.get_all(filters=ANN)))
    assert command("import", tmp_path / "all.json", "--space", hub.slug)[0] == 0
    hub.operator.do("revoke", holder(hub, revoked))
    hub.admin.do("erase", holder(hub, erased))
    add(mem0, "tea")
    assert sorted(found(mirror)) == ["imported tea", "tea"]
    assert "private tea" not in str(hub.admin.items("/memories"))
    mirror.delete(kept)
    assert active(hub) == [("ann", "tea")]


def test_the_agent_goes_on_while_the_hub_is_down_and_the_hub_catches_up(hub, mirror, line, caplog):
    changed, deleted = add(mirror, "tea"), add(mirror, "coffee")
    line.down = True
    add(mirror, "cocoa")
    mirror.update(changed, "green tea")
    mirror.delete(deleted)
    assert found(mirror) == ["green tea", "cocoa"]
    assert caplog.text.count("The hub is down") == 4
    line.down = False
    assert found(mirror) == ["green tea", "cocoa"]
    assert active(hub) == [("ann", "cocoa"), ("ann", "green tea")]


def test_a_hub_that_has_just_failed_is_not_waited_for_again(mem0, agent, line):
    mirror, line.down = Mirror(mem0, agent, pause=600), True
    add(mirror, "tea")
    attempts = line.attempts
    assert (found(mirror), line.attempts) == (["tea"], attempts)


def test_a_wrong_space_is_not_taken_for_an_outage(hub, mem0, connect):
    add(mem0, "tea")
    with pytest.raises(Refused, match="none named"):
        found(Mirror(mem0, connect(hub.agent, space="other")))


def test_an_async_memory_is_mirrored_too(hub, config, agent, utility_of):
    from mem0 import AsyncMemory

    async def main(mirror):
        await mirror.add([{"role": "user", "content": text} for text in ("tea", "coffee")], infer=False, **ANN)
        await asyncio.to_thread(lambda: agent.forget_key(agent.memories().items[1].key, scope="ann"))
        with agent.task() as task:
            answer = await mirror.search("tea", filters=ANN)
        await mirror.delete_all(**ANN)
        return task, [entry["memory"] for entry in answer["results"]]

    mirror = AsyncMirror(AsyncMemory.from_config(config), agent)
    task, texts = asyncio.run(main(mirror))
    mirror.close()
    task.outcome(0.5)
    assert (texts, utility_of("tea"), active(hub)) == (["tea"], 0.5, [])
