from datetime import timedelta

import pytest

from memoryhub.core import clock
from tests.hub import CLIENT_VECTORS, POISON, Hub

NOTES = [
    {"text": "Ann has allergies to peanuts and shellfish.", "key": "ann/diet"},
    {"text": "The quarterly invoices are sent on Fridays.", "tags": ["accounting"]},
    {"text": "Bella is booked in for the third of May.", "tags": ["veterinarian"]},
    {"text": "Deployments to the cluster need two approvals.", "key": "0b7c6a52-91f4-4e0a-8d35-7f1c2b9e4a60"},
    {"text": "田中さんは東京都に住んでいて、コーヒーと猫が好きです。", "tags": ["住所"]},
    {"text": "会議は大阪で開かれます。"},
]


def keywords(caller, text, **fields):
    return [item["keyword"] for item in caller.post("/keywords", text=text, **fields)["items"]]


@pytest.fixture(scope="module")
def by_spelling():
    hub = Hub(embedder=CLIENT_VECTORS)
    hub.agent.write_all(NOTES)
    return hub


def test_a_text_brings_to_mind_keywords_that_it_does_not_spell(hub):
    hub.agent.write_all(NOTES)
    assert keywords(hub.agent, "My dog should see a doctor")[0] == "veterinarian"  # Before any worker has run.
    hub.work()
    found = hub.agent.post("/keywords", text="Is there seafood in it? And who pays the bills?")["items"]
    assert {"shellfish", "invoices"} <= {item["keyword"] for item in found[:5]}
    assert [item["score"] for item in found] == sorted((item["score"] for item in found), reverse=True)
    assert "大阪" not in keywords(hub.agent, "東京")  # The default model would call any two Japanese words close.
    assert hub.operator.items("/retrievals") == []


@pytest.mark.parametrize(
    ("text", "first", "beside"),
    [
        ("any allergy?", "allergies", "peanuts"),
        ("shellf", "shellfish", "ann/diet"),
        ("invioces", "invoices", "accounting"),
        ("veterin", "veterinarian", "Bella"),
        ("her diet", "ann/diet", "peanuts"),
        ("東京の天気はどうですか", "東京都", "コーヒー"),
        ("猫を飼いたい", "猫", "住所"),
        ("ｺｰﾋ", "コーヒー", "田中"),
    ],
)
def test_without_an_embedder_spelling_finds_whole_words_and_their_company(by_spelling, text, first, beside):
    found = keywords(by_spelling.agent, text)
    assert (found[0], beside in found, "cluster" in found) == (first, True, False)


def test_grammar_and_ids_are_not_keywords(by_spelling):
    assert set(keywords(by_spelling.agent, "cluster")) == {"cluster", "Deployments", "need", "two", "approvals"}
    assert [keywords(by_spelling.agent, text) for text in ("?!", "%_\\", "the", "zebra " * 40_000)] == [[]] * 4
    assert by_spelling.agent.refused("/keywords", 422, text=" ") == "text: is blank"


def test_keywords_come_only_from_what_is_served_in_the_scopes_asked(hub):
    soon = clock.now() + timedelta(hours=1)
    hub.agent.write("Otters swim.", scope="other", tags=["otter-elsewhere"])
    hub.operator.do("revoke", hub.agent.write("Otters juggle.", tags=["otter-revoked"]))
    hub.agent.write(f"Otters. {POISON}", tags=["otter-quarantined"])
    hub.agent.write("Otters yodel.", tags=["otter-expired"], expires_at=soon.isoformat())
    assert "otter-expired" in keywords(hub.agent, "otter")
    with clock.set_to(soon):
        assert keywords(hub.agent, "otter") == []
        assert set(keywords(hub.agent, "otter", scope=["other", "nobody"])) == {"Otters", "swim", "otter-elsewhere"}


def test_an_outage_leaves_spelling(stand_in):
    hub = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "down"})
    hub.agent.write_all(NOTES)
    assert keywords(hub.agent, "peanut", limit=1) == ["peanuts"]
    assert len(stand_in.requests) == 1


def test_the_search_box_suggests_keywords_that_lead_to_their_memories(by_spelling):
    browser, page = by_spelling.person("viewer"), f"/s/{by_spelling.slug}/memories/"
    assert 'id="suggestions"' in browser.get(page, {"q": "invoices"}).text
    shown = browser.get(page, {"q": "invoices"}, headers={"HX-Request": "true", "HX-Target": "suggestions"}).text
    assert ("?q=quarterly" in shown, "?tag=accounting" in shown, "?q=invoices" in shown) == (True, True, False)
    tagged = browser.get(page, {"tag": "accounting"}).text
    assert ("quarterly" in tagged, "peanuts" in tagged) == (True, False)
