import pytest

from tests.api.test_passages import FACT, LOG, MINUTES, QUESTION, around
from tests.hub import CLIENT_VECTORS, Hub

FILLER = MINUTES * 3


def excerpt(hub, query, **options):
    return hub.agent.post("/search", query=query, **options)["results"][0]["excerpt"]


@pytest.fixture
def without_embedder():
    return Hub(embedder=CLIENT_VECTORS)


def test_a_short_memory_is_its_own_excerpt(without_embedder):
    without_embedder.agent.write(text := " ".join(MINUTES[:6]))
    assert excerpt(without_embedder, "garage") == text


@pytest.mark.parametrize(
    ("query", "mode"), [(QUESTION, "vector"), (QUESTION, "hybrid"), ("spiders", "keyword"), ("the Ilse", "hybrid")]
)
def test_the_excerpt_is_the_part_that_matched(hub, query, mode):
    hub.agent.write(text := "🙂 " + around(FACT, FILLER))
    found = excerpt(hub, query, mode=mode)
    assert FACT in found
    assert found in text
    assert len(found) <= 1000


def test_the_excerpt_answers_the_question_at_the_end_of_a_long_query(hub):
    hub.agent.write(around(FACT, FILLER))
    assert FACT in excerpt(hub, "\n".join([*LOG, QUESTION]))


@pytest.mark.parametrize(
    ("text", "query", "wanted"),
    [
        (around("Two puppies were adopted.", FILLER), "puppy", "puppies"),
        (around("The Café opens late.", FILLER), "cafe", "Café"),
        (around("Then parseUserConfig failed.", LOG * 3, "\n"), "user config", "parseUserConfig"),
        (around("It hangs beside the art.", ["The party departed from the start."] * 30), "art", "the art."),
        ("会議では予算について話し合いました。" * 60 + "倉庫の鍵は田中さんが持っています。", "倉庫の鍵", "田中"),
        ("lorem ipsum " * 300 + "zebra crossing " + "dolor sit " * 300, "zebra", "zebra crossing"),
    ],
    ids=["stem", "accent", "identifier", "inside other words", "Japanese", "one line"],
)
def test_keywords_choose_the_excerpt_where_callers_send_the_vectors(without_embedder, text, query, wanted):
    without_embedder.agent.write(text, embedding=[1, 0, 0])
    assert wanted in excerpt(without_embedder, query, embedding=[1, 0, 0])


@pytest.mark.parametrize("text", [around(FACT, FILLER), "-" * 2000], ids=["words", "no words"])
def test_the_excerpt_is_the_opening_if_no_part_matched(without_embedder, text):
    without_embedder.agent.write(text, key="minutes")
    assert excerpt(without_embedder, None, key="minutes")[:100] == text[:100]
