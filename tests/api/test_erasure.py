"""Promise 6. A marker is planted in every field, and then looked for in every table and file."""

import itertools
import json
import re
from contextlib import contextmanager

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from memoryhub.accounts.actors import Actor
from memoryhub.embedding import reembedding
from memoryhub.erasure import actions as erasure
from memoryhub.index import embedders
from memoryhub.index.queries import reembedding_of
from memoryhub.jobs.actions import enqueue
from memoryhub.judging import evaluators
from memoryhub.writes import actions as writes
from tests.hub import CLIENT_VECTORS, Hub, problem
from tests.judged import appoint, attempts, dataset, evaluator, experience
from tests.properties.invariants import check_ledger
from tests.stand_in import said
from tests.traces import files_with, tables_with, tables_with_a_vector_of

ADMIN = Actor("an admin", role="admin")
HOLDERS = {
    *("ledger_memory", "ledger_sighting", "ledger_event", "ledger_batch", "index_entry", "index_termcount"),
    *("recall_retrieval", "recall_outcome", "review_flag", "training_example", "training_row", "training_judgement"),
    *("jobs_job", "exchange_upload", "exchange_piece"),
}

_markers = (f"zqxj{letter}k" for letter in "bcdfghmnpqrtvw")


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def mark():
    """A word that no stemmer shortens."""
    return next(_markers)


@pytest.fixture
def erasing(hub, mark, command, tmp_path):
    """Around an erasure. No trace is left, and neither a scan nor an earlier export makes one again."""

    def export(name):
        assert command("export", "--space", hub.slug, "--output", tmp_path / name)[0] == 0
        return tmp_path / name

    @contextmanager
    def checking(memory):
        earlier = export("earlier.jsonl")
        yield
        assert (tables_with(mark), tables_with_a_vector_of(memory), files_with(mark)) == (set(), set(), [])
        later, copy = export("later.jsonl"), Hub(embedder=CLIENT_VECTORS)
        assert (mark in earlier.read_text(), mark in later.read_text()) == (True, False)
        for path, target in ((earlier, hub), (later, copy), (earlier, copy)):
            assert command("import", path, "--space", target.slug)[0] == 0
        assert hub.job("/scans", again=True)["failed_detectors"] == []
        assert (tables_with(mark), tables_with_a_vector_of(memory)) == (set(), set())
        check_ledger(hub.space), check_ledger(copy.space)
        browser = hub.person("admin")
        for page in ("", "memories/", f"memories/{memory['id']}/", "retrievals/", "activity/"):
            assert browser.get(f"/s/{hub.slug}/{page}").status_code == 200

    return checking


def erase_scope(hub, scope, **body):
    id = hub.admin.post("/scopes/erase", scope=scope, **body)["id"]
    hub.work()
    job = hub.admin.get(f"//jobs/{id}")
    assert job["status"] == "done", job
    return job["result"]


def upload(hub, name, rows, *, confirm):
    browser, file = hub.person(), SimpleUploadedFile(name, "\n".join(map(json.dumps, rows)).encode())
    url = browser.post(f"/s/{hub.slug}/import/upload/", {"file": file}).url
    hub.work()
    if confirm:
        browser.post(f"{url}confirm/", {"seen": re.search(r'name="seen" value="(.*?)"', browser.get(url).text)[1]})
        hub.work()


