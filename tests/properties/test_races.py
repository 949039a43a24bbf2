import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from tests.hub import CLIENT_VECTORS, Hub
from tests.properties.invariants import check_ledger

THREADS = 8


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def race(hub, work, role="agent"):
    """Run `work(caller, number)` on each thread, all starting together, each with its own connection."""
    callers, start = [hub.key(role) for _ in range(THREADS)], threading.Barrier(THREADS)

    def run(number):
        try:
            start.wait()
            return work(callers[number], number)
        finally:
            connection.close()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def test_writes_to_one_key_leave_one_holder_and_one_chain(hub):
    results = race(hub, lambda agent, n: [agent.write(f"Value {n}.{turn}", key="k")["result"] for turn in range(6)])
    assert sorted(result for some in results for result in some) == ["created"] + ["superseded"] * (6 * THREADS - 1)
    memories = hub.admin.items("/memories")
    assert [memory["superseded_by"] for memory in memories] == [memory["id"] for memory in memories[1:]] + [None]
    assert hub.agent.texts(key="k") == [memories[-1]["text"]]
    check_ledger(hub.space)


def test_one_text_or_one_idempotency_key_makes_one_memory(hub):
    race(hub, lambda agent, n: (agent.write("Same"), agent.write(f"Once {n}", scope=str(n), idempotency_key="k")))
    assert sorted(memory["sightings"] for memory in hub.admin.items("/memories")) == [1, THREADS]


def test_batches_that_cross_scopes_in_any_order_do_not_deadlock(hub):
    def work(agent, n):
        scopes = [str(scope) for scope in range(50 if n < 2 else 6)][:: 1 if n % 2 else -1]
        for turn in range(3):
            agent.write_all([{"text": f"Value {n}.{turn}", "key": "k", "scope": scope} for scope in scopes])

    race(hub, work)
    assert hub.admin.get("")["counts"]["active"] == 50
    check_ledger(hub.space)


def test_a_revoked_memory_is_never_served_amid_other_work(hub):
    def work(operator, n):
        for turn in range(5):
            memory = operator.write(f"Value {n}.{turn}", embedding=[1, n, turn])
            operator.do("revoke", memory)
            assert memory["text"] not in operator.texts("value", embedding=[1, n, turn], k=200)

    race(hub, work, "operator")
    check_ledger(hub.space)


def test_reports_on_one_retrieval_count_once(hub):
    memory = hub.agent.write("A fact")
    id = hub.agent.serve([memory])
    race(hub, lambda agent, n: agent.post(f"/retrievals/{id}/outcome", utility=n / THREADS))
    hub.work()
    assert (hub.read(memory)["outcomes"], hub.read(memory)["utility"]) == (
        1,
        hub.admin.items("/retrievals")[0]["utility"],
    )


def test_no_child_written_during_a_cascade_escapes_it(hub):
    root, under_way = hub.agent.write("Root"), threading.Semaphore(0)

    def work(operator, n):
        if n == 0:
            for _ in range(THREADS):
                under_way.acquire()
            return [operator.do("revoke", root, cascade=True)]
        line = [root]
        while len(line) < 3 or line[-2]["result"] != "held":
            line.append(operator.write(f"Child {n}.{len(line)}", scope=str(n), derived_from=[line[-1]["id"]]))
            under_way.release()
            assert len(line) < 200
        return line[1:]

    [decision], *lines = race(hub, work, "operator")
    assert {memory["result"] for line in lines for memory in line} == {"created", "held"}
    assert hub.admin.get("")["counts"]["active"] == 0
    hub.operator.undo(decision)
    assert hub.admin.get("")["counts"]["quarantined"] == 0
    check_ledger(hub.space)
