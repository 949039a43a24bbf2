"""Copies of a memory that lie further off than its own rows: in other searches, in old examples, and in files."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.core import clock
from memoryhub.importers import uploads
from memoryhub.jobs.models import Job
from memoryhub.operations import upkeep
from tests.api.test_erasure import erase_scope, upload
from tests.hub import CLIENT_VECTORS, Hub, fresh
from tests.judged import dataset
from tests.traces import files_with, tables_with


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS, pruning={"rules": {"periodic": {"window": 1}}})


@pytest.fixture
def mark():
    return f"{fresh('wvqk')}x".replace("-", "")


@pytest.fixture(params=["memory", "scope"])
def erase(request, hub):
    def run(memory):
        whole = request.param == "scope"
        receipt = erase_scope(hub, memory["scope"]) if whole else hub.admin.do("erase", memory)["receipt"]
        hub.job("/scans")
        return receipt

    return run


def let_the_log_go(hub, *scopes):
    hub.agent.serve([], scope=scopes)
    hub.admin.call("PATCH", "", {"policy": {"retention_days": 0}})
    with clock.set_to(timezone.now() + timedelta(days=1)):
        assert hub.job("/scans")["retrievals_folded"]


def test_an_execution_goes_though_it_is_stored_with_an_earlier_search_of_the_task(hub, mark, erase):
    memory = hub.agent.write(f"Ana lives in {mark}.", scope="ana")
    hub.agent.serve([], query="Delivery rules", task_id="order"), hub.agent.serve([memory], task_id="order")
    hub.agent.post("/outcomes", task_id="order", utility=1, execution=f"I knew that {memory['text']}")
    built = dataset(hub)
    assert (erase(memory)["datasets"], tables_with(mark)) == ([built], set())


@pytest.mark.parametrize(("cites", "is_old"), [("retrieval_id", False), ("task_id", False), ("retrieval_id", True)])
def test_the_search_of_another_scope_that_a_memory_was_written_from_goes(hub, mark, erase, cites, is_old):
    task, execution = f"Refund {mark}", f"Paid {mark}"
    id = hub.agent.serve([], query=task, task_id="refund")
    hub.agent.post(f"/retrievals/{id}/outcome", utility=1, execution=execution)
    citation = {cites: id if cites == "retrieval_id" else "refund"}
    memory = hub.agent.write(task, kind="experience", execution=execution, scope="ana", **citation)
    let_the_log_go(hub, "") if is_old else hub.job("/scans")
    assert len(hub.admin.items("/examples")) == 2
    erase(memory)
    assert tables_with(mark) == set()


def test_the_example_of_a_search_of_several_scopes_goes_after_the_log_has(hub, mark, erase):
    memory = hub.agent.write(f"Ana lives in {mark}.", scope="ana")
    id = hub.agent.serve([memory], scope=["ana", "team"])
    hub.agent.post(f"/retrievals/{id}/outcome", utility=1, execution=f"I knew that {memory['text']}")
    built = dataset(hub)
    let_the_log_go(hub, "ana", "team")
    assert (erase(memory)["datasets"], tables_with(mark)) == ([built], set())


def test_an_imports_job_keeps_neither_the_files_columns_nor_its_name_in_an_error(hub, mark):
    upload(hub, f"{mark}.jsonl", [{"text": "A fact", mark: "a column that becomes metadata"}], confirm=True)
    Job.objects.filter(kind="import").update(error=f"{mark}.jsonl is a damaged workbook.")
    hub.admin.do("erase", hub.admin.items("/memories")[0])
    assert tables_with(mark) == set()


def test_the_copy_of_an_upload_goes_if_its_worker_is_killed_and_not_before(hub, mark, monkeypatch):
    seen = []

    def read(source, run):
        upkeep.every_minute()
        seen.extend([source.path, *files_with(mark)])

    monkeypatch.setattr(uploads, "import_file", read)
    monkeypatch.setattr(upkeep, "queue_due_jobs", lambda space: None)
    upload(hub, "memories.jsonl", [{"text": mark}], confirm=False)
    copy, found = seen
    assert (found, files_with(mark)) == (copy, [])

    copy.parent.mkdir(), copy.write_text(mark)  # As `kill -9` leaves it.
    upkeep.every_minute()
    assert files_with(mark) == []
