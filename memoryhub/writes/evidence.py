"""Evidence mode, in which a key's active memory (its holder) is replaced only once enough speaks against it.

A write that disagrees with the holder waits as a challenger, and counts as a conflict. An agreeing write or a good
outcome counts as support, and a bad outcome as a conflict. When `falsification.py` says that the conflicts are too
many, the holder is revoked and a challenger takes over.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import F, OuterRef, Q, Subquery

from memoryhub.accounts.actors import rank
from memoryhub.core import sql
from memoryhub.ledger.change import Change
from memoryhub.ledger.expiry import expire_if_due
from memoryhub.ledger.models import EvidenceSummary, Memory, Observation, Slot
from memoryhub.ledger.states import Cause, State
from memoryhub.review.detectors.trust_conflict import TRUST_CONFLICT
from memoryhub.review.models import Flag, FlagStatus
from memoryhub.writes.falsification import Tally, falsified

MAX_CHALLENGERS = 10
"""The most that one key keeps pending. A value that changes with every write would otherwise leave one for each."""


class EvidenceCounter:
    """The evidence about some holders, within one change. Call `save` within its transaction."""

    def __init__(self, change: Change, holders: Iterable[Memory], keys: Collection[Slot] = ()) -> None:
        """`keys` are those that the change may add a challenger to."""
        self.change, self.policy = change, change.space.policy.evidence
        self.doubted: set[UUID] = set()
        """Memories with a flag that this change has raised and not yet stored."""
        slots = {holder.id: holder.slot for holder in holders}
        self._tenures = EvidenceSummary.objects.in_bulk(list(slots))
        self._touched: dict[UUID, EvidenceSummary] = {}
        self._observations: list[Observation] = []
        self._keys = {*keys, *slots.values()}

    def tenure(self, holder: Memory) -> EvidenceSummary:
        tenure = self._tenures.get(holder.id)
        if tenure is None or not tenure.is_current(holder):
            tenure = EvidenceSummary(memory_id=holder.id, since=holder.active_since, trust=holder.trust)
        self._tenures[holder.id] = self._touched[holder.id] = tenure
        return tenure

    def observe(self, holder: Memory, supports: bool, *, challenger: Memory | None = None, **origin: Any) -> None:
        self._observations.append(
            Observation(
                memory_id=holder.id,
                at=self.change.now,
                actor=self.change.actor.name,
                tenure=self.tenure(holder).id,
                supports=supports,
                challenger_id=challenger.id if challenger else None,
                **origin,
            )
        )
        _count(self.tenure(holder), self._observations[-1])
        self._judge(holder)

    def challenge(self, holder: Memory, challenger: Memory) -> None:
        """Count a write against the holder."""
        self.make_room(holder, challenger)
        self.observe(holder, supports=False, challenger=challenger)

    def make_room(self, holder: Memory, challenger: Memory) -> None:
        """Past the limit, the least trusted challengers are revoked, and of those the ones seen longest ago."""
        others = [m for m in self._challengers[challenger.slot] if m is not challenger and m.state == State.PENDING]
        self._challengers[challenger.slot] = [*others, challenger]
        surplus = max(len(others) + 1 - MAX_CHALLENGERS, 0)
        for memory in sorted([*others, challenger], key=lambda memory: rank(memory.trust))[:surplus]:
            reason = f"Its key has {MAX_CHALLENGERS} challengers that are newer or more trusted."
            self.change.move(memory, State.REVOKED, Cause.SUPERSEDED, reason=reason, superseded_by=holder)

    def recount(self, holder: Memory) -> None:
        """Count the holder's observations again, after one has been changed or withdrawn."""
        _recount(self.tenure(holder))
        self._judge(holder)

    def save(self) -> None:
        sql.insert(self._observations)
        EvidenceSummary.objects.bulk_create(
            self._touched.values(),
            update_conflicts=True,
            unique_fields=["memory"],
            update_fields=["id", "since", "trust", "supports", "conflicts", "run", "challengers"],
        )

    @cached_property
    def _challengers(self) -> defaultdict[Slot, list[Memory]]:
        """The pending challengers of each key, with the most recently seen last."""
        keys = [slot for slot in self._keys if isinstance(slot, tuple)]
        last_seen = Observation.objects.filter(challenger=OuterRef("pk")).order_by("-id").values("id")[:1]
        pending = Memory.objects.filter(
            scope__in={scope for scope, _ in keys}, key__in={key for _, key in keys}, state=State.PENDING, pinned=False
        )
        outranked = Flag.objects.filter(memory=OuterRef("pk"), signal=TRUST_CONFLICT, status=FlagStatus.OPEN)
        ids = pending.alias(seen=Subquery(last_seen)).filter(Q(seen__isnull=False) | sql.exists(outranked))
        ids = ids.order_by(F("seen").asc(nulls_first=True), "changed_at", "id")
        by_slot: defaultdict[Slot, list[Memory]] = defaultdict(list)
        for memory in self.change.get(list(ids.values_list("id", flat=True))):
            by_slot[memory.slot].append(memory)
        return by_slot

    def _judge(self, holder: Memory) -> None:
        tenure = self.tenure(holder)
        if holder.pinned or not (why := falsified(self.policy, _tally(tenure))):
            return
        successor = self._successor(holder, tenure)
        self.change.move(holder, State.REVOKED, Cause.FALSIFIED, reason=why, superseded_by=successor)
        tenure.since = None  # It may be back within this change, at the same instant.
        if successor:
            self.change.activate(successor, "prevailed", f"The memory that held its key was falsified. {why}")
            expire_if_due(self.change, successor)

    def _successor(self, holder: Memory, tenure: EvidenceSummary) -> Memory | None:
        """The challenger seen most since the last support, if it has enough sightings, or else the newest."""
        sightings = {UUID(id): times for id, times in tenure.challengers}
        pending = [memory for memory in reversed(self._challengers[holder.slot]) if memory.state == State.PENDING]
        repeated = [memory for memory in pending if sightings.get(memory.id, 0) >= self.policy.challenger_sightings]
        most_seen = sorted(repeated, key=lambda memory: -sightings[memory.id])[:1]
        return next((memory for memory in (*most_seen, *pending[:1]) if self._may_succeed(memory, holder)), None)

    def _may_succeed(self, challenger: Memory, holder: Memory) -> bool:
        if challenger.id in self.doubted or rank(challenger.trust) < rank(holder.trust):
            return False
        if challenger.was_passed_over(holder):
            return False
        return not Flag.objects.filter(memory=challenger.id, status=FlagStatus.OPEN).exists()


