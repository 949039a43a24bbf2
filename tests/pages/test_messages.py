"""Messages, Activity and errors say what happened."""

import re

import pytest

from memoryhub.dashboard.views import bulk
from memoryhub.rulings import actions as rulings
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.forms import form_of, said, submit, toasts, undo_key
from tests.pages.test_pages import HTMX, html

NO_ID = "00000000-0000-7000-8000-000000000000"


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def post(browser, hub, path, **fields):
    return browser.post(f"/s/{hub.slug}/{path}", fields, follow=True).text


def reported(hub, text):
    memory = hub.agent.write(text)
    hub.agent.post("/flags", memory_id=memory["id"], reason="Odd")
    return memory


def test_an_undo_says_where_the_memories_now_stand(hub):
    browser = hub.person()
    page = submit(browser, undo_key(post(browser, hub, "memories/add/", text="New")))
    assert said(page) == ["Undone. 1 memory is now revoked."]
    page = submit(browser, form_of(toasts(page), "undo", having="Redo"))
    assert said(page) == ["Redone. 1 memory is now active."]


def test_an_undo_of_nothing_says_so(hub):
    memory, browser = hub.agent.write("A fact"), hub.person()
    pinned = hub.operator.do("pin", memory)["batch_id"]
    assert said(post(browser, hub, f"activity/batches/{pinned}/undo/")) == ["Undone. 1 memory is no longer pinned."]
    page = post(browser, hub, f"activity/batches/{pinned}/undo/")
    assert said(page) == ["Nothing was undone, because it has been undone before."]
    assert "<form" not in toasts(page)
    held = hub.operator.do("quarantine", memory)["batch_id"]
    hub.operator.do("revoke", memory)
    assert said(post(browser, hub, f"activity/batches/{held}/undo/"))[0].startswith("Nothing was undone. 1 memory had")


def test_each_undo_in_review_goes_one_further_back(hub):
    first, second, browser = reported(hub, "One"), reported(hub, "Two"), hub.person()
    post(browser, hub, f"review/{first['id']}/", choice="keep")
    page = submit(browser, undo_key(post(browser, hub, f"review/{second['id']}/", choice="confirm")))
    assert said(page)[1] == "Before that: Dismissed the flag."
    page = submit(browser, undo_key(page))
    assert said(page) == ["Undone. 1 flag is open again."]
    assert 'data-key="z"' not in page
    assert hub.standing(second) == "active"
    assert len(hub.flags(status="open")) == 2


@pytest.mark.parametrize("chunk", [1000, 2])
def test_re_promoting_versions_of_one_key_counts_the_one_that_holds(hub, monkeypatch, chunk):
    for module in (bulk, rulings):
        monkeypatch.setattr(module, "CHUNK", chunk)
    hub.agent.write_all([{"text": f"It costs ${n}", "key": "price"} for n in range(4)])
    browser = hub.person()
    address, fields = form_of(html(browser, hub, "memories/matching/?state=revoked"), "matching")
    to = browser.post(address, fields | {"verb": "repromote"})["Location"]
    hub.work()
    assert said(browser.get(to, follow=True).text) == [
        "Re-promoted 1 memory. That revoked 1 current version of their keys. "
        "Only one version of a key is served, so 2 earlier versions are revoked."
    ]


@pytest.mark.parametrize(("key", "is_said"), [("price", True), (None, False), (NO_ID, False)])
def test_a_quarantine_says_that_it_leaves_a_key_with_no_answer(hub, key, is_said):
    memory, browser = hub.agent.write("It costs $30", key=key), hub.person()
    page = post(browser, hub, f"memories/{memory['id']}/rule/", verb="quarantine")
    assert ("1 key now has no answer." in said(page)[0]) == is_said
    assert ("its key has no answer" in html(browser, hub, "review/")) == is_said


def test_activity_names_the_flag_and_the_memory_of_a_dismissal_also_once_it_is_undone(hub):
    reported(hub, "Tea is hot")
    browser, dismissal = hub.person(), hub.operator.post(f"/flags/{hub.flags()[0]['id']}/dismiss")
    hub.operator.undo(dismissal)
    assert html(browser, hub, "activity/").count('<span class="tag">Reported</span> <bdi>Tea is hot') == 2
    assert "Tea is hot" in html(browser, hub, f"activity/batches/{dismissal['batch_id']}/")


@pytest.mark.parametrize(
    ("path", "fields", "message"),
    [
        ("memories/add/", {"text": "A", "parent_lines": "abc"}, "Derived from: should be an id, such as"),
        ("memories/add/", {"text": "A", "last_day": "soon"}, "Last day: should be a valid date"),
        ("memories/add/", {"text": "A", "tag_lines": "x" * 600}, "Tags: should have at most 512 characters"),
        (f"memories/{NO_ID}/rule/", {"verb": "pin"}, "This space has no such memory."),
    ],
)
def test_an_error_names_a_field_by_its_label(hub, path, fields, message):
    assert hub.person().post(f"/s/{hub.slug}/{path}", fields, headers=HTMX).text.startswith(message)


def test_an_error_shows_no_regular_expression(hub):
    page = hub.person().get(f"/s/{hub.slug}/memories/?band=x").text
    assert re.search(r"Band: has a form or a character that is not allowed here<", page)


def test_an_undone_import_says_that_it_revoked_and_is_offered_no_second_undo(hub, command, tmp_path):
    (file := tmp_path / "prices.csv").write_text("key,text\na,Ten\na,Twelve\nb,Three\n")
    command("import", file, "--space", hub.slug)
    browser = hub.person()
    page = submit(browser, form_of(html(browser, hub, "activity/"), "undo"))
    assert said(page) == ["Undone. 2 memories are now revoked. 2 keys now have no answer."]
    assert '<span class="muted">undone</span>' in html(browser, hub, "activity/")
