import pytest

from memoryhub.operations.upkeep import queue_due_jobs
from tests.hub import CLIENT_VECTORS, Hub, problem

RULES = {"history": {"n": 1, "beta": 0}}


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS, pruning={"rules": RULES, "auto": True})


@pytest.fixture
def bad(hub):
    vectors = {"bad": [1, 0, 0], "good": [1, 1, 0], "far": [0, 0, 1]}
    memory = hub.agent.write_all([{"text": t, "kind": "experience", "embedding": v} for t, v in vectors.items()])[0]
    hub.agent.serve([memory], 0)
    return memory


@pytest.fixture
def pruning(hub, bad):
    return f"/prunings/{hub.job('/prunings')['pruning_id']}"


def best(hub, **fields):
    [text] = hub.agent.texts(embedding=[1, 0, 0], k=1, **fields)
    return text


def test_a_trial_withholds_from_half_of_tasks_and_measures_the_gain(hub, bad, pruning):
    assert hub.operator.post(f"{pruning}/trial")["interval"] is None
    without = 0
    for task in map(str, range(40)):
        served = best(hub, task_id=task)
        assert best(hub, task_id=task) == best(hub, task_id=task, log=False) == served
        mirrored = hub.agent.post("/retrievals", query="q", served=[bad["id"]], task_id=task)["results"]
        assert len(mirrored) == (served == "bad")
        without += served == "good"
        hub.agent.post("/outcomes", task_id=task, utility=float(served == "good"))
    trial = hub.admin.get(f"{pruning}/trial")
    assert (trial["tasks"], trial["difference"]) == ({"with": 40 - without, "without": without}, 1)
    assert 0 < trial["interval"][0] < 1
    assert hub.standing(bad) == "active"
    assert "Tasks go better without these memories" in hub.person().get(f"/s/{hub.slug}/").text

    assert hub.operator.call("DELETE", f"{pruning}/trial")["ended_at"]
    assert {best(hub) for _ in range(20)} == {"bad"}
    assert hub.admin.get(f"{pruning}/trial")["tasks"] == trial["tasks"]


def test_a_search_without_a_task_is_a_task_and_a_pin_ends_the_withholding(hub, bad, pruning):
    hub.operator.post(f"{pruning}/trial")
    assert {best(hub) for _ in range(30)} == {"bad", "good"}
    hub.operator.do("pin", bad)
    assert {best(hub) for _ in range(20)} == {"bad"}


def test_one_trial_at_a_time_which_applying_ends_and_the_schedule_leaves_alone(hub, bad, pruning):
    problem(hub.admin.send("GET", f"{pruning}/trial"), 404)
    hub.operator.post(f"{pruning}/trial")
    hub.operator.refused(f"/prunings/{hub.job('/prunings')['pruning_id']}/trial", 409)
    queue_due_jobs(hub.space)
    hub.work()
    assert hub.standing(bad) == "active"
    assert hub.job(f"{pruning}/apply")["count"] == 1
    assert (hub.admin.get(f"{pruning}/trial")["ended_at"] is None, hub.space.trial_id) == (False, None)


def run_tasks(hub, names):
    """A task succeeds only without the bad memory."""
    for task in map(str, names):
        hub.agent.post("/outcomes", task_id=task, utility=float(best(hub, task_id=task) == "good"))


def prune_from_another_preview(hub, bad):
    return hub.job(f"/prunings/{hub.job('/prunings', rules={'capacity': {'max': 0}})['pruning_id']}/apply")


@pytest.mark.parametrize(
    ("disturb", "said"),
    [
        (prune_from_another_preview, "pruned"),
        (lambda hub, bad: hub.operator.do("revoke", bad), "revoked"),
        (lambda hub, bad: hub.operator.do("quarantine", bad), "quarantined"),
        (lambda hub, bad: hub.operator.do("pin", bad), "pinned"),
    ],
)
def test_a_disturbed_trial_ends_says_why_and_counts_only_the_tasks_before(hub, bad, pruning, disturb, said):
    hub.operator.post(f"{pruning}/trial")
    run_tasks(hub, range(4))
    hub.operator.undo(disturb(hub, bad))
    run_tasks(hub, range(4, 8))

    trial = hub.admin.get(f"{pruning}/trial")
    assert trial["ended_at"]
    assert sum(trial["tasks"].values()) == 4
    assert f"{said} at least one of its memories" in trial["disturbance"]
    assert trial["disturbance"] in hub.person().get(f"/s/{hub.slug}/pruning/{pruning.split('/')[-1]}/").text


def test_the_schedule_ends_a_disturbed_trial_that_nobody_looks_at(hub, bad, pruning):
    hub.operator.post(f"{pruning}/trial")
    hub.operator.do("revoke", bad)
    queue_due_jobs(hub.space)
    assert hub.space.trial_id is None


def test_a_change_to_another_memory_does_not_disturb_a_trial(hub, pruning):
    hub.operator.post(f"{pruning}/trial")
    hub.operator.do("revoke", hub.agent.write("Unrelated"))
    assert hub.admin.get(f"{pruning}/trial")["ended_at"] is None


def test_a_preview_whose_memories_have_all_changed_cannot_be_tried(hub, bad, pruning):
    hub.operator.undo(hub.operator.do("revoke", bad))
    assert "have changed since the preview" in hub.operator.refused(f"{pruning}/trial", 409)


def test_activity_records_the_start_and_the_end_of_a_trial(hub, pruning):
    hub.operator.post(f"{pruning}/trial")
    hub.operator.call("DELETE", f"{pruning}/trial")
    activity = hub.person().get(f"/s/{hub.slug}/activity/").text
    assert "Started a trial that withholds 1 memory" in activity
    assert "Ended a trial after 0 tasks" in activity


def test_erasing_a_trials_memory_ends_it(hub, bad, pruning):
    hub.operator.post(f"{pruning}/trial")
    hub.admin.post(f"/memories/{bad['id']}/erase")
    hub.work()
    assert "erased" in hub.admin.get(f"{pruning}/trial")["disturbance"]
