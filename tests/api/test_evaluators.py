import json

import jsonschema
import pytest

from memoryhub.judging import scoring
from tests.hub import CLIENT_VECTORS, Hub, problem
from tests.judged import KEY, appoint, attempts, dataset, evaluator, experience, knowing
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
    assert result["error"] == "It answered 401: [key]"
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


@pytest.fixture
def scored(hub, stand_in):
    """The ids of an evaluator with a perfect score, and of its dataset."""
    attempts(hub, 8, 2)
    id, test, stand_in.answer = evaluator(hub, stand_in), dataset(hub, test_fraction=0.5), knowing
    score(hub, id, test)
    stand_in.requests.clear()
    return id, test


def failure(message, **more):
    return {"error": {"message": message, "type": "invalid_request_error", **more}}


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (400, failure("Your credit balance is too low to access the API."), "credit balance is too low"),
        (400, [failure("API key not valid.", status="INVALID_ARGUMENT")], "API key not valid."),
        (400, {"object": "error", "message": "Invalid model: a-model"}, "Invalid model: a-model"),
        (401, failure("Incorrect API key provided: sk-nev****hown."), "provided: [key]."),
        (402, failure("Insufficient Balance"), "Insufficient Balance"),
        (404, {"error": 'model "a-model" not found, try pulling it first'}, "try pulling it first"),
        (422, {"detail": "Unknown field: seed"}, "Unknown field: seed"),
        (429, failure("You exceeded your current quota.", code="insufficient_quota"), "current quota"),
        (200, failure("Provider returned error", code=502), "Provider returned error"),
    ],
)
def test_a_services_error_is_shown_and_leaves_the_score(hub, stand_in, scored, monkeypatch, status, body, words):
    monkeypatch.setattr(scoring, "PAUSE", scoring.PAUSE / 1000)
    stand_in.answer = lambda _: (status, body)
    score(hub, *scored)
    shown = hub.admin.get(f"/evaluators/{scored[0]}")
    assert shown["score"]["balanced_accuracy"] == 1
    assert shown["error"].startswith(f"It answered {status}")
    assert words in shown["error"]
    assert shown["failed_run"]["error"] == shown["error"]
    assert len(stand_in.requests) <= scoring.MAX_FAILURES


def test_a_run_without_one_readable_reply_is_no_score(hub, stand_in, scored):
    stand_in.answer = lambda body: said("As a language model, I have no opinion.")
    score(hub, *scored)
    shown = hub.admin.get(f"/evaluators/{scored[0]}")
    assert shown["score"]["balanced_accuracy"] == 1
    assert "I have no opinion" in shown["error"]


def test_a_text_that_the_service_refuses_costs_only_its_own_row(hub, stand_in, scored):
    def too_long(body):
        is_first = body["messages"] == stand_in.requests[0][2]["messages"]
        return (400, failure("The request exceeds the available context size.")) if is_first else knowing(body)

    stand_in.answer = too_long
    result = score(hub, *scored)
    assert result["error"] is None
    assert result["unanswered"] == 1
    assert "response_format" in stand_in.requests[-1][2]


def test_an_error_that_echoes_the_request_is_kept_without_its_text(hub, stand_in, scored, monkeypatch):
    monkeypatch.setattr(scoring, "PAUSE", scoring.PAUSE / 1000)
    stand_in.answer = lambda body: (500, failure(f"Could not parse {body['messages'][1]}"))
    error = score(hub, *scored)["error"]
    assert "Could not parse" in error
    assert "Answer" not in error


def test_structured_output_is_asked_for_and_read(hub, stand_in, scored):
    def in_schema(body):
        answer = {"answer": "yes" if "Answer 0" in str(body["messages"]) else "no", "reason": "I checked."}
        jsonschema.validate(answer, body["response_format"]["json_schema"]["schema"])
        return said(json.dumps(answer))

    stand_in.answer = in_schema
    assert score(hub, *scored)["unanswered"] == 0


