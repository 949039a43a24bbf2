import pytest
from django.utils import timezone

from memoryhub.accounts.actors import WORKER
from memoryhub.jobs.actions import enqueue, queue_routine_job
from memoryhub.jobs.kinds import handlers
from memoryhub.jobs.models import Job
from memoryhub.jobs.runner import MAX_ATTEMPTS, run_next
from workers import tasks


def time_passes():
    Job.objects.update(due_at=timezone.now())


def killed_after(handler):
    def run(job, progress):
        handler(job, progress)
        raise SystemExit

    return run


@pytest.mark.parametrize(
    ("path", "body"), [("/datasets", {"purpose": "evaluator", "format": "chat"}), ("/prunings", {})]
)
def test_a_job_whose_worker_died_is_run_again_without_harm(hub, path, body):
    job = hub.operator.post(path, **body)
    with pytest.raises(SystemExit):
        run_next({job["kind"]: killed_after(handlers()[job["kind"]])})
    assert not run_next(handlers()), "its lease still runs"
    time_passes()
    hub.work()
    assert hub.operator.get(f"//jobs/{job['id']}")["status"] == "done"
    assert len(hub.operator.items(path)) == 1


def test_a_job_that_keeps_failing_ends_without_quoting_a_memory(hub):
    def fail(job, progress):
        raise ValueError("private text")

    id = hub.operator.post("/scans")["id"]
    statuses = []
    while run_next({"scan": fail}):
        statuses.append(hub.operator.get(f"//jobs/{id}")["status"])
        time_passes()
    assert statuses == ["queued"] * (MAX_ATTEMPTS - 1) + ["failed"]
    assert hub.operator.get(f"//jobs/{id}")["error"] == "ValueError; the worker's log has the details."


def test_a_job_that_keeps_killing_its_worker_ends(hub):
    id = hub.operator.post("/scans")["id"]
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            run_next({"scan": killed_after(handlers()["scan"])})
        time_passes()
    hub.work()
    assert hub.operator.get(f"//jobs/{id}")["status"] == "failed"


def test_the_schedule_finds_work_whose_job_was_lost(hub):
    hub.agent.write_all([{"text": "One"}])
    hub.agent.write_all([{"text": "Two"}])
    assert Job.objects.all().delete()[0] == 1
    hub.work()
    assert hub.agent.get("")["unembedded"] == 0


def test_a_kind_of_job_that_nobody_declared_is_refused(hub):
    with pytest.raises(LookupError, match="scna"):
        enqueue(hub.space, "scna", actor=WORKER)
    with pytest.raises(LookupError, match="scna"):
        queue_routine_job(hub.space, "scna")


@pytest.fixture
def woken(monkeypatch):
    """The kinds that the worker's tasks send a message for."""
    kinds = []
    monkeypatch.setattr(tasks, "wake_worker", kinds.append)
    return kinds


def test_a_task_runs_only_its_own_kind_and_then_wakes_the_next(hub, woken):
    preview, scan = hub.operator.post("/prunings"), hub.operator.post("/scans")
    tasks.app.tasks["memoryhub.jobs.scan"]()
    assert hub.operator.get(f"//jobs/{scan['id']}")["status"] == "done"
    assert hub.operator.get(f"//jobs/{preview['id']}")["status"] == "queued"
    assert woken == ["preview"]


def test_the_schedule_wakes_a_worker_for_a_job_whose_message_was_lost(hub, woken):
    hub.operator.post("/scans")
    tasks.every_two_seconds()
    assert woken == ["scan"]
