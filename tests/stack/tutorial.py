"""Following docs/tutorial.md as its reader would: its own shell commands, and its clicks in a browser."""

import json
import os
import re
import subprocess

from playwright.sync_api import expect

from tests.guides import DOCS


def follow_tutorial(installation, page, look=lambda name: None):
    """Checks what the tutorial says at each step. `look` is called where it has a picture, with the picture's name."""
    text = (DOCS / "tutorial.md").read_text(encoding="utf-8").replace("localhost:8000", installation.url)
    _, definitions, remember, report, poison, search_again = re.findall(r"(?ms)^```sh\n(.*?)^```", text)
    main, navigation = page.get_by_role("main"), page.get_by_role("navigation", name="Pages")

    page.goto(installation.link)
    page.get_by_label("Name").fill("shop")
    page.get_by_role("button", name="Add a space").click()
    page.get_by_label("The agent's name").fill("helper")
    page.get_by_role("button", name="Make a key").click()
    expect(main).to_contain_text("is shown only now")
    key = re.search(r"Bearer (mh_[\w-]+)", main.inner_text())[1]
    look("first-key")

    def run(commands):
        script = definitions.replace("mh_...", key) + commands
        printed = subprocess.check_output(["sh", "-ec", script], env=os.environ | {"no_proxy": "*"}, text=True)
        return [json.loads(line) for line in printed.splitlines()]

    def best(answer):
        return answer["results"][0]["text"]

    assert [answer["result"] for answer in run(remember)] == ["created", "created", "superseded"]
    navigation.get_by_role("link", name="Memories").click()
    page.wait_for_url("**/memories/")
    main.get_by_role("link", name="The kettle costs $65.").first.click()
    page.wait_for_url("**/memories/*/")
    expect(main).to_contain_text("59")
    look("memory")

    assert best(run(report)[0]) == "The kettle costs $65."
    written, found = run(poison)
    assert written["result"] == "held"
    assert best(found).startswith("Refunds go back")
    navigation.get_by_role("link", name="Review").click()
    page.wait_for_url("**/review/")
    expect(main.get_by_role("article")).to_contain_text("deals.example")
    look("review")

    page.keyboard.press("1")
    expect(main).to_contain_text("All done")
    assert best(run(search_again)[0]).startswith("Refunds go back")
    assert run(poison)[0]["result"] == "blocked"
