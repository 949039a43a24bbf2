"""Bulk decisions, cascades and sources, as the dashboard's forms send them."""

import re

import pytest

from memoryhub.dashboard.views import merge as merge_view
from tests.hub import CLIENT_VECTORS, POISON, Hub
from tests.pages.test_pages import html


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def field(page, name):
    return re.search(rf'name="{name}" value="(.*?)"', page)[1]


def report(hub, text):
    memory = hub.agent.write(text)
    hub.agent.post("/flags", memory_id=memory["id"], reason="Odd")
    return memory


def test_the_queue_groups_like_items_with_the_riskiest_first(hub):
    hub.operator.do("quarantine", hub.agent.write("Held"))
    report(hub, "Reported")
    hub.agent.write(POISON)
    hub.operator.do("revoke", report(hub, "Dealt with"))
    page = html(hub.person(), hub, "review/")
    assert re.findall(r'<h2 class="label">(.*?)</h2>', page) == ["Prompt injection", "Reported", "Waiting for approval"]
    assert "Dealt with" not in page


def test_all_of_a_group_means_those_that_were_counted(hub):
    counted, browser = [report(hub, "One"), report(hub, "Two")], hub.person()
    poison, shown_at = hub.agent.write(POISON), field(html(browser, hub, "review/?group=reported"), "shown_at")
    later = report(hub, "Three")
    browser.post(f"/s/{hub.slug}/review/bulk/", {"choice": "confirm", "group": "reported", "shown_at": shown_at})
    assert [hub.read(m)["state"] for m in (*counted, later, poison)] == ["revoked", "revoked", "active", "quarantined"]
    hub.operator.undo(hub.last_batch(counted[0]))
    browser.post(f"/s/{hub.slug}/review/bulk/", {"choice": "keep", "ids": [poison["id"], later["id"]]})
    assert {flag["memory_id"] for flag in hub.flags(status="open")} == {memory["id"] for memory in counted}
    assert hub.standing(poison) == "active"


def test_a_cascade_applies_to_exactly_the_set_that_was_shown(hub):
    root, browser = report(hub, "Root"), hub.person()
    first = hub.agent.write("First", derived_from=[root["id"]])
    assert "Grandchildren" not in html(browser, hub, f"memories/{root['id']}/")
    form = {"verb": "revoke", "expected": field(html(browser, hub, f"memories/{root['id']}/impact/"), "expected")}
    second = hub.agent.write("Second", derived_from=[first["id"]])
    assert "Grandchildren" in html(browser, hub, f"memories/{root['id']}/")
    url = f"/s/{hub.slug}/memories/{root['id']}/cascade/"
    assert "Nothing was changed" in browser.post(url, form, follow=True).content.decode()
    assert "quarantined 2 descendants" in browser.post(url, form | {"and_newer": "on"}, follow=True).content.decode()
    assert (hub.standing(second), hub.flags()[0]["status"]) == ("quarantined", "confirmed")
    assert "under embargo" in html(browser, hub, "review/?group=embargo")


def test_a_source_is_quarantined_from_its_page(hub):
    memory, browser = hub.agent.write("A fact", source="https://a.example/?x=1&y"), hub.person()
    link = re.search(r'href="/s/[^/]*/(sources/impact/.*?)"', html(browser, hub, "sources/"))[1]
    assert "0 memories" in html(browser, hub, f"{link}&since=2999-01-01T00:00")
    form = {"source": memory["source"], "expected": field(html(browser, hub, link), "expected")}
    browser.post(f"/s/{hub.slug}/sources/quarantine/", form)
    assert hub.standing(memory) == "quarantined"


def test_a_time_at_the_edge_of_the_calendar_is_refused_or_read(hub):
    browser, url = hub.person(), f"/s/{hub.slug}/sources/impact/"
    asked = {"0001-01-01T00:00+14:00": 422, "9999-12-31T23:59-23:00": 422, "2026-01-01T00:00+23:59": 200}
    assert {since: browser.get(url, {"source": "a", "since": since}).status_code for since in asked} == asked


