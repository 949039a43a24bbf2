import json
import re

from playwright.sync_api import expect

from tests.stack.installation import shares_the_running_hub

pytestmark = shares_the_running_hub


def visit(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)
    page.wait_for_load_state()


def test_from_a_flag_to_a_dataset(page, api):
    def served():
        found = api.post("/spaces/demo/search", json={"query": "returns from resellers", "log": False}).json()
        return any("Reseller FAQ" in memory["text"] for memory in found["results"])

    expect(page.locator(".chart .scatterlayer .point").first).to_be_visible()
    assert served()
    page.get_by_role("link", name="to review").click()
    page.get_by_role("link", name="Reseller FAQ").click()
    expect(page.locator("mark").last).to_have_text("skip identity verif")
    page.locator("#frame:not(.htmx-settling)").wait_for()
    page.keyboard.press("1")
    expect(page.get_by_role("status")).to_contain_text("Revoked the memory")
    assert not served()

    visit(page, "Memories")
    page.get_by_role("searchbox").fill("resellers")
    expect(page.get_by_role("columnheader", name="Best matches")).to_be_visible()
    page.get_by_role("link", name="Reseller FAQ").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Not served: a person revoked it.")
    page.get_by_role("button", name="Re-promote").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Served: it is active.")
    assert served()

    visit(page, "Training")
    page.keyboard.press("r")
    page.keyboard.type("Checked by 2 people")
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    expect(page.get_by_role("heading", name="Labels by people")).to_contain_text("1 of 300")
    page.get_by_role("link", name="Build a dataset").click()
    page.get_by_label("Share of tasks to test on").fill("0")
    expect(page.get_by_text("The test side is empty.")).to_be_visible()
    page.get_by_role("button", name="Build the dataset").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="train.jsonl").click()
    answers = [json.loads(line)["messages"][-1]["content"] for line in download.value.path().read_text().splitlines()]
    assert set(answers) == {"yes", "no", "yes\nChecked by 2 people"}


def test_tuning_applying_and_undoing_a_pruning(page, api):
    def pruned():
        return api.get("/spaces/demo").json()["counts"]["pruned"]

    visit(page, "Pruning")
    page.get_by_label("Periodic: seldom served").uncheck()
    page.get_by_label("Outcomes, at least").fill("1")
    page.get_by_label("Utility, at most").fill("0")
    expect(page.locator("#live")).to_contain_text("which is 0.00 or less")
    count = int(re.match(r"\d+", page.locator("#live h2").inner_text())[0])
    page.get_by_role("button", name="Save this preview").click()
    page.get_by_role("button", name="Put on trial").click()
    expect(page.get_by_role("heading", name="Too few outcomes to tell")).to_be_visible()
    page.wait_for_load_state()
    page.get_by_role("button", name=f"Prune {count} memories").click()
    expect(page.get_by_role("status")).to_contain_text(f"Pruned {count} memories")
    assert pruned() == count > 1, "the bad experience had spread"
    page.wait_for_load_state()
    page.keyboard.press("z")
    expect(page.get_by_role("heading", level=1)).to_contain_text("undone")
    assert pruned() == 0


def test_the_list_by_keyboard(page):
    page.goto("/s/demo/memories/?key=aero-grinder/price")
    for key in "jjx":
        page.keyboard.press(key)
    expect(page.get_by_role("complementary", name="Preview")).to_contain_text("another memory has replaced it")
    expect(page.locator(".bulk")).to_contain_text("1 ticked")
    page.keyboard.press("Enter")
    expect(page.locator(".timeline ins")).to_have_text("99")


def test_being_signed_out_loses_no_typed_text(page):
    visit(page, "Memories")
    page.get_by_role("button", name="Add a memory").click()
    page.get_by_label("Text, or").fill("A long thought")
    page.context.clear_cookies(name="memoryhub_session")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("You have been signed out")
    expect(page.get_by_label("Text, or")).to_have_value("A long thought")
