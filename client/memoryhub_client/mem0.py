"""A wrapper for Mem0's open-source `Memory`. Mem0 goes on extracting and ranking; the hub decides what is served."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, Self, TypeVar
from uuid import UUID

import anyio.from_thread
import anyio.to_thread

from memoryhub_client.chunks import chunks
from memoryhub_client.errors import Refused, Unavailable
from memoryhub_client.hubs import Hub
from memoryhub_client.mem0_entries import OWNERS, changed_at, scope_of, write_of
from memoryhub_client.mem0_outages import Deletions, OutageRecords
from memoryhub_client.operations import MAX_BATCH, MAX_K
from memoryhub_client.outdating import newer_first
from memoryhub_client.shapes import Served, Write, Written
from memoryhub_client.tasks import stamping

Entry = dict[str, Any]
Kept = TypeVar("Kept")

MAX_FETCH = 1000
"""How far down Mem0's results to look for entries that can take the place of dropped ones."""

_MIRRORED = {"add", "update", "delete", "delete_all", "get", "get_all", "search"}
_UNCHECKED = "What it was known to withhold is left out, but nothing else is checked"

logger = logging.getLogger(__name__)


class Mirror:
    """Has the methods of the `Memory` that it wraps. Once the hub has failed, it is left alone for `pause` seconds."""

    def __init__(self, memory: Any, hub: Hub, *, source: str = "mem0", pause: float = 5) -> None:
        if iscoroutinefunction(memory.add):
            raise TypeError("An AsyncMemory needs an AsyncMirror.")
        if not isinstance(hub, Hub):
            raise TypeError("A mirror takes a Hub, also for an AsyncMemory.")
        self._memory, self._hub, self._source, self._pause = memory, hub, source, pause
        self._paused_until = 0.0
        self._records = OutageRecords(memory)
        self._deletions = Deletions(self._records, hub)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_memory"), name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Tries once more to send the deletions that the hub has missed."""
        try:
            if self._memory.db:  # Mem0 lets itself be closed twice.
                self._paused_until = 0.0
                self._send_deletions()
        finally:
            self._memory.close()

    def add(self, *arguments: Any, **options: Any) -> Any:
        answer = self._memory.add(*arguments, **options)
        why = self._mirror([result["id"] for result in answer["results"]])
        return answer | {"results": [each | why.get(each["id"], {}) for each in answer["results"]]}

    def update(self, memory_id: str, *arguments: Any, **options: Any) -> Any:
        answer = self._memory.update(memory_id, *arguments, **options)
        return answer | self._mirror([memory_id]).get(memory_id, {})

    def delete(self, memory_id: str) -> Any:
        entry = self._memory.get(memory_id)
        answer = self._memory.delete(memory_id)
        if entry:
            self._deletions.add(entry)
        self._send_deletions()
        return answer

    def delete_all(self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None) -> Any:
        """Mem0 does not say what it deleted, so the entries are deleted one by one first."""
        filters = {name: owner for name, owner in zip(OWNERS, (user_id, agent_id, run_id), strict=True) if owner}
        deleted: set[str] = set()
        while filters:
            page = self._memory.get_all(filters=filters, top_k=MAX_K, show_expired=True)["results"]
            if not (left := [entry for entry in page if entry["id"] not in deleted]):
                break
            for entry in left:
                self._memory.delete(entry["id"])
                self._deletions.add(entry)
                deleted.add(entry["id"])
        answer = self._memory.delete_all(user_id, agent_id, run_id)
        self._send_deletions()
        return answer

    def get(self, memory_id: str) -> Entry | None:
        entries = [entry] if (entry := self._memory.get(memory_id)) else []
        with self._despite_outage(_UNCHECKED):
            return next((entry for entry, _ in self._servable(entries)), None)
        return next(iter(self._as_last_known(entries)), None)

    def get_all(self, *, top_k: int = 20, **options: Any) -> Any:
        ask = partial(self._memory.get_all, **options)
        answer = ask(top_k=top_k)
        with self._despite_outage(_UNCHECKED):
            return answer | {"results": [entry for entry, _ in _best(answer, ask, top_k, self._servable)]}
        return answer | {"results": _best(answer, ask, top_k, self._as_last_known)}

    def search(self, query: str, *, top_k: int = 20, **options: Any) -> Any:
        ask = partial(self._memory.search, query, **options)
        answer = ask(top_k=top_k)
        with self._despite_outage(f"The search is not logged. {_UNCHECKED}"):
            kept = _best(answer, ask, top_k, lambda entries: _newer_first(self._servable(entries)), _lacks_newer)
            scopes = [*{holder.scope for _, holder in kept}] or [scope_of(options.get("filters") or {})]
            hits: dict[UUID, Served] = {}
            for some in list(chunks(kept, MAX_K)) or [[]]:
                found = self._hub.log_retrieval(query, [holder.id for _, holder in some], scope=scopes)
                hits |= {hit.id: hit for hit in found.results}  # Less what a trial withholds.
            return answer | {
                "results": _with_doubts([(entry, hits[held.id]) for entry, held in kept if held.id in hits])
            }
        return answer | {"results": _best(answer, ask, top_k, self._as_last_known)}

    def _servable(self, entries: Sequence[Entry]) -> list[tuple[Entry, Served]]:
        """The entries that the hub serves, with the hub's text, so that a person's edit reaches the agent."""
        self._catch_up()
        holders, unknown = self._look_up(entries)
        # What Mem0 had before the mirror, or was told while the hub was down.
        unsent = unknown | self._records.unsent([each["id"] for each in entries])
        missed = [each for each in entries if each["id"] in unsent or _is_ahead(each, holders.get(each["id"]))]
        missed_ids = {each["id"] for each in missed}
        self._record_overruled([each for each in entries if each["id"] not in missed_ids], holders)
        if missed:
            with stamping(None):  # This task only found them.
                copied, _ = self._copy(missed)
            holders = {key: held for key, held in holders.items() if key not in missed_ids} | copied
        return [(each | {"memory": held.text}, held) for each in entries if (held := holders.get(each["id"]))]

    def _as_last_known(self, entries: Sequence[Entry]) -> list[Entry]:
        """`_servable` for an outage, by what the hub said when it was last asked about each entry."""
        overruled = self._records.overruled([entry["id"] for entry in entries])
        return [each | {"memory": text} for each in entries if (text := overruled.get(each["id"], each["memory"]))]

    def _record_overruled(self, entries: Sequence[Entry], holders: Mapping[str | None, Served]) -> None:
        served = {each["id"]: held.text if (held := holders.get(each["id"])) else None for each in entries}
        overruled = {each["id"]: served[each["id"]] for each in entries if served[each["id"]] != each["memory"]}
        self._records.record_overruled(served.keys(), overruled)

    def _look_up(self, entries: Sequence[Entry]) -> tuple[dict[str | None, Served], set[str]]:
        found = [
            self._hub.lookup([entry["id"] for entry in some], scope=[*{scope_of(entry) for entry in some}])
            for some in chunks(entries, MAX_BATCH)
        ]
        holders = {holder.key: holder for each in found for holder in each.holders}
        return holders, {key for each in found for key in each.unknown}

    def _mirror(self, ids: Sequence[str]) -> dict[str, Entry]:
        """Returns what to add to Mem0's answer about each entry that the hub does not serve."""
        entries = [entry for id in ids if (entry := self._memory.get(id))]
        with self._despite_outage("The change will be copied when Mem0 next returns the entry"):
            self._catch_up()
            _, answers = self._copy(entries)
            return {
                id: {"result": written.result, "why": written.why} for id, written in answers.items() if written.why
            }
        self._records.record_unsent(ids)
        return {}

    def _copy(self, entries: Sequence[Entry]) -> tuple[dict[str | None, Served], dict[str, Written]]:
        """Writes them to the hub. Returns the holders that their keys have afterwards, and the hub's answers."""
        answers = dict(self._write([write_of(entry, self._source) for entry in entries]))
        holders, _ = self._look_up(entries)
        self._record_overruled(entries, holders)
        self._records.drop_unsent([entry["id"] for entry in entries])
        return holders, answers

    def _write(self, writes: Sequence[Write]) -> Iterator[tuple[str, Written]]:
        for some in chunks(writes, MAX_BATCH):
            try:
                # Only a single write has its vector, and has been checked for conflicts, when it returns.
                answers = [self._hub.remember(**some[0])] if len(some) == 1 else self._hub.remember_all(some)
                yield from zip((str(write["key"]) for write in some), answers, strict=True)
            except Refused as refusal:
                if refusal.status not in {413, 422}:
                    raise
                if len(some) == 1:
                    logger.error("The hub refused Mem0's entry %s, which is not served: %s", some[0]["key"], refusal)
                else:
                    for write in some:
                        yield from self._write([write])

    def _send_deletions(self) -> None:
        if self._records.deletions():
            with self._despite_outage("The deletion will be sent when it is back"):
                self._catch_up()

    def _catch_up(self) -> None:
        """Sends the deletions that the hub has missed. It comes before any other use of the hub."""
        if time.monotonic() < self._paused_until:
            raise _Paused("It failed a moment ago")
        self._deletions.send()

    @contextmanager
    def _despite_outage(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as outage:
            if not isinstance(outage, _Paused):
                self._paused_until = time.monotonic() + self._pause
            logger.warning("The hub is down. %s. (%s)", consequence, outage)


class AsyncMirror:
    """`Mirror` for an `AsyncMemory`. The mirror runs in a thread, and Mem0 stays on the event loop."""

    def __init__(self, memory: Any, hub: Hub, *, source: str = "mem0", pause: float = 5) -> None:
        if not iscoroutinefunction(memory.add):
            raise TypeError("A Memory needs a Mirror.")
        self._memory = memory
        self._mirror = Mirror(_FromThread(memory), hub, source=source, pause=pause)

    def close(self) -> None:
        self._mirror.close()

    def __getattr__(self, name: str) -> Any:
        if name not in _MIRRORED:
            return getattr(object.__getattribute__(self, "_memory"), name)

        async def mirrored(*arguments: Any, **options: Any) -> Any:
            return await anyio.to_thread.run_sync(partial(getattr(self._mirror, name), *arguments, **options))

        return mirrored


class _FromThread:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._memory, name)
        if name not in _MIRRORED:
            return method
        return lambda *arguments, **options: anyio.from_thread.run(partial(method, *arguments, **options))


