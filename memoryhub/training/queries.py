"""Queries about datasets, evaluators and adapters."""

from typing import Any
from uuid import UUID

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Subquery, When

from memoryhub.core.errors import or_not_found
from memoryhub.judging.models import Appointment, Evaluator, Judgement, Scoring
from memoryhub.spaces.models import Space
from memoryhub.training.models import Adapter, Dataset, LabelSource, Row, Side
from memoryhub.training.taint import is_tainted

_GAVE_A_SCORE = Q(result__error=None, result__unanswered__lt=F("result__n"))


def with_taint(space: Space) -> QuerySet[Dataset]:
    return Dataset.objects.filter(space=space).annotate(is_tainted=is_tainted(space, "pk"))


def get_dataset(space: Space, id: UUID) -> Dataset:
    return or_not_found(Dataset.objects.filter(space=space, pk=id).first(), f"This space has no dataset {id}.")


def get_evaluator(space: Space, id: UUID) -> Evaluator:
    evaluator = Evaluator.objects.filter(space=space, pk=id).select_related("adapter").first()
    return or_not_found(evaluator, f"This space has no evaluator {id}.")


def with_scores(space: Space) -> QuerySet[Any]:
    """Each evaluator with its latest `score`.

    A run that an outage cut short, or in which nothing was answered, says nothing of the evaluator. It is its
    `failed_run` if it is the latest, and its `score` never.
    """
    runs = Scoring.objects.filter(_since_edit(), evaluator=OuterRef("pk"), result__isnull=False).order_by("-at")
    failure = runs.annotate(failure=Case(When(~_GAVE_A_SCORE, then="result")))
    return Evaluator.objects.filter(space=space).annotate(
        score=Subquery(runs.filter(_GAVE_A_SCORE).values("result")[:1]),
        failed_run=Subquery(failure.values("failure")[:1]),
    )


def awaits_score(evaluator: Evaluator, *, override: bool) -> bool:
    """Whether it has been edited, and has had no score since that would let it gate."""
    scores = evaluator.scorings.filter(_since_edit(), _GAVE_A_SCORE)
    passing = scores if override else scores.filter(result__beats_baselines=True)
    return evaluator.revised_at is not None and not passing.exists()


def judgements_of(evaluator: Evaluator) -> QuerySet[Judgement]:
    """The judgements that it has given since it was last edited."""
    return evaluator.judgements.filter(_since_edit())


def _since_edit() -> Q:
    return Q(evaluator__revised_at=None) | Q(at__gte=F("evaluator__revised_at"))


def scoreboard(space: Space) -> QuerySet[Any]:
    """`with_scores`, and whether each `is_tainted`, and how its judgements fared in the audit."""
    current = Q(revised_at=None) | Q(judgements__at__gte=F("revised_at"))
    audited = Q(judgements__memory__example__audit=True, judgements__memory__example__human_label__isnull=False)
    agreed = Q(judgements__answer=F("judgements__memory__example__human_label"))
    evaluators: QuerySet[Evaluator] = with_scores(space)
    return evaluators.annotate(
        is_tainted=is_tainted(space, "trained_on"),
        judged=Count("judgements", filter=current),
        passed=Count("judgements", filter=current & Q(judgements__answer=True)),
        audited=Count("judgements", filter=current & audited),
        audits_agreed=Count("judgements", filter=current & audited & agreed),
    )


def adapters(space: Space) -> QuerySet[Any]:
    return Adapter.objects.filter(space=space).annotate(is_tainted=is_tainted(space, "dataset"))


def unseen_rows(dataset: Dataset, *trained_on: Dataset | None) -> QuerySet[Row]:
    """The rows of its test side, without the tasks that are on the training side of these other datasets."""
    taught = Row.objects.filter(dataset__in=[each for each in trained_on if each and each != dataset], side=Side.TRAIN)
    test = dataset.rows.filter(side=Side.TEST).exclude(line="")
    return test.exclude(Exists(taught.filter(task_print=OuterRef("task_print")))).order_by("id")


def labelled_by(evaluator: Evaluator) -> Q:
    """The rows whose label may be its own answer. Asked about them, it would only agree with itself."""
    return Q(label_source=LabelSource.MODEL, memory__in=evaluator.judgements.values("memory"))


def last_judge(space: Space) -> Appointment | None:
    """The latest appointment of an evaluator that is not the judge now."""
    judge = space.policy.judge
    others = Appointment.objects.filter(space=space).exclude(evaluator__in=[judge.evaluator] if judge else [])
    return others.select_related("evaluator").order_by("id").last()
