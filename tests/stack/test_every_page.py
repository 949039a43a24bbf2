"""What holds on all pages. The hub runs in this process, where a test can fill it, and has no worker."""

import os
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse
from playwright.sync_api import expect

from memoryhub.accounts.actions import add_user, create_sign_in_token
from memoryhub.core import paging
from memoryhub.jobs.models import Heartbeat
from tests.hub import CLIENT_VECTORS, Hub, fresh
from tests.judged import appoint, attempts, dataset, evaluator
from tests.stand_in import said
from tests.tour import AWKWARD, furnish, pages

pytestmark = pytest.mark.xdist_group("every page")

SERIOUS = """async (only) => {
    const options = { resultTypes: ["violations"], preload: false, ...(only && { runOnly: only }) };
    const { violations } = await axe.run(options);
    return violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
        .map(({ id, nodes }) => `${id} at ${nodes[0].html.slice(0, 120)}`);
}"""
# axe takes seconds over a long text, and over each repeat of what all pages share. Dialogs are opened for it.
PREPARE = """(withShared) => {
    if (!withShared) document.querySelectorAll(".sidebar, #help, .skip").forEach((shared) => shared.remove());
    document.querySelectorAll("textarea").forEach((box) => (box.value = box.value.slice(0, 40)));
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.trim().slice(0, 40) || " ";
    document.querySelectorAll("dialog").forEach((dialog) => dialog.show());
}"""
AXE = Axe().axe_script
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
WIDTHS = (390, 1920, 1280)


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


def sign_in(page, hub):
    page.goto(f"/sign-in/{create_sign_in_token(add_user(fresh('admin'), role='admin', space=hub.space))}")
    return page


def faults_of(page, name, address):
    """Set SCREENSHOTS to a folder to look at each page too."""
    assert page.goto(address).ok, name
    for chart in page.locator(".chart").all():
        chart.locator(".point").first.wait_for()
    faults = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        if page.evaluate(OVERFLOW):
            faults.append(f"overflows at {width}")
        if folder := os.environ.get("SCREENSHOTS"):
            page.wait_for_timeout(200)
            page.screenshot(path=Path(folder, f"{width}-{name}.png"), full_page=width < 1000)
    page.evaluate(AXE)
    page.evaluate(PREPARE, name == "overview")
    faults += page.evaluate(SERIOUS)
    page.emulate_media(color_scheme="dark")
    faults += page.evaluate(SERIOUS, ["color-contrast", "link-in-text-block"])  # Nothing but the colours differs.
    page.emulate_media(color_scheme="light")
    return [f"{name}: {fault}" for fault in faults]


@pytest.mark.slow
def test_empty_pages_are_accessible_and_fit(tab, hub_url, hub):
    page = tab(hub_url)
    faults = faults_of(page, "sign-in", reverse("sign-in"))
    sign_in(page, hub)
    addresses = {name: reverse(name, args=[hub.slug]) for name, has_id in pages() if not has_id and name != "source"}
    for name, address in (addresses | {name: reverse(name) for name in ("spaces", "password")}).items():
        faults += faults_of(page, f"empty-{name}", address)
    assert faults == []


@pytest.mark.slow
def test_full_pages_are_accessible_and_fit_any_text(tab, hub_url, hub, stand_in):
    page = sign_in(tab(hub_url), hub)
    addresses = furnish(hub, stand_in, 2, AWKWARD, long=True)
    assert not "\n".join(fault for name, address in addresses.items() for fault in faults_of(page, name, address))


@pytest.mark.slow
def test_a_large_spaces_figures_load_after_the_page(tab, hub_url, hub, stand_in, monkeypatch):
    monkeypatch.setattr(paging, "COUNT_LIMIT", 3)
    members, built = attempts(hub, 5, 2), dataset(hub)
    appoint(hub, evaluator(hub, stand_in), "shadow")
    stand_in.answer = lambda body: said("yes")
    hub.agent.serve([hub.agent.write("A task", kind="experience", execution="An answer", source="forum")], 1)
    hub.operator.do("quarantine", members[0])
    hub.work()
    page = sign_in(tab(hub_url), hub)
    page.goto(f"/s/{hub.slug}/")
    expect(page.locator("#totals h2")).to_have_text("Memories 11")
    expect(page.locator("#utility .point").first).to_be_visible()
    for path, figure in {
        "sources/": "forum",
        "sources/impact/?source=forum": "Quarantine 1 memory",
        "training/datasets/": "1 quarantined",
        f"training/datasets/{built}/": "Tainted.",
        "training/evaluators/": "it passed 1 of 1",
    }.items():
        page.goto(f"/s/{hub.slug}/{path}")
        expect(page.locator("main")).to_contain_text(figure)
        expect(page.locator("main")).not_to_contain_text("Counting")


def test_a_failure_is_told_plainly_and_loses_no_typed_text(tab, hub_url, hub):
    page = sign_in(tab(hub_url, tolerate="401|500|ERR_FAILED|htmx:(afterRequest|sendError)"), hub)
    page.goto(f"/s/{hub.slug}/memories/")
    page.get_by_role("button", name="Add a memory").click()
    page.get_by_label("Text, or").fill("A long thought")
    add = page.get_by_role("button", name="Add", exact=True)

    def fails_with(message):
        add.click()
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(page.get_by_label("Text, or")).to_have_value("A long thought")

    page.route("**/add/", lambda route: route.abort(), times=1)
    fails_with("The hub cannot be reached")
    page.route("**/add/", lambda route: route.fulfill(status=500, content_type="text/html", body="<h1>"), times=1)
    fails_with("The hub could not do that")
    page.context.clear_cookies(name="memoryhub_session")
    fails_with("You have been signed out")
    sign_in(page.context.new_page(), hub)
    add.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Served: it is active.")
    assert hub.agent.texts("thought") == ["A long thought"]


@pytest.mark.slow
def test_a_dead_worker_is_told_plainly_and_its_job_waits(tab, hub_url, hub):
    Heartbeat.objects.all().delete()
    hub.agent.write("A task", kind="experience", execution="An answer", verdict=True)
    page = sign_in(tab(hub_url), hub)
    page.goto(f"/s/{hub.slug}/training/datasets/")
    page.get_by_text("Filters and rubric").click()
    page.get_by_label("Rubric, for").fill("A rubric that took an hour to write")
    page.get_by_role("button", name="Build the dataset").click()
    expect(page.get_by_text("It will start when a worker is back")).to_be_visible()
    expect(page.get_by_text("No worker is running")).to_be_visible()
    hub.work()
    expect(page.locator(".text")).to_have_text("A rubric that took an hour to write")
