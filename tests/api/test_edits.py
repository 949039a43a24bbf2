"""An edit keeps all that it says, and all that it leaves out."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.ledger.models import Event
from tests.hub import CLIENT_VECTORS, Hub
from tests.properties.invariants import check_ledger

TEXT = "Refunds take 30 days."


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture(params=["agent", "operator"])
def editor(request, hub):
    return getattr(hub, request.param)


def served(hub):
    [memory] = hub.agent.items("/memories")
    return memory


@pytest.mark.parametrize("key", [None, "refunds"])
@pytest.mark.parametrize(
    "change", [{"tags": ["new"]}, {"metadata": {"n": 2}}, {"source": "wiki"}, {"text": TEXT.replace(" 30", "\n30")}]
)
def test_an_edit_of_one_field_alone_is_served(hub, editor, key, change):
    written = {"text": TEXT, "tags": ["old"], "metadata": {"n": 1}, "source": "faq"}
    old = hub.agent.write(**written, key=key)
    assert editor.do("revise", old, **{"text": TEXT} | change)["result"] == (
        "superseded" if "text" in change else "duplicate"
    )
    assert {name: served(hub)[name] for name in written} == written | change


def test_a_repeat_meets_the_edited_version(hub):
    edited = hub.operator.do("revise", hub.agent.write(TEXT), text=TEXT, tags=["new"])["memory"]
    again = hub.agent.write(TEXT)
    assert again["result"] == "duplicate"
    assert again["id"] == edited["id"]
    assert hub.agent.write(TEXT, kind="note")["result"] == "created"


def test_an_edit_back_to_an_earlier_text_has_the_present_tags(hub, editor):
    first = hub.agent.write(TEXT, key="refunds", tags=["old"])
    second = editor.do("revise", first, text="Refunds take 14 days.", tags=["new"])["memory"]
    editor.do("revise", second, text=TEXT)
    assert served(hub)["text"] == TEXT
    assert served(hub)["tags"] == ["new"]


def test_an_agent_cannot_edit_past_a_ruling_with_other_tags(hub):
    first = hub.agent.write(TEXT, key="refunds")
    second = hub.agent.do("revise", first, text="Refunds take 14 days.")["memory"]
    hub.operator.do("revoke", first)
    assert hub.agent.do("revise", second, text=TEXT, tags=["new"])["result"] == "blocked"


@pytest.mark.parametrize("text", [TEXT, "Refunds took 30 days."])
def test_an_expiry_in_the_past_ends_the_memory_until_it_is_undone(hub, text):
    yesterday = (timezone.now() - timedelta(days=1)).isoformat()
    edited = hub.operator.do("revise", hub.agent.write(TEXT), text=text, expires_at=yesterday)["memory"]
    assert hub.standing(edited) == ("revoked", "expired")
    assert hub.agent.items("/memories") == []
    hub.operator.undo(hub.last_batch(edited))
    assert served(hub)["text"] == TEXT


def test_the_value_goes_with_the_words_that_it_was_given_for(hub, editor):
    first = hub.agent.write(TEXT, key="refunds", value="30")
    retagged = editor.do("revise", first, text=TEXT, tags=["shop"])["memory"]
    assert retagged["value"] == "30"
    assert editor.do("revise", retagged, text="Refunds take 14 days.")["memory"]["value"] is None


def test_an_edit_stays_within_its_sources_quarantine(hub, editor):
    editor.do("revise", hub.agent.write(TEXT, source="faq"), text="Refunds take thirty days.")
    hub.operator.post("/sources/quarantine", source="faq")
    assert hub.agent.items("/memories") == []


@pytest.mark.parametrize("origin", [{"source": "feed"}, {"actor": True}])
def test_an_edit_stays_within_the_quarantine_of_anyone_who_wrote_the_memory(hub, origin):
    memory = hub.agent.write(TEXT, source="chat")
    hub.agent.write(TEXT, source="feed")
    hub.operator.do("revise", memory, text="Refunds take thirty days.")
    if "actor" in origin:
        origin = {"actor": hub.events(memory)[0]["actor"]}
    hub.operator.post("/sources/quarantine", **origin)
    assert hub.agent.items("/memories") == []


def test_new_tags_leave_a_memory_its_outcomes_and_flags_and_can_be_undone(hub, editor):
    memory = hub.agent.write(TEXT, tags=["old"], metadata={"n": 1})
    hub.agent.serve([memory], 0)
    hub.agent.post("/flags", memory_id=memory["id"], reason="Odd")
    editor.do("revise", memory, text=TEXT, tags=["new"], metadata={"n": True})
    hub.work()
    assert served(hub)["outcomes"] == 1
    assert served(hub)["metadata"]["n"] is True
    assert hub.flags()[0]["memory_id"] == served(hub)["id"]
    assert hub.agent.texts("refunds", tags=["new"]) == [TEXT]
    hub.operator.undo(hub.last_batch(memory))
    assert hub.agent.texts("refunds", tags=["old"]) == [TEXT]
    assert hub.agent.texts("refunds", tags=["new"]) == []
    check_ledger(hub.space)


@pytest.mark.parametrize(
    "change", [{"text": "Pay with 4111 1111 1111 1111."}, {"metadata": {"password": "Tr0ub4dor&3"}}]
)
def test_an_edit_that_adds_a_secret_is_held_and_the_old_version_stays(hub, editor, change):
    memory = hub.agent.write(TEXT)
    assert editor.do("revise", memory, **{"text": TEXT} | change)["result"] == "held"
    assert served(hub)["id"] == memory["id"]
    assert served(hub)["metadata"] == {}


def test_under_review_an_agents_new_tags_wait_for_a_person():
    hub = Hub(embedder=CLIENT_VECTORS, admission="review")
    hub.operator.do("approve", memory := hub.agent.write(TEXT))
    assert hub.agent.do("revise", memory, text=TEXT, tags=["new"])["result"] == "held"
    assert served(hub)["tags"] == []


def test_erasure_takes_the_metadata_that_an_edit_replaced(hub):
    memory = hub.agent.write(TEXT, metadata={"name": "Kim Okafor"})
    hub.operator.do("revise", memory, text=TEXT, metadata={})
    hub.admin.do("erase", memory)
    assert not Event.objects.filter(memory=memory["id"], replaced__isnull=False).exists()
