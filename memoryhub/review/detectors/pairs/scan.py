"""Choosing which pairs of memories to compare. One pass finds both conflicts and duplicates."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Left

from memoryhub.core import clock
from memoryhub.index.neighbours import neighbours, neighbours_by_terms
from memoryhub.index.stored_vectors import read_vectors
from memoryhub.ledger.generated_keys import is_generated
from memoryhub.ledger.models import Memory
from memoryhub.ledger.states import Kind, State
from memoryhub.review.detectors.pairs import CONFLICT, PAIRS
from memoryhub.review.detectors.pairs.classifier import Pair, judge
from memoryhub.review.detectors.pairs.features import Closeness
from memoryhub.review.detectors.pairs.passages import MAX_TEXT
from memoryhub.review.findings import Finding, Found
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.signals import scans_memories
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import LocalEmbedder

BY_VECTOR = 5
BY_TERMS = 2


class _Claim(NamedTuple):
    """Sorts from older to newer. Ids rise through a batch, whose memories may share one time."""

    last_observed_at: datetime
    id: UUID
    key: str | None
    text: str


@scans_memories(CONFLICT, events=Q(after=State.ACTIVE), needs_vectors=True)
def scan(space: Space, ids: Collection[UUID]) -> Found:
    """Compare these memories with the active ones of their scopes. A finding is about the older memory of its pair.

    Every strong conflict is returned. Otherwise a memory gets at most one finding of each signal from one call.
    """
    claims = _read_claims(space, ids)
    candidates = _candidates(space, list(claims))
    claims |= _read_claims(space, {other_id for _, other_id in candidates} - claims.keys())
    # Repeating the older memory makes it the newer one. The database would not see that as the pair that was dismissed.
    dismissed = Flag.objects.filter(memory__in=claims, signal__in=PAIRS, status=FlagStatus.DISMISSED)
    kept_both = set(dismissed.values_list("memory", "other"))
    chosen: dict[tuple[_Claim, _Claim], Closeness | None] = {}
    for (id, other_id), closeness in candidates.items():
        # If both have keys, the writer has said that they are about two different things.
        if other_id in claims and None in (claims[id].key, claims[other_id].key):
            older, newer = sorted((claims[id], claims[other_id]))
            if (newer.id, older.id) in kept_both:
                continue
            if id == newer.id or (older, newer) not in chosen:  # Prefer the closeness as seen from the newer one.
                chosen[older, newer] = closeness
    findings = judge([Pair(older.text, newer.text, near) for (older, newer), near in chosen.items()])
    found = [(finding, *pair) for pair, finding in zip(chosen, findings, strict=True) if finding]
    strong = [(older.id, replace(finding, other_id=newer.id)) for finding, older, newer in found if finding.strong]
    best: dict[tuple[UUID, str], Finding] = {
        (older.id, finding.signal): replace(finding, other_id=newer.id)
        for finding, older, newer in sorted(found, key=lambda row: (row[0].score, row[2]))
    }
    outdated = {(id, CONFLICT) for id, _ in strong}
    return strong + [(id, finding) for (id, signal), finding in best.items() if (id, signal) not in outdated]


def _read_claims(space: Space, ids: Collection[UUID]) -> dict[UUID, _Claim]:
    """Experiences are left out, since one task may well have several executions."""
    # Filtered here, because with stale statistics the planner would rather read the whole space by its index.
    rows = Memory.objects.filter(pk__in=ids).values_list(
        "space_id", "state", "kind", "expires_at", "last_observed_at", "id", "key", Left("text", MAX_TEXT + 1)
    )
    now = clock.now()
    return {
        id: _Claim(observed_at, id, None if key is None or is_generated(key) else key, text)
        for space_id, state, kind, expires_at, observed_at, id, key, text in rows
        if (space_id, state) == (space.id, State.ACTIVE)
        and kind != Kind.EXPERIENCE
        and (expires_at is None or expires_at > now)
    }


def _candidates(space: Space, ids: list[UUID]) -> dict[tuple[UUID, UUID], Closeness | None]:
    """Find neighbours by vector, and by rare terms too: an embedder may overlook a name, a code or a language."""
    cosines: dict[UUID, dict[UUID, float]] = defaultdict(dict)
    candidates: dict[tuple[UUID, UUID], Closeness | None] = {}
    for id, other_id, cosine in neighbours(ids, BY_VECTOR):
        candidates[id, other_id] = None
        if cosine is not None:
            cosines[id][other_id] = cosine
    extra = {(id, other_id): None for id, other_id, _ in neighbours_by_terms(list(cosines), BY_TERMS)}
    candidates |= extra
    if space.embedder != LocalEmbedder():
        return candidates
    vectors = read_vectors({id for pair in extra if pair[1] not in cosines[pair[0]] for id in pair})
    for id, other_id in candidates:
        cosine = cosines[id].get(other_id)
        if cosine is None and id in vectors and other_id in vectors:
            cosine = float(vectors[id] @ vectors[other_id])
        if cosine is not None:
            others = [value for neighbour_id, value in cosines[id].items() if neighbour_id != other_id]
            candidates[id, other_id] = Closeness.among(cosine, others)
    return candidates
