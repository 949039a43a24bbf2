"""Keeping an import from bringing back what was erased, and from leaving anything that an erasure would miss.

While an import runs, nobody knows yet whose rows its file has. So it is marked as having anybody's, and any erasure
blanks its report and removes the mark. The import notices that the mark is gone, and keeps no more of the file's text.
`erasure/of_imports.py` has the erasure's side.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from memoryhub.core import clock, sql
from memoryhub.erasure import of_imports
from memoryhub.importers.runs import Run
from memoryhub.ledger.models import Tombstone
from memoryhub.spaces.models import Scope, Space
from memoryhub.writes.drafts import Draft


class Erasures:
    def __init__(self, run: Run) -> None:
        self._run, self._started_at = run, clock.now()
        self._is_marked = self._has_unknown_owners = False
        self._names: dict[str, of_imports.Erased] = {}
        self._buried: set[object] = set()
        self._gone: set[str] = set()
        """Scopes that were erased before their names were recorded. Only their memories' tombstones show it."""

    def hold(self, space: Space, owners: Collection[str], drafts: Sequence[Draft]) -> None:
        """Keep new erasures waiting until the chunk's transaction ends, and look up the earlier ones."""
        sql.lock(sql.Lock.ERASURE, space.pk, shared=True)
        if not (self._is_marked or self._run.dry_run):
            of_imports.record_mentions(space, self._run.batch_id, [None])
            self._is_marked = True
        if self._is_marked and not of_imports.mentions_anybody(self._run.batch_id):
            self._run.name, self._run.is_forgotten = None, True
        self._names = of_imports.erased_names(space, owners, before=self._started_at)
        tombstones = Tombstone.objects.filter(space=space, text_print__in=[draft.text_print for draft in drafts])
        self._buried = set(tombstones.values_list("text_print", flat=True))
        if scopes := {draft.write.scope for draft in drafts if draft.text_print in self._buried} - self._names.keys():
            self._gone |= scopes - set(
                Scope.objects.filter(space=space, name__in=scopes).values_list("name", flat=True)
            )

    def covers_draft(self, draft: Draft) -> bool:
        return draft.text_print in self._buried or self.covers(draft.write.scope, draft.write.observed_at)

    def covers(self, owner: str | None, observed_at: datetime | None = None) -> bool:
        """Whether a row belongs to an erased scope.

        A row that is dated after the erasure is new information, and does not.
        """
        if erased := self._names.get(owner or ""):
            return min(observed_at, self._started_at) <= erased.at if observed_at else not erased.is_in_use_again
        return owner in self._gone and observed_at is None

    def mention(self, space: Space, owners: set[str | None]) -> None:
        """Record the owners of the chunk's rows that made no memory."""
        self._has_unknown_owners |= None in owners
        if not self._run.is_forgotten:
            of_imports.record_mentions(space, self._run.batch_id, owners - {None})

    def finish(self) -> None:
        """Call it once the whole file has been read."""
        if self._is_marked and not self._has_unknown_owners:
            self._run.is_forgotten |= not of_imports.unmention_anybody(self._run.batch_id)
