"""Importing: time and memory for a file, and for one ten times as long. See docs/benchmarks.md."""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from harness import Space, hub

SUBJECTS = ["The customer", "Her team", "The account", "His manager", "The supplier", "Our warehouse"]
VERBS = ["prefers", "ordered", "asked about", "returned", "was invoiced for", "no longer stocks"]


def rows(count: int) -> Iterator[dict[str, str]]:
    """Short facts of 500 users, with a date and a column for `metadata`. One in five has a key, and some keys recur."""
    chance = random.Random(0)
    words = ["".join(chance.choices("aeioubcdfglmnprst", k=chance.randint(4, 9))) for _ in range(20_000)]
    for number in range(count):
        about = " ".join(chance.choices(words, k=chance.randint(3, 10)))
        yield {
            "content": f"{chance.choice(SUBJECTS)} {chance.choice(VERBS)} {about} in order {number}.",
            "user_id": f"user-{chance.randrange(500)}",
            "key": f"topic-{chance.randrange(count // 1000 + 1)}" if number % 5 == 0 else "",
            "created_at": f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            "channel": chance.choice(["chat", "email", "phone"]),
        }


def write(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            table = csv.DictWriter(file, list(next(rows(1))))
            table.writeheader()
            table.writerows(rows(count))
        else:
            file.writelines(json.dumps({k: v for k, v in row.items() if v}) + "\n" for row in rows(count))


def database_seconds() -> float:
    """The CPU time of PostgreSQL's processes that have ended, which the command's connection is one of."""
    from memoryhub.core import sql

    time.sleep(1)
    times = psutil.Process(sql.rows("SELECT pg_backend_pid()")[0][0]).parent().cpu_times()
    return times.children_user + times.children_system


def measure(path: Path, count: int) -> tuple[float, float, float, float]:
    """Seconds, the command's CPU seconds, PostgreSQL's, and the command's peak MB."""
    command = [sys.executable, "-m", "memoryhub", "import", path, "--space", Space(f"rows-{count}").slug, "--json"]
    before, start = database_seconds(), time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    if report["created"] != count:
        raise SystemExit(f"Only {report['created']:,} of {count:,} rows became memories: {report['errors'][:3]}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, database_seconds() - before, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    arguments = parser.parse_args()
    with hub(), tempfile.TemporaryDirectory() as folder:
        path, figures = Path(folder, f"rows.{arguments.format}"), []
        for count in (arguments.rows // 10, arguments.rows):
            write(path, count)
            figures.append(measure(path, count))
            print(
                "{:,} rows: {:.1f} s, CPU {:.1f} s and {:.1f} s in PostgreSQL, peak {:.0f} MB".format(
                    count, *figures[-1]
                ),
                flush=True,
            )
        print(
            "Ratios: time {:.1f}, CPU {:.1f} and {:.1f}, memory {:.2f}".format(
                *(b / a for a, b in zip(*figures, strict=True))
            )
        )
