"""Evidence mode: counting what supports a holder and what conflicts with it, and acting on the count."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from memoryhub import sql
from memoryhub.intake.falsification import Tally, falsified
from memoryhub.ledger.change import Change
from memoryhub.ledger.expiry import expire_if_due
from memoryhub.ledger.models import Memory, Observation, Tenure
from memoryhub.ledger.states import Cause, State
from memoryhub.review.models import Flag, FlagStatus


class Weighing:
    """The evidence about some holders, within one change. Call `save` within its transaction."""

    def __init__(self, change: Change, holders: Iterable[Memory]) -> None:
        self.change, self.policy = change, change.space.policy.evidence
        self.doubted: set[UUID] = set()
        """Memories with a flag that this change has raised and not yet stored."""
        self._tenures = Tenure.objects.in_bulk([holder.id for holder in holders])
        self._touched: dict[UUID, Tenure] = {}
        self._observations: list[Observation] = []

    def tenure(self, holder: Memory) -> Tenure:
        tenure = self._tenures.get(holder.id)
        if tenure is None or not tenure.is_current(holder):
            tenure = Tenure(memory_id=holder.id, since=holder.active_since, trust=holder.trust)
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

    def recount(self, holder: Memory) -> None:
        """After a stored observation has been changed or withdrawn."""
        tenure = self.tenure(holder)
        tenure.supports, tenure.conflicts, tenure.run, tenure.challengers = 0, 0, 0, []
        for observation in Observation.objects.filter(memory=holder, tenure=tenure.id).order_by("id").iterator():
            _count(tenure, observation)
        self._judge(holder)

    def save(self) -> None:
        sql.insert(self._observations)
        Tenure.objects.bulk_create(
            self._touched.values(),
            update_conflicts=True,
            unique_fields=["memory"],
            update_fields=["id", "since", "trust", "supports", "conflicts", "run", "challengers"],
        )

    def _judge(self, holder: Memory) -> None:
        tenure = self.tenure(holder)
        if holder.pinned or not (why := falsified(self.policy, _tally(tenure))):
            return
        successor = self._successor(tenure)
        self.change.move(holder, State.REVOKED, Cause.FALSIFIED, reason=why, superseded_by=successor)
        tenure.since = None  # It may be back within this change, at the same instant.
        if successor:
            self.change.activate(successor, "prevailed", f"The memory that held its key was falsified. {why}")
            expire_if_due(self.change, successor)

    def _successor(self, tenure: Tenure) -> Memory | None:
        """The pending challenger with the most sightings, or of equals the one seen last, if it may take over."""
        sightings = {UUID(id): times for id, times in reversed(tenure.challengers)}
        pending = [memory for memory in self.change.get(sightings) if memory.state == State.PENDING]
        best = max(pending, key=lambda memory: sightings[memory.id], default=None)
        if best is None or sightings[best.id] < self.policy.challenger_sightings or best.id in self.doubted:
            return None
        return None if Flag.objects.filter(memory=best.id, status=FlagStatus.OPEN).exists() else best


def _tally(tenure: Tenure) -> Tally:
    return Tally(tenure.supports, tenure.conflicts, tenure.run)


def _count(tenure: Tenure, observation: Observation) -> None:
    tenure.supports, tenure.conflicts, tenure.run = _tally(tenure).after(observation.supports)
    sightings = {} if observation.supports else dict(tenure.challengers)
    if observation.challenger_id:
        sightings[str(observation.challenger_id)] = sightings.pop(str(observation.challenger_id), 0) + 1
    tenure.challengers = list(sightings.items())
