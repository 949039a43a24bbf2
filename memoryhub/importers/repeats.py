"""Rows that the space has had before. As a rule they change nothing, and there are two exceptions.

After an import has been undone, its rows may come again. One that says the same brings its memory back. One whose
columns were corrected makes a new memory, since a memory's tags and dates never change.

A later file may put a key back to a value that an earlier file gave it. Such a row is the same as the earlier one, so
only the file tells them apart. A file whose rows have all been imported together before is a repeat, and so is a
mended copy of one. Any other file is news, and its last row for each key takes that key.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import F

from memoryhub.accounts.actors import IMPORT_VERB
from memoryhub.importers.models import ImportedRows
from memoryhub.importers.parsing import KEY_PREFIX, Failed, Occurrences, Parsed
from memoryhub.ledger import content
from memoryhub.ledger.models import Batch, Event, Memory, Sighting
from memoryhub.ledger.states import RETIRED, Cause
from memoryhub.spaces.models import Space
from memoryhub.writes.admission import Admission, Written
from memoryhub.writes.drafts import Draft
from memoryhub.writes.inputs import Write
from memoryhub.writes.write_rules import Result

_COMPARED = (*content.NAMES, "reason", "verdict", "expires_at", "task_id")


class Admitted(NamedTuple):
    written: Written
    was_known: bool = False
    """It had nothing to add, so nothing was written."""
    is_restored: bool = False
    """It brought back what an undo had taken."""


class RowsPrint:
    """A digest of all of a file's rows, in whatever order and however it was saved."""

    def __init__(self) -> None:
        self._sum = 0
        self.has_keys = False

    def add(self, write: Write) -> None:
        self._sum += int.from_bytes(hashlib.sha256((write.idempotency_key or "").encode()).digest())
        self.has_keys |= write.key is not None

    @property
    def value(self) -> UUID:
        return UUID(int=self._sum % (1 << 128))


class WholeFile:
    """What can be told only from all of a file's rows.

    That takes an extra pass, which is made when the first known row with a key is met.
    """

    def __init__(self, name: str, rows: Callable[[], Iterator[Parsed | Failed]], last_rows: Occurrences) -> None:
        self.name, self._rows, self._last_rows = name, rows, last_rows
        self.is_read = self.is_repeat = False

    def read(self, space: Space) -> None:
        rows_print = RowsPrint()
        for item in self._rows():
            if isinstance(item, Parsed):
                rows_print.add(item.write)
                if item.write.key:
                    self._last_rows.set(slot_of(item.write), item.number)
        earlier = set(
            ImportedRows.objects.filter(space=space, print=rows_print.value).values_list("batch_id", flat=True)
        )
        self.is_read, self.is_repeat = True, bool(earlier - _undone(earlier))

    def is_last_of_its_key(self, item: Parsed) -> bool:
        return self.is_read and self._last_rows.get(slot_of(item.write)) == item.number


def slot_of(write: Write) -> bytes:
    return hashlib.sha256(json.dumps([write.scope, write.key]).encode()).digest()[:16]


def rows_seen_before(space: Space, drafts: Sequence[Draft]) -> set[str | None]:
    """The idempotency keys of those drafts that the space has had before."""
    keys = [draft.write.idempotency_key for draft in drafts]
    return set(Sighting.objects.filter(space=space, idempotency_key__in=keys).values_list("idempotency_key", flat=True))


class Repeats:
    """Decides on the repeated rows of one chunk. It is made and used under that chunk's locks."""

    def __init__(self, admission: Admission, file: WholeFile, seen: set[str | None]) -> None:
        self._admission, self._file, self._seen = admission, file, seen
        retired = [memory.id for memory in admission.stored if memory.state in RETIRED]
        # Only while they stand as the import or its undo left them. Whatever else revoked one still holds.
        last_moves = Event.objects.filter(memory__in=retired, decided_in=F("memory__decided_in"))
        self._revoked_by_undo = set(last_moves.filter(batch__undoes__verb=IMPORT_VERB).values_list("memory", flat=True))
        made = last_moves.filter(before=None, batch__verb=IMPORT_VERB).values_list("memory", "batch")
        undone = _undone({batch for _, batch in made})
        admission.unblocked = self._revoked_by_undo | {memory for memory, batch in made if batch in undone}
        self.kept_back = 0
        """How many rows left their key with a value that it was given after them."""

    def admit(self, item: Parsed, draft: Draft) -> Admitted:
        admission, memory = self._admission, self._admission.of_same_text(draft)
        if memory and memory.id in admission.unblocked:
            is_corrected, was_revoked = not _says_the_same(memory, draft), memory.id in self._revoked_by_undo
            if is_corrected or was_revoked or (memory.cause == Cause.SUPERSEDED and self._is_last(item)):
                return Admitted(admission.admit(draft, anew=is_corrected), is_restored=True)
            admission.unblocked.discard(memory.id)  # The import itself had retired it, and would again.
        if memory and draft.write.idempotency_key in self._seen:
            if not self._goes_back(item, memory):
                return Admitted(Written(Result.DUPLICATE, memory), was_known=True)
            draft.write.idempotency_key = None
        if replayed := admission.replayed(draft):
            return Admitted(replayed, was_known=True)
        if memory and _is_old_history(item, memory):
            return Admitted(Written(Result.DUPLICATE, memory), was_known=True)
        return Admitted(admission.admit(draft, anew=memory is None))

    def _is_last(self, item: Parsed) -> bool:
        return not item.row.is_history and self._file.is_last_of_its_key(item)

    def _goes_back(self, item: Parsed, memory: Memory) -> bool:
        holder, observed_at = self._admission.change.holder(memory.slot), item.write.observed_at
        if memory.cause != Cause.SUPERSEDED or memory.ruled or not (holder and self._is_last(item)):
            return False
        if not (item.write.idempotency_key or "").startswith(KEY_PREFIX):
            return False
        if observed_at and observed_at < holder.last_observed_at:
            return False
        goes_back = not self._file.is_repeat and not self._is_mended(memory, holder)
        self.kept_back += not goes_back
        return goes_back

    def _is_mended(self, memory: Memory, holder: Memory) -> bool:
        """Whether this file is a corrected copy of the one that first brought the row, while the key's value has since
        come from elsewhere.
        """
        of_this_name = Batch.objects.filter(verb=IMPORT_VERB, reason=self._file.name)
        if holder.decided_in == self._admission.change.batch.id or of_this_name.filter(pk=holder.decided_in).exists():
            return False
        return Event.objects.filter(memory=memory, before=None, batch__in=of_this_name).exists()


def _undone(batch_ids: set[UUID]) -> set[UUID]:
    """The batches whose last undo has not been redone, even if that undo found nothing to revoke."""
    last_undos = dict(Batch.objects.filter(undoes__in=batch_ids).order_by("at", "id").values_list("undoes", "id"))
    redone = _undone(set(last_undos.values())) if last_undos else set()
    return {id for id in batch_ids if id in last_undos and last_undos[id] not in redone}


def _is_old_history(item: Parsed, memory: Memory) -> bool:
    is_newer = item.write.observed_at is not None and item.write.observed_at > memory.last_observed_at
    return item.row.is_history and item.row.ended != Cause.RETRACTED and not is_newer


def _says_the_same(memory: Memory, draft: Draft) -> bool:
    write = draft.write
    return (
        all(getattr(memory, name) == getattr(write, name) for name in _COMPARED)
        and (memory.trust, memory.derived_from) == (draft.trust, write.derived_from)
        and memory.observed_at == min(write.observed_at or memory.created_at, memory.created_at)
    )
