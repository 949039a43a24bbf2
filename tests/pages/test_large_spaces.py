"""In a large space, filters are exact and totals are current. Here a space is large from four rows on."""

import re

import pytest

from memoryhub.accounts.actors import Actor, Role
from memoryhub.cascades import actions as cascades
from memoryhub.core import paging
from memoryhub.ledger import batches
from memoryhub.ledger.verbs import Verb
from memoryhub.review import queue
from memoryhub.rulings import actions as rulings
from tests.hub import CLIENT_VECTORS, Hub
from tests.judged import attempts, dataset
from tests.pages.test_pages import html

OPERATOR = Actor("operator", Role.OPERATOR)


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(paging, "COUNT_LIMIT", 3)
    monkeypatch.setattr(queue, "COUNT_LIMIT", 3)
    return Hub(CLIENT_VECTORS)


def write(hub, count, **fields):
    return hub.agent.write_all([{"text": f"row-{n} here"} | fields for n in range(count)])


def rows(page):
    return "".join(dict.fromkeys(re.findall(r"row-(\d)", page.split("<tbody>")[-1] if "<tbody>" in page else "")))


def later(browser, hub, path):
    """What htmx is given when it asks for the page's figures."""
    return browser.get(f"/s/{hub.slug}/{path}", headers={"HX-Request": "true"}).text


@pytest.mark.parametrize(
    "query", ["tag=odd", 'q="is old"', "tag=odd&sort=-retrievals", "source=letter", "q=old", "tag=odd&whole=1"]
)
def test_a_filter_finds_the_oldest_memory(hub, query):
    hub.agent.write("row-9 is old", source="letter", tags=["odd"])
    write(hub, 6)
    assert rows(html(hub.person(), hub, f"memories/?{query}")) == "9"


def test_the_log_is_filtered_and_counted_in_full(hub):
    rare, usual = hub.agent.write_all([{"text": "Rare"}, {"text": "Usual"}])
    hub.agent.serve([rare, usual], query="row-9 needle")
    for n in range(5):
        hub.agent.serve([usual], query=f"row-{n}")
    browser = hub.person()
    assert rows(html(browser, hub, "retrievals/?q=needle")) == "9"
    assert rows(html(browser, hub, 'retrievals/?q=needle&scope=""')) == "9"
    assert "<b>6 tasks</b>" in html(browser, hub, f"retrievals/?memory={usual['id']}")


def test_a_long_queue_has_a_capped_size_but_a_decision_on_a_group_has_an_exact_one(hub):
    for memory in write(hub, 5):
        hub.agent.post("/flags", memory_id=memory["id"], reason="Odd")
    page = html(hub.person(), hub, "review/?group=reported")
    assert '<span class="count">3+</span>' in page
    assert 'name="expected" value="5"' in page


def test_a_cascade_is_counted_in_full_before_it_is_offered(hub):
    root, browser = hub.agent.write("The root"), hub.person()
    write(hub, 9, derived_from=[root["id"]], source="forum")
    assert "Revoke, and quarantine 9" in html(browser, hub, f"memories/{root['id']}/impact/")
    assert 'name="expected"' not in html(browser, hub, "sources/impact/?source=forum")
    assert "Quarantine 9 memories" in later(browser, hub, "sources/impact/?source=forum")


@pytest.mark.parametrize("indexed_ids", [0, 100])
def test_a_cascades_retrievals_are_counted_with_or_without_the_index(hub, monkeypatch, indexed_ids):
    monkeypatch.setattr(cascades, "MAX_INDEXED_IDS", indexed_ids)
    root, other = write(hub, 2)
    child = hub.agent.write("A child", derived_from=[root["id"]])
    for served in ([root, child], [other, child], [other]):
        hub.agent.serve(served)
    assert 'descendants=1">2</a>' in html(hub.person(), hub, f"memories/{root['id']}/impact/")


def test_totals_are_capped_in_the_page_and_exact_after_it(hub):
    stored, browser = write(hub, 6), hub.person()
    assert '"3+ active"' in html(browser, hub, "")
    assert '"6 active"' in later(browser, hub, "")
    revoked = rulings.rule_many(hub.space, Verb.REVOKE, [memory["id"] for memory in stored], actor=OPERATOR)
    assert '"6 revoked"' in later(browser, hub, "")
    assert "<b>3+</b>" in html(browser, hub, "activity/")
    assert "6 memories" in html(browser, hub, f"activity/batches/{revoked.batch_id}/")


def test_sources_load_after_the_page(hub):
    write(hub, 6, source="forum")
    hub.agent.write("Private", source="clinic")
    browser = hub.person()
    assert "Counting…" in html(browser, hub, "sources/")
    assert re.findall(r"<bdi>(\w+)</bdi>", later(browser, hub, "sources/")) == ["forum", "clinic"]
    assert re.findall(r"<bdi>(\w+)</bdi>", later(browser, hub, "sources/?q=CLIN")) == ["clinic"]


def test_a_dataset_is_shown_as_tainted_at_once(hub):
    members, built, browser = attempts(hub, 10, 2), dataset(hub), hub.person()
    hub.operator.do("quarantine", members[0])
    assert "Tainted" in later(browser, hub, f"training/datasets/{built}/")
    assert ">tainted<" in later(browser, hub, "training/datasets/")


def test_an_undo_that_was_cut_short_can_be_finished(hub, monkeypatch):
    dated = [{"text": f"Day {n}", "observed_at": f"2020-01-0{9 - n}T00:00:00Z"} for n in range(4)]
    ids = [memory["id"] for memory in hub.agent.write_all(dated)]
    revoked = rulings.rule_many(hub.space, Verb.REVOKE, ids, actor=OPERATOR).batch_id
    monkeypatch.setattr(batches, "LAST_CHANGES", 2)
    monkeypatch.setattr(rulings, "CHUNK", 2)
    with monkeypatch.context() as dying:
        dying.setattr(rulings.inheritance, "catch_up_after_undo", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rulings.undo(hub.space, batches.get_batch(hub.space, revoked), actor=OPERATOR)
    assert len(hub.admin.items("/memories", state="revoked")) == 2
    assert ">undone<" not in html(hub.person(), hub, "activity/")
    hub.operator.post(f"/batches/{revoked}/undo")
    assert ">undone<" in html(hub.person(), hub, "activity/")
