"""What an erasure does about imports, and what an import must know about erasures.

An import leaves its file's name in the ledger, and its report quotes the file. A memory leads an erasure to the import
that made it. A row that failed, or was known already, made no memory, so the import records whose row it was.

An erased scope leaves a hash of its name, by which an import knows not to make that name again.
"""

import hashlib
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from memoryhub.accounts.actors import IMPORT_VERB
from memoryhub.erasure import of_jobs, of_ledger
from memoryhub.erasure.models import ErasedName, ImportMention
from memoryhub.jobs.models import Job, Status
from memoryhub.ledger.change import Change
from memoryhub.ledger.models import Batch, Memory
from memoryhub.ledger.states import State
from memoryhub.spaces.models import Scope, Space
from memoryhub.spaces.scopes import ensure_scopes

UNOWNED_SCOPE = "mem0-deleted"
"""For what Mem0 deleted, where its history does not say whose it was. It can be erased without the default scope."""


def record_mentions(space: Space, batch_id: UUID, owners: Collection[str | None]) -> None:
    """Note the owners of rows that made no memory. None stands for a row whose owner could not be read."""
    scopes: list[Scope | None] = [*ensure_scopes(space, {name for name in owners if name is not None}).values()]
    mentions = [
        ImportMention(space=space, batch_id=batch_id, scope=scope) for scope in scopes + [None] * (None in owners)
    ]
    ImportMention.objects.bulk_create(mentions, ignore_conflicts=True)


def mentions_anybody(batch_id: UUID) -> bool:
    return ImportMention.objects.filter(batch_id=batch_id, scope=None).exists()


def unmention_anybody(batch_id: UUID) -> bool:
    """Withdraw the record that a row's owner was unknown. Returns False if an erasure has come first."""
    return bool(ImportMention.objects.filter(batch_id=batch_id, scope=None).delete()[0])


def imports_about(space: Space, scope_ids: Collection[int], memory_ids: Collection[UUID]) -> set[UUID]:
    """The imports whose files held these memories, or may have held other rows of these scopes."""
    batches = Batch.objects.filter(pk__in=of_ledger.batches_about(memory_ids), verb=IMPORT_VERB)
    mentions = ImportMention.objects.filter(Q(scope__in=scope_ids) | Q(scope=None), space=space)
    # There is no telling what is in the part of a file that has not been read.
    unread = Job.objects.filter(space=space, kind="import").exclude(status=Status.DONE)
    return {
        *batches.values_list("id", flat=True),
        *mentions.values_list("batch_id", flat=True),
        *unread.values_list("id", flat=True),
    }


def forget_imports(space: Space, batch_ids: Collection[UUID]) -> None:
    """Blank the names of their files, and all that their reports quote. The counts stay."""
    of_ledger.blank_reasons(batch_ids)
    of_jobs.forget(space, [], batch_ids)
    ImportMention.objects.filter(space=space, batch_id__in=batch_ids).delete()


def discard_uploads(space: Space) -> int:
    """Discard the files that wait, since any may hold what is being erased.

    A file that is being imported goes when its import ends.
    """
    # Through the relation, because the importers use this module.
    uploads = list(space.upload_set.select_for_update())
    under_way = set(Job.objects.filter(kind="import", finished_at=None).values_list("id", flat=True))
    waiting = [upload for upload in uploads if upload.job_id not in under_way]
    for upload in waiting:
        upload.delete()
    Job.objects.filter(space=space, kind="dry_run").delete()
    return len(waiting)


def remember_erased_names(change: Change, names: Collection[str]) -> None:
    """A name that ends with a period stands for every scope under it."""
    ErasedName.objects.bulk_create(
        ErasedName(space=change.space, batch_id=change.batch.id, name_print=_print(name), at=change.now)
        for name in names
        if name
    )


class Erased(NamedTuple):
    at: datetime
    is_in_use_again: bool


def erased_names(space: Space, names: Collection[str], *, before: datetime) -> dict[str, Erased]:
    """The last erasure of each of these scopes that has had one.

    A memory made `before` that time shows that the name is in use again.
    """
    if not ErasedName.objects.filter(space=space).exists():
        return {}
    prints = {name: _prints_that_cover(name) for name in names if name}
    erasures = ErasedName.objects.filter(space=space, name_print__in={each for its in prints.values() for each in its})
    times = dict(erasures.order_by("at").values_list("name_print", "at"))
    in_use = Memory.objects.filter(scope__space=space, created_at__lt=before).exclude(state=State.ERASED)
    return {
        name: Erased(max(found), in_use.filter(scope__name=name).exists())
        for name, its in prints.items()
        if (found := [times[each] for each in its if each in times])
    }


def _prints_that_cover(name: str) -> list[str]:
    """The hashes of the name, and of each start of it that ends with a period."""
    return [_print(name), *(_print(name[:end]) for end, character in enumerate(name, 1) if character == ".")]


def _print(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()
