"""What a prompt shows of a memory that is too long for it."""

import json

from memoryhub_client import Hub
from tests.api.test_passages import FACT, MINUTES, QUESTION, around


def shown(hub, hub_url, **options):
    with Hub(hub_url, hub.agent.token) as agent:
        return json.loads(agent.recall(QUESTION, **options).splitlines()[2])["text"]


def test_recall_shows_the_part_that_matched_and_marks_it(hub, hub_url):
    hub.agent.write(text := " ".join([*MINUTES * 2, FACT, *MINUTES]))
    part = shown(hub, hub_url)
    assert FACT in part
    assert part[0] == part[-1] == "…"
    assert part[1:-1] in text


def test_recall_shows_all_of_a_text_that_fits(hub, hub_url):
    hub.agent.write(text := around(FACT))
    assert shown(hub, hub_url, max_length=len(text)) == text
