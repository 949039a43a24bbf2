from typing import Any

from django.db import transaction

from memoryhub.errors import Conflict
from memoryhub.ledger import locks
from memoryhub.ledger.models import Memory
from memoryhub.spaces.actions import update_policy
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import EmbedderSettings


@transaction.atomic
def configure(space: Space, *, policy: dict[str, Any] | None, embedder: EmbedderSettings | None) -> None:
    if embedder:
        _set_embedder(space, embedder)
    if policy:
        update_policy(space, policy)


def _set_embedder(space: Space, embedder: EmbedderSettings) -> None:
    locks.hold(space)
    old, new = (settings.model_dump(exclude={"url", "api_key"}) for settings in (space.embedder, embedder))
    if old != new and Memory.objects.filter(space=space).exists():
        raise Conflict(
            "can change only its url and api_key once the space has memories, whose vectors would no longer match",
            field="embedder",
        )
    space.stored_embedder = embedder.model_dump()
    space.save(update_fields=["stored_embedder"])
