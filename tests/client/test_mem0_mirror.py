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
from tests.hub import CLIENT_VECTORS, POISON, Hub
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


def test_what_was_known_to_be_revoked_stays_out_during_an_outage(hub, mem0, mirror, agent, line):
    revoked, _ = add(mirror, "tea"), add(mirror, "green tea with milk")
    hub.operator.do("revoke", holder(hub, revoked))
    found(mirror)
    line.down = True
    for each in (mirror, Mirror(mem0, agent, pause=0)):
        assert found(each, top_k=1) == ["green tea with milk"]
        assert each.get(revoked) is None
        assert len(each.get_all(filters=ANN)["results"]) == 1


def test_a_known_edit_and_a_held_write_are_respected_during_an_outage(hub, mirror, line):
    hub.operator.do("revise", holder(hub, add(mirror, "tea")), text="mint tea")
    found(mirror)
    add(mirror, POISON)
    line.down = True
    assert found(mirror) == ["mint tea"]


def test_a_revocation_that_was_undone_is_not_remembered(hub, mirror, line):
    decision = hub.operator.do("revoke", holder(hub, add(mirror, "tea")))
    found(mirror)
    hub.operator.undo(decision)
    found(mirror)
    line.down = True
    assert found(mirror) == ["tea"]


def test_a_revoked_text_that_mem0_stores_again_is_withheld(hub, mirror):
    hub.operator.do("revoke", holder(hub, add(mirror, "tea")))
    add(mirror, "tea")
    assert found(mirror) == []


def test_a_deletion_outlasts_the_process_and_another_spaces_mirror(hub, config, agent, connect, line, tmp_path):
    from mem0 import Memory

    def start(client):
        return Mirror(Memory.from_config(config | {"history_db_path": str(tmp_path / "history.db")}), client, pause=0)

    with start(agent) as first:
        id = add(first, "tea")
        line.down = True
        first.delete(id)
    line.down = False
    start(connect(Hub(embedder=CLIENT_VECTORS).agent)).close()
    assert active(hub) == [("ann", "tea")]

    with start(agent) as second:
        found(second)
        assert active(hub) == []


def test_closing_sends_the_deletions_that_were_missed(hub, mem0, agent, line):
    mirror = Mirror(mem0, agent, pause=600)
    add(mirror, "tea")
    line.down = True
    mirror.delete_all(**ANN)
    line.down = False
    mirror.close()
    assert active(hub) == []


def test_deleting_an_entry_that_a_person_edited_asks_a_person(hub, mirror):
    id = add(mirror, "tea")
    hub.key("operator", "trusted").do("revise", holder(hub, id), text="mint tea")
    mirror.delete(id)
    assert [flag["signal"] for flag in hub.flags()] == ["deletion"]


def test_an_add_that_is_not_served_says_why(hub, mirror):
    hub.operator.do("revoke", holder(hub, add(mirror, "tea")))
    [again] = mirror.add("tea", infer=False, **ANN)["results"]
    assert again["result"] == "blocked"
    assert "revoked" in again["why"]


def test_a_blocked_entry_stays_out_during_an_outage(hub, mirror, line):
    hub.operator.do("revoke", holder(hub, add(mirror, "tea")))
    again = add(mirror, "tea")
    line.down = True
    assert mirror.get(again) is None


@pytest.mark.parametrize("during_an_outage", [False, True])
def test_an_update_can_clear_the_expiration_date(hub, mirror, line, during_an_outage):
    id = add(mirror, "tea", **ANN, expiration_date="2999-01-31")
    line.down = during_an_outage
    mirror.update(id, expiration_date=None)
    line.down = False
    found(mirror)
    assert holder(hub, id)["expires_at"] is None


def test_an_update_without_a_date_keeps_the_hubs_expiry(hub, mirror):
    id = add(mirror, "tea")
    hub.agent.write("tea", scope="ann", key=id, expires_at="2999-01-31T00:00:00Z")
    mirror.update(id, metadata={"topic": "drinks"})
    assert holder(hub, id)["expires_at"].startswith("2999-01-31")


def test_an_outdated_entry_gives_way_to_the_newer(hub, mirror):
    leeds, york = add(mirror, "Ann lives in Leeds."), add(mirror, "Ann lives in York.")
    newer, older = mirror.search("lives in Leeds.", filters=ANN)["results"]
    assert [newer["id"], older["id"]] == [york, leeds]
    assert older["outdated_by"] == york
    assert found(mirror, "lives in Leeds.", top_k=1) == ["Ann lives in York."]
