"""Changing a space's embedder while it serves.

A worker goes through the memories twice. First it stages their new vectors, and the old embedder serves. Then the
space switches, and the staged vectors replace the old ones. Each chunk commits together with the place that it
reached, so the work can stop anywhere.
"""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub import sql
from memoryhub.errors import Conflict
from memoryhub.index import actions as index
from memoryhub.index import embedders
from memoryhub.index.embedders.errors import EmbedderDown
from memoryhub.index.graphs import drop_graphs, wanting_graphs
from memoryhub.index.models import Entry, Reembedding, StagedVector
from memoryhub.index.queries import reembedding_of
from memoryhub.jobs.actions import request_upkeep
from memoryhub.jobs.models import JobKind
from memoryhub.jobs.runner import Progress, unwatched
from memoryhub.ledger import locks
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import State
from memoryhub.paging import Page, page
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder, EmbedderSettings

STAGED_AT_ONCE = 128
MOVED_AT_ONCE = 1000
RETRY_AFTER_OUTAGE = timedelta(minutes=1)


@transaction.atomic
def change_embedder(space: Space, embedder: EmbedderSettings) -> None:
    """Start a change, amend the one under way, or call it off by naming the embedder that serves."""
    locks.hold(space)
    space.refresh_from_db(fields=["stored_embedder", "generation"])
    change = Reembedding.objects.select_for_update().filter(space=space).first()
    stored = _with_kept_key(embedder, [space.stored_embedder, *([change.stored_embedder] if change else [])])
    if _same_model(embedder, space.embedder):
        space.stored_embedder = stored
        space.save(update_fields=["stored_embedder"])
        if change and not change.switched:
            change.delete()
            return
    elif change and change.switched:
        raise Conflict("cannot change until a worker has finished the last change", field="embedder")
    elif not (change and _same_model(embedder, change.embedder)):
        if change:
            change.delete()
        change = _begin(space, stored)
    if change:
        _row(change).update(stored_embedder=stored, error=None, due_at=timezone.now())
        request_upkeep(space, JobKind.REEMBED)


def _same_model(one: EmbedderSettings, other: EmbedderSettings) -> bool:
    return one.model_dump(exclude={"url", "api_key"}) == other.model_dump(exclude={"url", "api_key"})


def _with_kept_key(embedder: EmbedderSettings, earlier: list[dict[str, Any]]) -> dict[str, Any]:
    """A key is never shown, so a caller cannot send it back. It is not sent to another URL, though."""
    stored = embedder.model_dump()
    for settings in earlier:
        if "url" in stored and settings.get("url") == stored["url"] and "api_key" not in embedder.model_fields_set:
            stored["api_key"] = settings.get("api_key")
    return stored


def _begin(space: Space, stored: dict[str, Any]) -> Reembedding | None:
    """None if nothing is left for a worker to do."""
    total = Memory.objects.filter(space=space).count()
    change = Reembedding.objects.create(space=space, stored_embedder=stored, total=total)
    if not total or isinstance(change.embedder, ClientEmbedder):
        _switch(space, change)
    if not total:
        change.delete()
    return change if total else None


def reembed(space: Space, progress: Progress = unwatched) -> bool:
    """False if the change waits for its embedder. The schedule then tries again."""
    with sql.alone(sql.Lock.REEMBEDDING, space.pk):
        while change := reembedding_of(space):
            if change.switched:
                _move_all(change, progress)
                continue
            progress(change.progress)
            try:
                _stage_some(change)
            except EmbedderDown as error:
                _row(change).update(error=str(error), due_at=timezone.now() + RETRY_AFTER_OUTAGE)
                return False
    return True


def _row(change: Reembedding) -> QuerySet[Reembedding]:
    """Matches nothing once an admin has called the change off."""
    return Reembedding.objects.filter(pk=change.pk)


def _ahead(change: Reembedding, field: str, limit: int) -> Page[Memory]:
    memories = Memory.objects.filter(space=change.space_id).exclude(state=State.ERASED).only(field)
    return page(memories, ["created_at", "id"], cursor=change.cursor, limit=limit)


def _stage_some(change: Reembedding) -> None:
    ahead = _ahead(change, "text", STAGED_AT_ONCE)
    if change.error or not change.done:
        # A service that does not know the model refuses every text. That is no reason to give up the old vectors.
        embedders.embed(change.embedder, ["Hello"], patient=True)
    vectors, _ = embedders.embed_each(change.embedder, {memory.id: memory.text for memory in ahead.items})
    staged = [StagedVector(memory_id=id, reembedding=change, vector=vector) for id, vector in vectors.items()]
    if ahead.next:
        with transaction.atomic():
            sql.lock(sql.Lock.ERASURE, change.space_id, shared=True)
            if _row(change).update(cursor=ahead.next, done=change.done + len(ahead.items), error=None):
                _keep(staged)
        return
    # A graph that is being built would hold up the move, so the old embedder serves until that is over.
    with sql.alone(sql.Lock.GRAPHS, change.space_id), transaction.atomic():
        locks.hold(change.space)
        if current := _row(change).first():
            _keep(staged)
            _switch(change.space, current)  # What was written meanwhile gets its vector from the backlog.


def _keep(staged: list[StagedVector]) -> None:
    """Less those of memories that were erased while they were being made."""
    indexed = set(Entry.objects.filter(pk__in=[vector.pk for vector in staged]).values_list("pk", flat=True))
    StagedVector.objects.bulk_create(vector for vector in staged if vector.pk in indexed)


def _switch(space: Space, change: Reembedding) -> None:
    """The caller holds the space's lock, so no write is between its check of the generation and its commit."""
    space.stored_embedder, space.generation = change.stored_embedder, change.pk
    space.save(update_fields=["stored_embedder", "generation"])
    _row(change).update(switched=True, cursor=None, done=0, error=None)


def _move_all(change: Reembedding, progress: Progress) -> None:
    space = Space.objects.get(pk=change.space_id)
    with sql.alone(sql.Lock.GRAPHS, space.pk):
        drop_graphs(space)
        while True:
            ahead = _ahead(change, "scope", MOVED_AT_ONCE)
            change.cursor, change.done = ahead.next, change.done + len(ahead.items)
            with transaction.atomic():
                locks.hold(space, {locks.scope_lock(memory.scope_id) for memory in ahead.items})
                index.replace_vectors(space, [memory.id for memory in ahead.items])
                if not ahead.next:
                    change.delete()
                    break
                _row(change).update(cursor=change.cursor, done=change.done)
            progress(change.progress)
    if wanting_graphs(space).exists():
        request_upkeep(space, JobKind.BUILD_GRAPH)
