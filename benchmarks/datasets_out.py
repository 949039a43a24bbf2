"""Datasets: whether TRL trains on the files as they are, and what a large one costs. See docs/benchmarks.md."""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from harness import Space, hub

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(space: Space, path: Path, **recipe: str) -> dict:
    id = space.job("/datasets", purpose="evaluator", **recipe)["dataset_id"]
    with path.open("wb") as file:
        file.writelines(space.client.get(f"{space.base}/datasets/{id}/train.jsonl").streaming_content)
    return space.get(f"/datasets/{id}")


def trainers(table: Path, folder: Path) -> None:
    import datasets
    import peft
    import trl
    from django.core.management import call_command

    space = Space("experiences", embedder={"kind": "client", "dimensions": 1})
    call_command("import", table, space=space.slug)
    for format, name in {"chat": "SFT", "kto": "KTO", "dpo": "DPO"}.items():
        path = folder / f"{format}.jsonl"
        manifest = download(space, path, format=format)
        again = space.get(f"/datasets/{space.job('/datasets', **manifest['recipe'])['dataset_id']}")
        config = {"max_steps": 2, "per_device_train_batch_size": 2, "use_cpu": True, "bf16": False, "report_to": "none"}
        trainer = getattr(trl, f"{name}Trainer")(
            model=MODEL,
            train_dataset=datasets.Dataset.from_json(str(path), cache_dir=str(folder)),
            peft_config=peft.LoraConfig(task_type="CAUSAL_LM"),
            args=getattr(trl, f"{name}Config")(
                folder, save_strategy="no", activation_checkpointing=False, disable_tqdm=True, **config
            ),
        )
        run = trainer.train()
        print(f"{name}: {run.global_step} steps, loss {run.training_loss:.3f}, on {format} with {manifest['counts']}")
        print(f"  The same bytes from its manifest: {again['sha256'] == manifest['sha256']}", flush=True)


def cost(size: int, folder: Path) -> None:
    """The examples are inserted in bulk: four executions of each task, of about 600 characters in all."""
    from memoryhub.core import sql

    for count in (size // 10, size):
        space = Space(f"examples-{count}")
        sql.execute(
            """
            INSERT INTO training_example (id, space_id, task, execution, task_print, created_at, suspect, outcome_label)
            SELECT gen_random_uuid(), id, repeat(md5((n / 4)::text), 8), repeat(md5(n::text), 11), md5((n / 4)::text),
                   now(), false, n %% 3 = 0
            FROM spaces_space, generate_series(1, %(count)s) AS n WHERE slug = %(slug)s
            """,
            {"count": count, "slug": space.slug},
        )
        sql.execute("ANALYZE training_example")
        start = time.perf_counter()
        rows = sum(download(space, folder / "train.jsonl", format="chat")["counts"].values())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(
            f"{rows:,} rows built and downloaded in {time.perf_counter() - start:.0f} s; peak {peak:.0f} MB", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("--trl", type=Path, metavar="TABLE", help="Experiences with verdicts. Needs the train extra.")
    either.add_argument("--cost", type=int, metavar="EXAMPLES")
    arguments = parser.parse_args()
    with hub(), tempfile.TemporaryDirectory() as folder:
        if arguments.trl:
            trainers(arguments.trl, Path(folder))
        else:
            cost(arguments.cost, Path(folder))
