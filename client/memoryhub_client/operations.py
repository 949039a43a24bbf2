"""What a hub can be asked, each written once. They become the methods of `Hub` and of `AsyncHub`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Unpack
from uuid import UUID, uuid4

from memoryhub_client import prompts
from memoryhub_client.errors import Refused
from memoryhub_client.link import Link, Steps
from memoryhub_client.shapes import (
    Found,
    Id,
    InactiveMemory,
    Keyword,
    ListOptions,
    Lookup,
    Memory,
    Page,
    RevisionFields,
    Scopes,
    SearchOptions,
    Write,
    WriteFields,
    Written,
)
from memoryhub_client.tasks import stamped

MAX_BATCH = 1000
MAX_K = 200
MAX_PROMPT = 8000

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)  # Past, whatever the difference between this clock and the hub's.


def remember(link: Link, text: str, **fields: Unpack[WriteFields]) -> Steps[Written]:
    """Writes a memory, which is searchable when this returns."""
    return Written(**(yield from link.post("/memories", _once({"text": text, **fields}), repeatable=True)))


def remember_all(link: Link, writes: Iterable[Write]) -> Steps[list[Written]]:
    """Up to 1,000 writes, in order, all or nothing. They are found by keyword at once, and by vector soon after."""
    answer = yield from link.post("/memories/batch", {"memories": [*map(_once, writes)]}, repeatable=True)
    return [Written(**result) for result in answer["results"]]


def revise(link: Link, id: Id, text: str, **fields: Unpack[RevisionFields]) -> Steps[Written]:
    """Writes the next memory in the chain. An agent key may revise only its own."""
    path = f"/memories/{_segment(id)}/revise"
    return Written(**(yield from link.post(path, _once({"text": text, **fields}), repeatable=True)))


def forget(link: Link, id: Id, *, reason: str | None = None) -> Steps[None]:
    """Revokes a memory. An agent key may retract only its own. The hub keeps the content until it is erased."""
    yield from link.post(f"/memories/{_segment(id)}/revoke", {"reason": reason}, repeatable=True)


def forget_key(link: Link, key: str, *, scope: str = "", reason: str | None = None) -> Steps[None]:
    """Leaves the key without a holder, if this caller could have replaced its holder, and withdraws its held writes.

    Another writer's memory, such as an imported one, cannot be retracted. It is replaced by one that has expired.
    """
    found = yield from lookup(link, [key], scope=scope)
    for id in found.held:  # Or a later approval would serve what has been deleted.
        try:
            yield from forget(link, id, reason=reason)
        except Refused as refusal:
            if refusal.status != 409:  # A person has just ruled on it.
                raise
    for holder in found.holders:
        try:
            yield from forget(link, holder.id, reason=reason)
        except Refused as refusal:
            if refusal.status == 409 and not holder.pinned:
                return  # It has just stopped being the holder.
            if refusal.status != 403 or holder.pinned:
                raise
            gap = yield from remember(link, "(deleted)", key=key, scope=scope, reason=reason, expires_at=_LONG_AGO)
            if gap.memory.state == "pending":
                yield from forget(link, gap.memory.id)  # Approving it would serve the placeholder.
            if gap.result not in {"created", "superseded", "repromoted"}:
                raise


def read(link: Link, id: Id) -> Steps[Memory | InactiveMemory]:
    """One memory. It is not logged."""
    answer = yield from link.get(f"/memories/{_segment(id)}")
    return InactiveMemory(**answer) if answer.get("text") is None else Memory(**answer)


def lookup(link: Link, keys: Sequence[str], *, scope: Scopes = "") -> Steps[Lookup]:
    """The holders of up to 1,000 keys. It is not logged."""
    return Lookup(**(yield from link.post("/memories/lookup", {"keys": keys, "scope": scope}, repeatable=True)))


def memories(link: Link, **options: Unpack[ListOptions]) -> Steps[Page]:
    """A page of memories. Pass its `next` back as `cursor` until it is None. It is not logged."""
    return Page(**(yield from link.get("/memories", options)))


def scopes(link: Link, *, under: str | None = None) -> Steps[list[str]]:
    """Those that have an active memory. `under="a"` keeps `a`, `a.b` and so on."""
    names: list[str] = []
    cursor = None
    while True:
        page = yield from link.get("/scopes", {"under": under, "limit": 1000, "cursor": cursor})
        names += [scope["name"] for scope in page["items"]]
        if not (cursor := page["next"]):
            return names


def search(link: Link, query: str | None = None, **options: Unpack[SearchOptions]) -> Steps[Found]:
    """Best first. `key` or `embedding` may stand in for `query`."""
    body = stamped({"query": query, **options})
    return Found(**(yield from link.post("/search", body, repeatable=options.get("log") is False)))


def recall(link: Link, prompt: str, *, max_length: int = 1000, **options: Unpack[SearchOptions]) -> Steps[str]:
    """A block of text to put before `prompt`, or "" if nothing is found.

    It has `k` memories, 5 by default, with each text cut at `max_length` characters.
    """
    query = prompt.replace("\x00", " ").strip()
    if len(query) > MAX_PROMPT:  # The question may come before a long paste, or after it.
        query = f"{query[: MAX_PROMPT // 2]} {query[-MAX_PROMPT // 2 :]}"
    if not query:
        return ""
    options.setdefault("k", 5)
    found = yield from search(link, query.encode(errors="replace").decode(), **options)
    return prompts.block_of(found.results, max_length)


def keywords(link: Link, text: str, *, scope: Scopes = "") -> Steps[list[Keyword]]:
    """The stored tags, keys and distinctive terms that the text brings to mind, best first."""
    answer = yield from link.post("/keywords", {"text": text, "scope": scope}, repeatable=True)
    return [Keyword(**item) for item in answer["items"]]


def log_retrieval(link: Link, query: str, served: Sequence[Id], *, scope: Scopes | None = None) -> Steps[Found]:
    """Logs up to 200 ids or keys that were chosen elsewhere. The results are those that may be served."""
    body = stamped({"query": query, "served": served, "scope": scope})
    return Found(**(yield from link.post("/retrievals", body, repeatable=False)))


def outcome(
    link: Link,
    utility: float,
    *,
    retrieval_id: Id | None = None,
    task_id: str | None = None,
    used: Sequence[Id] | None = None,
    execution: str | None = None,
) -> Steps[list[UUID]]:
    """Reports a utility from 0 to 1. Gives the retrievals that it counts for: none, if the task never searched."""
    if (retrieval_id is None) == (task_id is None):
        raise ValueError("An outcome needs either a retrieval_id or a task_id.")
    report = {"utility": float(utility), "used": used, "execution": execution}
    try:
        if retrieval_id is None:
            answer = yield from link.post("/outcomes", report | {"task_id": task_id}, repeatable=True)
        else:
            answer = yield from link.post(f"/retrievals/{_segment(retrieval_id)}/outcome", report, repeatable=True)
    except Refused as refusal:
        if refusal.status == 404 and "task_id" in refusal.fields:
            return []
        raise
    return [UUID(id) for id in answer["retrieval_ids"]]


def call(link: Link, /, method: str, path: str, body: Mapping[str, Any] | None = None, **query: Any) -> Steps[Any]:
    """Any other route under the space, such as `call("POST", "/scans")`. Gives its JSON."""
    return link.call(
        method, f"/{path.lstrip('/')}".rstrip("/"), body=body, query=query, repeatable=method.upper() == "GET"
    )


def _once(write: Mapping[str, Any]) -> dict[str, Any]:
    """The key is made before the first attempt, so the hub knows a retry for what it is."""
    return stamped({**write, "idempotency_key": write.get("idempotency_key") or str(uuid4())})


def _segment(id: Id) -> UUID:
    try:
        return UUID(str(id))
    except ValueError:
        raise ValueError(f"An id is a UUID, not {id!r}.") from None
