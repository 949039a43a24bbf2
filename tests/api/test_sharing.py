"""One space's long jobs and slow services leave the others their share of a worker, and of a web process's threads."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest
from django.db import connection

from memoryhub.accounts.actors import WORKER
from memoryhub.embedding import backlog
from memoryhub.index.embedders import thread_limits
from memoryhub.jobs import taking_turns
from memoryhub.jobs.actions import enqueue
from memoryhub.jobs.kinds import handlers
from memoryhub.jobs.models import Job
from memoryhub.jobs.runner import run_next
from memoryhub.local import services
from memoryhub.operations import upkeep
from tests.api.test_openai_embedder import by_animal
from tests.hub import CLIENT_VECTORS, POISON, Caller, Hub
from tests.judged import appoint, attempts, dataset, evaluator, experience, knowing
from tests.stand_in import StandIn

_command = services.worker("workers").command
WORKER_THREADS = int(_command[_command.index("--concurrency") + 1])


@pytest.fixture
def keep_busy():
    """Queues jobs that last until the test ends, and starts all that a worker will. Gives how many it has started."""
    ended, took_one, threads = threading.Event(), queue.Queue(), []

    def last(job, progress):
        took_one.put(True)
        ended.wait()
        return {}

    def work():
        if not run_next(dict.fromkeys(handlers(), last)):
            took_one.put(False)
        connection.close()

    def start(kinds, *, spaces, each):
        for space in [Hub(embedder=CLIENT_VECTORS).space for _ in range(spaces)]:
            for kind in kinds * each:
                enqueue(space, kind, actor=WORKER)
        for started in range(WORKER_THREADS):
            threads.append(threading.Thread(target=work))
            threads[-1].start()
            if not took_one.get(timeout=60):
                return started
        pytest.fail("They took every thread.")

    yield start
    ended.set()
    for thread in threads:
        thread.join()


def status(hub, job):
    return hub.admin.get(f"//jobs/{job['id']}")["status"]


def test_an_erasure_waits_for_no_number_of_imports_and_slow_services(hub, keep_busy):
    hub.agent.write("Likes tea", scope="kim")
    keep_busy(["import", "score"], spaces=8, each=1)
    job = hub.admin.post("/scopes/erase", scope="kim")
    hub.work()
    assert status(hub, job) == "done"


def test_vectors_wait_for_no_number_of_imports(hub, keep_busy):
    keep_busy(["import"], spaces=8, each=2)
    hub.agent.write_all([{"text": "Likes tea"}])
    hub.work()
    assert hub.agent.get("")["unembedded"] == 0


@pytest.mark.parametrize("kind", ["erase", "import", "score"])
def test_one_space_never_takes_every_place_for_a_kind_of_job(hub, keep_busy, kind):
    keep_busy([kind], spaces=1, each=20)
    job = enqueue(hub.space, kind, actor=WORKER)
    run_next({kind: lambda job, progress: {}})
    assert status(hub, {"id": job.id}) == "done"


def test_jobs_leave_threads_for_the_heartbeat_and_the_schedule(keep_busy):
    assert keep_busy(["erase", "import", "score"], spaces=8, each=1) <= WORKER_THREADS - 3


def test_what_a_person_asks_for_goes_before_older_upkeep(hub):
    Hub().agent.write_all([{"text": "Likes tea"}])
    job = hub.operator.post("/scans")
    run_next(handlers())
    assert status(hub, job) == "done"


def with_a_slow_embedder(stand_in):
    stand_in.answer = by_animal
    hub = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small"})
    hub.agent.write_all([{"text": f"Cat {n}"} for n in range(4)])
    return 4


def with_a_slow_change_of_embedder(stand_in):
    stand_in.answer, hub = by_animal, Hub(embedder=CLIENT_VECTORS)
    hub.agent.write_all([{"text": f"Cat {n}"} for n in range(4)])
    hub.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": "small"}})
    return 4


def with_a_slow_judge(stand_in):
    stand_in.answer, hub = knowing, Hub(embedder=CLIENT_VECTORS)
    appoint(hub, evaluator(hub, stand_in), "shadow")
    return len([experience(hub, f"Answer {n}") for n in range(4)])


def with_a_slow_scoring(stand_in):
    stand_in.answer, hub = knowing, Hub(embedder=CLIENT_VECTORS)
    attempts(hub, 10, 2)
    id = dataset(hub, test_fraction=0.5)
    hub.operator.post(f"/evaluators/{evaluator(hub, stand_in)}/score", dataset_id=id)
    return hub.operator.get(f"/datasets/{id}")["counts"]["test"]


def with_a_slow_webhook(stand_in):
    stand_in.answer = lambda body: (200, {})
    hub = Hub(embedder=CLIENT_VECTORS, webhook={"url": stand_in.url, "secret": "a-secret-for-signing"})
    return len([hub.agent.write(POISON, scope=str(n)) for n in range(4)])


@pytest.mark.parametrize(
    "fill",
    [with_a_slow_embedder, with_a_slow_change_of_embedder, with_a_slow_judge, with_a_slow_scoring, with_a_slow_webhook],
)
def test_work_for_a_service_gives_way_to_another_space_and_then_goes_on(hub, stand_in, monkeypatch, fill):
    calls = fill(stand_in)
    monkeypatch.setattr(taking_turns, "TURN_SECONDS", 0)
    monkeypatch.setattr(backlog, "CHUNK", 1)
    monkeypatch.setattr("memoryhub.embedding.reembedding.STAGED_AT_ONCE", 1)
    upkeep.every_two_seconds()
    hub.agent.write_all([{"text": "Likes tea"}])
    while hub.agent.get("")["unembedded"]:
        assert run_next(handlers())
    assert 0 < len(stand_in.requests) < calls
    hub.work()
    assert len(stand_in.requests) == calls
    assert not Job.objects.filter(routine=False).exclude(status="done").exists()


def test_requests_that_wait_for_a_slow_embedder_leave_threads_for_other_spaces(stand_in, monkeypatch):
    monkeypatch.setattr(thread_limits, "SLOW_AFTER_SECONDS", 0.1)
    answered = threading.Event()
    stand_in.answer = lambda body: answered.wait() and by_animal(body)
    slow = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small"})
    token = slow.agent.token

    def search():
        try:
            return Caller(token, f"/spaces/{slow.slug}").post("/search", query="meow")["by_vector"]
        finally:
            connection.close()

    with StandIn() as quick, ThreadPoolExecutor(services.WEB_THREADS) as threads:
        quick.answer = by_animal
        other = Hub(embedder={"kind": "openai", "url": quick.url, "model": "small"})
        other.agent.write("a cat")
        searches = [threads.submit(search) for _ in range(services.WEB_THREADS)]
        try:
            half = [search.result() for search in islice(as_completed(searches), services.WEB_THREADS // 2)]
            assert other.agent.post("/search", query="meow")["by_vector"]
        finally:
            answered.set()
    assert not any(half), "they went by keywords"
    assert len(stand_in.requests) < services.WEB_THREADS // 2
