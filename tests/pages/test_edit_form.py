"""What a person types into the edit form is what is then served."""

from datetime import timedelta

import pytest

from memoryhub.core import clock
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.forms import form_of, said, submit, undo_key
from tests.pages.test_pages import html


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def edit(hub, memory, browser=None, **fields):
    browser = browser or hub.person()
    form = form_of(html(browser, hub, f"memories/{memory['id']}/"), "edit")
    return submit(browser, form, **{"text": memory["text"]} | fields)


def served(hub):
    return hub.admin.items("/memories", state="active")


def test_tags_alone_are_saved_and_the_untouched_text_keeps_its_line_ends(hub):
    memory = hub.agent.write("One\r\nTwo\nThree", tags=["old"])
    edit(hub, memory, text="One\r\nTwo\r\nThree", tag_lines="new")
    [now] = served(hub)
    assert now["tags"] == ["new"]
    assert now["text"] == "One\r\nTwo\nThree"


@pytest.mark.parametrize(
    ("text", "typed", "value"),
    [
        ("It costs $35", "30", None),
        ("It costs $35", "35", "35"),
        ("It costs $30", "", None),
        ("It costs $30", "x", "x"),
    ],
)
def test_a_value_stays_only_if_it_was_given_for_the_text(hub, text, typed, value):
    edit(hub, hub.agent.write("It costs $30", key="price", value="30"), text=text, value=typed)
    assert served(hub)[0]["value"] == value


def test_a_last_day_alone_is_saved_and_can_be_undone_and_redone(hub):
    memory, browser = hub.agent.write("An offer", expires_at="2090-01-01T12:00:00Z"), hub.person()
    page = edit(hub, memory, browser, last_day="2095-05-05")
    assert said(page) == ["Saved."]
    assert hub.read(memory)["expires_at"].startswith("2095-05-05")
    submit(browser, undo_key(page))
    assert hub.read(memory)["expires_at"].startswith("2090-01-01T12")
    hub.operator.undo(hub.last_batch(memory))
    assert hub.read(memory)["expires_at"].startswith("2095-05-05")


@pytest.mark.parametrize("text", ["An offer", "A better offer"])
def test_a_last_day_that_has_passed_ends_the_memory(hub, text):
    page = edit(hub, hub.agent.write("An offer"), text=text, last_day="2020-01-01")
    assert "That day has passed" in said(page)[0]
    assert served(hub) == []


def test_an_untouched_form_saves_nothing_and_says_so(hub):
    memory = hub.agent.write("An offer", expires_at="2090-01-01T12:00:00Z", metadata={"n": 1})
    assert "Nothing was saved" in edit(hub, memory, last_day="2090-01-01", metadata_json='{"n": 1}')
    assert hub.read(memory)["sightings"] == 1


@pytest.mark.parametrize(
    ("fields", "trust"),
    [({"tag_lines": "new"}, "untrusted"), ({"last_day": "2095-05-05"}, "untrusted"), ({"text": "A fact"}, "trusted")],
)
def test_only_new_words_get_the_editors_trust(hub, fields, trust):
    edit(hub, hub.key("agent", "untrusted").write("A rumour"), **fields)
    assert served(hub)[0]["trust"] == trust


def test_an_expired_memory_stays_expired_if_its_last_day_is_left_in_the_form(hub):
    memory = hub.agent.write("An offer", expires_at="2020-01-01T12:00:00Z")
    assert "That day has passed" in said(edit(hub, memory, last_day="2020-01-01", tag_lines="new"))[0]
    assert served(hub) == []


def test_a_person_can_edit_after_the_clock_has_stepped_back(hub):
    with clock.set_to(clock.now() + timedelta(hours=1)):
        memory = hub.agent.write("It costs $30", key="price")
    edit(hub, memory, text="It costs $35")
    assert served(hub)[0]["text"] == "It costs $35"
