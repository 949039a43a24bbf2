"""How the time of a scan grows with one scope. See docs/benchmarks.md.

The memories are made up, and their vectors are synthetic clusters, to spare the embedder. So pairs are judged
by their words alone, and the number of flags means nothing.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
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


def measure(size: int) -> tuple[float, float]:
    """The seconds for the graph, and for the rest of the first scan."""
    from memoryhub.core import sql
    from memoryhub.index.hnsw_indexes import build_hnsw_indexes
    from memoryhub.spaces import models

    space = Space(f"scan-{time.monotonic_ns()}", embedder={"kind": "client", "dimensions": DIMENSIONS})
    # No worker runs between the writes, or it would do the scan's work before the clock starts.
    for batch in batches(size, size, seed=1):
        space.post("/memories/batch", memories=batch)
    sql.execute("ANALYZE")  # As autovacuum soon would.
    began = time.perf_counter()
    build_hnsw_indexes(models.Space.objects.get(slug=space.slug))
    graph = time.perf_counter() - began
    first, flags = _scan(space)
    for batch in batches(size, LATER, seed=2):
        space.post("/memories/batch", memories=batch)
    second, _ = _scan(space)
    print(f"{size:>9,}{graph:>9.1f}{first:>9.1f}{graph + first:>9.1f}{second:>14.2f}{flags:>9,}", flush=True)
    return graph, first


def _scan(space: Space) -> tuple[float, int]:
    began = time.perf_counter()
    result = space.job("/scans")
    if result["failed_detectors"]:
        raise SystemExit(f"These detectors failed: {', '.join(result['failed_detectors'])}")
    return time.perf_counter() - began, result["open_flags"]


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
        print(f"{'memories':>9}{'graph s':>9}{'scan s':>9}{'both s':>9}{f'{LATER} more, s':>14}{'flags':>9}")
        small, large = measure(sizes.small), measure(sizes.large)
    print(
        f"{sizes.large / sizes.small:g} times the memories cost {large[1] / small[1]:.1f} times as much to scan, "
        f"and {sum(large) / sum(small):.1f} times with the graph, which a scan builds if it is missing."
    )
