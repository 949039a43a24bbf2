"""How often search finds the right memory, on FactConsolidation and LoCoMo. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from harness import Space, hub, read_jsonl

MODES = ("hybrid", "vector", "keyword")


def fact_consolidation(folder: Path) -> None:
    for path in sorted(folder.glob("facts-*.jsonl"), key=lambda path: path.stat().st_size):
        size = path.stem.removeprefix("facts-")
        facts = read_jsonl(path)
        questions = [row for row in read_jsonl(folder / f"questions-{size}.jsonl") if row["hops"] == "single"]
        for name, writes in {"with keys": facts, "without keys": [{"text": fact["text"]} for fact in facts]}.items():
            space = Space(f"facts-{size}-{name.split()[0]}")
            space.load(writes)
            hits = [sum(_answered(space, question, mode) for question in questions) for mode in MODES]
            _row(f"FactConsolidation {size}, {name}: top-1 of {len(questions)}", hits)


def _answered(space: Space, question: dict, mode: str) -> bool:
    results = space.post("/search", query=question["question"], k=1, mode=mode)["results"]
    return any(answer.casefold() in best["text"].casefold() for best in results for answer in question["answers"])


def locomo(folder: Path) -> None:
    space, questions = Space("locomo"), read_jsonl(folder / "questions.jsonl")
    space.load(read_jsonl(folder / "memories.jsonl"))
    rates = [sum(_hit(space, question, mode) for question in questions) / len(questions) for mode in MODES]
    _row(f"LoCoMo: hit@10 over {len(questions)} questions", [f"{rate:.3f}" for rate in rates])


def _hit(space: Space, question: dict, mode: str) -> bool:
    results = space.post("/search", query=question["question"], scope=question["scope"], mode=mode)["results"]
    return any(set(memory["metadata"]["turns"]) & set(question["turns"]) for memory in results)


def _row(name: str, cells: list | tuple) -> None:
    print(f"{name:<56}" + "".join(f"{cell:>9}" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder that holds factconsolidation/ and locomo/.")
    data = parser.parse_args().data
    if missing := [name for name in ("factconsolidation", "locomo") if not (data / name).is_dir()]:
        parser.error(f"{data} has no {missing[0]}/")
    with hub():
        _row("", MODES)
        fact_consolidation(data / "factconsolidation")
        locomo(data / "locomo")
