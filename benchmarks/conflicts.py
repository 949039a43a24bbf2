"""How well a scan finds conflicts and duplicates without keys. It prints counts only. See docs/benchmarks.md."""

import argparse
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from harness import Space, hub, read_jsonl

SIGNALS = ("conflict", "duplicate")
Pairs = set[tuple[str, str]]


def facts(path: Path) -> None:
    """A fact conflicts with every later one that had its key."""
    rows = read_jsonl(path)
    ids, found = _scan(path, [{"text": row["text"]} for row in rows])
    chains = defaultdict(dict)
    for row, id in zip(rows, ids, strict=True):
        chains[row["key"]].pop(id, None)  # A repeat makes its memory the newest.
        chains[row["key"]][id] = None
    _score("conflict", found["conflict"], {pair for chain in chains.values() for pair in combinations(chain, 2)})
    _score("duplicate", found["duplicate"], set())


def pairs(path: Path) -> None:
    """All in one scope, so that a flag between two different pairs counts as false."""
    rows = read_jsonl(path)
    ids, found = _scan(path, [{"text": row[side]} for side in ("older", "newer") for row in rows])
    labelled = list(zip(rows, ids, ids[len(rows) :], strict=False))
    for signal in SIGNALS:
        _score(signal, found[signal], {(older, newer) for row, older, newer in labelled if row["relation"] == signal})


def store(path: Path) -> None:
    """A natural store has no labels, and ought to be left nearly alone."""
    _, found = _scan(path, read_jsonl(path))
    for signal in SIGNALS:
        _score(signal, found[signal], set())


def _scan(path: Path, writes: list[dict]) -> tuple[list[str], dict[str, Pairs]]:
    space = Space(f"scan-{time.monotonic_ns()}")
    ids = space.load(writes)
    if failed := space.job("/scans")["failed_detectors"]:
        raise SystemExit(f"These detectors failed: {', '.join(failed)}")
    print(f"{path.name}: {len(set(ids))} memories")
    return ids, {signal: _flagged(space, signal) for signal in SIGNALS}


def _flagged(space: Space, signal: str) -> Pairs:
    found, query = set(), {"signal": signal}
    while True:
        page = space.get("/flags", **query)
        found |= {(flag["memory_id"], flag["other_id"]) for flag in page["items"]}
        if not page["next"]:
            return found
        query["cursor"] = page["next"]


def _score(signal: str, found: Pairs, real: Pairs) -> None:
    """Recall is over the memories that ought to be flagged: one true flag on each is enough."""
    line = f"  {signal:<10}{len(found):>6} flags"
    if real:
        right, stale = found & real, {older for older, _ in real}
        caught = len({older for older, _ in right})
        line += f"   precision {len(right) / max(len(found), 1):.3f}"
        line += f"   recall {caught / len(stale):.3f} ({caught} of {len(stale)})"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    files = {"type": Path, "nargs": "+", "default": [], "metavar": "JSONL"}
    parser.add_argument("--facts", **files, help="FactConsolidation facts: text and key, oldest first.")
    parser.add_argument("--pairs", **files, help="Rows of older, newer and relation.")
    parser.add_argument("--store", **files, help="Writes, such as LoCoMo's memories.")
    given = parser.parse_args()
    runs = [(run, path) for run in (facts, pairs, store) for path in getattr(given, run.__name__)]
    if not runs:
        parser.error("give at least one file")
    if missing := [path for _, path in runs if not path.is_file()]:
        parser.error(f"there is no {missing[0]}")
    with hub():
        for run, path in runs:
            run(path)
