"""Queries about chains. A chain is the versions of one memory, each of which replaced the one before it."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from memoryhub.core import sql
from memoryhub.ledger.models import CONTESTING, Memory
from memoryhub.ledger.queries import last_holder_ids
from memoryhub.ledger.states import State
from memoryhub.spaces.models import Space


@dataclass(frozen=True)
class Contest:
    memory: Memory
    """The key's current memory, or else the one that was current last."""
    replacements: int
    refusals: int
    """The number of writes that were out of date, were blocked, or were held back."""
    writers: int
    last_at: datetime


def latest_changes(space: Space, containing: str = "") -> QuerySet[Memory]:
    """For each chain, the version that its newest one replaced."""
    replaced = Memory.objects.filter(space=space, superseded_by__isnull=False)
    changes = replaced.filter(superseded_by__superseded_by=None).exclude(superseded_by__state=State.ERASED)
    if containing:
        changes = changes.filter(
            Q(key__icontains=containing) | Q(text__icontains=containing) | Q(superseded_by__text__icontains=containing)
        )
    return changes.select_related("scope", "superseded_by")


def most_contested(space: Space, containing: str = "", *, limit: int) -> list[Contest]:
    """The keys with the most writes that replaced their current memory or tried to. It takes two to be listed."""
    counted = sql.rows(
        f"""
        SELECT scope_id, key, count(*) FILTER (WHERE replaced), count(*) FILTER (WHERE NOT replaced),
               count(DISTINCT (actor, attempt.source)), max(at)
        FROM (
            SELECT memory_id, actor, source, at, result IN ('superseded', 'repromoted') AS replaced
            FROM ledger_sighting WHERE space_id = %(space)s AND result IN {tuple(CONTESTING)}
        ) AS attempt JOIN ledger_memory AS memory ON memory.id = memory_id
        WHERE strpos(lower(key), lower(%(containing)s)) > 0
        GROUP BY 1, 2 HAVING count(*) > 1 ORDER BY count(*) DESC, max(at) DESC, 1, 2 LIMIT %(limit)s
        """,
        {"space": space.pk, "containing": containing, "limit": limit},
    )
    holders = Memory.objects.filter(pk__in=last_holder_ids([row[:2] for row in counted])).select_related("scope")
    by_slot = {memory.slot: memory for memory in holders}
    return [Contest(by_slot[row[:2]], *row[2:]) for row in counted if row[:2] in by_slot]