@pytest.mark.parametrize(
    "refusal",
    [
        (400, failure("This response_format type is unavailable now")),
        (400, failure("Unrecognized request argument")),
        (500, failure("1 validation error: ('body', 'response_format', 'type')")),
    ],
)
def test_a_service_without_structured_output_is_asked_for_it_once(hub, stand_in, scored, refusal):
    stand_in.answer = lambda body: refusal if "response_format" in body else knowing(body)
    assert score(hub, *scored)["unanswered"] == 0
    assert score(hub, *scored)["unanswered"] == 0
    assert sum("response_format" in body for _, _, body in stand_in.requests) == 1


def test_a_judge_that_explains_its_yes_scores_as_it_should(hub, stand_in, scored):
    stand_in.answer = lambda body: said("Yes. No errors found." if "Answer 0" in str(body) else "No. It is off by one.")
    assert score(hub, *scored)["balanced_accuracy"] == 1


def test_a_score_keeps_to_retry_after(hub, stand_in, scored):
    stand_in.answer = lambda body: (429, failure("Rate limit reached"), {"Retry-After": "3600"})
    score(hub, *scored), score(hub, *scored)
    assert len(stand_in.requests) == 1


def test_an_azure_address_keeps_its_api_version(hub, stand_in, scored):
    hub.admin.call(
        "PATCH", f"/evaluators/{scored[0]}", {"url": f"{stand_in.url}?api-version=2024-10-21", "api_key": KEY}
    )
    score(hub, *scored)
    path, headers, _ = stand_in.requests[0]
    assert path == "/v1/chat/completions?api-version=2024-10-21"
    assert headers["api-key"] == KEY


@pytest.mark.parametrize(
    ("edit", "keeps_score"),
    [
        ({"name": "renamed", "calls_a_day": 7, "model": "a-model"}, True),
        ({"model": "another"}, False),
        ({"rubric": "Is it polite?"}, False),
    ],
)
def test_an_edit_keeps_the_score_unless_the_answers_may_change(hub, scored, edit, keeps_score):
    shown = hub.admin.call("PATCH", f"/evaluators/{scored[0]}", edit)
    assert shown | edit == shown
    assert (shown["score"] is not None) == keeps_score


def test_a_key_does_not_follow_to_another_url(hub, stand_in, scored):
    moved = {"url": f"{stand_in.url}/other"}
    assert "api_key" in problem(hub.admin.send("PATCH", f"/evaluators/{scored[0]}", moved), 422)
    hub.admin.call("PATCH", f"/evaluators/{scored[0]}", moved | {"api_key": None})
    score(hub, *scored)
    assert "Authorization" not in stand_in.requests[0][1]


@pytest.mark.parametrize(("edit", "status"), [({"name": "other"}, 409), ({"url": None}, 422), ({"model": " "}, 422)])
def test_a_bad_edit_names_its_field(hub, stand_in, edit, status):
    id, _ = evaluator(hub, stand_in), evaluator(hub, stand_in, "other")
    assert next(iter(edit)) in problem(hub.admin.send("PATCH", f"/evaluators/{id}", edit), status)


def test_an_evaluator_is_removed_once_it_is_not_the_judge(hub, scored):
    id, test = scored
    appoint(hub, id)
    refused = experience(hub, "Answer 1")
    hub.work()
    assert "Stop its judging first" in problem(hub.admin.send("DELETE", f"/evaluators/{id}"), 409)
    hub.admin.call("PATCH", "", {"policy": {"judge": None}})
    waiting = hub.operator.post(f"/evaluators/{id}/score", dataset_id=test)["id"]
    assert hub.admin.send("DELETE", f"/evaluators/{id}").status_code == 204
    hub.work()
    assert hub.admin.items("/evaluators") == []
    assert "no evaluator" in hub.admin.get(f"//jobs/{waiting}")["error"]
    assert hub.standing(refused) == ("revoked", "rejected")


def test_an_erasure_takes_the_replies_that_quote_it(hub, stand_in):
    id, stand_in.answer = evaluator(hub, stand_in), lambda body: said("I cannot help Quillfeather with that.")
    appoint(hub, id, "shadow")
    memory = experience(hub, "Called Quillfeather")
    hub.work()
    assert "Quillfeather" in hub.admin.get(f"/evaluators/{id}")["error"]
    hub.admin.do("erase", memory)
    assert hub.admin.get(f"/evaluators/{id}")["error"] is None
