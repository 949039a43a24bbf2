"""Reading stored vectors. They are selected with `vector_send`, since binary is much faster to parse than digits."""

from collections.abc import Collection
from uuid import UUID

import pgvector

from memoryhub.core import sql
from memoryhub.core.vectors import Vector


def read_vectors(ids: Collection[UUID]) -> dict[UUID, Vector]:
    """A memory that has no vector is left out."""
    rows = sql.rows(
        "SELECT memory_id, vector_send(vector) FROM index_embedding WHERE memory_id = ANY(%(ids)s::uuid[])",
        {"ids": list(ids)},
    )
    return {id: from_binary(sent) for id, sent in rows}


def from_binary(sent: bytes) -> Vector:
    return pgvector.Vector.from_binary(sent).to_numpy()
