"""Scoring an evaluator on the test side of a dataset."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from memoryhub.accounts.actors import Actor
from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict, Invalid
from memoryhub.jobs.actions import enqueue
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.jobs.models import Job
from memoryhub.jobs.taking_turns import give_way
from memoryhub.judging import evaluators
from memoryhub.judging.models import Evaluator, ScoredRow, Scoring
from memoryhub.judging.replies import Answer
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.training import formats
from memoryhub.training.models import Dataset, Row, Side
from memoryhub.training.queries import get_evaluator, labelled_by, unseen_rows

MAX_ROWS = 1000
"""A dataset's rows are in random order, so the first ones are a fair sample."""
MAX_BASELINE_ROWS = 20_000
MAX_FAILURES = 5
"""After this many failures in a row, the remaining rows are left unanswered."""
MAX_WAIT = timedelta(minutes=2)
PAUSE = timedelta(seconds=1)


def request(evaluator: Evaluator, dataset: Dataset, *, actor: Actor) -> Job:
    """Queue a scoring job. A dataset that the job would fail on is refused now."""
    _rows_to_score(evaluator, dataset)
    return enqueue(evaluator.space, "score", actor=actor, evaluator_id=str(evaluator.id), dataset_id=str(dataset.id))


def _rows_to_score(evaluator: Evaluator, dataset: Dataset) -> list[Row]:
    """Raises a refusal that says why, if there can be no score."""
    if dataset.recipe["purpose"] != "evaluator" or dataset.recipe["format"] == "dpo":
        raise Invalid("should be a dataset for an evaluator, in the format chat or kto", field="dataset_id")
    if dataset.withdrawn:
        raise Conflict("has been withdrawn", field="dataset_id")
    rows = list(unseen_rows(dataset, evaluator.trained_on).exclude(labelled_by(evaluator)).defer("line")[:MAX_ROWS])
    if {row.label for row in rows} != {True, False}:
        is_cut = len(rows) < min(dataset.counts["test"], MAX_ROWS)
        unseen = " that this evaluator was not trained on and did not label" if is_cut else ""
        raise Conflict(f"needs both right and wrong executions on its test side{unseen}", field="dataset_id")
    return rows


def score(evaluator: Evaluator, dataset: Dataset, id: UUID, progress: Progress = no_progress) -> dict[str, Any]:
    """Score the evaluator. A second run with the same `id` asks only about the rows that have no answer yet."""
    rows = _rows_to_score(evaluator, dataset)
    scoring, _ = Scoring.objects.get_or_create(id=id, evaluator=evaluator, dataset=dataset)
    if evaluator.revised_at and scoring.at < evaluator.revised_at:
        raise Conflict("The evaluator was edited during this run. Score it again.")
    asked = set(scoring.answers.values_list("row", flat=True))
    error = None
    try:
        for done, row in enumerate(rows):
            if row.pk not in asked:
                _score_row(scoring, evaluator, row)
            progress(done / len(rows))
    except ModelUnavailable as outage:
        get_evaluator(evaluator.space, evaluator.id)  # If it was removed, its scoring has gone too.
        error = str(outage)
    return conclude(scoring, rows, error)


def _score_row(scoring: Scoring, evaluator: Evaluator, row: Row) -> None:
    answer = _ask(evaluator, _case_of(row))
    with transaction.atomic():
        sql.lock(sql.Lock.ERASURE, evaluator.space_id, shared=True)
        _case_of(row)  # The reply may quote what has been erased meanwhile.
        evaluators.accept(evaluator, answer)
        said = {"answer": answer.label, "reply": answer.rationale}
        ScoredRow.objects.get_or_create(scoring=scoring, row=row, defaults=said)


def _case_of(row: Row) -> formats.Case:
    if not (line := Row.objects.get(pk=row.pk).line):
        raise Conflict("An erasure withdrew the dataset during this run.")
    return formats.cases(line)[0]


def conclude(scoring: Scoring, rows: Sequence[Row], error: str | None = None) -> dict[str, Any]:
    """Work out and store the result, from the answers that are stored."""
    from memoryhub.judging import measures  # SciPy is slow to import, and only workers need it.

    dataset, answers = scoring.dataset, dict(scoring.answers.values_list("row", "answer"))
    taught = _cases(dataset.rows.filter(side=Side.TRAIN).order_by("id")[:MAX_BASELINE_ROWS])
    unseen = _cases(Row.objects.filter(pk__in=[row.pk for row in rows]).order_by("id"))
    guesses = measures.guess_from_tasks(
        [task for task, _ in taught], [right for _, right in taught], [task for task, _ in unseen]
    )
    found = measures.score(
        [row.task_print for row in rows], [right for _, right in unseen], [answers.get(row.pk) for row in rows], guesses
    )
    untaught = unseen_rows(dataset, scoring.evaluator.trained_on)
    scoring.result = asdict(found) | {
        "scoring_id": str(scoring.id),
        "dataset_id": str(dataset.id),
        "dataset_version": dataset.version,
        "seen_in_training": dataset.counts["test"] - untaught.count(),
        "own_labels": untaught.filter(labelled_by(scoring.evaluator)).count(),
        "error": error,
    }
    scoring.save(update_fields=["result"])
    return dict(scoring.result)


def _cases(rows: QuerySet[Row]) -> list[tuple[str, bool]]:
    lines = rows.values_list("line", flat=True).iterator(200)
    return [(case.task[:2000], case.right) for line in lines for case in formats.cases(line)]


def _ask(evaluator: Evaluator, case: formats.Case) -> Answer:
    """Ask the evaluator, and retry through a short outage."""
    for failures in range(1, MAX_FAILURES):
        try:
            return evaluators.ask(evaluator, case.task, case.execution)
        except ModelUnavailable as outage:
            if not outage.is_temporary or (outage.retry_at and outage.retry_at - clock.now() > MAX_WAIT):
                raise
            if outage.retry_at:
                _sleep_until(outage.retry_at)
            else:
                time.sleep((PAUSE * failures).total_seconds())
    return evaluators.ask(evaluator, case.task, case.execution)


def _sleep_until(until: datetime) -> None:
    """Sleep until then. The job may give way meanwhile, since the evaluator's row also holds the time."""
    for _ in range(math.ceil((until - clock.now()).total_seconds())):
        give_way()
        time.sleep(1)
