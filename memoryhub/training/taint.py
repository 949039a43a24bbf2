"""What must not be trained on: kept out of new datasets, and reported in those that hold it already."""

from collections import defaultdict
from typing import NamedTuple
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import BooleanField, Case, Exists, F, Func, OuterRef, Q, QuerySet, When

from memoryhub.cascades.models import ServedInTask
from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.queries import embargoes
from memoryhub.ledger.states import Cause, State
from memoryhub.outcomes.models import Outcome
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.signals import screens
from memoryhub.spaces.models import Space
from memoryhub.training.duplicate_examples import twins_of_outer
from memoryhub.training.models import Dataset, Example, Row

_REVOKED = Q(memory__cause=Cause.OPERATOR)
"""Revoked by a person. A memory that was superseded, has expired or was pruned is only out of date."""


def reasons_to_leave_out() -> dict[str, Q]:
    """For each reason to keep an example out of datasets, a condition on it.

    What counts against a twin counts against it too.
    """
    repeats = twins_of_outer().filter(is_repeat=True)
    reasons = {name: found | Q(Exists(repeats.filter(found))) for name, found in _against_example().items()}
    reasons["flagged"] |= Q(memory=None) & ~Q(suspect=False)
    return reasons


def is_revoked() -> Q:
    """A condition on an example: a person has revoked it or a twin, and nobody has labelled it since."""
    repeats = twins_of_outer().filter(_revoked_for_a_fault(), ~_labelled_since_revoked(), is_repeat=True)
    return (_REVOKED & ~_labelled_since_revoked()) | Q(Exists(repeats))


def tainted(dataset: Dataset) -> list[UUID]:
    """The dataset's rows that have been flagged, quarantined or revoked since it was built.

    For an outcome, that goes by the memories that its task drew on.
    """
    caught = _caught_examples(dataset.space)
    origins: list[tuple[UUID | None, list[UUID]]] = list(
        dataset.rows.filter(_row_itself_is_caught()).values_list("memory", "parents").distinct()
    )
    earlier: set[UUID] = set()
    for example_id, label in dataset.rows.filter(example_id__in=caught).values_list("example_id", "label"):
        for twin in caught[example_id]:
            if twin.taints(label):
                origins.append((twin.memory_id, twin.parents))
                earlier.update(twin.earlier_retrievals)
    parents = Q(memory__in={id for _, ids in origins for id in ids}) | Q(
        memory__in=_not_ruled_out().filter(retrieval_id__in=earlier).values("parent")
    )
    return sorted({id for id, _ in origins if id}.union(embargoes().filter(parents).values_list("memory", flat=True)))


def is_tainted(space: Space, dataset: str) -> Exists:
    """An annotation that says whether a dataset is tainted. `dataset` is the field of the outer query that names it."""
    caught, condition = _caught_examples(space), _row_itself_is_caught()
    for label in (True, False):
        ids = [id for id, twins in caught.items() if any(twin.taints(label) for twin in twins)]
        condition |= Q(example_id__in=ids, label=label)
    return Exists(Row.objects.filter(condition, dataset=OuterRef(dataset)))


class _Caught(NamedTuple):
    memory_id: UUID | None
    parents: list[UUID]
    earlier_retrievals: list[UUID]
    cleared_as: bool | None
    """The label that a person gave after revoking it, if nothing else is against it."""

    def taints(self, label: bool | None) -> bool:
        return self.cleared_as is None or self.cleared_as != label


def _caught_examples(space: Space) -> dict[UUID, list[_Caught]]:
    """By example, those of its twins that are caught, itself included. They are few, so the search starts from them."""
    against = _any(_against_example())
    examples = Example.objects.filter(against | _revoked_for_a_fault(), space=space).annotate(
        cleared_as=Case(When(against, then=None), When(_labelled_since_revoked(), then="human_label")),
        twins=ArraySubquery(twins_of_outer().values("id")),
    )
    found = defaultdict(list)
    for id, twins, *caught in examples.values_list("id", "twins", *_Caught._fields):
        for twin in {id, *twins}:
            found[twin].append(_Caught(*caught))
    return found


def drew_on(memories: QuerySet[Memory]) -> Q:
    """A condition on an example: an earlier turn of its task was served one of these, so they are not in `parents`."""
    return Q(Exists(_served_earlier().filter(parent__in=memories)))


def _against_origin() -> dict[str, Q]:
    """Conditions on an example or a dataset's row, by its `memory`, or for an outcome by its `parents`."""
    flags = Flag.objects.filter(memory=OuterRef("memory"), signal__in=list(screens()))
    return {
        "erased": Q(memory__state=State.ERASED),
        "quarantined": Q(memory__state=State.QUARANTINED),
        "embargoed": Q(Exists(embargoes().filter(memory=OuterRef("memory"))))
        | Q(Exists(embargoes().filter(_is_among(F("memory"), OuterRef("parents")))), memory=None),
        "flagged": Q(Exists(flags.exclude(status=FlagStatus.DISMISSED))),
    }


def _against_example() -> dict[str, Q]:
    reasons = _against_origin()
    under_embargo = _served_earlier().filter(parent__in=embargoes().values("memory"))
    reasons["embargoed"] |= ~Q(earlier_retrievals=[]) & Q(Exists(under_embargo))
    return reasons


def _row_itself_is_caught() -> Q:
    relabelled = Example.objects.filter(_labelled_since_revoked(), memory=OuterRef("memory"))
    return _any(_against_origin()) | (
        _revoked_for_a_fault() & ~Q(Exists(relabelled.filter(human_label=OuterRef("label"))))
    )


def _revoked_for_a_fault() -> Q:
    """Leaves out what the undo of an import revoked.

    That finds no fault with the text, and a corrected import may bring it again.
    """
    return _REVOKED & ~Q(Exists(Batch.objects.filter(pk=OuterRef("memory__decided_in"), undoes__isnull=False)))


def _labelled_since_revoked() -> Q:
    return Q(human_label__isnull=False, labelled_at__gt=F("memory__changed_at"))


def _served_earlier() -> QuerySet[ServedInTask]:
    return _not_ruled_out().filter(_is_among(F("retrieval_id"), OuterRef("earlier_retrievals")))


def _not_ruled_out() -> QuerySet[ServedInTask]:
    """The parents, without those that an outcome says were not used."""
    reports = Outcome.objects.filter(retrieval=OuterRef("retrieval_id"), used__isnull=False)
    return ServedInTask.objects.filter(~Exists(reports.exclude(_is_among(OuterRef("parent"), F("used")))))


def _is_among(value: F, array: F) -> Func:
    return Func(value, array, arg_joiner=" = ANY(", template="%(expressions)s)", output_field=BooleanField())


def _any(conditions: dict[str, Q]) -> Q:
    return Q(*conditions.values(), _connector=Q.OR)
