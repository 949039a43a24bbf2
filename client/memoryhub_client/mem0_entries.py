"""An entry of Mem0's results as a write. The scope and both keys are those that the hub's importer gives."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from typing import Any

from memoryhub_client.shapes import Write

OWNERS = ("user_id", "agent_id", "run_id")
_KEPT = (*OWNERS, "actor_id", "role", "attributed_to")


def scope_of(entry: Mapping[str, Any]) -> str:
    """Also of a search's filters, where an owner may be a condition instead."""
    return next((owner for name in OWNERS if isinstance(owner := entry.get(name), str) and owner), "")


def changed_at(entry: Mapping[str, Any]) -> datetime | None:
    """Mem0 takes any `created_at` from a caller's metadata, so it may be no time at all."""
    try:
        moment = datetime.fromisoformat(entry.get("updated_at") or entry["created_at"])
    except (KeyError, TypeError, ValueError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def write_of(entry: Mapping[str, Any], source: str) -> Write:
    """Each version of an entry is written once, however many processes meet it."""
    moment = changed_at(entry)
    version = json.dumps([entry["id"], entry["memory"], moment and moment.astimezone(UTC).isoformat()], default=str)
    metadata = (entry.get("metadata") or {}) | {name: entry[name] for name in _KEPT if entry.get(name)}
    write = Write(
        text=entry["memory"],
        scope=scope_of(entry),
        key=entry["id"],
        metadata=json.loads(json.dumps(metadata, default=str), parse_constant=str),
        source=source,
        observed_at=moment,
        idempotency_key=f"mem0:{hashlib.sha256(version.encode()).hexdigest()}",
    )
    if "expiration_date" in entry:  # It is there, as None, once an update has cleared it.
        write["expires_at"] = _expiry(entry)
    return write


def _expiry(entry: Mapping[str, Any]) -> datetime | None:
    """Mem0 serves a memory to the end of that day, in UTC, and for ever if it cannot read the date."""
    try:
        return datetime.combine(date.fromisoformat(str(entry.get("expiration_date"))), time.max, UTC)
    except ValueError:
        return None
