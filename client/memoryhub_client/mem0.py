"""A wrapper for Mem0's open-source `Memory`. Mem0 goes on extracting and ranking; the hub decides what is served."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, Self

import anyio.from_thread
import anyio.to_thread

from memoryhub_client.chunks import chunks
from memoryhub_client.errors import Refused, Unavailable
from memoryhub_client.hubs import Hub
from memoryhub_client.mem0_entries import OWNERS, changed_at, scope_of, write_of
from memoryhub_client.operations import MAX_BATCH, MAX_K
from memoryhub_client.shapes import Memory, Write
from memoryhub_client.tasks import stamping

Entry = dict[str, Any]

MAX_FETCH = 1000
"""How far down Mem0's results to look for entries that can take the place of dropped ones."""

_MIRRORED = {"add", "update", "delete", "delete_all", "get", "get_all", "search"}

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
        self._deleted: deque[tuple[str, str]] = deque()  # Scopes and ids that the hub has yet to hear of.

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_memory"), name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._memory.close()

    def add(self, *arguments: Any, **options: Any) -> Any:
        answer = self._memory.add(*arguments, **options)
        self._mirror([result["id"] for result in answer["results"]])
        return answer

    def update(self, memory_id: str, *arguments: Any, **options: Any) -> Any:
        answer = self._memory.update(memory_id, *arguments, **options)
        self._mirror([memory_id])
        return answer

    def delete(self, memory_id: str) -> Any:
        entry = self._memory.get(memory_id)
        answer = self._memory.delete(memory_id)
        self._mirror_deletions([entry] if entry else [])
        return answer

    def delete_all(self, user_id: str | None = None, agent_id: str | None = None, run_id: str | None = None) -> Any:
        """Mem0 does not say what it deleted, so the entries are deleted one by one first."""
        filters = {name: owner for name, owner in zip(OWNERS, (user_id, agent_id, run_id), strict=True) if owner}
        deleted: dict[str, Entry] = {}
        try:
            while filters:
                page = self._memory.get_all(filters=filters, top_k=MAX_K, show_expired=True)["results"]
                if not (left := [entry for entry in page if entry["id"] not in deleted]):
                    break
                for entry in left:
                    self._memory.delete(entry["id"])
                    deleted[entry["id"]] = entry
        finally:
            self._mirror_deletions(list(deleted.values()))
        return self._memory.delete_all(user_id, agent_id, run_id)

    def get(self, memory_id: str) -> Entry | None:
        entries = [entry] if (entry := self._memory.get(memory_id)) else []
        with self._despite_outage("The entry is unchecked"):
            entries = [entry for entry, _ in self._servable(entries)]
        return entries[0] if entries else None

    def get_all(self, *, top_k: int = 20, **options: Any) -> Any:
        answer, kept = self._fetch(partial(self._memory.get_all, **options), top_k)
        return answer if kept is None else answer | {"results": [entry for entry, _ in kept]}

    def search(self, query: str, *, top_k: int = 20, **options: Any) -> Any:
        answer, kept = self._fetch(partial(self._memory.search, query, **options), top_k)
        if kept is None:
            return answer
        with self._despite_outage("The search is not logged"):
            scopes = [*{holder.scope for _, holder in kept}] or [scope_of(options.get("filters") or {})]
            served = set()
            for some in list(chunks(kept, MAX_K)) or [[]]:
                found = self._hub.log_retrieval(query, [holder.id for _, holder in some], scope=scopes)
                served |= {hit.id for hit in found.results}  # Less what a trial withholds.
            kept = [(entry, holder) for entry, holder in kept if holder.id in served]
        return answer | {"results": [entry for entry, _ in kept]}

    def _fetch(self, ask: Callable[..., Any], top_k: int) -> tuple[Any, list[tuple[Entry, Memory]] | None]:
        """Mem0's own answer, and the best `top_k` that the hub serves, or None if it is down."""
        answer = more = ask(top_k=top_k)
        kept = None
        with self._despite_outage("The results are unchecked, and may hold what has been revoked"):
            asked, kept = top_k, self._servable(answer["results"])
            while len(kept) < top_k and len(more["results"]) == asked < MAX_FETCH:
                asked = min(4 * asked, MAX_FETCH)
                more = ask(top_k=asked)
                kept = self._servable(more["results"])
        return answer, kept and kept[:top_k]

    def _servable(self, entries: Sequence[Entry]) -> list[tuple[Entry, Memory]]:
        """Those whose key has a holder, with its text, so that a person's edit reaches the agent."""
        self._catch_up()
        holders, unknown = self._look_up(entries)
        # What Mem0 had before the mirror, or was told while the hub was down.
        missed = [each for each in entries if each["id"] in unknown or _is_ahead(each, holders.get(each["id"]))]
        if missed:
            with stamping(None):  # This task only found them.
                self._write([write_of(entry, self._source) for entry in missed])
            holders, _ = self._look_up(entries)
        return [(each | {"memory": held.text}, held) for each in entries if (held := holders.get(each["id"]))]

    def _look_up(self, entries: Sequence[Entry]) -> tuple[dict[str | None, Memory], set[str]]:
        found = [
            self._hub.lookup([entry["id"] for entry in some], scope=[*{scope_of(entry) for entry in some}])
            for some in chunks(entries, MAX_BATCH)
        ]
        holders = {holder.key: holder for each in found for holder in each.holders}
        return holders, {key for each in found for key in each.unknown}

    def _mirror(self, ids: Sequence[str]) -> None:
        writes = [write_of(entry, self._source) for id in ids if (entry := self._memory.get(id))]
        with self._despite_outage("The change will be copied when Mem0 next returns the entry"):
            self._catch_up()
            self._write(writes)

    def _write(self, writes: Sequence[Write]) -> None:
        for some in chunks(writes, MAX_BATCH):
            try:
                self._hub.remember_all(some)
            except Refused as refusal:
                if refusal.status not in {413, 422}:
                    raise
                if len(some) == 1:
                    logger.error("The hub refused Mem0's entry %s, which is not served: %s", some[0]["key"], refusal)
                else:
                    for write in some:
                        self._write([write])

    def _mirror_deletions(self, entries: Sequence[Entry]) -> None:
        self._deleted.extend((scope_of(entry), entry["id"]) for entry in entries)
        with self._despite_outage("The deletion will be copied when it is back, if this process is still running"):
            self._catch_up()

    def _catch_up(self) -> None:
        """Comes before any other use of the hub."""
        if time.monotonic() < self._paused_until:
            raise _Paused("It failed a moment ago")
        with suppress(IndexError):  # Another thread may take the last one.
            while True:
                scope, id = self._deleted.popleft()
                try:
                    self._hub.forget_key(id, scope=scope, reason="Deleted in Mem0")
                except Unavailable:
                    self._deleted.appendleft((scope, id))
                    raise
                except Refused as refusal:
                    logger.error("Mem0 has deleted %s, but the hub keeps it: %s", id, refusal)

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

    def __getattr__(self, name: str) -> Any:
        if name not in _MIRRORED:
            return getattr(object.__getattribute__(self, "_memory"), name)

        async def mirrored(*arguments: Any, **options: Any) -> Any:
            return await anyio.to_thread.run_sync(partial(getattr(self._mirror, name), *arguments, **options))

        return mirrored


class _FromThread:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._memory, name)
        return lambda *arguments, **options: anyio.from_thread.run(partial(method, *arguments, **options))


class _Paused(Unavailable):
    pass


def _is_ahead(entry: Entry, holder: Memory | None) -> bool:
    """Where the texts differ and the hub's is the later, a person has edited it."""
    moment = changed_at(entry)
    return bool(holder and moment and entry["memory"] != holder.text and moment > holder.observed_at)
