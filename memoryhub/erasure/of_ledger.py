"""Erasing from the ledger. Rows keep their ids, times, actors and states, and lose all text."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from uuid import UUID

from django.db.models import F, Q

from memoryhub.core import sql
from memoryhub.erasure import of_index
from memoryhub.ledger import content
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Arrival, Batch, Embargo, Event, Memory, Sighting, Tombstone
from memoryhub.ledger.states import Standing, State
from memoryhub.spaces.models import Space

VERB = "erase"

_NO_PROVENANCE = {"source": None, "reason": None, "task_id": None}
_NO_CONTENT = {field.name: field.erased for field in content.FIELDS}


def erased_key(idempotency_key: str) -> str:
    """What a sighting keeps in place of its idempotency key, so that a retry is still known."""
    return f"erased:{hashlib.sha256(idempotency_key.encode()).hexdigest()}"


def mark(change: Change, memories: Sequence[Memory]) -> None:
    """Put them in the state `erased`. The database then refuses to commit unless `blank` is called too."""
    for memory in memories:
        erased = Standing(
            State.ERASED,
            ruled=True,
            superseded_by_id=memory.superseded_by_id,
            active_since=memory.active_since,
            former_successors=memory.former_successors,
        )
        change.set_standing(memory, erased, State.ERASED)


def add_tombstones(change: Change, prints: Iterable[tuple[UUID, UUID]]) -> None:
    """Store tombstones, which keep imports from bringing the texts back.

    Each pair is a memory's id and a text's fingerprint.
    """
    tombstones = [Tombstone(space=change.space, memory_id=id, text_print=text_print) for id, text_print in prints]
    Tombstone.objects.bulk_create(tombstones, 1000, ignore_conflicts=True)


def blank(ids: Collection[UUID]) -> None:
    """Remove their text. Call it after the change that marked them has been saved, in the same transaction."""
    Memory.objects.filter(pk__in=ids).update(**_NO_CONTENT | _NO_PROVENANCE, text_print=None, value_print=None)
    Sighting.objects.filter(memory__in=ids).update(**_NO_PROVENANCE, variation=None)
    sql.execute(
        """
        UPDATE ledger_sighting
        SET idempotency_key = 'erased:' || encode(sha256(convert_to(idempotency_key, 'UTF8')), 'hex')
        WHERE memory_id = ANY(%(ids)s) AND idempotency_key IS NOT NULL
        """,
        {"ids": list(ids)},
    )
    Event.objects.filter(memory__in=ids, reason__isnull=False).exclude(after=State.ERASED).update(reason=None)
    Event.objects.filter(memory__in=ids, replaced__isnull=False).update(replaced=None)
    of_index.forget(ids)


def batches_about(ids: Collection[UUID]) -> set[UUID]:
    """The batches that brought these memories in, changed their state, or put them under embargo."""
    moved = Event.objects.filter(memory__in=ids).values_list("batch", flat=True)
    brought = Arrival.objects.filter(memory__in=ids).values_list("batch", flat=True)
    return set(moved.union(brought, Embargo.objects.filter(memory__in=ids).values_list("cascade", flat=True)))


def blank_reasons(batch_ids: Collection[UUID]) -> None:
    """Remove the reasons of these batches and of their undos, including the copies on other memories' events."""
    line, latest = set(batch_ids), list(batch_ids)
    while latest := list(Batch.objects.filter(undoes__in=latest).values_list("id", flat=True)):
        line.update(latest)
    batches = Batch.objects.filter(pk__in=line, reason__isnull=False).exclude(verb=VERB)
    decisions = list(batches.values_list("id", flat=True))
    Event.objects.filter(batch__in=decisions, reason=F("batch__reason")).update(reason=None)
    batches.update(reason=None)


def blank_reasons_passed_on(id: UUID) -> None:
    """Remove a write's reason from the event of the memory that it replaced, where it was copied.

    Call this before `blank`.
    """
    own = Event.objects.filter(memory=id, reason__isnull=False).exclude(after__in=[State.PRUNED, State.ERASED])
    for batch_id, at, reason in own.filter(~Q(reason=F("batch__reason")) | Q(batch__reason=None)).values_list(
        "batch", "at", "reason"
    ):
        Event.objects.filter(batch=batch_id, at=at, reason=reason).update(reason=None)


def rename_tasks(space: Space, new_ids: Mapping[str, str]) -> set[UUID]:
    """Take these task ids from the memories of other scopes that were written in them. Returns those memories."""
    written: set[UUID] = set()
    for table, memory in (("ledger_sighting", "memory_id"), ("ledger_memory", "id")) if new_ids else ():
        renamed = sql.rows(
            f"""
            UPDATE {table} SET task_id = new FROM unnest(%(old)s::text[], %(new)s::text[]) AS renaming (old, new)
            WHERE space_id = %(space)s AND task_id = old RETURNING {memory}
            """,
            {"space": space.pk, "old": list(new_ids), "new": list(new_ids.values())},
        )
        written.update(id for (id,) in renamed)
    return written
