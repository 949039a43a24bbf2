"""Choosing which pairs of memories to compare. One pass finds both conflicts and duplicates.

It runs after a single write too, so each step asks the database only if the one before found something.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from uuid import UUID

from django.db.models import Q

from memoryhub.core import sql
from memoryhub.index.neighbours import neighbours, neighbours_by_terms, neighbours_with_terms
from memoryhub.index.stored_vectors import read_vectors
from memoryhub.ledger.states import State
from memoryhub.review.detectors.pairs import CONFLICT, DUPLICATE
from memoryhub.review.detectors.pairs.classifier import judge
from memoryhub.review.detectors.pairs.features import Closeness
from memoryhub.review.detectors.pairs.phrases import TERMS
from memoryhub.review.detectors.pairs.readings import Side
from memoryhub.review.detectors.pairs.stored import Stored, may_pair, pair_of, read_stored
from memoryhub.review.detectors.pairs.successions import successive_pairs
from memoryhub.review.findings import Finding, Found
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.review.signals import scans_memories
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import LocalEmbedder

BY_VECTOR = 5
BY_TERMS = 2
BY_PROPERTY = 12

_Ordered = tuple[Stored, Stored]
"""The older first."""


@scans_memories(CONFLICT, events=Q(after=State.ACTIVE), needs_vectors=True)
def scan(space: Space, ids: Collection[UUID]) -> Found:
    """Compare these memories with the active ones of their scopes. A finding is about the older memory of its pair.

    Every strong conflict is returned. Otherwise a memory gets at most one finding of each signal from one call.
    """
    stored = read_stored(space, ids)
    candidates = _candidates(space, stored.values())
    stored |= read_stored(space, {other_id for _, other_id in candidates} - stored.keys())
    chosen: dict[_Ordered, Closeness | None] = {}
    for (id, other_id), closeness in candidates.items():
        if other_id in stored:
            older, newer = sorted((stored[id], stored[other_id]))
            # Prefer the closeness as seen from the newer one.
            if (id == newer.id and closeness) or not chosen.get((older, newer)):
                chosen[older, newer] = closeness
    found = _judged(chosen)
    further = successive_pairs(space, [pair for pair, finding in found.items() if finding.strong])
    found |= {
        pair: finding
        for pair, finding in _judged({pair: None for pair in further if pair not in chosen}).items()
        if finding.strong
    }
    return _worth_raising(found)


def _judged(chosen: Mapping[_Ordered, Closeness | None]) -> dict[_Ordered, Finding]:
    pairs = [pair for pair in chosen if may_pair(*pair)]
    findings = judge([pair_of(*pair, chosen[pair]) for pair in pairs])
    return {pair: finding for pair, finding in zip(pairs, findings, strict=True) if finding}


def _worth_raising(found: Mapping[_Ordered, Finding]) -> Found:
    if not found:
        return []
    flags = sql.prepared_rows(
        f"""
        SELECT memory_id, other_id FROM unnest(%(ids)s::uuid[]) AS wanted (id),
        LATERAL (SELECT * FROM {Flag._meta.db_table} WHERE memory_id = wanted.id OFFSET 0) AS flag
        WHERE signal IN ('{CONFLICT}', '{DUPLICATE}') AND status = '{FlagStatus.DISMISSED}'
        """,
        {"ids": list({memory.id for pair in found for memory in pair})},
    )
    # Repeating the older memory makes it the newer one. The database would not see that as the pair that was dismissed.
    kept_both = set(map(frozenset, flags))
    strong, weak = [], {}
    for (older, newer), finding in sorted(found.items(), key=lambda item: (item[1].score, item[0][1])):
        if {older.id, newer.id} not in kept_both:
            if finding.strong:
                strong.append((older.id, replace(finding, other_id=newer.id)))
            else:
                weak[older.id, finding.signal] = replace(finding, other_id=newer.id)
    outdated = {(id, CONFLICT) for id, _ in strong}
    return strong + [(id, finding) for (id, signal), finding in weak.items() if (id, signal) not in outdated]


def _candidates(space: Space, memories: Collection[Stored]) -> dict[tuple[UUID, UUID], Closeness | None]:
    """Find neighbours by vector, and by rare terms too: an embedder may overlook a name, a code or a language.

    A memory that states a property is also compared with those that have the other words for that property.
    """
    ids, wordings = [], {}
    for memory in memories:
        if (side := Side(memory.entry)).length:
            ids.append(memory.id)
            wordings[memory.id] = (
                memory.scope_id,
                {term for fact in side.facts for term in TERMS[fact.property]},
            )
    if not ids:
        return {}
    cosines: dict[UUID, dict[UUID, float]] = defaultdict(dict)
    candidates: dict[tuple[UUID, UUID], Closeness | None] = {}
    for id, other_id, cosine in neighbours(ids, BY_VECTOR):
        candidates[id, other_id] = None
        if cosine is not None:
            cosines[id][other_id] = cosine
    extra = neighbours_by_terms(list(cosines), BY_TERMS) + neighbours_with_terms(wordings, BY_PROPERTY)
    candidates |= {(id, other_id): None for id, other_id, _ in extra}
    if space.embedder != LocalEmbedder():
        return candidates
    unmeasured = {id for near in extra if near.other_id not in cosines[near.memory_id] for id in near[:2]}
    vectors = read_vectors(unmeasured) if unmeasured else {}
    for id, other_id in candidates:
        cosine = cosines[id].get(other_id)
        if cosine is None and id in vectors and other_id in vectors:
            cosine = float(vectors[id] @ vectors[other_id])
        if cosine is not None:
            others = [value for neighbour_id, value in cosines[id].items() if neighbour_id != other_id]
            candidates[id, other_id] = Closeness.among(cosine, others)
    return candidates
