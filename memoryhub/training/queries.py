from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery

from memoryhub.errors import NotFound
from memoryhub.spaces.models import Space
from memoryhub.training.models import Adapter, Appointment, Dataset, Evaluator, LabelSource, Row, Scoring, Side
from memoryhub.training.taint import is_tainted


def with_taint(datasets: QuerySet[Dataset]) -> QuerySet[Dataset]:
    return datasets.annotate(is_tainted=is_tainted("pk"))


def get_dataset(space: Space, id: UUID) -> Dataset:
    dataset = Dataset.objects.filter(space=space, pk=id).first()
    if dataset is None:
        raise NotFound(f"This space has no dataset {id}.")
    return dataset


def get_evaluator(space: Space, id: UUID) -> Evaluator:
    evaluator = Evaluator.objects.filter(space=space, pk=id).select_related("adapter").first()
    if evaluator is None:
        raise NotFound(f"This space has no evaluator {id}.")
    return evaluator


def with_scores(space: Space) -> QuerySet[Any]:
    """Each evaluator with its latest `score`.

    A score that an outage cut short says nothing of the evaluator, and stands only for want of a whole one.
    """
    scorings = Scoring.objects.filter(evaluator=OuterRef("pk"), result__isnull=False)
    latest = scorings.alias(is_whole=Q(result__error=None)).order_by("-is_whole", "-at")[:1]
    return Evaluator.objects.filter(space=space).annotate(score=Subquery(latest.values("result")))


def scoreboard(space: Space) -> QuerySet[Any]:
    """`with_scores`, and whether each `is_tainted`, and how its judgements fared in the audit."""
    audited = Q(judgements__memory__example__audit=True, judgements__memory__example__human_label__isnull=False)
    agreed = Q(judgements__answer=F("judgements__memory__example__human_label"))
    evaluators: QuerySet[Evaluator] = with_scores(space)
    return evaluators.annotate(
        is_tainted=is_tainted("trained_on"),
        judged=Count("judgements"),
        passed=Count("judgements", filter=Q(judgements__answer=True)),
        audited=Count("judgements", filter=audited),
        audits_agreed=Count("judgements", filter=audited & agreed),
    )


def adapters(space: Space) -> QuerySet[Any]:
    return Adapter.objects.filter(space=space).annotate(is_tainted=is_tainted("dataset"))


def unseen_rows(dataset: Dataset, *trained_on: Dataset | None) -> QuerySet[Row]:
    """Its test side, less the tasks that these other datasets have taught a model."""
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
