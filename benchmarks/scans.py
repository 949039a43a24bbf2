"""How the time of a scan grows with one scope. See docs/benchmarks.md.

The memories are made up, and their vectors are synthetic clusters, to spare the embedder. So pairs are judged
by their words alone.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import psutil
from harness import Space, hub

DIMENSIONS = 384
CLUSTER = 50
LATER = 100
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
FORMS = (
    "{who} lives in {what}.",
    "{who} works for {what} as an engineer.",
    "{who} enjoys long walks around {what} at the weekend.",
    "The account manager of {who} is {what}.",
    "{who} ordered a spare part from {what} and asked for a receipt.",
)


def batches(size: int, count: int, seed: int) -> Iterator[list[dict]]:
    """`count` writes for a scope of about `size`. People and clusters grow in number with the scope."""
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(max(size // CLUSTER, 1), DIMENSIONS))
    for start in range(0, count, 1000):
        people = random.integers(max(size // 2, 1), size=min(1000, count - start))
        vectors = centres[people % len(centres)] + 0.7 * random.normal(size=(len(people), DIMENSIONS))
        yield [
            {
                "text": random.choice(FORMS).format(who=_name(person), what=_name(random.integers(10**6, 10**7))),
                "embedding": vector.round(3).tolist(),
            }
            for person, vector in zip(people, vectors, strict=True)
        ]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Of this process and of the PostgreSQL process that serves it, which other work on the machine disturbs less."""


def cost_of(work: Callable[[], object]) -> Cost:
    from memoryhub.core import sql

    backend = psutil.Process(sql.rows("SELECT pg_backend_pid()")[0][0])
    began, used = time.perf_counter(), time.process_time() + sum(backend.cpu_times()[:2])
    work()
    return Cost(time.perf_counter() - began, time.process_time() + sum(backend.cpu_times()[:2]) - used)


def fill(space: Space, writes: Iterable[list[dict]]) -> float:
    """Returns the seconds that the HNSW index took. No worker runs, or it would do the scan's work."""
    from memoryhub.core import sql
    from memoryhub.index.hnsw_indexes import build_hnsw_indexes
    from memoryhub.spaces import models

    for batch in writes:
        space.post("/memories/batch", memories=batch)
    sql.execute("ANALYZE")  # As autovacuum soon would.
    return cost_of(lambda: build_hnsw_indexes(models.Space.objects.get(slug=space.slug))).seconds


def measure(size: int) -> Cost:
    space = Space(f"scan-{time.monotonic_ns()}", embedder={"kind": "client", "dimensions": DIMENSIONS})
    graph = fill(space, batches(size, size, seed=1))
    first = cost_of(lambda: _scan(space))
    for batch in batches(size, LATER, seed=2):
        space.post("/memories/batch", memories=batch)
    second = cost_of(lambda: _scan(space))
    print(f"{size:>9,}{graph:>9.1f}{first.seconds:>9.1f}{first.cpu:>12.1f}{second.seconds:>14.2f}", flush=True)
    return first


def _scan(space: Space) -> None:
    if failed := space.job("/scans")["failed_detectors"]:
        raise SystemExit(f"These detectors failed: {', '.join(failed)}")


def _name(number: int) -> str:
    return "".join(SYLLABLES[number // len(SYLLABLES) ** place % len(SYLLABLES)] for place in range(4)).title()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=int, nargs="?", default=10_000)
    parser.add_argument("large", type=int, nargs="?", default=100_000)
    sizes = parser.parse_args()
    if not 0 < sizes.small <= sizes.large:
        parser.error("the sizes must be positive, and the smaller comes first")
    with hub():
        print(f"{'memories':>9}{'graph s':>9}{'scan s':>9}{'scan CPU s':>12}{f'{LATER} more, s':>14}")
        small, large = measure(sizes.small), measure(sizes.large)
    print(
        f"{sizes.large / sizes.small:g} times the memories take {large.seconds / small.seconds:.1f} times as long "
        f"to scan, and {large.cpu / small.cpu:.1f} times the CPU."
    )
