from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from memoryhub.errors import NotFound
from memoryhub.ledger.queries import embargoes
from memoryhub.ledger.states import State
from memoryhub.review.findings import Signal
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.spaces.models import Space
from memoryhub.training.models import Dataset, Example, Row

LABEL_GOAL = 300  # What Xiong et al. (arXiv 2505.16067) tuned their evaluator on.


@dataclass(frozen=True)
class Labelling:
    examples: int
    by_people: int
    yes: int
    no: int
    goal: int = LABEL_GOAL

    @property
    def unlabelled(self) -> int:
        """By a person."""
        return self.examples - self.by_people


def unsafe() -> dict[str, Q]:
    """Reasons not to train on a row, as conditions on its `memory`."""
    flags = Flag.objects.filter(memory=OuterRef("memory"), signal__in=[Signal.INJECTION, Signal.SECRET]).exclude(
        status=FlagStatus.DISMISSED
    )
    return {
        "erased": Q(memory__state=State.ERASED),
        "quarantined": Q(memory__state=State.QUARANTINED),
        "embargoed": Q(Exists(embargoes().filter(memory=OuterRef("memory")))),
        "flagged": Q(Exists(flags)),
    }


def tainted(dataset: Dataset) -> list[UUID]:
    """Members that have been caught since it was built."""
    return list(_caught().filter(dataset=dataset).order_by("memory").values_list("memory", flat=True).distinct())


def with_taint(datasets: QuerySet[Dataset]) -> QuerySet[Dataset]:
    return datasets.annotate(is_tainted=Exists(_caught().filter(dataset=OuterRef("pk"))))


def _caught() -> QuerySet[Row]:
    return Row.objects.filter(Q(*unsafe().values(), _connector=Q.OR))


def get_dataset(space: Space, id: UUID) -> Dataset:
    dataset = Dataset.objects.filter(space=space, pk=id).first()
    if dataset is None:
        raise NotFound(f"This space has no dataset {id}.")
    return dataset


def to_label(space: Space) -> QuerySet[Example]:
    return Example.objects.filter(space=space, human_label=None)


def labelling(space: Space) -> Labelling:
    counts = Example.objects.filter(space=space).aggregate(
        examples=Count("pk"),
        by_people=Count("human_label"),
        yes=Count("pk", filter=Q(label=True)),
        no=Count("pk", filter=Q(label=False)),
    )
    return Labelling(**counts)
