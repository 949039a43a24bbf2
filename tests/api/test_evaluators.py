import json

import pytest

from memoryhub.training import scoring
from tests.hub import CLIENT_VECTORS, Hub, problem
from tests.judged import KEY, appoint, attempts, dataset, evaluator, knowing
from tests.stand_in import said


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def score(hub, id, dataset_id):
    return hub.job(f"/evaluators/{id}/score", dataset_id=dataset_id)


def test_a_score_has_an_interval_and_baselines_and_only_a_good_one_may_gate(hub, stand_in):
    attempts(hub, 20)
    test, good, lenient = dataset(hub, test_fraction=0.5), evaluator(hub, stand_in), evaluator(hub, stand_in, "lenient")
    assert "scored" in problem(appoint(hub, good, override=True), 409)
    stand_in.answer = knowing
    result = score(hub, good, test)
    n = hub.admin.get(f"/datasets/{test}")["counts"]["test"]
    assert (result["n"], result["balanced_accuracy"], result["unanswered"], result["false_admissions"]) == (n, 1, 0, 0)
    assert (0.5 < result["interval"][0] < 1, result["baselines"]) == (True, {"majority": 0.5, "task_only": 0.5})
    stand_in.answer = lambda body: said("yes")
    result = score(hub, lenient, test)
    assert (result["balanced_accuracy"], result["false_admissions"]) == (0.5, n * 2 // 3)

    assert "override" in problem(appoint(hub, lenient), 409)
    assert appoint(hub, lenient, override=True).status_code == 200
    assert appoint(hub, good).json()["policy"]["judge"] == {"evaluator": good, "mode": "gate", "override": False}
    problem(appoint(Hub(), good, "shadow"), 422)


def test_a_judge_that_only_tells_hard_tasks_from_easy_ones_has_not_beaten_the_baseline(hub, stand_in):
    writes = [
        {"text": f"{kind} task {n}", "kind": "experience", "execution": "Done", "verdict": kind == "Easy"}
        for kind in ("Easy", "Hard")
        for n in range(20)
    ]
    hub.agent.write_all(writes)
    stand_in.answer = lambda body: said("yes" if "Easy" in str(body) else "no")
    result = score(hub, evaluator(hub, stand_in), dataset(hub, test_fraction=0.4))
    assert (result["balanced_accuracy"], result["baselines"]["task_only"], result["beats_baselines"]) == (1, 1, False)


def test_no_model_is_scored_on_a_task_that_it_was_trained_on(hub, stand_in):
    attempts(hub, 24, 2)
    taught, other = dataset(hub, test_fraction=0.5, seed=1), dataset(hub, test_fraction=0.5, seed=2, format="kto")
    stand_in.answer = knowing
    result = score(hub, evaluator(hub, stand_in, trained_on=taught), other)
    lines = hub.operator.send("GET", f"/datasets/{taught}/train.jsonl").getvalue().splitlines()
    asked = {body["messages"][1]["content"] for _, _, body in stand_in.requests}
    assert asked.isdisjoint(json.loads(line)["messages"][1]["content"] for line in lines)
    assert (
        result["n"] + result["seen_in_training"] == hub.admin.get(f"/datasets/{other}")["counts"]["test"] > result["n"]
    )
    everything = evaluator(hub, stand_in, "taught all", trained_on=dataset(hub, test_fraction=0))
    assert "not trained on" in hub.operator.refused(f"/evaluators/{everything}/score", 409, dataset_id=other)


def test_a_score_waits_out_a_short_outage_and_ends_in_a_long_one(hub, stand_in, monkeypatch):
    monkeypatch.setattr(scoring, "PAUSE", scoring.PAUSE / 1000)
    attempts(hub, 8, 2)
    test, id = dataset(hub, test_fraction=0.5), evaluator(hub, stand_in)
    stand_in.answer = lambda body: (500, {}) if len(stand_in.requests) < 3 else knowing(body)
    assert score(hub, id, test)["unanswered"] == 0
    stand_in.answer = lambda body: (401, {"error": KEY})
    result = score(hub, id, test)
    assert (result["unanswered"], result["balanced_accuracy"], result["error"]) == (result["n"], 0, "It answered 401.")
    assert hub.admin.get(f"/evaluators/{id}")["score"]["unanswered"] == 0, "the whole score stands"


def test_a_key_is_sent_to_its_service_and_never_shown_or_exported(hub, stand_in, command):
    attempts(hub, 8, 2)
    id, stand_in.answer = evaluator(hub, stand_in, options={"temperature": 0}), knowing
    score(hub, id, dataset(hub, test_fraction=0.5))
    path, headers, body = stand_in.requests[0]
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (body["model"], body["temperature"]) == ("a-model", 0)
    shown = [
        hub.admin.get("/evaluators"),
        hub.admin.call("PATCH", f"/evaluators/{id}", {"calls_a_day": 9}),
        hub.person("admin").get(f"/s/{hub.slug}/training/evaluators/").text,
        command("dumpdata", "training.evaluator"),
    ]
    assert all("a-model" in str(each) and KEY not in str(each) for each in shown)
