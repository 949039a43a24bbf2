"""Relevance means the same in every search, so that "nothing relevant" can be an answer."""

import numpy as np
import pytest

from memoryhub.index.embedders import local
from memoryhub.spaces.policy import DEFAULT_MODEL
from tests.hub import Hub

BOILER = "The boiler is serviced every October."
NOTES = [
    BOILER,
    "Omar plays the trumpet in a brass band.",
    "Receipts are scanned into the shared drive.",
    "The dog gets two walks a day.",
    "Omar's daughter studies law in Ghent.",
    "Pull requests need one approval.",
    "The spare key hangs in the hall cupboard.",
    "Omar cannot stand coriander.",
    "Backups are kept for ninety days.",
    "The train to work leaves at 7:42.",
]
UNRELATED = ["What is the tallest mountain in Africa?", "great, thank you", "Explain how rainbows form."]
PARAPHRASE = "When does the heating get its maintenance?"


def filled(hub, **fields):
    hub.agent.write_all([{"text": text} | {name: make(text) for name, make in fields.items()} for text in NOTES])
    hub.work()
    return hub


def crowded(text):
    """The default model's vector, as a model would give it whose vectors all lie close together, like e5's."""
    return (local.embed(DEFAULT_MODEL, [text])[0] + 2 / np.sqrt(384)).tolist()


@pytest.fixture(scope="module")
def notes():
    return filled(Hub())


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
def test_an_unrelated_question_gets_nothing(notes, mode):
    assert [notes.agent.texts(query, mode=mode, min_relevance=0.5) for query in UNRELATED] == [[], [], []]


def test_a_search_is_full_unless_it_asks_for_relevance(notes):
    assert len(notes.agent.texts(UNRELATED[0], k=7)) == 7


def test_a_paraphrase_is_related(notes):
    assert notes.agent.texts(PARAPHRASE, min_relevance=0.5) == [BOILER]


def test_words_alone_can_be_related(notes):
    assert notes.agent.texts("When is the boiler due?", mode="keyword", min_relevance=0.5) == [BOILER]


def test_relevance_does_not_depend_on_the_other_memories_or_the_mode(notes, hub):
    hub.agent.write(BOILER)
    first = [
        each.agent.post("/search", query="boiler repairs", mode=mode)["results"][0]
        for each, mode in [(notes, "hybrid"), (notes, "vector"), (hub, "hybrid")]
    ]
    assert [result["relevance"] for result in first] == pytest.approx([first[0]["relevance"]] * 3, abs=0.005)


def test_a_memory_about_someone_else_is_less_relevant(notes):
    about_omar, about_lena = (
        notes.agent.post("/search", query=f"Which subject did {name} choose?", mode="vector")["results"][0]
        for name in ("Omar", "Lena")
    )
    assert about_omar["relevance"] > 0.5 > about_lena["relevance"]


def test_only_what_is_served_is_logged(notes):
    answer = notes.agent.post("/search", query=PARAPHRASE, min_relevance=0.5)
    [logged] = [each for each in notes.admin.items("/retrievals") if each["id"] == answer["retrieval_id"]]
    assert logged["served"] == [answer["results"][0]["id"]]


def test_the_default_model_is_not_trusted_with_a_script_that_it_cannot_read(hub):
    hub.agent.write("Ключи от дачи лежат у соседки.")
    assert hub.agent.texts("Сколько стоит билет на самолёт?", min_relevance=0.5) == []
    assert hub.agent.texts("Где ключи?", min_relevance=0.5) == ["Ключи от дачи лежат у соседки."]


def test_another_embedders_cosines_are_put_on_the_same_scale(stand_in):
    stand_in.answer = lambda body: (
        200,
        {"data": [{"index": n, "embedding": crowded(text)} for n, text in enumerate(body["input"])]},
    )
    hub = filled(Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "crowded"}))
    assert hub.agent.post("/search", query=UNRELATED[0], mode="vector")["results"][0]["score"] > 0.7
    assert hub.agent.texts(UNRELATED[0], min_relevance=0.5) == []
    assert hub.agent.texts(PARAPHRASE, min_relevance=0.5) == [BOILER]


def test_so_are_those_of_callers_vectors():
    hub = filled(Hub(embedder={"kind": "client", "dimensions": 384}), embedding=crowded)
    assert hub.agent.texts(embedding=crowded(UNRELATED[0]), min_relevance=0.5) == []
    assert BOILER in hub.agent.texts(embedding=crowded(PARAPHRASE), min_relevance=0.5)


@pytest.mark.parametrize(
    "option", [{"min_relevance": 50}, {"hops": 4}, {"timezone": "Mars/Olympus"}, {"now": "2026-03-04T10:00:00"}]
)
def test_a_bad_option_is_refused_by_name(notes, option):
    assert next(iter(option)) in notes.agent.refused("/search", 422, query="boiler", **option)
