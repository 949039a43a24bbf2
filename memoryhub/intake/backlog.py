"""Making the vectors that writes left to a worker."""

import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from memoryhub import sql
from memoryhub.index import actions as index
from memoryhub.index import embedders
from memoryhub.index.embedders.errors import EmbedderDown
from memoryhub.index.models import Backlog, Embedding
from memoryhub.index.queries import embedder_has_changed
from memoryhub.jobs.runner import Progress, unwatched
from memoryhub.ledger import locks
from memoryhub.ledger.models import Memory
from memoryhub.spaces.models import Space

CHUNK = 128
RETRY_AFTER_OUTAGE = timedelta(seconds=5)
RETRY_AFTER_REFUSAL = timedelta(hours=1)

logger = logging.getLogger(__name__)


def embed_backlog(space: Space, progress: Progress = unwatched) -> int:
    """Returns the number done. What an outage leaves stays in the backlog, for the schedule to find."""
    with sql.alone(sql.Lock.BACKLOG, space.pk):  # A scan wants the vectors too, and would make each a second time.
        return _embed_backlog(space, progress)


def _embed_backlog(space: Space, progress: Progress) -> int:
    backlog = Backlog.objects.filter(space=space)
    total, done = backlog.count(), 0
    while ids := list(
        backlog.filter(due_at__lte=timezone.now()).order_by("due_at").values_list("pk", flat=True)[:CHUNK]
    ):
        memories = Memory.objects.filter(pk__in=ids)
        texts = memories.exclude(pk__in=Embedding.objects.filter(pk__in=ids).values("pk")).values_list("id", "text")
        try:
            vectors, refused = embedders.embed_each(space.embedder, dict(texts))
        except EmbedderDown as error:
            logger.warning("Space %s waits for its embedder: %s", space.slug, error)
            backlog.filter(pk__in=ids).update(due_at=timezone.now() + RETRY_AFTER_OUTAGE)
            break
        with transaction.atomic():
            # Under the lock, or a vector could go into service for a memory that is just being revoked.
            locks.hold(space, {locks.scope_lock(id) for id in memories.values_list("scope", flat=True)})
            if embedder_has_changed(space):
                break
            index.store_vectors(space, vectors)
            index.clear_backlog(set(ids) - refused)
            backlog.filter(pk__in=refused).update(due_at=timezone.now() + RETRY_AFTER_REFUSAL)
        done += len(ids) - len(refused)
        progress(done / max(total, 1))
    return done
