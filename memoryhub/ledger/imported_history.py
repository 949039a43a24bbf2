"""Taking in memories that have a history already, as those of a native file do."""

from collections.abc import Sequence
from uuid import UUID

from memoryhub.accounts.actors import rank
from memoryhub.core import sql
from memoryhub.index import actions as index
from memoryhub.ledger.change import Change, document
from memoryhub.ledger.models import Arrival, Batch, Memory
from memoryhub.ledger.queries import last_holder_ids
from memoryhub.ledger.states import Cause, State


class Arrivals:
    """Memories that arrive with their own events.

    The caller stores those between `add` and `settle`, under the change's lock.
    """

    def __init__(self, change: Change) -> None:
        self.change = change
        self._contesting: list[UUID] = []

    def add(self, memories: Sequence[Memory]) -> None:
        """Store them in the states that they have. An active one whose key is taken is kept inactive until `settle`."""
        batch = self.change.batch
        Batch.objects.bulk_create([batch], ignore_conflicts=True)
        slots = {memory.slot for memory in memories if memory.is_active and (memory.key or memory.original_id)}
        holders = Memory.objects.filter(pk__in=last_holder_ids(slots), state=State.ACTIVE)
        held = {holder.slot for holder in holders.only("scope", "key", "original")}
        for memory in memories:
            if memory.is_active and memory.slot in held:
                memory.state = State.PENDING
                self._contesting.append(memory.id)
        sql.insert(memories)
        with_content = [memory for memory in memories if memory.state != State.ERASED]
        index.add([document(memory) for memory in with_content])
        index.await_vectors(self.change.space, [memory.id for memory in with_content])
        sql.insert([Arrival(batch=batch, memory=memory, decided_in=memory.decided_in) for memory in with_content])

    def settle(self) -> int:
        """For each key that was taken, decide which memory stays active, as a write would.

        Returns the number of such keys.
        """
        change = self.change
        memories = change.load_standings(self._contesting)
        change.load_holders(memory.slot for memory in memories)
        for memory in memories:
            holder = change.holder(memory.slot)
            memory.state = State.ACTIVE  # As its last event says.
            if holder is None:
                continue
            is_late = memory.last_observed_at < holder.last_observed_at
            if is_late and not memory.pinned:
                change.move(memory, State.REVOKED, Cause.SUPERSEDED, superseded_by=holder)
            elif is_late or holder.pinned or rank(holder.trust) > rank(memory.trust):
                change.move(memory, State.PENDING, event="held")
            else:
                change.move(holder, State.REVOKED, Cause.SUPERSEDED, superseded_by=memory)
        return len(memories)

    def close(self) -> None:
        """Record the arrivals as the change has left them, which is what an undo looks for."""
        batch = self.change.batch
        Arrival.objects.filter(batch=batch, memory__in=self.change.changed).update(decided_in=batch.id)