def restore_after_undo(change: Change) -> None:
    """A holder whose later return has been undone gets back the evidence that it had before."""
    holders = {memory.id: memory for memory in change.get(change.changed) if memory.is_active}
    for tenure in EvidenceSummary.objects.filter(memory__in=holders):
        since = holders[tenure.memory_id].active_since
        if tenure.since and since and tenure.since > since:
            observations = Observation.objects.filter(memory=tenure.memory_id, at__gte=since, at__lt=tenure.since)
            last = observations.order_by("id").last()
            tenure.id, tenure.since = last.tenure if last else tenure.id, since
            _recount(tenure)
            tenure.save()


def _recount(tenure: EvidenceSummary) -> None:
    tenure.supports, tenure.conflicts, tenure.run, tenure.challengers = 0, 0, 0, []
    for observation in Observation.objects.filter(memory=tenure.memory_id, tenure=tenure.id).order_by("id").iterator():
        _count(tenure, observation)


def _tally(tenure: EvidenceSummary) -> Tally:
    return Tally(tenure.supports, tenure.conflicts, tenure.run)


def _count(tenure: EvidenceSummary, observation: Observation) -> None:
    tenure.supports, tenure.conflicts, tenure.run = _tally(tenure).after(observation.supports)
    sightings = {} if observation.supports else dict(tenure.challengers)
    if observation.challenger_id:
        sightings[str(observation.challenger_id)] = sightings.pop(str(observation.challenger_id), 0) + 1
    tenure.challengers = list(sightings.items())
