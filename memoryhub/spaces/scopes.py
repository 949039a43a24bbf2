"""Finding scopes by name. A scope is created when it is first used."""

from collections.abc import Collection, Iterable

from memoryhub.spaces.models import Scope, Space


def ensure_scopes(space: Space, names: Iterable[str]) -> dict[str, Scope]:
    wanted = set(names)
    scopes = _find(space, wanted)
    if missing := sorted(wanted - scopes.keys()):  # Two callers that inserted in different orders could deadlock.
        Scope.objects.bulk_create([Scope(space=space, name=name) for name in missing], ignore_conflicts=True)
        scopes |= _find(space, missing)
    return scopes


def _find(space: Space, names: Collection[str]) -> dict[str, Scope]:
    return {scope.name: scope for scope in Scope.objects.filter(space=space, name__in=names)}
