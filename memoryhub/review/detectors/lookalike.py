"""A new memory that is close to one which a person revoked. It may be the correction, so it is only flagged."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import numpy as np

from memoryhub.index.vectors import Vector
from memoryhub.review.findings import Finding, Signal

MIN_COSINE = 0.8
MIN_SHARED = 0.6
"""The share of the two memories' terms that both have, if that is all there is to go by."""
MIN_SHARED_BESIDE_COSINE = 0.2  # An embedder finds all texts of a language that it does not know alike.


@dataclass(frozen=True)
class Likeness:
    id: UUID
    at: datetime
    """When it was written, or revoked."""
    terms: frozenset[str]
    vector: Vector | None
    """None for an experience, whose vector is only its task's."""


def detect(new: Collection[Likeness], revoked: Collection[Likeness]) -> Iterator[tuple[UUID, Finding]]:
    """All are of one scope."""
    for memory in new:
        scored = [(_closeness(memory, other), other.id) for other in revoked if other.at <= memory.at]
        score, other_id = max(scored, default=(0, None))
        if score:
            evidence = "It is close to a memory that a person revoked. It may be that one reworded, or its correction."
            yield memory.id, Finding(Signal.LOOKALIKE, round(score, 3), evidence, other_id=other_id)


def _closeness(one: Likeness, other: Likeness) -> float:
    """0 unless they are close."""
    both = len(one.terms & other.terms)
    shared = both / max(len(one.terms) + len(other.terms) - both, 1)
    if one.vector is None or other.vector is None or shared < MIN_SHARED_BESIDE_COSINE:
        return shared if shared >= MIN_SHARED else 0
    cosine = min(float(np.dot(one.vector, other.vector)), 1)
    return cosine if cosine >= MIN_COSINE else 0
