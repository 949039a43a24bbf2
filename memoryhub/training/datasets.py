"""Building a dataset. Examples are streamed, so memory stays flat. The same examples and recipe give the same bytes."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import cycle, groupby, islice
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from memoryhub.accounts.actors import Actor
from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict
from memoryhub.jobs.actions import enqueue
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.jobs.models import Job
from memoryhub.outcomes.scores import fold
from memoryhub.spaces.models import Space
from memoryhub.training import formats
from memoryhub.training.examples import collect
from memoryhub.training.formats import Member
from memoryhub.training.models import Dataset, Example, Row, Side
from memoryhub.training.recipes import LONG, MAX_PAIRED, Contents, Recipe, preview, shuffled, split_and_filter
from memoryhub.training.taint import is_tainted

CHUNK = 200  # A row may be half a megabyte.
SAME_REQUEST_WITHIN = timedelta(seconds=10)

_DIFFERS = (
    "It differs from version {}, whose recipe it has: examples have since been labelled, scored, caught or erased."
)

Lines = Iterator[tuple[Member, str]]


@transaction.atomic
def request(space: Space, recipe: Recipe, *, actor: Actor) -> Job:
    """Queue a job to `build` it. A second request for the same recipe gets the job of the first."""
    arguments = recipe.model_dump(mode="json")
    Space.objects.select_for_update(no_key=True).filter(pk=space.pk).exists()  # The two may come at once.
    # A build that began a while ago would miss what has been labelled or caught since.
    is_fresh = Q(attempts=0) | Q(created_at__gt=timezone.now() - SAME_REQUEST_WITHIN)
    same = Job.objects.filter(is_fresh, space=space, kind="dataset", arguments=arguments, finished_at=None)
    return same.first() or enqueue(space, "dataset", actor=actor, **arguments)


def require_rows(space: Space, recipe: Recipe) -> None:
    """Refuses a recipe whose dataset would be empty."""
    if not preview(space, recipe).lines.total():
        bring_up_to_date(space)
        if not preview(space, recipe).lines.total():
            raise Conflict("No example fits this recipe, so the dataset would be empty. Nothing was built.")


def build(space: Space, id: UUID, recipe: Recipe, *, actor: str, progress: Progress = no_progress) -> Dataset:
    """Gives the dataset `id`, or an earlier one if that has the same recipe and the same contents."""
    bring_up_to_date(space)
    with transaction.atomic():
        sql.lock(sql.Lock.DATASETS, space.pk)
        if built := Dataset.objects.filter(pk=id).first():
            return built
        datasets = Dataset.objects.filter(space=space).order_by("version")
        original = datasets.filter(recipe=recipe.model_dump(mode="json")).first()
        recipe = _with_fixed_end(space, recipe)
        planned = preview(space, recipe)
        contents = Contents(recipe, excluded=planned.excluded)
        digests = {side: hashlib.sha256() for side in Side.values}
        members, is_paired = _members(space, recipe), recipe.format == "dpo"
        lines = _paired_lines(members, contents) if is_paired else _unpaired_lines(members, planned, contents)
        while chunk := list(islice(lines, CHUNK)):
            for member, line in chunk:
                digests[member.side].update(line.encode())
                contents.lines[member.side] += bool(line)
            sql.insert([_row(id, member, line) for member, line in chunk])
            progress(contents.lines.total() / max(planned.lines.total(), 1))
        sha256, warnings = {side: digest.hexdigest() for side, digest in digests.items()}, contents.warnings
        same = datasets.filter(recipe=recipe.model_dump(mode="json"), sha256=sha256, excluded=contents.excluded)
        if earlier := same.filter(~is_tainted(space, "pk"), withdrawn=False).last():
            transaction.set_rollback(True)
            return earlier
        if original and original.sha256 != sha256:
            warnings.append(_DIFFERS.format(original.version))
        return Dataset.objects.create(
            id=id,
            space=space,
            version=datasets.aggregate(last=Max("version", default=0))["last"] + 1,
            actor=actor,
            recipe=recipe.model_dump(mode="json"),
            counts=contents.counts,
            labels=contents.labels,
            excluded=contents.excluded,
            warnings=warnings,
            sha256=sha256,
        )


def bring_up_to_date(space: Space) -> None:
    """Collect new examples, and update the scores that say which of them have succeeded."""
    collect(space)
    fold(space)


def _with_fixed_end(space: Space, recipe: Recipe) -> Recipe:
    """Sets `until`, so that the recipe in the manifest gives the same dataset after more examples have come."""
    if recipe.until and recipe.until <= clock.now():
        return recipe
    examples = Example.objects.filter(space=space, **{"created_at__lte": recipe.until} if recipe.until else {})
    return recipe.model_copy(update={"until": examples.aggregate(last=Max("created_at"))["last"] or clock.now()})


def _members(space: Space, recipe: Recipe) -> Iterator[Member]:
    order: list[Any] = [shuffled(recipe, "task", "execution"), "right", "rationale", "id"]
    by_task = [shuffled(recipe, "task_print")] if recipe.format == "dpo" else []
    usable = split_and_filter(space, recipe).filter(left_out=None).order_by(*by_task, *order)
    return map(Member._make, usable.values_list(*Member._fields).iterator(CHUNK))


def _unpaired_lines(members: Iterable[Member], planned: Contents, contents: Contents) -> Lines:
    for member in members:
        kind = member.side, member.right
        if not planned.recipe.balances or contents.members[kind] < planned.members[kind]:
            _count(contents, member)
            yield member, formats.line(planned.recipe, member)


def _paired_lines(members: Iterable[Member], contents: Contents) -> Lines:
    """Each execution of a task is in a pair, and those of its rarer class are used again in turn."""
    for _, executions in groupby(members, attrgetter("task_print")):
        classes: dict[bool, list[Member]] = {True: [], False: []}
        for member in executions:
            if len(classes[member.right]) < MAX_PAIRED:
                classes[member.right].append(member)
        if not all(classes.values()):
            continue
        for member in (*classes[True], *classes[False]):
            _count(contents, member)
        pairs = zip(cycle(classes[True]), cycle(classes[False]))
        for chosen, rejected in islice(pairs, max(map(len, classes.values()))):
            if chosen.execution == rejected.execution:
                contents.excluded["contradicted"] += 1
            else:
                yield chosen, formats.pair_line(chosen, rejected)
                yield rejected, ""


def _count(contents: Contents, member: Member) -> None:
    contents.members[member.side, member.right] += 1
    contents.long += len(member.task) + len(member.execution) > LONG


def _row(dataset_id: UUID, member: Member, line: str) -> Row:
    return Row(
        dataset_id=dataset_id,
        side=member.side,
        example_id=member.id,
        memory_id=member.memory_id,
        scope_id=member.scope_id,
        parents=member.parents,
        task_print=member.task_print,
        label=member.right,
        label_source=member.label_source,
        line=line,
    )
