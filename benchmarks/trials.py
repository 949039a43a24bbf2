"""How often a trial's interval covers the true gain from a pruning. See docs/benchmarks.md."""

import argparse
import random
import uuid

from harness import Space, hub

SUCCESS_WITHOUT = 0.75


def covered(gain: float, runs: int, tasks: int) -> int:
    """One memory is on trial, and a task that is served it succeeds less often by `gain`."""
    from memoryhub.pruning.actions import preview
    from memoryhub.pruning.rules import Rules
    from memoryhub.spaces import models

    luck = random.Random(f"trials {gain}")
    space = Space(f"gain-{round(100 * gain)}", embedder={"kind": "client", "dimensions": 1})
    [memory] = space.load([{"text": "On trial", "kind": "experience"}])
    rules, hits = Rules.model_validate({"capacity": {"max": 0}}), 0
    for run in range(runs):
        id = uuid.UUID(int=luck.getrandbits(128))  # It seeds the trial's coin, so it does not come from the API.
        preview(models.Space.objects.get(slug=space.slug), id, rules, ["experience"], actor="benchmark")
        space.post(f"/prunings/{id}/trial")
        for task in (f"{run}-{number}" for number in range(tasks)):
            served = space.post("/retrievals", query="a task", served=[memory], task_id=task)["results"]
            space.post("/outcomes", task_id=task, utility=float(luck.random() < SUCCESS_WITHOUT - gain * len(served)))
        low, high = space.client.delete(f"{space.base}/prunings/{id}/trial").json()["interval"]
        hits += low <= gain <= high
    return hits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gain", type=float, nargs="+", default=[0.2, 0])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--tasks", type=int, default=60, help="In each run.")
    arguments = parser.parse_args()
    with hub():
        for gain in arguments.gain:
            hits = covered(gain, arguments.runs, arguments.tasks)
            print(f"A gain of {gain}: covered in {hits} of {arguments.runs} runs", flush=True)