class _Paused(Unavailable):
    pass


def _best(
    answer: Any,
    ask: Callable[..., Any],
    top_k: int,
    keep: Callable[[list[Entry]], list[Kept]],
    needs_more: Callable[[list[Kept]], bool] = lambda _: False,
) -> list[Kept]:
    """The first `top_k` that `keep` leaves of Mem0's answer. Mem0 is asked for more while they are too few."""
    asked, kept = top_k, keep(answer["results"])
    while (len(kept) < top_k or needs_more(kept[:top_k])) and len(answer["results"]) == asked < MAX_FETCH:
        asked = min(4 * asked, MAX_FETCH)
        answer = ask(top_k=asked)
        kept = keep(answer["results"])
    return kept[:top_k]


def _newer_first(found: list[tuple[Entry, Served]]) -> list[tuple[Entry, Served]]:
    return newer_first(found, lambda each: each[1])


def _lacks_newer(found: list[tuple[Entry, Served]]) -> bool:
    return not {held.outdated_by for _, held in found} <= {None, *(held.id for _, held in found)}


def _with_doubts(found: list[tuple[Entry, Served]]) -> list[Entry]:
    """A flagged entry gains `flags`, and `outdated_by` with Mem0's id of the newer entry if that is among these."""
    ids: dict[UUID | None, str] = {held.id: entry["id"] for entry, held in found}
    return [
        entry | {"flags": held.flags, "outdated_by": ids.get(held.outdated_by)} if held.flags else entry
        for entry, held in found
    ]


def _is_ahead(entry: Entry, holder: Served | None) -> bool:
    """Whether Mem0's text is later than the hub's, which means that the hub has missed a change."""
    moment = changed_at(entry)
    return bool(holder and moment and entry["memory"] != holder.text and moment > holder.observed_at)
