"""Recording an embedder's failures on the space's row, where pages and other processes can see them."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from memoryhub.core import sql
from memoryhub.core.vectors import Vector
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import OpenAIEmbedder

NO_FAILURE = {"embedder_error": None, "embedder_rests_until": None, "embedder_has_other_size": False}

_sizes: dict[tuple[int, int], int] = {}
"""The dimensions of the stored vectors, by space and generation."""


class DimensionsChanged(ModelUnavailable):
    """The service's vectors cannot be compared with those that it made before."""

    def __init__(self, now: int, before: int) -> None:
        super().__init__(f"It now answers with {now:,} dimensions, and its earlier vectors have {before:,}.")


def remaining_wait(space: Space) -> timedelta | None:
    """What is left of a wait that the service has asked for."""
    until, now = space.embedder_rests_until, timezone.now()
    return until - now if until and until > now else None


def check_size(space: Space, vector: Vector) -> None:
    """Raises `DimensionsChanged` if this new vector cannot be compared with the stored ones."""
    which = space.pk, space.generation
    if (
        isinstance(space.embedder, OpenAIEmbedder)
        and _sizes.get(which) != len(vector)
        and (stored := _stored_size(space))
    ):
        _sizes[which] = stored
        if stored != len(vector):
            raise DimensionsChanged(len(vector), stored)


def record_answer(space: Space, vector: Vector) -> None:
    """Clear a recorded failure. Raises `DimensionsChanged` if the vector does not match the stored ones."""
    check_size(space, vector)
    if space.embedder_error:
        _save(space, NO_FAILURE)


def record_failure(space: Space, error: ModelUnavailable) -> None:
    if error.retry_at:
        _save(space, {"embedder_rests_until": error.retry_at})
    if str(error) != space.embedder_error:
        _save(space, {"embedder_error": str(error), "embedder_has_other_size": isinstance(error, DimensionsChanged)})


def _save(space: Space, fields: dict[str, Any]) -> None:
    """Save unless an admin has changed the embedder. It runs after the commit, so that the row is not left locked."""
    vars(space).update(fields)
    unchanged = Space.objects.filter(pk=space.pk, generation=space.generation, stored_embedder=space.stored_embedder)
    transaction.on_commit(lambda: unchanged.update(**fields))


def _stored_size(space: Space) -> int | None:
    found = sql.rows(
        """
        SELECT size FROM spaces_scope AS scope, LATERAL (
            SELECT vector_dims(vector) AS size FROM index_embedding
            WHERE scope_id = scope.id AND generation = %(generation)s ORDER BY active DESC LIMIT 1
        ) AS stored
        WHERE space_id = %(space)s LIMIT 1
        """,
        {"space": space.pk, "generation": space.generation},
    )
    return found[0][0] if found else None
