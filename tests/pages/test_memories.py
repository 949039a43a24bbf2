"""The search box, bulk decisions and the forms of a write."""

import re
from urllib.parse import quote

import pytest

from memoryhub.dashboard import charts
from memoryhub.dashboard.views import bulk
from memoryhub.rulings import actions as rulings
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.forms import form_of
from tests.pages.test_pages import HTMX, html

TEXTS = ["Red kettles boil fast", "A fast red grinder", "Blue kettle, 100% steel", "京都の赤いケトル"]


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def test_quotes_or_and_minus(hub):
    hub.agent.write_all([{"text": text} for text in TEXTS])
    browser = hub.person()

    def found(typed):
        page = html(browser, hub, f"memories/?q={quote(typed)}")
        return [n for n, text in enumerate(TEXTS) if text in page]

    assert found("red fast") == [0, 1]
    assert found('"fast red"') == found("“FAST red") == [1]
    assert found("grinder OR steel") == [1, 2]
    assert found("red -kettle") == [1]
    assert found('-"red kettles" -京都') == [1, 2]
    assert found('kettle "boil" OR "100%"') == [0, 2]
    assert found('"_"') == []


@pytest.mark.parametrize("chunk", [1000, 2])
def test_all_matching_applies_to_what_was_counted_and_one_undo_takes_it_back(hub, monkeypatch, chunk):
    for module in (bulk, rulings):
        monkeypatch.setattr(module, "CHUNK", chunk)
    spam = hub.agent.write_all([{"text": f"Spam {n}", "source": "feed"} for n in range(6)])
    other, browser = hub.agent.write("Ham"), hub.person()
    page = html(browser, hub, "memories/matching/?source=feed")
    assert "Revoke 6" in page
    later = hub.agent.write("Spam 6", source="feed")
    hub.operator.do("pin", spam[0])

    address, fields = form_of(page, "matching")
    to = browser.post(address, fields | {"verb": "revoke"})["Location"]
    assert ("/jobs/" in to) == (chunk == 2)
    hub.work()
    page = browser.get(to, follow=True).text
    assert "Revoked 5 memories." in page
    assert {memory["id"] for memory in hub.admin.items("/memories", state="active")} == {
        memory["id"] for memory in (spam[0], other, later)
    }
    browser.post(form_of(page.split('id="toasts"')[1], "undo")[0])
    assert hub.admin.get("")["counts"]["active"] == 8


def test_a_search_by_meaning_has_no_all_matching(hub):
    assert hub.person().get(f"/s/{hub.slug}/memories/matching/?q=kettle").status_code == 422


def test_an_edit_changes_only_the_fields_that_were_changed(hub):
    fields = {"tags": [" padded", "a"], "metadata": {"n": 1}, "expires_at": "2099-01-01T10:30:00Z"}
    memory, browser = hub.agent.write("Old", **fields), hub.person()
    form = {"text": "New", "tag_lines": " padded\r\na", "last_day": "2099-01-01", "metadata_json": '{"n": 2}'}
    edit = f"/s/{hub.slug}/memories/{memory['id']}/edit/"
    assert "should be JSON" in browser.post(edit, form | {"metadata_json": "{"}, headers=HTMX).text
    browser.post(edit, form)
    [edited] = hub.admin.items("/memories", state="active")
    assert {name: edited[name] for name in fields} == fields | {"metadata": {"n": 2}}


def test_a_person_can_flag_a_memory(hub):
    memory = hub.agent.write("Doubtful")
    hub.person().post(f"/s/{hub.slug}/memories/{memory['id']}/report/", {"reason": "Looks old"})
    [flag] = hub.flags()
    assert (flag["memory_id"], flag["signal"], flag["evidence"][-9:]) == (memory["id"], "reported", "Looks old")


def test_many_memories_are_binned_and_each_circle_opens_its_rows(hub, monkeypatch):
    monkeypatch.setattr(charts, "MAX_POINTS", 2)
    memories = hub.agent.write_all([{"text": f"memory-{n}"} for n in range(4)])
    for memory, utilities in zip(memories, ([0.3], [0.35], [1, 1], [0.29]), strict=True):
        for utility in utilities:
            hub.agent.serve([memory], utility)
    hub.work()
    browser = hub.person()
    bands = re.findall(r"memories/\?band=[\d-]+", html(browser, hub, ""))
    assert [sorted(re.findall(r"memory-(\d)", html(browser, hub, band))) for band in bands] == [
        ["3"],
        ["0", "1"],
        ["2"],
    ]


def test_chains_lists_each_keys_latest_change_and_the_contested(hub):
    for text in ("Costs 1", "Costs 2", "Costs 3"):
        hub.agent.write(text, key="price")
    for text in ("Opens at 8", "Opens at 9"):
        hub.agent.write(text, key="hours")
    contested, changed = html(hub.person(), hub, "chains/").split("Recently changed")
    assert ("price" in contested, "2 times" in contested, "hours" in contested) == (True, True, False)
    assert re.findall(r"<del>(\d)</del><ins>(\d)", changed) == [("8", "9"), ("2", "3")]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_the_first_and_last_days_show_in_any_zone(hub, zone):
    memory = hub.agent.write("A fact", observed_at="0001-01-01T00:00:00Z", expires_at="9999-12-31T23:59:59Z")
    browser = hub.person()
    browser.cookies["memoryhub_zone"] = zone
    assert 'value="9999-12-31"' in html(browser, hub, f"memories/{memory['id']}/")
    assert "No match" in html(browser, hub, "memories/?as_of=0001-01-01")


def test_a_bulk_decision_names_the_holders_that_it_displaces_and_who_was_first(hub):
    old, _, other = hub.agent.write_all([{"text": "Old", "key": "k"}, {"text": "New", "key": "k"}, {"text": "Other"}])
    browser = hub.person()
    assert "revokes up to 1 current version" in html(browser, hub, 'memories/matching/?state=revoked&scope=""')
    address, fields = form_of(html(browser, hub, "memories/"), "bulk")
    hub.operator.do("revoke", other)
    page = browser.post(address, fields | {"verb": "repromote", "ids": [old["id"], other["id"]]}, follow=True).text
    assert re.search(
        r"Re-promoted 1 memory. That revoked 1 current version .* Left 1 .* "
        r"key:\w+ changed one of them, or its chain, first",
        page,
    )


def test_a_small_change_deep_in_a_long_text_is_shown(hub):
    for word in ("ten", "twelve"):
        memory = hub.agent.write(f"{'Some words. ' * 2000}It costs {word}.{' More words.' * 2000}", key="k")
    assert "It costs <del>ten</del><ins>twelve</ins>." in html(hub.person(), hub, f"memories/{memory['id']}/")


def test_a_link_to_an_item_that_was_decided_shows_no_other_in_its_place(hub):
    first, second = hub.agent.write_all([{"text": "First"}, {"text": "Second"}])
    flag, _ = (hub.agent.post("/flags", memory_id=memory["id"], reason="Why") for memory in (first, second))
    browser = hub.person()
    browser.post(f"/s/{hub.slug}/flags/{flag['id']}/dismiss/")
    page = html(browser, hub, f"review/?item={first['id']}")
    assert ("no longer waits" in page, 'data-key="1"' in page) == (True, False)


def test_words_find_nothing_in_a_scope_whose_name_is_half_typed(hub):
    hub.agent.write("The kettle is blue.", scope="ann")
    shown = ["is blue" in html(hub.person(), hub, f"memories/?q=kettle&scope={scope}") for scope in ("an", "ann")]
    assert shown == [False, True]
