"""Pages stop counting and looking at a bound, and say so. Here the bounds are a few rows."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.accounts.actors import Actor, Role
from memoryhub.core import bounds
from memoryhub.dashboard import census
from memoryhub.erasure.models import Census
from memoryhub.jobs.models import Job
from memoryhub.ledger import batches
from memoryhub.ledger.verbs import Verb
from memoryhub.operations import upkeep
from memoryhub.rulings import actions as rulings
from memoryhub.training import recipes
from tests.hub import CLIENT_VECTORS, POISON, Hub
from tests.judged import attempts, dataset
from tests.pages.test_pages import html

FURTHER = "Look through them all"


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(bounds, "FEW", 3)
    monkeypatch.setattr(bounds, "REACH", 4)
    monkeypatch.setattr(census, "LARGE", 5)
    return Hub(CLIENT_VECTORS)


def write(hub, count, **fields):
    return hub.agent.write_all([{"text": f"row-{n} here"} | fields for n in range(count)])


def rows(page):
    return "".join(dict.fromkeys(re.findall(r"row-(\d)", page.split("<tbody>")[-1] if "<tbody>" in page else "")))


def take_census(hub):
    Census.objects.filter(space=hub.space).update(due_at=timezone.now() - timedelta(seconds=1))
    upkeep.queue_due_jobs(hub.space)
    Job.objects.exclude(kind="census").delete()
    hub.work()


def test_a_filter_without_an_index_stops_and_offers_the_rest(hub):
    old = hub.agent.write("row-9 is old", source="letter", tags=["odd"])
    write(hub, 6)
    browser = hub.person()
    for query in ("tag=odd", 'q="is old"', "tag=odd&sort=-retrievals"):
        page = html(browser, hub, f"memories/?{query}")
        assert (rows(page), "No match so far" in page, FURTHER in page) == ("", True, True)
        page = html(browser, hub, f"memories/?{query}&whole=1")
        assert (rows(page), FURTHER in page) == ("9", False)
    assert rows(html(browser, hub, 'memories/?q="here"')) == "5432"
    for by_an_index in ("source=letter", "q=old"):
        assert rows(html(browser, hub, f"memories/?{by_an_index}")) == "9"
    hub.operator.do("quarantine", old)
    assert FURTHER not in html(browser, hub, "memories/?state=quarantined&tag=odd")


def test_the_log_is_searched_in_the_same_way(hub):
    rare, usual = hub.agent.write_all([{"text": "Rare"}, {"text": "Usual"}])
    hub.agent.serve([rare, usual], query="row-9 needle")
    for n in range(5):
        hub.agent.serve([usual], query=f"row-{n}")
    browser = hub.person()
    for scope in ("", '&scope=""'):
        assert "No match so far" in html(browser, hub, f"retrievals/?q=needle{scope}")
        assert rows(html(browser, hub, f"retrievals/?q=needle{scope}&whole=1")) == "9"
    assert "<b>1 task</b>" in html(browser, hub, f"retrievals/?memory={rare['id']}")
    assert "Count them all" in html(browser, hub, f"retrievals/?memory={usual['id']}")
    assert "<b>6 tasks</b>" in html(browser, hub, f"retrievals/?memory={usual['id']}&whole=1")


def test_a_long_queue_is_decided_at_once_only_after_it_has_been_counted(hub):
    for memory in [*write(hub, 5), hub.agent.write(POISON)]:
        hub.agent.post("/flags", memory_id=memory["id"], reason="Odd")
    browser = hub.person()
    page = html(browser, hub, "review/?group=reported")
    assert re.findall(r"(\w+) <b>([\d+]+)</b>", page) == [("injection", "1"), ("reported", "3+")]
    assert ('<span class="count">3+</span>' in page, 'name="expected"' in page) == (True, False)
    assert 'name="expected" value="5"' in html(browser, hub, "review/?group=reported&whole=1")


def test_a_wide_cascade_is_offered_only_after_it_has_been_counted(hub):
    root, browser = hub.agent.write("The root"), hub.person()
    write(hub, 9, derived_from=[root["id"]], source="forum")
    assert "3+ descendants" in html(browser, hub, f"memories/{root['id']}/")
    for path in (f"memories/{root['id']}/impact/?", "sources/impact/?source=forum"):
        assert 'name="expected"' not in html(browser, hub, path)
        assert re.search(r"uarantine 9\b", html(browser, hub, f"{path}&whole=1"))


def test_workers_count_a_large_space_and_pages_give_the_age(hub):
    stored, browser = write(hub, 5), hub.person()
    take_census(hub)
    assert "Counted " not in html(browser, hub, "")
    stored.append(hub.agent.write("The sixth"))
    take_census(hub)
    browser.post(f"/s/{hub.slug}/memories/bulk/", {"verb": "revoke", "ids": [memory["id"] for memory in stored]})
    assert re.search(r'"6 active".*Counted <time', html(browser, hub, ""), re.S)
    assert "<b>3+</b>" in html(browser, hub, "activity/")
    take_census(hub)
    assert '"6 revoked"' in html(browser, hub, "")
    assert "<b>6</b>" in html(browser, hub, "activity/")
    assert census.due(hub.space) == []


def test_a_census_holds_no_name_of_a_source(hub):
    write(hub, 6, source="forum")
    private, browser = hub.agent.write("Private", source="clinic"), hub.person()
    take_census(hub)
    assert re.findall(r"<bdi>(\w+)</bdi>", html(browser, hub, "sources/")) == ["forum", "clinic"]
    assert re.findall(r"<bdi>(\w+)</bdi>", html(browser, hub, "sources/?q=CLIN")) == ["clinic"]
    hub.admin.do("erase", private)
    assert "clinic" not in html(browser, hub, "sources/") + str(list(Census.objects.values()))


def test_a_large_datasets_preview_is_an_estimate_and_its_taint_is_kept(hub, monkeypatch):
    monkeypatch.setattr(recipes, "SAMPLE", 4)
    members, built, browser = attempts(hub, 10, 2), dataset(hub), hub.person()
    take_census(hub)
    form = {"purpose": "evaluator", "format": "chat", "label_sources": "outcome", "test_fraction": "0"}
    for query, is_estimate in (("", True), ("?whole=1", False)):
        page = browser.post(f"/s/{hub.slug}/training/datasets/preview/{query}", form).text
        assert re.findall(r'"number">(\d+)', page)[:3] == ["20", "10", "10"]
        assert ("Estimated from 6 examples" in page) == is_estimate
    hub.operator.do("quarantine", members[0])
    assert "Tainted" in html(browser, hub, f"training/datasets/{built}/?whole=1")
    take_census(hub)
    assert "Tainted" in html(browser, hub, f"training/datasets/{built}/")
    assert ">tainted<" in html(browser, hub, "training/datasets/")


def test_an_undo_that_was_cut_short_can_be_finished(hub, monkeypatch):
    dated = [{"text": f"Day {n}", "observed_at": f"2020-01-0{9 - n}T00:00:00Z"} for n in range(4)]
    ids = [memory["id"] for memory in hub.agent.write_all(dated)]
    operator = Actor("operator", Role.OPERATOR)
    revoked = rulings.rule_many(hub.space, Verb.REVOKE, ids, actor=operator).batch_id
    monkeypatch.setattr(batches, "LAST_CHANGES", 2)
    monkeypatch.setattr(rulings, "CHUNK", 2)
    with monkeypatch.context() as dying:
        dying.setattr(rulings.descent, "catch_up_after_undo", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rulings.undo(hub.space, batches.get_batch(hub.space, revoked), actor=operator)
    assert len(hub.admin.items("/memories", state="revoked")) == 2
    assert ">undone<" not in html(hub.person(), hub, "activity/")
    hub.operator.post(f"/batches/{revoked}/undo")
    assert ">undone<" in html(hub.person(), hub, "activity/")
