"""Reading vectors back in binary, which spares PostgreSQL and Python their digits."""

from collections.abc import Collection, Sequence
from uuid import UUID

import numpy as np

from memoryhub.core import sql
from memoryhub.index.vectors import Vector


def read_vectors(ids: Collection[UUID]) -> dict[UUID, Vector]:
    """Those that have been stored."""
    rows = sql.rows(
        "SELECT memory_id, vector_send(vector) FROM index_embedding WHERE memory_id = ANY(%(ids)s::uuid[])",
        {"ids": list(ids)},
    )
    return {id: unpack([packed])[0] for id, packed in rows}


def unpack(packed: Sequence[bytes]) -> Vector:
    """pgvector's binary form: four bytes of header, then big-endian floats."""
    return np.frombuffer(b"".join(packed), ">f4").reshape(len(packed), -1)[:, 1:].astype(np.float32)
