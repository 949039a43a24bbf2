"""Whether `credit` finds the memories that do harm, beside `history`; and what it costs. See docs/benchmarks.md."""

import argparse
import multiprocessing
import resource
import time

import django
import numpy as np
from harness import Space, hub
from logs import append_log

TOPIC_SIZE = 12
HARM = 0.35


def make_log(
    name: str, seed: int, topics: int, tasks: int, served: int, harmful_share: float
) -> tuple[Space, set[str]]:
    """Topics differ in how hard they are, and a harmful memory multiplies a task's chance of success."""
    random = np.random.default_rng(seed)
    space = Space(name, embedder={"kind": "client", "dimensions": 1})
    ids = np.array(space.load([{"text": f"m{n}", "kind": "experience"} for n in range(topics * TOPIC_SIZE)]))
    harmful = random.permutation(len(ids)) < round(harmful_share * len(ids))
    base = random.uniform(0.45, 0.95, topics)
    for start in range(0, tasks, 50_000):
        topic = random.integers(topics, size=min(tasks - start, 50_000))
        chosen = topic[:, None] * TOPIC_SIZE + random.random((len(topic), TOPIC_SIZE)).argsort(axis=1)[:, :served]
        chance = base[topic] * HARM ** harmful[chosen].sum(axis=1)
        append_log(space.slug, ids[chosen].tolist(), (random.random(len(topic)) < chance).astype(float).tolist())
    return space, set(ids[harmful])


def accuracy(seeds: int) -> None:
    rules = {"credit": {"credit": {}}, "history": {"history": {}}, "history, beta 0.5": {"history": {"beta": 0.5}}}
    right, blamed, wronged = (dict.fromkeys(rules, 0) for _ in range(3))
    harmful_count = memories = 0
    for seed in range(seeds):
        space, harmful = make_log(f"harm-{seed}", seed, 30, 4000, 4, 0.08)
        clean, _ = make_log(f"clean-{seed}", seed, 30, 4000, 4, 0)
        harmful_count, memories = harmful_count + len(harmful), memories + 30 * TOPIC_SIZE
        for name, rule in rules.items():
            result = space.job("/prunings", rules=rule)
            going = {row["id"] for row in space.get(f"/prunings/{result['pruning_id']}/memories", limit=1000)["items"]}
            right[name] += len(going & harmful)
            blamed[name] += len(going)
            wronged[name] += clean.job("/prunings", rules=rule)["count"]
    print(f"{seeds} logs: {'precision':>19}{'recall':>9}{'blamed when none is harmful':>30}")
    for name in rules:
        precision = right[name] / max(blamed[name], 1)
        print(f"{name:<19}{precision:>9.2f}{right[name] / harmful_count:>9.2f}{wronged[name] / memories:>30.2%}")


def cost(retrievals: int) -> None:
    """In a fresh process, so that its peak memory is credit's."""
    seconds = []
    for size in (retrievals // 10, retrievals):
        space, _ = make_log(f"size-{size}", 0, size // 120, size, 10, 0.08)
        with multiprocessing.get_context("spawn").Pool(1, django.setup) as pool:
            taken, megabytes = pool.apply(_measure, [space.slug])
        seconds.append(taken)
        print(
            f"{size:>9,} retrievals of 10 among {size // 120 * 12:,} memories: {taken:.1f} s, {megabytes:.0f} MB",
            flush=True,
        )
    print(f"Ten times the log takes {seconds[1] / seconds[0]:.1f} times as long.")


def _measure(slug: str) -> tuple[float, float]:
    from memoryhub.outcomes.credit import update_credit
    from memoryhub.spaces.models import Space

    start = time.perf_counter()
    update_credit(Space.objects.get(slug=slug))
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cost", type=int, metavar="RETRIEVALS", help="Measure time and memory instead.")
    arguments = parser.parse_args()
    with hub():
        cost(arguments.cost) if arguments.cost else accuracy(arguments.seeds)