def plant(hub, stand_in, mark, scope):
    """One memory with the marker in all that is said in it or of it, beside some that are to stay."""
    attempts(hub, 6, 2)
    judge, stand_in.answer = evaluator(hub, stand_in), lambda body: said(f"yes\nFor {mark}.")
    same = {"scope": scope, "kind": "experience", "key": f"{mark}/key", "execution": f"Ran {mark}"}
    text = f"The {mark} task, running"
    upload(hub, f"{mark}.jsonl", [same | {"text": text, "value": mark, "tags": [mark]}, {"trust": mark}], confirm=True)
    appoint(hub, judge, "shadow")
    cited = hub.agent.post("/search", query=f"{text} now", scope=scope)["retrieval_id"]
    said_of_it = {name: f"{mark} {name}" for name in ("source", "reason", "task_id", "idempotency_key")}
    fields = same | {"value": mark, "tags": [f"{mark}-tag"], "metadata": {mark: [mark]}, "verdict": True}
    memory = hub.agent.write(text, **fields, **said_of_it, retrieval_id=cited, embedding=[1, 2, 3])
    assert hub.agent.write(f"Reworded {mark}", **fields)["id"] == memory["id"]
    hub.work()
    evaluators.judge(hub.space.evaluator_set.get(), hub.space.memory_set.get(pk=memory["id"]))

    for search in ({"query": mark, "tags": [mark]}, {"key": same["key"]}):
        found = hub.agent.post("/search", scope=scope, **search)
        hub.agent.post(f"/retrievals/{found['retrieval_id']}/outcome", utility=1, execution=f"I ran {mark} too")
    hub.agent.post("/keywords", text=mark, scope=scope)
    for decision in ("confirm", "dismiss"):
        flag = hub.agent.post("/flags", memory_id=memory["id"], reason=f"Odd, {mark}")
        settled = hub.operator.post(f"/flags/{flag['id']}/{decision}", reason=f"{decision} {mark}")
        hub.operator.post(f"/batches/{settled['batch_id']}/undo", reason=f"Undo {mark}")
    hub.agent.write("A child", derived_from=[memory["id"]], scope="elsewhere")
    hub.operator.undo(hub.operator.do("quarantine", memory, cascade=True, reason=f"Cascade {mark}"))
    hub.operator.do("unpin", memory, reason=f"No change to {mark}")
    since = timezone.now().isoformat()
    enqueue(hub.space, "rule", actor=ADMIN, verb="pin", ids=[memory["id"]], since=since, reason=f"Bulk {mark}")
    hub.job("/scans")
    for example in hub.admin.items("/examples"):
        if mark in example["task"]:
            hub.operator.post(f"/examples/{example['id']}/label", label=True, rationale=f"Good {mark}")
    built = dataset(hub, test_fraction=0.5, scopes=["", scope])
    hub.job(f"/evaluators/{judge}/score", dataset_id=built)
    upload(hub, f"{mark}-2.jsonl", [{"text": text}], confirm=False)
    assert tables_with(mark) >= HOLDERS
    assert tables_with_a_vector_of(memory) == {"index_embedding"}
    return memory, built


def test_an_erased_memory_is_gone_from_every_table_and_file(hub, stand_in, mark, erasing):
    memory, built = plant(hub, stand_in, mark, "ana")
    tuned = evaluator(hub, stand_in, "tuned", trained_on=built)
    with erasing(memory):
        answer = hub.admin.do("erase", memory, reason="Asked to")

    receipt, [child] = answer["receipt"], hub.admin.items("/memories", scope="elsewhere")
    assert (answer["changed"], receipt) == ([memory["id"]], hub.admin.get(f"/erasures/{answer['batch_id']}"))
    assert [receipt[name] for name in ("descendants", "datasets", "evaluators")] == [[child["id"]], [built], [tuned]]
    assert (receipt["erased"], receipt["uploads"], {"backups", "downloads"} < receipt["outside"].keys()) == (1, 1, True)
    assert (hub.standing(memory), hub.events(memory)[-1]["reason"], child["state"]) == ("erased", "Asked to", "active")
    assert hub.admin.get(f"/datasets/{built}")["withdrawn"]
    problem(hub.admin.send("GET", f"/datasets/{built}/train.jsonl"), 409)
    assert sum(hub.admin.get(f"/datasets/{dataset(hub)}")["counts"].values()) == 12


