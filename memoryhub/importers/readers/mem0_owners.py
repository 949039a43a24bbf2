"""Whose a memory in Mem0's history was. The history does not say, but the rest of its database often shows it.

Mem0 keeps the last ten messages of each session, with the session's ids, and saves them just after the memories that
it drew from them. A memory is placed only where that leaves one owner, since a wrong one would hide it from an erasure.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import unquote

from memoryhub.core import clock
from memoryhub.erasure.of_imports import erased_names
from memoryhub.importers import sqlite_files
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source
from memoryhub.importers.tables.dates import parse_date
from memoryhub.spaces.models import Scope, Space

OWNERS = ("user_id", "agent_id", "run_id", "app_id")
MESSAGES_KEPT = 10
SAVED_WITHIN = timedelta(seconds=30)


class Owners:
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
