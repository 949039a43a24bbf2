"""Making the vectors that writes left to a worker."""

import logging
from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from memoryhub.core import sql
from memoryhub.index import actions as index
from memoryhub.index import embedders
from memoryhub.index.embedders import health, prefixes
from memoryhub.index.models import Backlog, Embedding
from memoryhub.index.queries import embedder_has_changed
from memoryhub.index.vectors import Vector
from memoryhub.jobs.actions import queue_routine_job
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.jobs.taking_turns import give_way
from memoryhub.ledger import locks
from memoryhub.ledger.models import Memory
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder

CHUNK = 128
RETRY_AFTER_OUTAGE = timedelta(seconds=5)
RETRY_AFTER_REFUSAL = timedelta(hours=1)

logger = logging.getLogger(__name__)


def embed_backlog(space: Space, progress: Progress = no_progress) -> int:
    """Returns the number done. What an outage leaves stays in the backlog, for the schedule to find."""
    with sql.alone(sql.Lock.BACKLOG, space.pk):  # A scan wants the vectors too, and would make each a second time.
        return _embed_backlog(space, progress)


def _embed_backlog(space: Space, progress: Progress) -> int:
    backlog = Backlog.objects.filter(space=space)
    total, done = backlog.count(), 0
    while ids := list(
        backlog.filter(due_at__lte=timezone.now()).order_by("due_at", "pk").values_list("pk", flat=True)[:CHUNK]
    ):
        space.refresh_from_db()  # An admin may have mended the embedder, or its service have asked a request to wait.
        if wait := health.rest_left(space):
            queue_routine_job(space, "embed", delay=wait.total_seconds())  # While it waits, no other is queued.
            break
        try:
            done += _embed_chunk(space, ids)
        except ModelUnavailable as error:
            logger.warning("Space %s waits for its embedder: %s", space.slug, error)
            health.record_failure(space, error)
            if not error.retry_at:
                backlog.filter(pk__in=ids).update(due_at=timezone.now() + RETRY_AFTER_OUTAGE)
                break
        progress(done / max(total, 1))
        give_way()
    return done


def _embed_chunk(space: Space, ids: list[UUID]) -> int:
    """Returns the number done. Each part is stored as it comes, so that a rate limit does not undo it."""
    if isinstance(space.embedder, ClientEmbedder):
        return len(ids) if _put_in_service(space, ids, {}) else 0
    returning = set(Embedding.objects.filter(pk__in=ids).values_list("pk", flat=True))
    if returning and not _put_in_service(space, returning, {}):
        return 0
    prefix, left = prefixes.of_space(space).memory, set(ids) - returning
    texts = {id: prefix + text for id, text in Memory.objects.filter(pk__in=left).values_list("id", "text")}
    for vectors in embedders.embed_each(space.embedder, texts):
        health.record_answer(space, next(iter(vectors.values())))
        if not _put_in_service(space, vectors.keys(), vectors):
            return len(ids) - len(left)
        left -= vectors.keys()
        give_way()
    Backlog.objects.filter(pk__in=left).update(due_at=timezone.now() + RETRY_AFTER_REFUSAL)
    return len(ids) - len(left)


@transaction.atomic
def _put_in_service(space: Space, ids: Collection[UUID], new_vectors: dict[UUID, Vector]) -> bool:
    """False if the space has switched to another embedder meanwhile."""
    # Under the lock, or a vector could go into service for a memory that is just being revoked.
    scope_ids = Memory.objects.filter(pk__in=ids).values_list("scope", flat=True)
    locks.hold(space, {locks.scope_lock(id) for id in scope_ids})
    if embedder_has_changed(space):
        return False
    index.store_vectors(space, new_vectors)
    index.clear_backlog(ids)
    return True
