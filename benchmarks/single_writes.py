"""What looking for conflicts adds to a single write. See docs/benchmarks.md.

The scope is filled with keyed facts, whose vectors are synthetic. The keyed writes are timed first, while every memory
of the scope has a meaningful key and nothing is compared. The timed writes are embedded by the default model.
"""

import argparse
import time
from itertools import count

from harness import Space, hub
from scans import DIMENSIONS, Cost, batches, cost_of, fill

WARM_UP, TIMED = 30, 200


def measure(size: int) -> None:
    from memoryhub.spaces import models

    default = models.Space.objects.get(slug=Space(f"default-{time.monotonic_ns()}").slug)
    space = Space(f"writes-{time.monotonic_ns()}", embedder={"kind": "client", "dimensions": DIMENSIONS})
    numbers = count()
    fill(space, ([row | {"key": f"order/{next(numbers)}"} for row in rows] for rows in batches(size, size, seed=1)))
    # Through the API, this would embed the whole scope again.
    models.Space.objects.filter(slug=space.slug).update(stored_embedder=default.stored_embedder)
    keyed = _write(space, size, [{"key": f"order/{next(numbers)}"} for _ in range(WARM_UP + TIMED)], seed=2)
    keyless = _write(space, size, [{}] * (WARM_UP + TIMED), seed=3)
    cells = [f"{1000 * seconds / TIMED:.1f}" for pair in zip(keyed, keyless, strict=True) for seconds in pair]
    ratios = [f"{after / before:.2f}" for before, after in zip(keyed, keyless, strict=True)]
    _row(f"{size:,}", *cells, *ratios)


def _write(space: Space, size: int, fields: list[dict], seed: int) -> Cost:
    writes = [
        {"text": row["text"]} | own for row, own in zip(next(batches(size, len(fields), seed)), fields, strict=True)
    ]
    for write in writes[:WARM_UP]:
        space.post("/memories", **write)
    return cost_of(lambda: [space.post("/memories", **write) for write in writes[WARM_UP:]])


def _row(*cells: str) -> None:
    print("".join(f"{cell:>15}" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sizes", type=int, nargs="*", default=[1_900, 50_000], help="Under 2,000 there is no HNSW index."
    )
    sizes = parser.parse_args().sizes
    if min(sizes) < 1:
        parser.error("the sizes must be positive")
    with hub():
        _row("memories", "keyed ms", "keyless ms", "keyed CPU ms", "keyless CPU ms", "ratio", "CPU ratio")
        for size in sizes:
            measure(size)
