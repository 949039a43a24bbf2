"""What a turn costs when one task id lasts a whole conversation. See docs/search.md."""

import argparse
import random
import time

from harness import Space, hub, work

STRETCH = 100


def turn(space: Space, number: int, vector: list[float]) -> None:
    space.post("/search", query=f"Question {number}", embedding=vector, k=10, task_id="conversation")
    space.post("/memories", text=f"Learnt in turn {number}", embedding=vector, task_id="conversation")
    space.post("/outcomes", task_id="conversation", utility=number % 2, execution=f"Reply {number}")


def measure(turns: int) -> None:
    from memoryhub.core import sql

    draw = random.Random(0)
    space = Space("conversation", embedder={"kind": "client", "dimensions": 8})
    vectors = [[draw.gauss(0, 1) for _ in range(8)] for _ in range(200 + turns)]
    space.load([{"text": f"Fact {n}", "embedding": vectors.pop()} for n in range(200)])
    sizes = "SELECT pg_database_size(current_database()), pg_current_wal_insert_lsn() - '0/0'"
    print("| Turns | KB stored a turn | KB of write-ahead log a turn | ms a turn |\n|---|---|---|---|")
    for first in range(0, turns, STRETCH):
        [before], began = sql.rows(sizes), time.perf_counter()
        for number in range(first, first + STRETCH):
            turn(space, number, vectors[number])
        took = time.perf_counter() - began
        time.sleep(2)  # Examples are collected two seconds after an outcome.
        work()
        [after] = sql.rows(sizes)
        stored, logged = (float(new - old) / STRETCH / 1000 for new, old in zip(after, before, strict=True))
        print(f"| {first + 1} to {first + STRETCH} | {stored:.0f} | {logged:.0f} | {took / STRETCH * 1000:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000, help=f"a multiple of {STRETCH}")
    arguments = parser.parse_args()
    with hub():
        measure(arguments.turns)
