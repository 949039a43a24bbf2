"""People's labels, and which example to ask them about next."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Q

from memoryhub.accounts.actors import Actor
from memoryhub.core import clock
from memoryhub.core.errors import Conflict, NotFound
from memoryhub.core.paging import capped_count
from memoryhub.spaces.models import Space
from memoryhub.training.duplicate_examples import distinct_examples, lock_examples, with_twins
from memoryhub.training.models import DISPUTED, Example

GOAL = 300  # What Xiong et al. (arXiv 2505.16067) tuned their evaluator on.
AUDIT_EVERY = 5
POOL = 200
"""How many candidates of each sort are ranked. Ids are random, so the first by id are a fair sample."""


@dataclass(frozen=True)
class Labelling:
    """`yes` and `no` are people's labels. The other two counts are capped."""

    examples: int
    unlabelled: int
    yes: int
    no: int
    goal: int = GOAL

    @property
    def by_people(self) -> int:
        return self.yes + self.no


def progress(space: Space) -> Labelling:
    examples = distinct_examples(space)
    labelled = examples.filter(human_label__isnull=False)
    labels = Counter(dict(labelled.values_list("human_label").annotate(count=Count("*"))))
    return Labelling(
        capped_count(examples), capped_count(examples.filter(human_label=None)), labels[True], labels[False]
    )


@transaction.atomic
def label(
    space: Space, id: UUID, label: bool | None, *, rationale: str | None = None, actor: Actor, overrule: bool = True
) -> Example:
    """A person's label outranks any other, and None takes it back.

    Without a `rationale` the earlier one stays, and an empty one clears it.
    """
    example = Example.objects.filter(space=space, pk=id)
    lock_examples(space)
    if (found := example.first()) is None:
        raise NotFound("This space has no such example. Its outcome may have been replaced, or it was erased.")
    if not overrule and found.human_label is not None and found.labelled_by != actor.name:
        raise Conflict(f"{found.labelled_by} labelled this first, as {'right' if found.label else 'wrong'}.")
    # The page's field has one line, and sends back a longer rationale without its line breaks.
    is_same = rationale is None or rationale == " ".join((found.rationale or "").split())
    with_twins(example).update(
        human_label=label,
        rationale=found.rationale if is_same else rationale or None,
        labelled_by=actor.name,
        labelled_at=clock.now(),
    )
    return example.get()


def queue(space: Space, so_far: Labelling) -> list[UUID]:
    """The examples that would teach most, best first, with one of the random audit at every fifth label."""
    rarer = so_far.yes < so_far.no
    waiting = distinct_examples(space).filter(human_label=None).order_by("id")
    columns = waiting.values_list("id", "task_print", "label", "model_label", "outcome_label")
    audits = list(waiting.filter(audit=True).values_list("id", flat=True)[:POOL])
    pool = {row for sort in (Q(), DISPUTED, Q(label=rarer)) for row in columns.filter(sort)[:POOL]}

    labels: dict[str, Counter[bool | None]] = defaultdict(Counter)
    asked: Counter[str] = Counter()
    siblings = distinct_examples(space).filter(task_print__in={row[1] for row in pool})
    for task, given, count, by_people in siblings.values_list("task_print", "label").annotate(
        Count("pk"), Count("human_label")
    ):
        labels[task][given] += count
        asked[task] += by_people

    def worth(task: str, given: bool | None, judge: bool | None, outcome: bool | None) -> float:
        others = labels[task] - Counter([given])
        against = others[not given] / (others[True] + others[False] or 1) if given is not None else 0
        disputed = None not in {judge, outcome} and judge != outcome
        return 4 * disputed + 2 * against + (outcome is None) + (given == rarer) - 2 * min(asked[task], 2)

    ordered = [id for _, id in sorted((-worth(*row[1:]), row[0]) for row in pool)]
    return list(dict.fromkeys([*audits[: so_far.by_people % AUDIT_EVERY == AUDIT_EVERY - 1], *ordered]))