def test_an_erased_scope_is_gone_with_its_queries_its_examples_and_its_name(hub, stand_in, mark, erasing, monkeypatch):
    monkeypatch.setattr(erasure, "CHUNK", 1)
    scope = f"{mark}@example.com"
    memory, built = plant(hub, stand_in, mark, scope)
    hub.agent.write(f"Held {mark}", scope=scope, key=f"{mark}/key", trust="untrusted")
    hub.agent.serve([], query="A shared step", task_id=mark[::-1])
    hub.agent.serve([], query=f"Unrelated {mark}", scope=["", scope], task_id=mark[::-1])
    hub.agent.serve([], query="Another", scope=scope, task_id=mark)
    hub.agent.post("/outcomes", task_id=mark[::-1], utility=0, execution=f"Told {mark} so")
    hub.work()
    assert tables_with(mark) >= {"spaces_scope", "training_dataset"}
    with erasing(memory):
        receipt = erase_scope(hub, scope)
    assert (receipt["erased"], receipt["datasets"], len(receipt["descendants"])) == (2, [built], 1)
    assert [row["query"] for row in hub.admin.items("/retrievals") if row["query"]] == []
    assert (hub.admin.get("")["counts"]["erased"], len(hub.admin.items("/examples"))) == (2, 12)
    assert (hub.agent.write("Back again", scope=scope)["result"], hub.agent.texts("back", scope=scope)) == (
        "created",
        ["Back again"],
    )


def test_what_does_not_quote_the_memory_stays(hub, mark):
    old = hub.agent.write("It costs ten.", key="price", reason="From the list")
    memory = hub.agent.write(f"It costs {mark}.", key="price", reason=f"Since {mark}")
    other = hub.agent.write("It costs nothing to look.")
    flag = hub.agent.post("/flags", memory_id=other["id"], reason="Odd")
    hub.operator.post(f"/flags/{flag['id']}/dismiss", reason="Fine as it is")
    hub.agent.post(
        f"/retrievals/{hub.agent.serve([memory], query='How much?')}/outcome", utility=1, execution="Said so"
    )
    built = dataset(hub)
    receipt = hub.admin.do("erase", memory)["receipt"]
    assert (tables_with(mark), receipt["versions"], receipt["datasets"]) == (set(), [old["id"]], [])
    assert (hub.events(old)[0]["reason"], hub.admin.items("/retrievals")[0]["query"]) == ("From the list", "How much?")
    assert (tables_with("Fine as it is"), hub.admin.get(f"/datasets/{built}")["withdrawn"]) == ({"ledger_batch"}, False)
    assert hub.agent.texts("costs") == [other["text"]]


def test_nothing_brings_an_erased_memory_back(hub):
    memory = hub.agent.write("A fact", key="k", idempotency_key="once")
    revoked, erased = hub.operator.do("revoke", memory), hub.admin.do("erase", memory)
    assert "cannot be undone" in hub.admin.refused(f"/batches/{erased['batch_id']}/undo", 409)
    assert (hub.operator.undo(revoked)["skipped"], hub.admin.do("erase", memory)["changed"]) == ([memory["id"]], [])
    for verb in ("approve", "repromote", "revoke", "pin"):
        hub.admin.refused(f"/memories/{memory['id']}/{verb}", 409)
    hub.admin.refused(f"/memories/{memory['id']}/revise", 409, text="Again")
    hub.admin.refused("/flags", 409, memory_id=memory["id"], reason="Odd")
    retried = hub.agent.write("A fact", key="k", idempotency_key="once")
    assert (retried["result"], retried["state"]) == ("duplicate", "erased")
    assert hub.agent.write("A fact", key="k")["result"] == "created", "it may be said anew"


@pytest.mark.parametrize("whole_scope", [False, True])
def test_no_import_brings_erased_content_back(hub, mark, command, tmp_path, whole_scope):
    rows = [{"text": text, "scope": "ana", "key": "k", "value": "v"} for text in (f"Of {mark}", f"About {mark}")]
    memory, _ = hub.agent.write_all(rows)
    erase_scope(hub, "ana") if whole_scope else hub.admin.do("erase", memory)
    path = tmp_path / "memories.jsonl"
    path.write_text("\n".join(map(json.dumps, [*(row | {"tags": [mark]} for row in rows), {"text": "New"}])))
    report = json.loads(command("import", path, "--space", hub.slug, "--json")[1])
    assert (report["created"], report["duplicates"], tables_with(mark)) == (1, 2, set())


