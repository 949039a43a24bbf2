"""Previewing and applying a pruning in a large space, while an agent writes. See docs/benchmarks.md."""

import argparse
import json
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import django
import filling
from harness import Space, hub

COPY = "pruned_copy"
PAUSE = 0.1
SECONDS, MEGABYTES, WAIT = 60, 500, 1


def start_worker() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
    django.setup()
    filling.use(COPY)


def work_until(id: str | None) -> float:
    """In the worker's process. Returns its peak memory, in MB."""
    from memoryhub.jobs.kinds import handlers
    from memoryhub.jobs.models import Job
    from memoryhub.jobs.runner import run_next

    while Job.objects.filter(pk=id, finished_at=None).exists():
        run_next(handlers())
    status = Path("/proc/self/status").read_text().splitlines()  # `getrusage` would count the parent's peak too.
    return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


class Run:
    def __init__(self, worker: ProcessPoolExecutor) -> None:
        self.worker, self.space, self.written = worker, Space(filling.SLUG, exists=True), 0
        self.seconds = self.peak = self.wait = 0.0
        worker.submit(work_until, None).result()  # A worker has started long before its job comes.
        self.write()

    def write(self) -> float:
        """To the largest scope, which loses most."""
        self.written += 1
        began = time.perf_counter()
        self.space.post("/memories", text=f"Order {self.written} was sent today.")
        return time.perf_counter() - began

    def job(self, name: str, path: str, **body: Any) -> Any:
        began, waits = time.perf_counter(), []
        id = self.space.post(path, **body)["id"]
        working = self.worker.submit(work_until, id)
        while not (waits and working.done()):
            waits.append(self.write())
            time.sleep(PAUSE)
        took, peak, result = time.perf_counter() - began, working.result(), self.space.result(id)
        self.seconds, self.peak, self.wait = self.seconds + took, max(self.peak, peak), max(self.wait, *waits)
        writes = f"{len(waits):>9}{1000 * statistics.median(waits):>12.0f}{1000 * max(waits):>12.0f}"
        print(f"{name:9}{result['count']:>10,}{took:>9.1f}{peak:>10.0f}{writes}", flush=True)
        return result


def measure(rules: Any) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker) as worker:
        run = Run(worker)
        print(f"{'':9}{'memories':>10}{'seconds':>9}{'peak MB':>10}{'writes':>9}{'median ms':>12}{'slowest ms':>12}")
        preview = run.job("preview", "/prunings", rules=rules, kinds=["fact", "experience", "note"])
        run.job("apply", f"/prunings/{preview['pruning_id']}/apply")
    print(f"It considered {preview['considered']:,} memories, and took {run.seconds:.1f} s in all.")
    if run.seconds >= SECONDS or run.peak >= MEGABYTES or run.wait >= WAIT:
        raise SystemExit(f"That misses the target of {SECONDS} s, {MEGABYTES} MB, and {WAIT} s for a write.")


def main(size: int, rules: Any) -> None:
    """On a copy, so that the filled database can be used again."""
    from django.db import connection

    from memoryhub.core import sql

    filling.open_filled(size)
    connection.close()
    filling.use("postgres")
    sql.execute(f"DROP DATABASE IF EXISTS {COPY}")
    sql.execute(f"CREATE DATABASE {COPY} TEMPLATE {filling.database(size)} STRATEGY FILE_COPY")
    try:
        filling.use(COPY)
        measure(rules)
    finally:
        filling.use("postgres")
        sql.execute(f"DROP DATABASE {COPY} WITH (FORCE)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--home", type=Path, help="keep the filled database here, for the next run")
    parser.add_argument("--rules", type=json.loads, help="as the API takes them; the default policy's if left out")
    given = parser.parse_args()
    with hub(given.home):
        main(given.size, given.rules)
