"""The real LangMem, with a scripted chat model. It is slow to import, so only the process that runs these does it."""

import asyncio
import re

import pytest

from tests.hub import CLIENT_VECTORS, Hub

pytestmark = [
    pytest.mark.xdist_group("langgraph"),
    pytest.mark.filterwarnings("ignore::langgraph.warnings.LangGraphDeprecationWarning"),  # LangMem's own imports.
]

ANN = ("memories", "ann")
LEEDS, YORK, HULL = (f"Ann lives in {town}." for town in ("Leeds", "York", "Hull"))


def item(text):
    return {"kind": "Memory", "content": {"content": text}}


def insert(text):
    return lambda id: ("Memory", {"content": text})


def replace(text):
    patches = [{"op": "replace", "path": "/content", "value": text}]
    return lambda id: ("PatchDoc", {"json_doc_id": id, "planned_edits": "Update it.", "patches": patches})


def delete(id):
    return "RemoveDoc", {"json_doc_id": id}


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def store(agent):
    from memoryhub_client.langgraph import HubStore

    return HubStore(agent)


@pytest.fixture
def converse(store):
    """Runs LangMem's manager on a conversation, in which its model makes one call about the memory that it is shown."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langmem import create_memory_store_manager

    def run(decide, namespace=ANN):
        class Scripted(BaseChatModel):
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **options):
                return self.bind()

            def _generate(self, messages, *arguments, **options):
                shown = re.search(r"<instance id=([\w-]+)", " ".join(str(message.content) for message in messages))
                name, arguments = decide(shown and shown[1])
                answer = AIMessage("", tool_calls=[{"id": "call", "name": name, "args": arguments}])
                return ChatResult(generations=[ChatGeneration(message=answer)])

        manager = create_memory_store_manager(Scripted(), namespace=namespace, store=store, enable_deletes=True)
        # Its sync form drops the errors of its puts and deletes, so only this one shows whether they raise.
        asyncio.run(manager.ainvoke({"messages": [{"role": "user", "content": "Guess where Ann lives now."}]}))

    return run


@pytest.fixture
def edited(hub, converse):
    converse(insert(LEEDS))
    [memory] = hub.admin.items("/memories")
    hub.person().post(f"/s/{hub.slug}/memories/{memory['id']}/edit/", {"text": YORK})


def values(store, namespace=ANN):
    return [each.value for each in store.search(namespace)]


def test_an_edited_item_keeps_its_shape(store, edited):
    assert values(store) == [item(YORK)]


def test_the_agents_change_to_an_edited_item_waits_in_review(hub, store, converse, edited):
    converse(replace(HULL))
    assert values(store) == [item(YORK)]
    assert "Hull" in hub.person().get(f"/s/{hub.slug}/review/").text

    [waiting] = hub.admin.items("/memories", state="pending")
    hub.operator.do("approve", waiting)
    assert values(store) == [item(HULL)]


def test_the_agents_deletion_of_an_edited_item_waits_in_review(hub, store, converse, edited):
    converse(delete)
    converse(delete)
    assert values(store) == [item(YORK)]
    assert "asked to delete this memory" in hub.person().get(f"/s/{hub.slug}/review/").text

    [flag] = hub.flags()
    hub.operator.post(f"/flags/{flag['id']}/confirm")
    assert values(store) == []


def test_a_memory_that_a_person_adds_is_read_and_a_change_to_it_waits(hub, store, converse):
    converse(insert(LEEDS), ("memories", "bob"))
    hub.operator.write(YORK, scope="memories.ann")
    converse(replace(HULL))
    assert values(store) == [item(YORK)]

    [waiting] = hub.admin.items("/memories", state="pending")
    hub.operator.do("approve", waiting)
    assert values(store) == [item(HULL)]


class TestWithTheDefaultEmbedder:
    @pytest.fixture
    def hub(self):
        return Hub()

    def test_an_agent_that_learns_of_a_move_is_told_the_new_town_first(self, store, converse):
        from langmem import create_search_memory_tool

        converse(insert("I live in Leeds."))
        converse(insert("I moved to York."))
        told = create_search_memory_tool(ANN, store=store).invoke({"query": "Where do I live?"})
        assert told.index("York") < told.index("Leeds")
