"""A space with labelled examples, and an evaluator on loopback."""

from tests.stand_in import said

KEY = "sk-never-shown"


def attempts(hub, tasks, executions=3):
    """Some executions of each task, of which the first is right."""
    return hub.agent.write_all(
        [
            {"text": f"Task {task}", "kind": "experience", "execution": f"Answer {n}", "verdict": n == 0}
            for task in range(tasks)
            for n in range(executions)
        ]
    )


def dataset(hub, **recipe):
    return hub.job("/datasets", **{"purpose": "evaluator", "format": "chat"} | recipe)["dataset_id"]


def knowing(body):
    return said("Yes." if "Answer 0" in body["messages"][1]["content"] else "no\nIt is not the first answer.")


def evaluator(hub, stand_in, name="judge", **more):
    return hub.admin.post("/evaluators", name=name, url=stand_in.url, model="a-model", api_key=KEY, **more)["id"]


def appoint(hub, evaluator, mode="gate", **more):
    return hub.admin.send("PATCH", "", {"policy": {"judge": {"evaluator": evaluator, "mode": mode, **more}}})


def gating(hub, stand_in, **more):
    """Gives the id of an evaluator that has been scored, and now gates."""
    attempts(hub, 10, 2)
    id, stand_in.answer = evaluator(hub, stand_in, **more), knowing
    hub.job(f"/evaluators/{id}/score", dataset_id=dataset(hub, test_fraction=0.5))
    assert appoint(hub, id).status_code == 200
    stand_in.requests.clear()
    return id


def experience(hub, execution, text="A new task", **fields):
    return hub.agent.write(text, kind="experience", execution=execution, **fields)
