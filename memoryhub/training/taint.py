"""What must not be trained on: kept out of new datasets, and reported in those that hold it already."""

from uuid import UUID

from django.db.models import BooleanField, Exists, F, Func, OuterRef, Q, QuerySet

from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.queries import embargoes
from memoryhub.ledger.states import Cause, State
from memoryhub.recall.models import Outcome, ServedInTask
from memoryhub.review.findings import Signal
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.training.models import Dataset, Example, Row
from memoryhub.training.twins import twins_of_outer, with_twins

_REVOKED = Q(memory__cause=Cause.OPERATOR)
"""By a person. One that a newer version superseded, or that expired or was pruned, is only out of date."""


def reasons_to_leave_out() -> dict[str, Q]:
    """Conditions on an example. What is found against one of its twins counts against it too."""
    repeats = twins_of_outer().filter(is_repeat=True)
    reasons = {name: found | Q(Exists(repeats.filter(found))) for name, found in _against_example().items()}
    reasons["flagged"] |= Q(memory=None) & ~Q(suspect=False)
    return reasons


def is_revoked() -> Q:
    """A condition on an example: a person has revoked it or a twin, and nobody has labelled it since."""
    repeats = twins_of_outer().filter(_revoked_for_a_fault(), ~_labelled_since_revoked(), is_repeat=True)
    return (_REVOKED & ~_labelled_since_revoked()) | Q(Exists(repeats))


def tainted(dataset: Dataset) -> list[UUID]:
    """Members that have been caught since it was built. For an outcome, it is the memory that its task drew on."""
    rows = caught_rows().filter(dataset=dataset)
    members = Example.objects.filter(pk__in=rows.values("example_id"))
    twins = with_twins(members).filter(_any(_against_example()) | _revoked_for_a_fault())
    origins = [
        *rows.filter(_row_itself_is_caught()).values_list("memory", "parents").distinct(),
        *twins.values_list("memory", "parents"),
    ]
    earlier = {id for ids in twins.values_list("earlier_retrievals", flat=True) for id in ids}
    parents = Q(memory__in={id for _, ids in origins for id in ids}) | Q(
        memory__in=_not_ruled_out().filter(retrieval_id__in=earlier).values("parent")
    )
    return sorted({id for id, _ in origins if id}.union(embargoes().filter(parents).values_list("memory", flat=True)))


def is_tainted(dataset: str) -> Exists:
    """An annotation. `dataset` is the field of the outer query that names one."""
    return Exists(caught_rows().filter(dataset=OuterRef(dataset)))


def caught_rows() -> QuerySet[Row]:
    """The rows of datasets that are caught themselves, or whose example or one of its twins is."""
    # A label that is given after a revocation clears the rows that have that label, and no others.
    is_cleared = _labelled_since_revoked() & Q(human_label=OuterRef(OuterRef("label")))
    caught_twins = twins_of_outer().filter(_any(_against_example()) | (_revoked_for_a_fault() & ~is_cleared))
    example = Example.objects.filter(Exists(caught_twins), pk=OuterRef("example_id"))
    return Row.objects.filter(_row_itself_is_caught() | Q(Exists(example)))


def drew_on(memories: QuerySet[Memory]) -> Q:
    """A condition on an example: an earlier turn of its task was served one of these, so they are not in `parents`."""
    return Q(Exists(_served_earlier().filter(parent__in=memories)))


def _against_origin() -> dict[str, Q]:
    """Conditions on an example or a dataset's row, by its `memory`, or for an outcome by its `parents`."""
    flags = Flag.objects.filter(memory=OuterRef("memory"), signal__in=[Signal.INJECTION, Signal.SECRET])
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
    """The undo of an import revokes without finding fault with the text, which a corrected import may bring again."""
    return _REVOKED & ~Q(Exists(Batch.objects.filter(pk=OuterRef("memory__decided_in"), undoes__isnull=False)))


def _labelled_since_revoked() -> Q:
    return Q(human_label__isnull=False, labelled_at__gt=F("memory__changed_at"))


def _served_earlier() -> QuerySet[ServedInTask]:
    return _not_ruled_out().filter(_is_among(F("retrieval_id"), OuterRef("earlier_retrievals")))


def _not_ruled_out() -> QuerySet[ServedInTask]:
    """Less those that an outcome says were not used."""
    reports = Outcome.objects.filter(retrieval=OuterRef("retrieval_id"), used__isnull=False)
    return ServedInTask.objects.filter(~Exists(reports.exclude(_is_among(OuterRef("parent"), F("used")))))


def _is_among(value: F, array: F) -> Func:
    return Func(value, array, arg_joiner=" = ANY(", template="%(expressions)s)", output_field=BooleanField())


def _any(conditions: dict[str, Q]) -> Q:
    return Q(*conditions.values(), _connector=Q.OR)
