"""Finding scopes by name. They are made on first use."""

from collections.abc import Iterable
from typing import Any

from django.db import DEFAULT_DB_ALIAS

from memoryhub.core import prepared
from memoryhub.spaces.models import Scope, Space

SCOPES_NAMED = """
    SELECT scope.* FROM unnest(%(names)s::text[]) AS wanted, LATERAL (
        SELECT id, space_id, name FROM spaces_scope WHERE space_id = %(space)s::int AND name = wanted LIMIT 1
    ) AS scope
"""


def scopes_from(rows: Iterable[tuple[Any, ...]]) -> dict[str, Scope]:
    """By name, from rows that begin as those of `SCOPES_NAMED` do."""
    return {row[2]: Scope.from_db(DEFAULT_DB_ALIAS, ["id", "space_id", "name"], row[:3]) for row in rows}


def ensure_scopes(space: Space, names: Iterable[str]) -> dict[str, Scope]:
    wanted = set(names)
    scopes = _find(space, wanted)
    if missing := sorted(wanted - scopes.keys()):  # Sorted, or two callers could deadlock.
        Scope.objects.bulk_create([Scope(space=space, name=name) for name in missing], ignore_conflicts=True)
        scopes |= _find(space, missing)
    return scopes


def _find(space: Space, names: Iterable[str]) -> dict[str, Scope]:
    return scopes_from(prepared.rows(SCOPES_NAMED, {"space": space.pk, "names": list(names)}))
