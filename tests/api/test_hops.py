"""A search with hops follows what one memory adds to the question on to the next."""

import pytest

from tests.hub import Hub

ASKED = "Where was the spouse of the author of Salt Harbour born?"
CHAIN = [
    "The author of Salt Harbour is Ines Varga.",
    "Ines Varga is married to Paulo Reis.",
    "Paulo Reis grew up in Faro, where his mother had him in 1961.",
]
OTHERS = [
    *(
        f"{name} was born in {town}."
        for name, town in [("Kit Adair", "Cork"), ("Mo Chen", "Perth"), ("Al Roy", "Nice")]
    ),
    *(f"The author of {book} is {name}." for book, name in [("Winter Harbour", "Jo Finch"), ("Red Salt", "Eva Lund")]),
    *(f"The spouse of {name} is {spouse}." for name, spouse in [("Bo Dahl", "Li Wu"), ("Ty Okoro", "Su Park")]),
]


@pytest.fixture
def chain(hub):
    written = hub.agent.write_all([{"text": text, "tags": ["books"] * ("Faro" not in text)} for text in CHAIN + OTHERS])
    hub.work()
    return written[: len(CHAIN)]


def found(hub, **options):
    results = hub.agent.post("/search", query=ASKED, **{"k": 5, "hops": 2} | options)["results"]
    return {result["text"]: result for result in results}


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_each_hop_adds_the_next_fact(hub, chain, mode):
    assert CHAIN[2] not in found(hub, hops=0, mode=mode)
    assert CHAIN[2] not in found(hub, hops=1, mode=mode)
    results = found(hub, min_relevance=0.5, mode=mode)
    assert [results[text]["via"] for text in CHAIN] == [None, chain[0]["id"], chain[1]["id"]]
    assert len(results) <= 5


def test_the_log_and_its_page_have_the_hops(hub, chain):
    assert chain[2]["id"] in [result["id"] for result in found(hub).values()]
    [logged] = hub.admin.items("/retrievals")
    assert chain[2]["id"] in logged["served"]
    assert "Reached by a hop" in hub.person().get(f"/s/{hub.slug}/retrievals/{logged['id']}/").text


def test_a_revoked_memory_leads_nowhere(hub, chain):
    hub.operator.do("revoke", chain[1])
    assert found(hub, hops=3).keys().isdisjoint(CHAIN[1:])


def test_hops_keep_to_the_filters(hub, chain):
    assert found(hub, tags=["books"]).keys() >= set(CHAIN[:2])
    assert CHAIN[2] not in found(hub, tags=["books"])
    assert found(hub, ids=[chain[0]["id"], chain[2]["id"]])[CHAIN[2]]["via"] is None


def test_hops_keep_to_the_scopes(hub):
    hub.agent.write_all([{"text": text, "scope": scope} for text, scope in zip(CHAIN, "aab", strict=True)])
    hub.work()
    assert list(found(hub, scope="a")) == CHAIN[:2]
    assert found(hub, scope=["a", "b"])[CHAIN[2]]["via"]


def test_hops_keep_to_a_trial():
    hub = Hub(pruning={"rules": {"history": {"n": 1, "beta": 0}}, "kinds": ["fact"]})
    hub.agent.serve(hub.agent.write_all([{"text": text} for text in CHAIN + OTHERS])[1:2], 0)
    hub.operator.post(f"/prunings/{hub.job('/prunings')['pruning_id']}/trial")
    reached = {len(found(hub, task_id=str(task)).keys() & set(CHAIN)) for task in range(16)}
    assert reached == {1, 3}


def test_an_outdated_fact_is_not_followed(hub, chain):
    hub.agent.write("The author of Salt Harbour is Mo Chen.")
    results = found(hub)
    assert results["Mo Chen was born in Perth."]["via"]
    assert CHAIN[2] not in results
