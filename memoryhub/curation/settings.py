from typing import Any

from django.db import transaction

from memoryhub.accounts.actors import Actor
from memoryhub.curation.judges import appoint
from memoryhub.errors import Conflict
from memoryhub.ledger import locks
from memoryhub.ledger.models import Memory
from memoryhub.spaces.actions import update_policy
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import EmbedderSettings


@transaction.atomic
def configure(space: Space, *, policy: dict[str, Any] | None, embedder: EmbedderSettings | None, actor: Actor) -> None:
    if embedder:
        _set_embedder(space, embedder)
    if policy:
        update_policy(space, {name: value for name, value in policy.items() if name != "judge"})
    if policy and "judge" in policy:
        appoint(space, policy["judge"], actor=actor)


def _set_embedder(space: Space, embedder: EmbedderSettings) -> None:
    locks.hold(space)
    old, new = (settings.model_dump(exclude={"url", "api_key"}) for settings in (space.embedder, embedder))
    if old != new and Memory.objects.filter(space=space).exists():
        raise Conflict(
            "can change only its url and api_key once the space has memories, whose vectors would no longer match",
            field="embedder",
        )
    stored, space.stored_embedder = space.stored_embedder, embedder.model_dump()
    # A key is never shown, so a caller cannot send it back. It is not sent to another URL, though.
    if (
        "api_key" in stored
        and "api_key" not in embedder.model_fields_set
        and stored["url"] == space.stored_embedder.get("url")
    ):
        space.stored_embedder["api_key"] = stored["api_key"]
    space.save(update_fields=["stored_embedder"])
