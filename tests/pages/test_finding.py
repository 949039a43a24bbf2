"""What a person pastes or types into a filter finds what they mean."""

from urllib.parse import quote

import pytest

from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.test_pages import html


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


@pytest.mark.parametrize("query", ["task_id=run-7%20", "task_id=%09run-7", "q=run-7", "q=run-7%20", "q=kim%27s"])
def test_a_task_is_found_from_either_box(hub, query):
    hub.agent.texts("Kim\u2019s order", task_id="run-7")
    hub.agent.texts("Another order", task_id="run-70")
    page = html(hub.person(), hub, f"retrievals/?{query}")
    assert "Kim\u2019s order" in page
    assert "Another order" not in page


def test_a_task_id_in_the_list_of_memories_leads_to_the_task(hub):
    hub.agent.texts("An order", task_id="run-7")
    assert "retrievals/?task_id=run-7" in html(hub.person(), hub, "memories/?q=run-7%20")


@pytest.mark.parametrize(
    ("text", "phrase", "is_found"),
    [
        ("We don\u2019t ship", "don't ship", True),
        ("We don't ship", "DON\u2019T ship", True),
        ("Refunds take\r\n  ten days", "take ten", True),
        ("Open 9\u201317, 10\u00a0km away", "9-17, 10 km", True),
        ("Cafe\u0301 Noir", "caf\u00e9 noir", True),
        (r"Use a.*b (or [c]) \d", r"a.*b (or [c]) \d", True),
        ("Use axxb", "a.*b", False),
    ],
)
def test_a_phrase_is_found_however_it_was_typeset(hub, text, phrase, is_found):
    memory = hub.agent.write(text)
    assert (memory["id"] in html(hub.person(), hub, "memories/?q=" + quote(f'"{phrase}"'))) == is_found


def test_a_day_without_a_time_is_that_day_in_every_zone(hub):
    memory, browser = hub.agent.write("A fact", observed_at="2024-03-01T00:00:00Z"), hub.person()
    browser.cookies["memoryhub_zone"] = "America/New_York"
    page = html(browser, hub, f"memories/{memory['id']}/")
    assert ">1 Mar 2024<" in page
    assert "29 Feb" not in page


def test_a_search_as_of_a_day_sees_to_its_end(hub):
    memory = hub.agent.write("A fact", key="k")
    path = f"memories/search/?key=k&as_of={memory['created_at'][:10]}"
    assert "A fact" in html(hub.person(), hub, path)
    assert "A fact" not in html(hub.person(), hub, f"{path}&as_of_time=00:00")