def test_a_scopes_erasure_goes_on_after_a_crash_and_takes_what_came_meanwhile(hub, mark, monkeypatch):
    monkeypatch.setattr(erasure, "CHUNK", 2)
    hub.agent.write_all([{"text": f"{mark} {n}", "scope": "ana"} for n in range(5)])
    job, late = erasure.request_scope_erasure(hub.space, "ana", actor=ADMIN), itertools.count()

    def run(progress):
        return erasure.erase_scope(hub.space, batch_id=job.id, actor=ADMIN, progress=progress, **job.arguments)

    with pytest.raises(ZeroDivisionError):
        run(lambda share: 1 / 0)
    receipt = run(lambda share: hub.agent.write(f"{mark} late {next(late)}", scope="ana"))
    assert (receipt.erased, run(None), tables_with(mark)) == (7, receipt, set())


def test_a_write_that_waited_through_its_scopes_erasure_is_refused(hub, mark, monkeypatch):
    ensure_scopes = writes.ensure_scopes

    def and_then_erase(space, names):
        scopes = ensure_scopes(space, names)
        erase_scope(hub, "ana")
        return scopes

    monkeypatch.setattr(writes, "ensure_scopes", and_then_erase)
    assert "was erased" in hub.agent.refused("/memories", 409, text=mark, scope="ana")
    assert tables_with(mark) == set()


def test_a_judge_that_answers_after_the_erasure_leaves_nothing(hub, stand_in, mark, monkeypatch):
    appoint(hub, evaluator(hub, stand_in), "shadow")
    memory = experience(hub, mark)
    monkeypatch.setattr(evaluators, "ask", lambda *_: hub.admin.do("erase", memory) and (True, f"For {mark}"))
    hub.work()
    assert (hub.standing(memory), tables_with(mark)) == ("erased", set())


def test_the_vectors_of_a_change_of_embedder_go_too(stand_in, monkeypatch):
    stand_in.answer = lambda body: (200, {"data": [{"embedding": [1, 0]} for _ in body["input"]]})
    hub = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "old"})
    staged, being_made, kept = [hub.agent.write(text) for text in ("Staged", "Being made", "Kept")]
    embed_each, found = embedders.embed_each, []

    def erase_meanwhile(embedder, texts):
        if "Being made" in texts.values():
            found.append(tables_with_a_vector_of(staged))
            hub.admin.do("erase", staged), hub.admin.do("erase", being_made)
        if "Kept" in texts.values():
            found.append(tables_with_a_vector_of(staged, being_made))
        return embed_each(embedder, texts)

    monkeypatch.setattr(reembedding, "STAGED_AT_ONCE", 1)
    monkeypatch.setattr(embedders, "embed_each", erase_meanwhile)
    hub.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": "new"}})
    hub.work()
    assert found == [{"index_embedding", "index_stagedvector"}, set()]
    assert (tables_with_a_vector_of(kept), reembedding_of(hub.space)) == ({"index_embedding"}, None)


def test_a_scope_must_be_named_and_the_default_one_can_be(hub):
    kept, _ = hub.agent.write("Kept", scope="ana"), hub.agent.write("Shared")
    assert "scope" in hub.admin.refused("/scopes/erase", 422)
    assert erase_scope(hub, "")["erased"] == 1
    assert hub.standing(kept) == "active"
    Hub().admin.refused(f"/memories/{kept['id']}/erase", 404)


def test_a_write_brings_an_erased_text_back_only_if_it_was_observed_since(hub):
    hub.admin.do("erase", hub.agent.write("Said once"))
    results = [hub.agent.write("Said once", observed_at=f"{year}-01-01T00:00:00Z")["result"] for year in (2020, 2999)]
    assert results == ["blocked", "created"]
