"""Erasing a scope takes the whole of its tasks, and never passes over a sub-scope or a mistyped name in silence."""

import pytest

from tests.api.test_erasure import erase_scope
from tests.exports.spaces import exported
from tests.hub import CLIENT_VECTORS, Hub, fresh, problem
from tests.traces import tables_with


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def mark():
    return f"{fresh('xqvz')}x".replace("-", "")


def search(hub, query, **fields):
    return hub.agent.post("/search", query=query, **fields)["retrieval_id"]


def test_the_search_of_a_shared_scope_goes_with_the_rest_of_its_task(hub, mark):
    hub.agent.write("Refunds take a week.")
    search(hub, f"Refunds for {mark}", scope="kim", task_id=f"ticket {mark}")
    search(hub, f"Refunds for {mark}", task_id=f"ticket {mark}", tags=[mark])
    search(hub, "Refunds for someone else", task_id="another ticket")
    lesson = hub.agent.write("Be patient.", task_id=f"ticket {mark}")

    receipt = erase_scope(hub, "kim")
    assert tables_with(mark) == set()
    assert mark.encode() not in exported(hub)
    assert [row["query"] for row in hub.admin.items("/retrievals") if row["query"]] == ["Refunds for someone else"]
    assert receipt["retrievals"] == 2
    assert receipt["descendants"] == [lesson["id"]]


@pytest.mark.parametrize("memory_first", [False, True])
@pytest.mark.parametrize("cites", ["task_id", "retrieval_id"])
def test_the_task_that_wrote_to_a_scope_goes_in_either_order(hub, mark, memory_first, cites):
    search(hub, f"What {mark} asked", task_id=mark)
    citation = {"task_id": mark, "retrieval_id": search(hub, f"What {mark} asked next", task_id=mark)}
    hub.agent.post("/outcomes", task_id=mark, utility=1, execution=f"Helped {mark}")
    memory = hub.agent.write("Likes tea", scope="kim", **{cites: citation[cites]})
    hub.job("/scans")
    if memory_first:
        hub.admin.do("erase", memory)
    erase_scope(hub, "kim")
    assert tables_with(mark) == set()


def test_erasing_one_memory_leaves_the_searches_that_do_not_quote_it(hub):
    search(hub, "Delivery rules", task_id="order")
    hub.admin.do("erase", hub.agent.write("Likes tea", scope="kim", task_id="order"))
    assert hub.admin.items("/retrievals")[0]["query"] == "Delivery rules"


@pytest.mark.parametrize("task_id", [None, "ticket"])
def test_a_late_outcome_counts_and_keeps_no_words(hub, mark, task_id):
    late = search(hub, "Refunds", scope="kim", task_id=task_id)
    if task_id:
        late = search(hub, "Refunds", task_id=task_id)
    erase_scope(hub, "kim")
    hub.agent.post(f"/retrievals/{late}/outcome", utility=1, input=f"{mark} asked", execution=f"Told {mark}")
    hub.job("/scans")
    assert tables_with(mark) == set()
    assert hub.admin.items("/examples") == []
    assert hub.admin.items("/retrievals")[0]["utility"] == 1


def test_a_late_outcome_does_not_quote_an_erased_memory_that_its_task_was_served(hub, mark):
    memory = hub.agent.write(f"Lives in {mark}", scope="kim")
    hub.agent.serve([memory], task_id="ticket")
    hub.admin.do("erase", memory)
    hub.agent.post("/outcomes", task_id="ticket", utility=1, execution=f"I knew: {memory['text']}")
    hub.job("/scans")
    assert tables_with(mark) == set()


@pytest.fixture
def family(hub):
    names = ["people.kim", "people.kim.health", "people.kim.health.eyes", "people.kimberly"]
    hub.agent.write_all([{"text": "A fact", "scope": name} for name in names])
    return names


def scopes_left(hub):
    return [memory["scope"] for memory in hub.admin.items("/memories", state="active")]


def test_sub_scopes_are_named_and_nothing_is_erased_until_the_caller_chooses(hub, family):
    refused = hub.admin.send("POST", "/scopes/erase", {"scope": "people.kim"})
    assert "people.kim.health" in problem(refused, 409)
    assert refused.json()["sub_scopes"] == family[1:3]
    hub.work()
    assert scopes_left(hub) == family


@pytest.mark.parametrize(("under", "taken"), [(True, 3), (False, 1)])
def test_under_says_whether_sub_scopes_go(hub, family, under, taken):
    receipt = erase_scope(hub, "people.kim", under=under)
    assert scopes_left(hub) == family[taken:]
    assert receipt["scopes"] == taken
    assert (b"people.kim.health" in exported(hub)) != under


def test_a_name_that_only_starts_other_scopes_names_can_be_erased_with_them(hub, family):
    hub.admin.refused("/scopes/erase", 409, scope="people")
    hub.admin.refused("/scopes/erase", 404, scope="people", under=False)
    assert erase_scope(hub, "people", under=True)["erased"] == 4


@pytest.mark.parametrize("typed", ["People.Kim", "people.kim ", "poeple.kim", "kim"])
def test_a_scope_that_does_not_exist_is_refused_with_similar_names(hub, family, typed):
    refused = hub.admin.send("POST", "/scopes/erase", {"scope": typed})
    problem(refused, 404)
    assert refused.json()["similar"][0] == "people.kim"


def test_the_receipt_has_the_reason(hub, family):
    receipt = erase_scope(hub, "people.kimberly", reason="Request 1042")
    assert receipt["reason"] == "Request 1042"
    assert hub.admin.get(f"/erasures/{receipt['batch_id']}") == receipt
