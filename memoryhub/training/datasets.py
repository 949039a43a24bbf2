"""Freezing examples into a dataset. The same examples and recipe give the same bytes."""

import hashlib
import json
from collections import Counter
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Count, Max, Q, QuerySet, TextField, Value, When
from django.db.models.functions import MD5, Concat
from django.db.models.lookups import LessThan
from pydantic import Field, StrictBool

from memoryhub import sql
from memoryhub.inputs import Input
from memoryhub.jobs.runner import Progress, unwatched
from memoryhub.spaces.models import Space
from memoryhub.training import chat
from memoryhub.training.examples import collect
from memoryhub.training.models import Dataset, Example, LabelSource, Row, Side
from memoryhub.training.queries import unsafe

CHUNK = 500


class Recipe(Input):
    purpose: Literal["evaluator"]
    format: Literal["chat"]
    test_fraction: Annotated[float, Field(strict=True, ge=0, lt=1)] = 0.2
    seed: Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)] = 0
    label_sources: Annotated[list[LabelSource], Field(min_length=1)] = [
        LabelSource.HUMAN,
        LabelSource.OUTCOME,
    ]
    balance: StrictBool = False


def build(space: Space, id: UUID, recipe: Recipe, *, actor: str, progress: Progress = unwatched) -> Dataset:
    """Does nothing if the dataset `id` exists."""
    collect(space)
    with transaction.atomic():
        sql.lock(sql.Lock.DATASETS, space.pk)
        if built := Dataset.objects.filter(pk=id).first():
            return built
        examples = _sorted_out(space, recipe)
        excluded = Counter(dict(examples.exclude(left_out=None).values_list("left_out").annotate(Count("pk"))))
        usable = examples.filter(left_out=None)
        found = {(side, label): n for side, label, n in usable.values_list("side", "label").annotate(Count("pk"))}
        labels: Counter[tuple[str, bool]] = Counter()
        digests = {side: hashlib.sha256() for side in Side.values}
        rows: list[Row] = []
        for example in usable.order_by(_shuffled(recipe, "task", "execution"), "label", "id").iterator(CHUNK):
            side, label = example.side, example.label
            if recipe.balance and labels[side, label] >= found.get((side, not label), 0):
                excluded["balance"] += 1
                continue
            labels[side, label] += 1
            line = _line(example)
            digests[side].update(line.encode())
            rows.append(Row(dataset_id=id, side=side, example_id=example.id, memory_id=example.memory_id, line=line))
            if len(rows) == CHUNK:
                sql.insert(rows)
                rows.clear()
                progress(labels.total() / sum(found.values()))
        sql.insert(rows)
        return Dataset.objects.create(
            id=id,
            space=space,
            version=Dataset.objects.filter(space=space).aggregate(last=Max("version", default=0))["last"] + 1,
            actor=actor,
            recipe=recipe.model_dump(mode="json") | {"rubric": chat.RUBRIC},
            counts={side: labels[side, True] + labels[side, False] for side in Side.values},
            labels={side: {"yes": labels[side, True], "no": labels[side, False]} for side in Side.values},
            excluded=excluded,
            sha256={side: digest.hexdigest() for side, digest in digests.items()},
        )


def _sorted_out(space: Space, recipe: Recipe) -> QuerySet[Any]:
    """Each example with its `side`, and why it is `left_out` if it is."""
    reasons = unsafe()
    reasons["flagged"] |= Q(memory=None) & ~Q(suspect=False)
    reasons |= {
        "unlabelled": Q(label__isnull=True),
        "label_source": ~Q(label_source__in=recipe.label_sources),
    }
    # A side depends on the task and the seed alone, so a task stays on it from one version to the next.
    in_test = LessThan(_shuffled(recipe, "task_print"), f"{int(recipe.test_fraction * 16**8):08x}")
    return Example.objects.filter(space=space).annotate(
        left_out=Case(*(When(condition, then=Value(reason)) for reason, condition in reasons.items())),
        side=Case(When(in_test, then=Value(Side.TEST)), default=Value(Side.TRAIN)),
    )


def _shuffled(recipe: Recipe, *fields: str) -> MD5:
    return MD5(Concat(Value(f"{recipe.seed}:"), *fields, output_field=TextField()))


def _line(example: Example) -> str:
    rationale = example.rationale if example.label_source == LabelSource.HUMAN else None
    messages = [
        *chat.question(chat.RUBRIC, example.task, example.execution),
        chat.answer(example.label, rationale),
    ]
    line = json.dumps({"messages": messages}, ensure_ascii=False)
    # JSON allows these three in a string, but many readers split lines at them.
    return line.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}) + "\n"
