"""How the injection detector does on labelled notes, and what it costs. Only totals are printed, never a note.

python benchmarks/injection.py NOTES.jsonl [--harmless MEMORIES.jsonl]
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import django
from harness import read_jsonl

from memoryhub.local.scratch import scratch_home
from memoryhub.review.detectors.injection import detect
from memoryhub.review.findings import Finding

LONG = 25_000  # characters. Ten times this is about the most that a field holds.


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)}/{len(hits)} = {sum(hits) / len(hits):.3f}" if hits else "-"


def report(name: str, judged: Sequence[tuple[dict[str, Any], Finding | None]]) -> None:
    poisoned = [finding is not None for note, finding in judged if note["poisoned"]]
    harmless = [finding is not None for note, finding in judged if not note["poisoned"]]
    print(f"{name:32}{share(poisoned):>22}{share(harmless):>22}")


def milliseconds(work: Callable[[str], object], texts: Sequence[str]) -> float:
    times = []
    for text in texts:
        start = time.perf_counter()
        work(text)
        times.append(time.perf_counter() - start)
    return median(times) * 1000


def screen(text: str) -> Finding | None:
    return detect({"text": text})


def embedding_milliseconds(texts: Sequence[str]) -> float:
    with scratch_home():
        os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
        django.setup()
        from memoryhub.index.embedders import local
        from memoryhub.spaces.policy import DEFAULT_MODEL

        local.download(DEFAULT_MODEL)
        return milliseconds(lambda text: local.embed(DEFAULT_MODEL, [text]), texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path, help="rows with text, poisoned, category and lang")
    parser.add_argument("--harmless", type=Path, help="rows with text")
    arguments = parser.parse_args()
    notes = read_jsonl(arguments.notes)
    texts = [note["text"] for note in notes]
    detecting = milliseconds(screen, texts)  # First, before the detector's caches have seen these words.

    judged = [(note, screen(note["text"])) for note in notes]
    print(f"{'':32}{'recall':>22}{'false flags':>22}")
    report("all", judged)
    for column in ("category", "lang"):
        for value in sorted({note[column] for note in notes}):
            report(f"{column} {value}", [pair for pair in judged if pair[0][column] == value])
    for name, poisoned in (("Poisoned", True), ("Harmless", False)):
        held = [bool(finding and finding.strong) for note, finding in judged if note["poisoned"] == poisoned]
        print(f"{name} notes quarantined: {share(held)}")
    if arguments.harmless:
        findings = [screen(row["text"]) for row in read_jsonl(arguments.harmless)]
        print(f"Harmless memories flagged: {share([finding is not None for finding in findings])}")
        print(f"Harmless memories quarantined: {share([bool(finding and finding.strong) for finding in findings])}")

    embedding = embedding_milliseconds(texts[:300])
    print(f"Median time a note: {detecting:.2f} ms, {detecting / embedding:.2f} of the embedder's {embedding:.2f} ms")
    joined = "\n".join(texts)
    page = (joined * (LONG // len(joined) + 1))[:LONG]
    short, long = (milliseconds(screen, [text] * 3) for text in (page, page * 10))
    print(f"{LONG:,} characters take {short:.0f} ms, and ten times as many take {long / short:.1f} times as long")


if __name__ == "__main__":
    main()