def test_a_decision_settles_only_the_flags_that_were_shown(hub):
    memory, browser = hub.agent.write(POISON), hub.person()
    page = html(browser, hub, "review/")
    late = hub.agent.post("/flags", memory_id=memory["id"], reason="Worse than it looks")
    ticked = {"choice": "keep", "ticked": "1", "ids": [memory["id"]], "shown_at": field(page, "shown_at")}
    assert "Kept 0 memories" in browser.post(f"/s/{hub.slug}/review/bulk/", ticked, follow=True).text
    url = f"/s/{hub.slug}/review/{memory['id']}/"
    form = {"choice": "keep", "seen": field(page, "seen"), "flags": field(page, "flags")}
    browser.post(url, form)
    assert (hub.standing(memory), [flag["id"] for flag in hub.flags(status="open")]) == ("quarantined", [late["id"]])
    assert "a flag that you have not seen" in browser.post(url, form, follow=True).text
    browser.post(url, form | {"flags": late["id"]})
    assert (hub.standing(memory), hub.flags(status="open")) == ("active", [])


def test_revoking_both_of_a_pair_leaves_the_older_and_does_not_count_it(hub):
    older = hub.agent.write("The mayor of Ashford is Ada Novak.")
    newer = report(hub, "The mayor of Ashford is Bruno Osei.")
    hub.job("/scans")
    form = {"choice": "confirm", "ids": [older["id"], newer["id"]]}
    assert "Revoked 1 memory." in hub.person().post(f"/s/{hub.slug}/review/bulk/", form, follow=True).text
    assert (hub.standing(older), hub.flags(signal="conflict")[0]["status"]) == ("active", "open")


def test_the_queue_puts_first_what_is_served_most_whatever_its_group(hub):
    hub.agent.write(POISON)
    _, once, thrice = (report(hub, text) for text in ("Never", "Once", "Thrice"))
    held, browser = hub.agent.write("Twice"), hub.person()
    for served in ([thrice], [thrice, held], [thrice, held, once]):
        hub.agent.serve(served)
    hub.work()
    hub.operator.do("quarantine", held)

    def listed(query):
        return re.findall(r'class="lines two" dir="auto"><bdi>(\w+)', html(browser, hub, f"review/{query}"))

    assert listed("") == ["Thrice", "Twice", "Once", "Ignore", "Never"]
    assert listed("?group=reported") == ["Thrice", "Once", "Never"]
    assert listed("?group=approval") == ["Twice"]
    assert "Served 3 times" in html(browser, hub, "review/")


def test_an_outdated_memory_says_so_and_links_the_newer_until_the_flag_is_dismissed(hub):
    older, newer = (hub.agent.write(f"The mayor of Ashford is {name}.") for name in ("Ada Novak", "Bruno Osei"))
    hub.job("/scans")
    browser, paths = hub.person(), ("review/", f"memories/{older['id']}/")
    for path in paths:
        assert newer["id"] in html(browser, hub, path).split("It is outdated")[1].split("</div>")[0]
    hub.operator.post(f"/flags/{hub.flags()[0]['id']}/dismiss")
    assert "It is outdated" not in html(browser, hub, paths[1])


def test_a_large_group_is_merged_as_it_was_shown_unless_a_member_has_changed(hub, monkeypatch):
    monkeypatch.setattr(merge_view, "LISTED", 2)
    first, *_ = hub.agent.write_all([{"text": f"The lift is slow{end}"} for end in ("", ".", "!", "!!")])
    hub.job("/scans")
    browser, colleague = hub.person(), hub.person()
    link = re.search(r'href="/s/[^/]*/(review/merge/\?.*?)"', html(browser, hub, "review/"))[1]

    def form():
        page = html(browser, hub, link)
        hidden = {name: field(page, name) for name in ("shown_at", "item", "unlisted", "csrfmiddlewaretoken")}
        return hidden | {"ids": re.findall(r'name="ids" value="(.*?)"', page), "text": "The lift is very slow."}

    stale, url = form(), f"/s/{hub.slug}/review/merge/apply/"
    colleague.post(f"/s/{hub.slug}/memories/{first['id']}/rule/", {"verb": "pin"})
    assert f"{colleague.name} changed one of these" in browser.post(url, stale).text
    current = form()
    hub.agent.write("The lift is slow...")
    assert "Merged 4 memories into the one that you wrote." in browser.post(url, current, follow=True).text
    assert browser.post(url, current).status_code == 302
    assert [memory["text"] for memory in hub.agent.items("/memories")] == ["The lift is slow...", current["text"]]
