"""A form from a page that has gone stale overrules nobody, and one that is sent twice acts once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client

from memoryhub.ledger.batches import decisions
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.forms import form_of, said, submit, undo_key
from tests.pages.test_pages import html


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


@pytest.mark.parametrize("door", ["re-promote", "edit", "ticked", "approve", "approve ticked"])
def test_a_stale_page_does_not_replace_a_colleagues_newer_version(hub, door):
    old, holder = (hub.agent.write(f"It costs ${price}", key="price") for price in (30, 35))
    held, browser = hub.key("agent", "untrusted").write("It costs $1", key="price"), hub.person()
    path, action, fields = {
        "re-promote": (f"memories/{old['id']}/", "rule", {"verb": "repromote"}),
        "edit": (f"memories/{old['id']}/", "edit", {"text": "It costs $31"}),
        "ticked": ("memories/", "bulk", {"verb": "repromote", "ids": [old["id"]]}),
        "approve": ("review/", held["id"], {"choice": "keep"}),
        "approve ticked": ("review/", "bulk", {"choice": "keep", "ids": [held["id"]]}),
    }[door]
    form, colleague = form_of(html(browser, hub, path), action), hub.person()
    colleague.post(f"/s/{hub.slug}/memories/{holder['id']}/edit/", {"text": "It costs $40"})
    page = submit(browser, form, **fields)
    assert hub.agent.texts(key="price") == ["It costs $40"]
    assert ("had changed meanwhile" if door == "approve ticked" else f"{colleague.name} changed") in page


@pytest.mark.parametrize("door", ["cascade", "source", "ticked", "matching", "review"])
def test_a_form_sent_twice_at_once_makes_one_batch_whose_undo_restores_all(hub, door):
    root, browser = hub.agent.write("Root", source="feed"), hub.person()
    hub.agent.write("Child", derived_from=[root["id"]])
    hub.agent.post("/flags", memory_id=root["id"], reason="Odd")
    path, action, fields = {
        "cascade": (f"memories/{root['id']}/impact/", "cascade", {"verb": "revoke"}),
        "source": ("sources/impact/?source=feed", "quarantine", {}),
        "ticked": ("memories/", "bulk", {"verb": "revoke", "ids": [root["id"]]}),
        "matching": ("memories/matching/", "matching", {"verb": "quarantine"}),
        "review": ("review/", "bulk", {"choice": "confirm", "ids": [root["id"]]}),
    }[door]
    address, hidden = form_of(html(browser, hub, path), action)

    def click(_):
        tab = Client()
        tab.cookies = browser.cookies
        try:
            return tab.post(address, hidden | fields)["Location"]
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(click, range(2))
    assert first.rstrip("?") == second.rstrip("?")
    assert decisions(hub.space).count() == 1
    page = browser.get(second).text
    assert len(said(page)) == 1
    submit(browser, undo_key(page))
    assert hub.admin.get("")["counts"]["active"] == 2


@pytest.mark.parametrize("door", ["revoke", "quarantine", "source"])
def test_a_cascade_that_is_asked_for_again_is_the_same_batch(hub, door):
    root = hub.agent.write("Root", source="feed")
    child = hub.agent.write("Child", derived_from=[root["id"]])
    path, body = (
        ("/sources/quarantine", {"source": "feed"}) if door == "source" else (f"/memories/{root['id']}/{door}", {})
    )
    first, second = (hub.operator.post(path, cascade=True, **body) for _ in range(2))
    assert second["batch_id"] == first["batch_id"]
    hub.operator.undo(second)
    assert hub.standing(child) == "active"


def test_a_sources_quarantine_follows_filters_that_were_never_counted(hub):
    root, browser = hub.agent.write("Root", source="feed"), hub.person()
    child = hub.agent.write("Child", derived_from=[root["id"]])
    form = form_of(html(browser, hub, "sources/impact/?source=feed"), "quarantine")
    submit(browser, form, since="2999-01-01")
    assert hub.standing(root) == "active"
    submit(browser, form, alone="on", since="2020-01-01", since_time="09:30")
    assert hub.standing(root) == "quarantined"
    assert hub.standing(child) == "active"


def test_a_sources_quarantine_reaches_no_more_than_was_counted(hub):
    root, browser = hub.agent.write("Root", source="feed"), hub.person()
    hub.agent.write("Child", derived_from=[root["id"]])
    form = form_of(html(browser, hub, "sources/impact/?source=feed&alone=1"), "quarantine")
    assert "more memories than were counted" in said(submit(browser, form))[0]
    assert hub.standing(root) == "active"
