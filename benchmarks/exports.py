"""What the native format costs as a space grows. See docs/benchmarks.md."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import psutil
from harness import Space, hub, work

SEED = 100
ID = re.compile(r"[0-9a-f]{8}(?=(-[0-9a-f]{4}){3}-[0-9a-f]{12})")


def seed() -> list[dict]:
    """The export of a hundred memories, a fifth of them superseded, and of twenty tasks."""
    space = Space("seed", embedder={"kind": "client", "dimensions": 1})
    writes = [{"text": f"Order {n} of COPY went by post", "key": f"COPY/{n % 80}"} for n in range(SEED)]
    ids = space.load(writes)
    for n in range(20):
        retrieval = space.post("/retrievals", query="Where is my order?", served=ids[20 + 4 * n : 24 + 4 * n])
        space.post(f"/retrievals/{retrieval['retrieval_id']}/outcome", utility=n % 2)
    work()
    return [json.loads(line) for line in space.client.get(f"{space.base}/export").getvalue().splitlines()][:-1]


def repeated(records: list[dict], copies: range) -> Iterator[tuple[str, dict]]:
    for kind, alike in groupby(records, lambda record: record["memoryhub"]):
        lines = [json.dumps(record) for record in alike]
        for copy in copies[:1] if kind in {"space", "tally"} else copies:
            for line in lines:
                yield kind, json.loads(ID.sub(f"{copy:08x}", line).replace("COPY", f"shop{copy}"))


def run(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the command's own process."""
    start = time.perf_counter()
    process, peak = (
        psutil.Popen([sys.executable, "-m", "memoryhub", *map(str, arguments)], stdout=subprocess.DEVNULL),
        0,
    )
    while process.poll() is None:  # A child's own record of its peak starts at its parent's.
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} failed")
    return time.perf_counter() - start, peak / 2**20


def main(size: int, folder: Path) -> None:
    from memoryhub.native_format.lines import written

    records, path = seed(), folder / "space.jsonl"
    for count in (size // 10, size):
        with path.open("wb") as file:
            file.writelines(written(repeated(records, range(count, count + count // SEED))))
        for verb, arguments in {"import": [path], "export": ["--output", path]}.items():
            seconds, peak = run(verb, *arguments, "--space", f"memories-{count}")
            megabytes = path.stat().st_size / 1e6
            print(f"{verb} {count:,} memories, {megabytes:.0f} MB: {seconds:.1f} s, peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=200_000)
    with hub(), tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().memories, Path(folder))
