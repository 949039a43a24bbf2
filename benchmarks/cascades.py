"""How long a cascade over many descendants takes, beside writing them. See docs/benchmarks.md."""

import argparse
import time
from collections.abc import Callable
from typing import Any

from harness import Space, hub


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def grow(space: Space, root: str, size: int, width: int) -> None:
    """Generations of `width`, in which each memory is derived from one of the generation before."""
    parents = [root]
    for start in range(0, size, width):
        writes = [
            {"text": f"Summary {start + n}", "scope": str(n % 20), "derived_from": [parents[n % len(parents)]]}
            for n in range(min(width, size - start))
        ]
        parents = space.load(writes)


def measure(size: int, width: int) -> None:
    space = Space(f"width-{width}", embedder={"kind": "client", "dimensions": 3})
    [root] = space.load([{"text": "A poisoned page"}])
    writing, _ = timed(lambda: grow(space, root, size, width))
    tracing, impact = timed(lambda: space.get(f"/memories/{root}/impact"))
    cascading, decision = timed(lambda: space.post(f"/memories/{root}/revoke", cascade=True))
    left = space.get("")["counts"]["active"]
    undoing, undone = timed(lambda: space.post(f"/batches/{decision['batch_id']}/undo"))
    print(
        f"{len(impact['descendants']):,} descendants in {-(-size // width):,} generations, written in {writing:.1f} s"
    )
    for name, seconds in {"impact": tracing, "cascade": cascading, "undo": undoing}.items():
        print(f"  {name:<8}{seconds:6.2f} s, {seconds / writing:.3f} of the writing")
    print(f"  {left} left active; undo put back {len(undone['changed']):,}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    size = parser.parse_args().size
    with hub():
        for width in (1000, 20):
            measure(size, width)
