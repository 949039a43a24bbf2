"""Saving a preview, applying it, discarding it, and the scheduled run that previews and may apply."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice
from uuid import UUID

from django.db import transaction

from memoryhub.accounts.actors import WORKER, Actor
from memoryhub.core import clock, sql
from memoryhub.core.errors import Conflict, Invalid
from memoryhub.core.inputs import Input
from memoryhub.jobs import webhook_outbox
from memoryhub.jobs.actions import enqueue
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.jobs.models import Job
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Batch, Event
from memoryhub.ledger.states import State
from memoryhub.outcomes import scores
from memoryhub.pruning import trials
from memoryhub.pruning.models import Candidate, Pruning
from memoryhub.pruning.previews import Preview, Taken
from memoryhub.pruning.rules import Rules
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import Kinds

CHUNK = 250  # Agents' writes wait while a chunk is applied.


class PreviewRequest(Input):
    """What is left out is the policy's."""

    rules: Rules | None = None
    kinds: Kinds | None = None


def request_preview(space: Space, request: PreviewRequest, *, actor: Actor) -> Job:
    policy = space.policy.pruning
    rules = request.rules or policy.rules
    if rules == Rules():
        raise Invalid("has no rule that is on", field="rules")
    return enqueue(space, "preview", actor=actor, rules=rules.model_dump(), kinds=request.kinds or policy.kinds)


def request_apply(pruning: Pruning, *, actor: Actor) -> Job:
    if pruning.applied_at:
        raise Conflict("This pruning has already been applied. Make a new preview.")
    return enqueue(pruning.space, "apply", actor=actor, pruning_id=str(pruning.id))


@transaction.atomic
def discard(pruning: Pruning) -> None:
    """The row is hidden but kept, because the schedule counts its period from the last preview that it made."""
    Space.objects.select_for_update(no_key=True).get(pk=pruning.space_id)  # So that no trial starts meanwhile.
    pruning.refresh_from_db()
    if pruning.batch_id or pruning.trial_started_at or str(pruning.id) in _about_to_be_applied(pruning.space):
        raise Conflict("This preview has been tried or applied, so it stays on record.")
    pruning.candidates.all().delete()
    pruning.discarded_at = clock.now()
    pruning.save(update_fields=["discarded_at"])


def preview(
    space: Space, id: UUID, rules: Rules, kinds: Sequence[str], *, actor: str, scheduled: bool = False
) -> Pruning:
    """Save a preview under `id`. If one is already saved under it, return that."""
    if made := Pruning.objects.filter(pk=id).first():
        return made
    if rules.credit:
        scores.update(space)
    draft = Preview(space, rules, kinds)
    with transaction.atomic():
        candidates, count = draft.candidates(), 0
        while chunk := list(islice(candidates, CHUNK)):
            sql.copy(Candidate._meta.db_table, ["pruning_id", *Taken._fields], ((id, *taken) for taken in chunk))
            count += len(chunk)
        pruning = Pruning.objects.create(
            id=id,
            space=space,
            actor=actor,
            scheduled=scheduled,
            rules=rules.model_dump(),
            kinds=list(kinds),
            count=count,
            summary=asdict(draft.summary),
        )
        if scheduled and count and _needs_a_person(pruning):
            webhook_outbox.preview_waiting(space, id, count)
        return pruning


def apply(pruning: Pruning, *, actor: Actor, progress: Progress = no_progress) -> int:
    """Prune the previewed memories that have not changed since, as one batch. Returns how many that batch has.

    Pruning a memory changes it too, so running this a second time only finishes what the first run left.
    """
    batch = Batch(id=pruning.id, space=pruning.space, at=clock.now(), actor=actor.name, verb="prune")
    Batch.objects.bulk_create([batch], ignore_conflicts=True)
    pruning.batch_id = batch.id
    pruning.save(update_fields=["batch"])
    trials.end(pruning, actor=actor)
    remaining = candidates = pruning.candidates.order_by("memory_id")
    done = 0
    while chunk := list(remaining[:CHUNK]):
        with changing(pruning.space, batch.verb, actor=actor, batch_id=batch.id) as change:
            if batch.undos.exists():
                break  # Someone undid the pruning while it was being applied.
            _prune(change, chunk)
        remaining = candidates.filter(memory_id__gt=chunk[-1].memory_id)
        done += len(chunk)
        progress(done / pruning.count)
    count = Event.objects.filter(batch=batch).count()
    Pruning.objects.filter(pk=pruning.pk, applied_at=None).update(applied_at=clock.now(), pruned=count)
    trials.end_if_disturbed(pruning.space)  # Another preview may have some of these memories on trial.
    return count


def _prune(change: Change, candidates: Sequence[Candidate]) -> None:
    by_memory = {candidate.memory_id: candidate for candidate in candidates}
    for memory in change.load_standings(list(by_memory)):
        candidate = by_memory[memory.id]
        if memory.changed_at == candidate.changed_at and memory.is_active and not memory.pinned:
            change.move(memory, State.PRUNED, candidate.rule, reason=candidate.why)


def run_scheduled(space: Space, id: UUID, progress: Progress = no_progress) -> Pruning:
    """Preview by the policy, and apply if `auto` is on, no scope would lose over half, and no trial is running."""
    policy = space.policy.pruning
    pruning = preview(space, id, policy.rules, policy.kinds, actor=WORKER.name, scheduled=True)
    if pruning.count and not _needs_a_person(pruning):
        apply(pruning, actor=WORKER, progress=progress)
    _delete_unused_previews_before(pruning)
    return pruning


def _needs_a_person(pruning: Pruning) -> bool:
    space = pruning.space
    space.refresh_from_db()  # A preview takes long enough for someone to have changed their mind.
    return bool(not space.policy.pruning.auto or pruning.summary["over_half"] or space.trial_id)


@transaction.atomic
def _delete_unused_previews_before(newest: Pruning) -> None:
    Space.objects.select_for_update(no_key=True).get(pk=newest.space_id)  # So that no trial starts meanwhile.
    unused = Pruning.objects.filter(space=newest.space, scheduled=True, batch=None, trial_started_at=None)
    unused.filter(created_at__lt=newest.created_at).exclude(pk__in=_about_to_be_applied(newest.space)).delete()


def _about_to_be_applied(space: Space) -> list[str]:
    applying = Job.objects.filter(space=space, kind="apply", finished_at=None)
    return [job.arguments["pruning_id"] for job in applying]
