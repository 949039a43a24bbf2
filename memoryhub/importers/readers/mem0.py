"""Mem0: what `get_all` returns, and `history.db`. A memory's id there is its key here, which joins the two."""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from typing import Any
from urllib.parse import unquote

from memoryhub.core import clock
from memoryhub.core.errors import Invalid
from memoryhub.erasure.of_imports import UNOWNED_SCOPE, erased_names
from memoryhub.erasure.of_ledger import erased_key
from memoryhub.importers import sqlite_files
from memoryhub.importers.readers import Format, json_rows
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source
from memoryhub.importers.tables.dates import parse_date
from memoryhub.ledger.models import Memory, Sighting
from memoryhub.ledger.states import Cause
from memoryhub.spaces.models import Scope, Space

DEFAULT_PAGE = 20
JOINED_AT_ONCE = 500

Change = tuple[int, dict[str, Any]]

_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")

OWNERS = ("user_id", "agent_id", "run_id", "app_id")
MESSAGES_KEPT = 10
SAVED_WITHIN = timedelta(seconds=30)


def is_listing(source: Source) -> bool:
    """Whether it comes from `get_all`.

    A table that merely has `id` and `memory` does not count, since ids such as 1 and 2 would, as keys, replace another
    file's.
    """
    return any(
        {"id", "memory"} <= item.keys() and ("hash" in item or _UUID.fullmatch(str(item["id"])))
        for item in json_rows.first_objects(source)
    )


def read_listing(source: Source, run: Run) -> Iterator[Row | RowError]:
    count = 0
    for row in json_rows.read_objects(source, run):
        count += 1
        yield _listed(row) if isinstance(row, Row) else row
    if count == DEFAULT_PAGE:
        run.report.note(f"Mem0's get_all stops at {DEFAULT_PAGE} memories unless it is given top_k. Are these all?")


def _listed(row: Row) -> Row:
    item = {name: value for name, value in row.fields.items() if name not in {"hash", "score"}}
    if isinstance(day := item.get("expiration_date"), str) and ":" not in day:
        with suppress(ValueError, OverflowError):  # It is reported when the row becomes a write.
            item["expiration_date"] = parse_date(day) + timedelta(days=1)  # Mem0 serves it to the end of that day.
    if not item.get("user_id"):  # A copy, so that the agent's or the run's id also stays in the metadata.
        item["owner"] = next((item[owner] for owner in OWNERS if item.get(owner)), None)
    places = {
        "text": "memory",
        "key": "id",
        "scope": "user_id" if item.get("user_id") else "owner",
        "observed_at": "updated_at" if item.get("updated_at") else "created_at",
        "expires_at": "expiration_date",
        "tags": "categories",
        "metadata": "metadata",
    }
    if item.get(places["scope"]):  # Otherwise the scope is the person's choice, and may be another next time.
        item["idempotency_key"] = _version_key(item.get("id"), item.get("memory"), _time(item))
        places["idempotency_key"] = "idempotency_key"
    return Row(row.line, item, places)


def _version_key(id: Any, text: Any, time: Any) -> str:
    """The idempotency key of one version.

    A listing, a history and the client's mirror all give the same one, and it outlasts an erasure.
    """
    with suppress(ValueError, OverflowError):
        time = parse_date(time).astimezone(UTC).isoformat()
    return f"mem0:{hashlib.sha256(json.dumps([id, text, time]).encode()).hexdigest()}"


def is_history(source: Source) -> bool:
    return sqlite_files.has_table(source, "history", {"id", "memory_id", "old_memory", "new_memory", "event"})


def read_history(source: Source, run: Run) -> Iterator[Row | RowError]:
    if not is_history(source):
        raise Invalid(f"{source.name} is not a database with Mem0's history table.")
    changes = sqlite_files.read_table(source, run, "history", "min(rowid) OVER (PARTITION BY memory_id), rowid")
    lives = ((str(id), list(group)) for id, group in groupby(changes, lambda change: change[1]["memory_id"]))
    shown = _Owners(source, run.slug)
    current = deleted = 0  # Of those with no owner.
    while chunk := list(islice(lives, JOINED_AT_ONCE)):
        stored = Memory.objects.filter(space__slug=run.slug, key__in=[id for id, _ in chunk if id.isprintable()])
        listed = stored.order_by("last_observed_at").values("key", "scope__name", "expires_at")
        owners = {memory["key"]: memory for memory in listed}
        erased = _erased(run.slug, [(id, life) for id, life in chunk if id not in owners])
        for id, life in chunk:
            joined: dict[str, Any] = dict(owners.get(id) or {"scope__name": None, "expires_at": None})
            versions = _versions(life := _in_order(life))
            if id not in owners and id not in erased:
                if owner := shown.of([change for _, change in life]):
                    joined["scope__name"] = owner
                elif versions[-1][2] is None:
                    current += 1
                else:
                    deleted += 1
                    joined["scope__name"] = source.options.scope or UNOWNED_SCOPE
            for line, change, ended in versions:
                fields = {name: change.get(name) for name in ("memory_id", "new_memory", "actor_id", "role")}
                fields |= {"updated_at": _time(change), "owner": joined["scope__name"], "expiry": joined["expires_at"]}
                # By the row's id, as the owner that it joins to may change between two imports.
                fields["id"] = erased.get(id, f"mem0-history:{change['id']}:{source.options.scope}")
                yield Row(line, fields, _HISTORY, is_history=True, ended=ended)
    if current and not source.options.scope:
        run.report.note(
            f"The history names no owners, so {current:,} of its current memories go into the default scope. "
            "Import what get_all returns for every owner first, and each joins its owner's."
        )
    if deleted and not source.options.scope:
        run.report.note(
            f"The file does not show who owned some memories that Mem0 deleted ({deleted:,}). They go, revoked, into "
            f"the scope {UNOWNED_SCOPE}. Erasing a user's scope cannot reach them, so erase that one too."
        )


