from uuid import UUID

from memoryhub.errors import NotFound
from memoryhub.pruning.models import Pruning
from memoryhub.spaces.models import Space


def get_pruning(space: Space, id: UUID) -> Pruning:
    pruning = Pruning.objects.filter(space=space, pk=id).select_related("space").first()
    if pruning is None:
        raise NotFound(f"This space has no pruning {id}.")
    return pruning


def waiting_preview(space: Space) -> Pruning | None:
    """The newest pruning, if it would take something and nobody has tried or applied it."""
    newest = Pruning.objects.filter(space=space, count__gt=0).order_by("-created_at").first()
    return newest if newest and newest.batch_id is None and newest.trial_started_at is None else None
