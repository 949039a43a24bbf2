"""An agent's search: checking the request, embedding the query, and serving the results."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import BeforeValidator, Field, StrictBool
from uuid_utils.compat import uuid7

from memoryhub.accounts.actors import Actor, Permission
from memoryhub.core import clock
from memoryhub.core.errors import Forbidden, Invalid
from memoryhub.core.inputs import Embedding, Input, Moment, Name, Number, ScopeName, Tags, Text
from memoryhub.core.vectors import Vector
from memoryhub.index import embedders
from memoryhub.index.search import terms_of
from memoryhub.index.search_sql import Query
from memoryhub.index.statistics import read_scopes
from memoryhub.ledger.models import Memory
from memoryhub.ledger.queries import served_at, served_now
from memoryhub.ledger.states import Kind
from memoryhub.pruning.withholding import Arm, arm_of
from memoryhub.review.outdating import Doubts
from memoryhub.search import retrieval_log
from memoryhub.search.filters import Filters
from memoryhub.search.models import Retrieval
from memoryhub.search.newer_first import newer_first, with_flags
from memoryhub.search.queries import memories_with_scores
from memoryhub.search.results import Result, find
from memoryhub.spaces.models import Space
from memoryhub.spaces.scopes import ensure_scopes

MAX_K = 200
UNRELATED_BELOW = 0.25  # Pages treat a cosine below this as no match. Agents still get k results.
_OPTIONS = {"k", "mode", "key", "kind", "tags", "ids", "min_score", *Filters.model_fields}

Mode = Literal["hybrid", "vector", "keyword"]
_Names = Annotated[list[ScopeName], Field(min_length=1, max_length=1000)]
Scopes = Annotated[
    _Names,
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given, json_schema_input_type=str | _Names),
]


class Search(Filters):
    query: Text | None = None
    embedding: Embedding | None = None
    scope: Scopes = [""]
    k: Annotated[int, Field(strict=True, ge=1, le=MAX_K)] = 10
    mode: Mode = "hybrid"
    key: Name | None = None
    kind: Kind | None = None
    tags: Tags = []
    ids: Annotated[list[UUID], Field(max_length=1000)] | None = None
    min_score: Number | None = None
    task_id: Name | None = None
    log: StrictBool = True
    as_of: Moment | None = None


class OutsideSearch(Input):
    """A search that another store answered. `served` holds ids or keys."""

    query: Text
    scope: Scopes | None = None
    task_id: Name | None = None
    served: Annotated[list[Name], Field(max_length=MAX_K)]


@dataclass(frozen=True)
class Found:
    retrieval_id: UUID | None
    results: list[Result]
    by_vector: bool = False


def search(
    space: Space,
    request: Search,
    *,
    actor: Actor,
    only: QuerySet[Memory] | None = None,
    without: QuerySet[Any, Any] | None = None,
) -> Found:
    """`without` selects the ids of memories to leave out."""
    if request.query is None and request.key is None and request.embedding is None:
        raise Invalid("is required, unless there is a key or an embedding", field="query")
    if request.mode == "keyword" and request.query is None and request.key is None:
        raise Invalid("is required for a search by keyword", field="query")
    if request.as_of and not actor.may(Permission.READ_ALL):
        raise Forbidden("is not for agent keys", field="as_of")
    vector = _vector(space, request)
    logged = request.log and not request.as_of and actor.may(Permission.WRITE)
    text = None if request.mode == "vector" and vector is not None else request.query
    named, statistics = read_scopes(space, request.scope, terms_of(text))
    if logged and (new := set(request.scope) - named.keys()):
        named |= ensure_scopes(space, new)
    scopes = named.values()
    scope_ids = [scope.pk for scope in scopes]
    id = uuid7()
    # During a pruning trial, a task's unlogged searches must withhold the same memories as its logged ones.
    arm = _arm(space, request.task_id, id) if logged or (request.task_id and not request.as_of) else None
    past = served_at(Memory.objects.filter(scope__in=scope_ids), request.as_of) if request.as_of else None
    if (hidden := arm.hidden if arm else None) is not None:
        without = hidden if without is None else without.union(hidden, all=True)
    query = Query(
        scope_ids=scope_ids,
        k=request.k,
        now=clock.now(),
        text=text,
        vector=vector,
        generation=space.generation,
        key=request.key,
        kind=request.kind,
        tags=request.tags,
        ids=request.ids,
        among=None if past is None else past.values("id"),
        without=without,
    )
    query = request.restrict(query, only)
    by_id = {scope.pk: scope for scope in scopes}

    def find_among(ids: Sequence[UUID]) -> list[Result]:
        allowed = [id for id in ids if request.ids is None or id in request.ids]
        return find(replace(query, ids=allowed, k=len(allowed)), by_id, statistics)

    results = [result for result in find(query, by_id, statistics) if _is_good_enough(result, request)]
    if not request.as_of:  # Today's flags say nothing of what was served then.
        results = newer_first(results, request.k, Doubts(hidden), find_among)
    if logged:
        options = request.model_dump(mode="json", include=_OPTIONS, exclude_defaults=True)
        asked = request.query or request.key
        retrieval_log.record(
            space,
            id,
            results,
            actor=actor,
            scopes=scopes,
            query=asked,
            task_id=request.task_id,
            arm=arm,
            options=options,
        )
    return Found(id if logged else None, results, vector is not None)


def _is_good_enough(result: Result, request: Search) -> bool:
    if result.score == 0 and result.cosine is None:  # It was named in `ids`, and shares no word with the query.
        return False
    return request.min_score is None or result.score >= request.min_score


def repeat(space: Space, retrieval: Retrieval, *, actor: Actor) -> Found | None:
    """Run a logged search again, without logging it. Returns None for a search by vector, which is not stored."""
    if retrieval.query is None:
        return None
    options = retrieval.options or {}
    query = None if retrieval.query == options.get("key") else retrieval.query
    return search(space, Search(query=query, scope=retrieval.scopes, log=False, **options), actor=actor)


def log_outside_search(space: Space, request: OutsideSearch, *, actor: Actor) -> Found:
    """Log a search that another store answered.

    Without a scope, keys are looked up in the default scope, and ids in all.
    """
    ids = {name: parsed for name in request.served if (parsed := _as_id(name))}
    in_scope = Q(scope__name__in=request.scope or [""])
    named = (Q(key__in=request.served) & in_scope) | (Q(pk__in=ids.values()) & (in_scope if request.scope else Q()))
    id = uuid7()
    arm = _arm(space, request.task_id, id)
    active = served_now(memories_with_scores(space), clock.now()).filter(named)
    if (hidden := arm.hidden if arm else None) is not None:
        active = active.exclude(pk__in=hidden)
    ranked = [
        memory for name in request.served for memory in active if name == memory.key or ids.get(name) == memory.id
    ]
    memories = list(dict.fromkeys(ranked))
    scopes = ensure_scopes(space, request.scope or [memory.scope.name for memory in memories] or [""])
    results = with_flags([Result(memory) for memory in memories], Doubts(hidden))
    retrieval_log.record(
        space, id, results, actor=actor, scopes=scopes.values(), query=request.query, task_id=request.task_id, arm=arm
    )
    return Found(id, results)


def _arm(space: Space, task_id: str | None, retrieval_id: UUID) -> Arm | None:
    return arm_of(space.trial_id, task_id or str(retrieval_id)) if space.trial_id else None


def _as_id(name: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(name)
    return None


def _vector(space: Space, request: Search) -> Vector | None:
    sent = embedders.accept(space.embedder, request.embedding, field="embedding") if request.embedding else None
    if request.mode == "keyword":
        return None
    if sent is None and request.query:
        return embedders.embed_query(space, request.query)
    return sent