def _erased(slug: str, lives: list[tuple[str, list[Change]]]) -> dict[str, str]:
    """Erasure takes a memory's key, so its history would join nothing and come back in the default scope.

    For each such id, this gives an idempotency key that has been used, under which its rows add nothing.
    """
    keys = ((id, _version_key(id, change["new_memory"], _time(change))) for id, life in lives for _, change in life)
    kept = {erased_key(key): (id, key) for id, key in keys}
    seen = Sighting.objects.filter(space__slug=slug, idempotency_key__in=kept)
    return dict(kept[key] for key in seen.values_list("idempotency_key", flat=True) if key)


_HISTORY = {
    "text": "new_memory",
    "key": "memory_id",
    "scope": "owner",
    "observed_at": "updated_at",
    "expires_at": "expiry",
    "idempotency_key": "id",
}


def _time(change: dict[str, Any]) -> Any:
    return change.get("updated_at") or change.get("created_at")


def _in_order(life: list[Change]) -> list[Change]:
    try:
        return sorted(life, key=lambda change: parse_date(_time(change[1])))
    except ValueError:  # Older versions of Mem0 give a deletion no time.
        return life


def _versions(life: list[Change]) -> list[tuple[int, dict[str, Any], Cause | None]]:
    """Each text that one memory has had, and what ended it."""
    versions: list[tuple[int, dict[str, Any], Cause | None]] = []
    for line, change in life:
        if change["event"] != "DELETE":
            versions.append((line, change, Cause.SUPERSEDED))
        else:
            # Under the deletion's id, so that it also reaches a text which an earlier import brought.
            line, last, _ = versions.pop() if versions else (line, change | {"new_memory": change["old_memory"]}, None)
            versions.append((line, last | {"id": change["id"]}, Cause.RETRACTED))
    line, last, ended = versions[-1]
    return [*versions[:-1], (line, last, ended if ended == Cause.RETRACTED else None)]


class _Owners:
    """Finds whose a memory in the history was. The history does not say, but the rest of its database often shows it.

    Mem0 keeps the last ten messages of each session, with the session's ids, and saves them just after the memories
    that it drew from them. A memory is placed only where that leaves one owner, since a wrong one would hide it from
    an erasure.
    """

    def __init__(self, source: Source, slug: str) -> None:
        self._space = Space.objects.filter(slug=slug).first()
        self._by_words: dict[int, set[str]] = defaultdict(set)
        self._by_speaker: dict[str, set[str]] = defaultdict(set)
        sessions: dict[tuple[str, str], list[datetime]] = defaultdict(list)
        has_messages = sqlite_files.has_table(source, "messages", {"session_scope", "content", "name", "created_at"})
        for _, message in sqlite_files.read_table(source, Run(slug), "messages") if has_messages else ():
            session = str(message["session_scope"])
            if owner := named_in({name: unquote(id) for name, _, id in (p.partition("=") for p in session.split("&"))}):
                self._by_words[hash(message["content"])].add(owner)
                self._by_speaker[message["name"]].add(owner)
                with suppress(ValueError):
                    sessions[owner, session].append(parse_date(message["created_at"]))
        self._with_sessions = {owner for owner, _ in sessions}
        self._saved = sorted((at, owner) for (owner, _), times in sessions.items() for at in times)
        full = {(min(times), owner) for (owner, _), times in sessions.items() if len(times) >= MESSAGES_KEPT}
        # Two owners whose earlier messages are gone are enough to leave a memory in doubt.
        self._cut_off = sorted((at, owner) for owner, at in {owner: at for at, owner in sorted(full)}.items())[-2:]

    def of(self, life: list[dict[str, Any]]) -> str | None:
        """`life` is the history of one memory, in order."""
        first = life[0]
        if named := next(filter(None, map(named_in, life)), None):
            return named
        if speaker := first.get("actor_id"):
            if self._is_an_owner(str(speaker)):
                return str(speaker)
            if owner := _only(self._by_speaker.get(speaker)):
                return owner
        if first["new_memory"] and (owner := _only(self._by_words.get(hash(first["new_memory"])))):
            return owner
        # One that has a role was stored word for word, and such a call saves no messages.
        return self._by_time(first.get("created_at")) if first["event"] == "ADD" and not first.get("role") else None

    def _is_an_owner(self, name: str) -> bool:
        if name in self._with_sessions or self._space is None or not name.isprintable():
            return name in self._with_sessions
        is_a_scope = Scope.objects.filter(space=self._space, name=name).exists()
        return is_a_scope or bool(erased_names(self._space, [name], before=clock.now()))

    def _by_time(self, written: Any) -> str | None:
        try:
            at = parse_date(written)
            first = bisect_left(self._saved, at, key=lambda saved: saved[0])
            last = bisect_right(self._saved, at + SAVED_WITHIN, key=lambda saved: saved[0])
        except (ValueError, OverflowError):
            return None
        return _only({owner for _, owner in self._saved[first:last]} | {o for cut, o in self._cut_off if cut > at})


def named_in(ids: Mapping[str, Any]) -> str | None:
    return next((str(ids[name]) for name in OWNERS if ids.get(name)), None)


def _only(owners: set[str] | None) -> str | None:
    return next(iter(owners)) if owners and len(owners) == 1 else None


FORMATS = [
    Format("mem0", "Mem0 get_all", is_listing, read_listing, order=-1),
    Format("mem0-history", "Mem0 history", is_history, read_history, order=-1),
]
