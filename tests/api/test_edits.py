"""An edit keeps all that it says, and all that it leaves out."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.hub import CLIENT_VECTORS, Hub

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
    assert editor.do("revise", old, **{"text": TEXT} | change)["result"] == "superseded"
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
