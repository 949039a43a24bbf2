"""Putting a newer memory above those that it outdates, in a list that no single search of the hub has ranked."""

from collections.abc import Callable, Sequence
from typing import TypeVar
from uuid import UUID

from memoryhub_client.shapes import Served

T = TypeVar("T")


def newer_first(found: Sequence[T], memory_of: Callable[[T], Served]) -> list[T]:
    """One that outdates another moves up to just above it. Of those that it outdates, the newer come first."""
    memories = {memory.id: memory for memory in map(memory_of, found)}

    def line(memory: Served) -> list[UUID]:
        """The latest word first, and the memory itself last."""
        ids = [memory.id]
        while (known := memories.get(ids[0])) and known.outdated_by and known.outdated_by not in ids:
            ids.insert(0, known.outdated_by)
        return ids

    places: dict[UUID, int] = {}
    for place, memory in enumerate(memories.values()):
        places.setdefault(line(memory)[0], place)

    def order(memory: Served) -> tuple[int, int, float]:
        ids = line(memory)
        return places[ids[0]], len(ids), -memory.observed_at.timestamp()

    return sorted(found, key=lambda each: order(memory_of(each)))
