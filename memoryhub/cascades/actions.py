"""Taking back a bad memory or source together with everything that agents derived from it.

This is called a cascade. Its roots are the memories that a person chose, and its reach is those with all of their
descendants. One batch quarantines the reach and puts it under embargo, so that whatever is later derived from it is
quarantined too. The person confirms a digest of the reach, so that the cascade takes exactly what they were shown.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import BooleanField, Count, Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce

from memoryhub.accounts.actors import Actor, Permission
from memoryhub.cascades import lineage
from memoryhub.cascades.sources import Origin
from memoryhub.core import sql
from memoryhub.core.errors import Conflict
from memoryhub.ledger import embargoes, verbs
from memoryhub.ledger.change import Change, changing
from memoryhub.ledger.models import Embargo, Event, Memory, Sighting
from memoryhub.ledger.states import LIVE, Cause, State
from memoryhub.ledger.verbs import Verb
from memoryhub.review import flags
from memoryhub.review.detectors.pairs import PAIRS
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.rulings.actions import Decision
from memoryhub.search.models import Retrieval
from memoryhub.spaces.models import Space
from memoryhub.training.models import Dataset, Row

MAX_INDEXED_IDS = 2000


class Outdated(Conflict):
    """The memories that a decision would reach are no longer those that the person was shown."""


class Counted(NamedTuple):
    """The filters of a source's page when it was made, and the `digest` of what they reached."""

    since: datetime | None
    cascade: bool
    digest: str


@dataclass(frozen=True)
class Reach:
    """Some memories, and what descends from them."""

    space: Space
    roots: list[UUID]
    descendants: list[UUID]

    @classmethod
    def of(cls, space: Space, roots: Collection[UUID], *, cascade: bool = True) -> "Reach":
        return cls(space, sorted(roots), lineage.descendants(roots) if cascade else [])

    @property
    def ids(self) -> list[UUID]:
        return self.roots + self.descendants

    @property
    def digest(self) -> str:
        """What a person's confirmation sends back, to apply to exactly the set that they saw."""
        return hashlib.sha256(b"".join(id.bytes for id in self.ids)).hexdigest()[:32]

    def count_retrievals(self) -> int:
        with sql.planner_settings_off(
            "enable_seqscan", "enable_indexscan"
        ):  # Either would compare each row with every id.
            return Retrieval.objects.filter(self._any_is_in("served"), space=self.space).count()

    def _any_is_in(self, column: str) -> Q:
        """The index on an array takes quadratic time in the number of ids, so for very many every row is read."""
        if len(self.ids) <= MAX_INDEXED_IDS:
            return Q(**{f"{column}__overlap": sql.array(self.ids)})
        condition = f"EXISTS (SELECT FROM unnest({column}) AS member WHERE member = ANY(%s::uuid[]))"
        return Q(RawSQL(condition, [self.ids], BooleanField()))

    @property
    def datasets(self) -> QuerySet[Dataset]:
        members = Row.objects.filter(memory__in=self.ids).values("dataset")
        outcomes = Row.objects.filter(self._any_is_in("parents"), memory=None).values("dataset")
        return Dataset.objects.filter(pk__in=members.union(outcomes), space=self.space).order_by("version")


def cascade(
    space: Space,
    verb: Verb,
    id: UUID,
    *,
    actor: Actor,
    reason: str | None = None,
    expected: str | None = None,
    confirm_flags: bool = False,
) -> Decision:
    """Revoke or quarantine a memory, and put it and its descendants under embargo. `expected` is a `digest`."""
    actor.require(Permission.CURATE)
    with changing(space, verb, actor=actor, reason=reason, ruling=True) as change:
        root = change.load_one(id)
        if root.state not in {*verbs.APPLIES_TO[verb], State.QUARANTINED}:
            raise Conflict(f"This memory is {root.state}, so it cannot be {verb}d.")
        reach = _require_digest(Reach.of(space, [id]), expected)
        if (verb != Verb.REVOKE or root.cause == Cause.OPERATOR) and (first := _same_cascade(change, reach)):
            return first
        if verb == Verb.REVOKE:
            verbs.apply(change, verb, [root])
        if confirm_flags:
            flags.settle(Flag.objects.filter(memory=root).exclude(signal__in=PAIRS), FlagStatus.CONFIRMED, change.batch)
        embargoes.impose(change, reach.roots, reach.descendants)
    return Decision(change.batch.id, change.changed)


def reach_of_source(space: Space, origin: Origin, since: datetime | None, *, cascade: bool) -> Reach:
    """What an origin wrote. With `cascade`, that includes memories no longer served, whose children may still be."""
    sightings = Sighting.objects.filter(origin.wrote, space=space, **{"at__gte": since} if since else {})
    written = Memory.objects.filter(pk__in=sightings.values("memory"))
    # An edit of such a memory counts as theirs too, whoever made it.
    lines = written.annotate(line=Coalesce("original", "id"))
    earlier = lines.filter(line=OuterRef("original"), created_at__lte=OuterRef("created_at"))
    edits = Memory.objects.filter(Exists(earlier), original__in=lines.values("line"))
    memories = Memory.objects.filter(pk__in=written.values("id").union(edits.values("id")))
    roots = memories.exclude(state=State.ERASED) if cascade else memories.filter(state__in=LIVE)
    return Reach.of(space, list(roots.values_list("id", flat=True)), cascade=cascade)


def quarantine_source(
    space: Space,
    origin: Origin,
    since: datetime | None,
    *,
    cascade: bool,
    actor: Actor,
    reason: str | None = None,
    counted: Counted | None = None,
) -> Decision:
    """Quarantine everything that a source or a key has written since some time.

    It may reach fewer memories than the person has `counted`, but no others.
    """
    with changing(space, Verb.QUARANTINE, actor=actor, reason=reason, ruling=True) as change:
        reach = reach_of_source(space, origin, since, cascade=cascade)
        if counted and reach.digest != counted.digest:
            shown = _require_digest(
                reach_of_source(space, origin, counted.since, cascade=counted.cascade), counted.digest
            )
            if not set(reach.ids) <= set(shown.ids):
                raise Outdated("Nothing was changed, because this reaches more memories than were counted.")
        if cascade and (first := _same_cascade(change, reach)):
            return first
        if cascade:
            embargoes.impose(change, reach.roots, reach.descendants)
        else:
            verbs.apply(change, Verb.QUARANTINE, change.load_standings(reach.roots))
    return Decision(change.batch.id, change.changed)


def _same_cascade(change: Change, reach: Reach) -> Decision | None:
    """Finds the same cascade by the same person, if it is in force. A repeat would stay after the first is undone."""
    in_force = Embargo.objects.filter(
        memory__in=reach.ids,
        lifted_in=None,
        cascade__stands=True,
        cascade__batch__actor=change.batch.actor,
        cascade__batch__verb=change.batch.verb,
    )
    sizes = in_force.values_list("cascade").annotate(size=Count("*")).filter(size=len(reach.ids))
    for id, _ in sizes:
        if set(Embargo.objects.filter(cascade=id, is_root=True).values_list("memory", flat=True)) == set(reach.roots):
            change.ruling = False  # So that it leaves no empty batch.
            return Decision(id, list(Event.objects.filter(batch=id).values_list("memory", flat=True).distinct()))
    return None


def _require_digest(reach: Reach, expected: str | None) -> Reach:
    if expected and expected != reach.digest:
        raise Outdated("Nothing was changed, because the memories that this reaches have changed since you looked.")
    return reach
