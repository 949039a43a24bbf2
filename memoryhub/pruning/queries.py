from uuid import UUID

from django.db.models import Prefetch, QuerySet

from memoryhub.core.errors import NotFound
from memoryhub.ledger.batches import with_undone
from memoryhub.ledger.models import Batch
from memoryhub.pruning.models import Pruning
from memoryhub.spaces.models import Space


def prunings(space: Space) -> QuerySet[Pruning]:
    batches = Prefetch("batch", with_undone(Batch.objects.all()))
    return Pruning.objects.filter(space=space, discarded_at=None).select_related("space").prefetch_related(batches)


def get_pruning(space: Space, id: UUID) -> Pruning:
    pruning = prunings(space).filter(pk=id).first()
    if pruning is None:
        raise NotFound("This space has no such pruning. It may have been discarded, or replaced by a newer one.")
    return pruning


def waiting_preview(space: Space) -> Pruning | None:
    """The newest pruning, if it would take something and nobody has tried, applied or discarded it."""
    newest = Pruning.objects.filter(space=space, count__gt=0).order_by("-created_at").first()
    return newest if newest and not (newest.batch_id or newest.trial_started_at or newest.discarded_at) else None
