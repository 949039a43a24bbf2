"""What a scan looks at: the memories that a stretch of a space's events touched."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Min, Q, QuerySet

from memoryhub.ledger import locks
from memoryhub.ledger.models import Event
from memoryhub.spaces.models import Space

CHUNK = 1000


def last_event_id(space: Space) -> int:
    """Read under the space's lock, so that none of the space's events with a lower id can still be uncommitted."""
    with transaction.atomic():
        locks.hold(space)
        return int(Event.objects.aggregate(last=Max("id", default=0))["last"])


@dataclass(frozen=True)
class Changes:
    """The events of a space whose ids are above `after` and up to `until`."""

    space: Space
    after: int
    until: int

    @property
    def began_at(self) -> datetime | None:
        """The time of the first event, or None if there are none."""
        began_at: datetime | None = self._events().aggregate(first=Min("at"))["first"]
        return began_at

    def chunks(self, events: Q) -> Iterator[tuple[int, list[UUID]]]:
        """Yield the memories of the events that pass a filter, in order. Each chunk follows its last event's id."""
        chunk: dict[UUID, None] = {}
        for id, memory_id in self._events().filter(events).order_by("id").values_list("id", "memory").iterator(CHUNK):
            chunk[memory_id] = None
            if len(chunk) == CHUNK:
                yield id, list(chunk)
                chunk = {}
        if chunk:
            yield self.until, list(chunk)

    def _events(self) -> QuerySet[Event]:
        return Event.objects.filter(memory__space=self.space, id__gt=self.after, id__lte=self.until)
