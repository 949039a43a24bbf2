"""How well a scan finds conflicts and duplicates without keys. It prints counts only. See docs/benchmarks.md."""

import argparse
import io
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from harness import Space, hub, read_jsonl

SIGNALS = ("conflict", "duplicate")
Pairs = set[tuple[str, str]]
CONFIDENT = "confident"
"""The conflicts that reorder searches."""


def facts(path: Path) -> None:
    """A fact conflicts with every later one that had its key."""
    rows = read_jsonl(path)
    ids, found = _scan(path, [{"text": row["text"]} for row in rows])
    chains = defaultdict(dict)
    for row, id in zip(rows, ids, strict=True):
        chains[row["key"]].pop(id, None)  # A repeat makes its memory the newest.
        chains[row["key"]][id] = None
    for name in ("conflict", CONFIDENT):
        _score(name, found[name], {pair for chain in chains.values() for pair in combinations(chain, 2)})
    _score("duplicate", found["duplicate"], set())


def pairs(path: Path) -> None:
    """All in one scope, so that a flag between two different pairs counts as false."""
    rows = read_jsonl(path)
    ids, found = _scan(path, [{"text": row[side]} for side in ("older", "newer") for row in rows])
    labelled = list(zip(rows, ids, ids[len(rows) :], strict=False))
    for name, relation in (("conflict", "conflict"), (CONFIDENT, "conflict"), ("duplicate", "duplicate")):
        _score(name, found[name], {(older, newer) for row, older, newer in labelled if row["relation"] == relation})


def store(path: Path) -> None:
    """A natural store has no labels, and ought to be left nearly alone."""
    fields = ("text", "scope", "observed_at")
    rows = [{name: row[name] for name in fields if name in row} for row in read_jsonl(path) if row["text"].strip()]
    ids, found = _scan(path, rows)
    _shares(found, len(set(ids)))


def markdown(path: Path) -> None:
    """Each folder goes into a scope of its own, as `memoryhub import` reads it."""
    from django.core.management import call_command

    from memoryhub.ledger.models import Memory

    space = Space(f"scan-{time.monotonic_ns()}")
    for folder in sorted(filter(Path.is_dir, path.iterdir())):
        call_command("import", str(folder), space=space.slug, scope=folder.name, stdout=io.StringIO())
    size = Memory.objects.filter(space__slug=space.slug).count()
    _shares(_flags(path, space, size), size)


def _shares(found: dict[str, Pairs], size: int) -> None:
    for name, pairs in found.items():
        flagged = len({older for older, _ in pairs})
        print(f"  {name:<10}{flagged:>6} memories flagged, {flagged / size:.2%}", flush=True)


def _scan(path: Path, writes: list[dict]) -> tuple[list[str], dict[str, Pairs]]:
    space = Space(f"scan-{time.monotonic_ns()}")
    ids = space.load(writes)
    return ids, _flags(path, space, len(set(ids)))


def _flags(path: Path, space: Space, size: int) -> dict[str, Pairs]:
    if failed := space.job("/scans")["failed_detectors"]:
        raise SystemExit(f"These detectors failed: {', '.join(failed)}")
    print(f"{path.name}: {size} memories")
    conflicts, duplicates = (_listed(space, signal) for signal in SIGNALS)
    named = {"conflict": conflicts, CONFIDENT: [flag for flag in conflicts if flag[CONFIDENT]], "duplicate": duplicates}
    return {name: {(flag["memory_id"], flag["other_id"]) for flag in flags} for name, flags in named.items()}


def _listed(space: Space, signal: str) -> list[dict]:
    found, query = [], {"signal": signal}
    while True:
        page = space.get("/flags", **query)
        found += page["items"]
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
    parser.add_argument("--store", **files, help="Rows with a text, such as LoCoMo's memories or the turns of chats.")
    parser.add_argument("--markdown", **files | {"metavar": "FOLDER"}, help="A folder of Markdown memory folders.")
    given = parser.parse_args()
    runs = [(run, path) for run in (facts, pairs, store, markdown) for path in getattr(given, run.__name__)]
    if not runs:
        parser.error("give at least one file")
    if missing := [path for _, path in runs if not path.exists()]:
        parser.error(f"there is no {missing[0]}")
    with hub():
        for run, path in runs:
            run(path)
