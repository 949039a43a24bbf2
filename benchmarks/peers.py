"""The hub against Mem0's pgvector store and LangGraph's PostgresStore. See docs/benchmarks.md."""

import argparse
import gc
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

import harness
import peers_rows
from peers_rows import SHARES, Rows
from peers_stores import Ask, Hub, K, LangGraph, Mem0

SCOPES = range(len(SHARES))
TURN = 10  # Questions that one setting answers before the next has its turn.
ROUNDS = 3
PATIENCE = 6  # Seconds, after which a peer's setting is asked no more.
TIMED_BATCHES, BATCH = 5, 1000
PEERS_RECALL = 0.95


@dataclass
class Runner:
    store: str
    setting: str
    ask: Ask
    seconds: list[float] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds) * 1000

    @property
    def recall(self) -> float:
        return statistics.fmean(self.recalls)


def load(stores: list[Hub | Mem0 | LangGraph], count: int) -> None:
    """The last batches go through each store's own interface, by turns, once every index is there to be kept up."""
    from memoryhub.core import sql

    timed = min(TIMED_BATCHES * BATCH, count // 2)
    for store in stores:
        print(f"Filling {store.name}", flush=True)
        store.fill(range(count - timed))
    sql.execute("VACUUM ANALYZE")
    sql.execute("CHECKPOINT")
    seconds = dict.fromkeys((store.name for store in stores), 0.0)
    for start in range(count - timed, count, BATCH):
        for store in stores:
            began = time.perf_counter()
            store.write(range(start, min(start + BATCH, count)))
            seconds[store.name] += time.perf_counter() - began
    print("\nBatch writes, until searchable")
    for name, spent in seconds.items():
        print(f"  {name:<10}{timed / spent:>8,.0f} a second{seconds['LangGraph'] / spent:>7.2f} of LangGraph's rate")
    sql.execute("VACUUM ANALYZE")  # As autovacuum would, for every store alike.


def race(rows: Rows, hub: Hub, scope: int, runners: list[Runner]) -> None:
    everything, served = (rows.scopes == scope).nonzero()[0], hub.served(scope)
    questions = [
        (text, vector.tolist(), rows.nearest(vector, everything, K), rows.nearest(vector, served, K))
        for text, vector in rows.questions
    ]
    for start in [0, *range(0, ROUNDS * len(questions), TURN)]:
        for place, runner in enumerate(runners):
            if runner.store != hub.name and sum(runner.seconds) > PATIENCE:
                continue
            first = (start + place * TURN) % len(questions)  # Or a setting would warm the caches for the next.
            for text, vector, exact, exact_of_served in questions[first : first + TURN]:
                began = time.perf_counter()
                found = runner.ask(text, vector)
                runner.seconds.append(time.perf_counter() - began)
                wanted = exact_of_served if runner.store == hub.name else exact
                runner.recalls.append(len(wanted.intersection(found)) / len(wanted))
    for runner in runners:  # The first turn warmed the caches.
        if len(runner.seconds) > TURN:
            del runner.seconds[:TURN], runner.recalls[:TURN]


def compare(rows: Rows, hub: Hub, peers: list[Mem0 | LangGraph], scope: int) -> None:
    runners = [Runner(store.name, *asker) for store in (hub, *peers) for asker in store.askers(scope).items()]
    race(rows, hub, scope, runners)
    print(f"\nA scope of {(rows.scopes == scope).sum():,}{'median ms':>66}{'recall':>8}{'asked':>7}")
    for runner in runners:
        recall = "" if "hybrid" in runner.setting else f"{runner.recall:.3f}"
        print(f"  {runner.store:<11}{runner.setting:<60}{runner.median:>7.2f}{recall:>8}{len(runner.seconds):>7}")
    vector = runners[0]
    hybrid = max(runner.median for runner in runners if "hybrid" in runner.setting)
    print(f"  The slowest hybrid search over vector search: {hybrid / vector.median:.2f}")
    good = [runner for runner in runners if runner.store != hub.name and runner.recall >= PEERS_RECALL]
    for store in peers:
        if best := min((runner for runner in good if runner.store == store.name), key=lambda r: r.median, default=None):
            print(f"  Vector search over {best.store} ({best.setting}): {vector.median / best.median:.2f}", flush=True)


def after_revoking_half(rows: Rows, hub: Hub) -> None:
    hub.revoke_half(SCOPES)
    print("\nAt once after revoking half")
    for scope in SCOPES:
        runner = Runner(hub.name, "vector", hub.askers(scope)["vector"])
        race(rows, hub, scope, [runner])
        print(f"  {len(hub.served(scope)):>7,} left: recall {runner.recall:.3f}, {runner.median:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sentences", type=Path, help="a text file to embed, a memory a line; else vectors are made up"
    )
    parser.add_argument("--memories", type=int, default=100_000)
    arguments = parser.parse_args()
    if arguments.memories < 10_000:
        parser.error("--memories must be 10,000 or more, so that the smallest scope has ten")
    with harness.hub():
        count = arguments.memories
        rows = peers_rows.real(count, arguments.sentences) if arguments.sentences else peers_rows.synthetic(count)
        hub, peers = Hub(rows), [Mem0(rows), LangGraph(rows)]
        load([hub, *peers], count)
        gc.freeze()  # Or every store would pay for walking this script's rows.
        for scope in SCOPES:
            compare(rows, hub, peers, scope)
        after_revoking_half(rows, hub)
