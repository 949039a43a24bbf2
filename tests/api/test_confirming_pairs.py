"""Confirming conflicts: in any order, in bulk, and never over a pin or more trust by accident."""

from itertools import permutations

import pytest

from memoryhub.review.findings import Finding
from memoryhub.review.flags import raise_flags
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.test_pages import html
from tests.pages.test_review import field

OLD, NEW = "The mayor of Ashford is Ada Novak.", "The mayor of Ashford is Bruno Osei."


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def flag(hub, *pairs):
    """Flags exactly these pairs, which a detector would not do on demand."""
    found = [(older["id"], Finding("conflict", 0.9, "Odd.", other_id=newer["id"])) for older, newer in pairs]
    raise_flags(hub.space, found)


def served(hub):
    return [memory["text"] for memory in hub.agent.items("/memories")]


def confirm_group(hub):
    browser = hub.person()
    shown_at = field(html(browser, hub, "review/?group=conflict"), "shown_at")
    form = {"choice": "confirm", "group": "conflict", "shown_at": shown_at}
    return browser.post(f"/s/{hub.slug}/review/bulk/", form, follow=True).text


@pytest.fixture
def versions(hub):
    return hub.agent.write_all([{"text": text} for text in ("Alpha", "Bravo", "Charlie")])


def test_a_chain_of_three_is_confirmed_in_any_order_and_as_a_group(hub, versions):
    a, b, c = versions
    flag(hub, (a, b), (a, c), (b, c))
    for order in permutations(hub.flags()):
        decisions = [hub.operator.post(f"/flags/{each['id']}/confirm") for each in order]
        assert served(hub) == ["Charlie"]
        for decision in reversed(decisions):
            hub.operator.undo(decision)
    assert "Revoked 2 memories." in confirm_group(hub)
    assert served(hub) == ["Charlie"]
    hub.operator.undo(hub.last_batch(a))
    assert served(hub) == ["Alpha", "Bravo", "Charlie"]


def test_a_ring_of_conflicts_leaves_one_served(hub, versions):
    a, b, c = versions
    flag(hub, (a, b), (b, c), (c, a))
    confirm_group(hub)
    [left] = hub.flags(status="open")
    hub.operator.refused(f"/flags/{left['id']}/confirm", 409)
    assert served(hub) == ["Charlie"]


@pytest.mark.parametrize("why", ["pinned", "more trusted"])
def test_a_protected_memory_is_replaced_only_by_overruling(hub, why):
    older = hub.key("agent", "trusted" if why == "more trusted" else "standard").write(OLD)
    if why == "pinned":
        hub.operator.do("pin", older)
    hub.agent.write(NEW)
    hub.job("/scans")
    confirm = f"/flags/{hub.flags()[0]['id']}/confirm"
    assert f"is {why}" in hub.operator.refused(confirm, 409)
    assert "Left 1 pinned or more trusted" in confirm_group(hub)
    browser, decide = hub.person(), f"/s/{hub.slug}/review/{older['id']}/"
    assert 'data-key="1"' not in html(browser, hub, "review/")
    assert "Nothing was changed" in browser.post(decide, {"choice": "confirm"}, follow=True).text
    assert served(hub) == [OLD, NEW]
    browser.post(decide, {"choice": "confirm", "overrule": "confirm"})
    assert served(hub) == [NEW]
    hub.operator.undo(hub.last_batch(older))
    hub.operator.post(confirm, overrule=True)
    assert served(hub) == [NEW]


def test_in_bulk_a_trusted_memory_gives_way_only_to_an_equal(hub):
    trusted = hub.key("agent", "trusted")
    older, rumour, newer = trusted.write("Alpha"), hub.agent.write("Bravo"), trusted.write("Charlie")
    flag(hub, (older, rumour), (older, newer))
    confirm_group(hub)
    assert hub.read(older)["superseded_by"] == newer["id"]
