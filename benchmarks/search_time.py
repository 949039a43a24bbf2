"""A plain search's time, over its time in another checkout. See docs/benchmarks.md."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from harness import Space, hub, read_jsonl

TURN, TURNS = 20, 40


def answer_turns(data: Path) -> None:
    """In a child. For each line of input, asks the next few questions and prints how long each took."""
    questions = read_jsonl(data / "locomo/questions.jsonl")
    with hub():
        space = Space("timed")
        space.load(read_jsonl(data / "locomo/memories.jsonl"))
        for turn, _ in enumerate(sys.stdin):
            seconds = []
            for row in (questions[(turn * TURN + n) % len(questions)] for n in range(TURN)):
                began = time.perf_counter()
                space.post("/search", query=row["question"], scope=row["scope"])
                seconds.append(time.perf_counter() - began)
            print(*seconds, flush=True)


def compare(data: Path, checkouts: list[Path]) -> None:
    """The two take turns, so that both meet the same load. The first turn only warms the caches."""
    times: list[list[float]] = [[] for _ in checkouts]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        children = [
            stack.enter_context(
                subprocess.Popen([sys.executable, __file__, data], env=os.environ | {"PYTHONPATH": str(path)}, **pipes)
            )
            for path in checkouts
        ]
        for _ in range(TURNS + 1):
            for child, seconds in zip(children, times, strict=True):
                print(file=child.stdin, flush=True)
                seconds += map(float, child.stdout.readline().split())
    here, there = (1000 * statistics.median(seconds[TURN:]) for seconds in times)
    print(f"Median: {here:.1f} ms here, and {there:.1f} ms in {checkouts[1]}. The ratio is {here / there:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds locomo/")
    parser.add_argument("other", type=Path, nargs="?", help="the checkout to compare with")
    given = parser.parse_args()
    if given.other:
        compare(given.data, [Path(__file__).parents[1], given.other.resolve()])
    else:
        answer_turns(given.data)
