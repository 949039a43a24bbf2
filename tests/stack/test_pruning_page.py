"""The pruning page in a browser, where htmx decides what is sent and what is shown."""

import pytest
from playwright.sync_api import expect

from tests.hub import CLIENT_VECTORS, Hub
from tests.stack.test_every_page import sign_in

pytestmark = pytest.mark.xdist_group("every page")


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


@pytest.fixture
def page(tab, hub_url, hub):
    hub.agent.write("Refund the order.", kind="experience")
    page = sign_in(tab(hub_url), hub)
    page.goto(f"/s/{hub.slug}/pruning/")
    return page


def test_a_number_out_of_range_is_reported_until_it_is_corrected(page):
    page.locator('[name="history.beta"]').fill("2")
    expect(page.locator("#live")).to_contain_text("should be 1 or less")
    page.locator('[name="history.beta"]').fill("0.2")
    expect(page.locator("#live")).to_contain_text("0 of 1 memory would go")


def test_automatic_pruning_starts_after_a_yes(page, hub):
    page.get_by_label("Prune without asking").check()
    page.get_by_role("button", name="Save with these rules").click()
    expect(page.locator("#schedule")).to_contain_text("Nothing is saved yet")
    assert not hub.space.policy.pruning.auto

    page.get_by_role("button", name="Yes, prune automatically").click()
    expect(page.locator("#schedule")).to_contain_text("Next run")
    assert hub.space.policy.pruning.auto
