"""Mem0's filters. What is not understood is an error, since a condition left out would widen a deletion."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Annotated, Any
from uuid import UUID

from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import IContains
from pydantic import Field, model_validator

from memoryhub.api.mem0.conditions import Choice, Condition, Keywords, NameChoice, Period, Several, ValueChoice, any_of
from memoryhub.core.inputs import Name
from memoryhub.ledger.models import Memory
from memoryhub.search.metadata_filter import field_matching

ANYONE = "*"
OTHER_OWNERS = ("agent_id", "app_id", "run_id")
"""Kept in metadata. `user_id` is the scope."""
OWNERS = ("user_id", *OTHER_OWNERS)
MAX_VALUES = 5000

_TIMES = {
    "created_at": "first_observed_at",
    "timestamp": "first_observed_at",
    "updated_at": "observed_at",
    "expiration_date": "last_served_at",
}


class Filter(Condition):
    """All of its conditions hold. None of their SQL can be null, so each can be negated."""

    AND: Several["Filter"] | None = None
    OR: Several["Filter"] | None = None
    NOT: Several["Filter"] | None = None
    user_id: NameChoice | None = None
    agent_id: NameChoice | None = None
    app_id: NameChoice | None = None
    run_id: NameChoice | None = None
    metadata: Annotated[dict[Name, ValueChoice], Field(min_length=1)] | None = None
    categories: NameChoice | None = None
    created_at: Period | None = None
    updated_at: Period | None = None
    timestamp: Period | None = None
    expiration_date: Period | None = None
    keywords: Keywords | None = None
    memory_ids: Choice[Name] | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_of_one(cls, given: Any) -> Any:
        is_bare = isinstance(given, dict) and isinstance(given.get("NOT"), dict)
        return given | {"NOT": [given["NOT"]]} if is_bare else given

    @model_validator(mode="before")
    @classmethod
    def _dotted_metadata(cls, given: Any) -> Any:
        """`{"metadata.trip": "Japan"}` stands for `{"metadata": {"trip": "Japan"}}`."""
        if not isinstance(given, dict) or not (dotted := [name for name in given if name.startswith("metadata.")]):
            return given
        others = {name: part for name, part in given.items() if name not in dotted}
        metadata = {"metadata": {name.removeprefix("metadata."): given[name] for name in dotted}}
        return {"AND": [others, metadata]} if others else metadata

    @model_validator(mode="before")
    @classmethod
    def _is_bounded(cls, given: Any) -> Any:
        if _count_values(given) > MAX_VALUES:
            raise ValueError(f"has more than {MAX_VALUES:,} values")
        return given

    def matching(self, memories: QuerySet[Memory]) -> QuerySet[Memory]:
        return _dated(memories).filter(self._where())

    def is_owned(self, *, by_anyone: bool = False) -> bool:
        """Whether all that it matches belongs to an owner that it names."""
        named = [choice.named for owner in OWNERS if (choice := getattr(self, owner)) and choice.named]
        return (
            any(by_anyone or ANYONE not in names for names in named)
            or any(part.is_owned(by_anyone=by_anyone) for part in self.AND or [])
            or bool(self.OR and all(part.is_owned(by_anyone=by_anyone) for part in self.OR))
        )

    def users(self) -> set[str] | None:
        """The scopes outside which it matches nothing, if it names them."""
        bounds = [users for part in self.AND or [] if (users := part.users())]
        if self.user_id and self.user_id.named and ANYONE not in self.user_id.named:
            bounds.append(set(self.user_id.named))
        if self.OR and all(branches := [part.users() or set() for part in self.OR]):
            bounds.append(set().union(*branches))
        return min(bounds, key=len, default=None)

    def is_only_users(self) -> bool:
        """Whether it matches all of `users`."""
        if self.model_fields_set == {"AND"} and self.AND and len(self.AND) == 1:
            return self.AND[0].is_only_users()
        alone = self.model_fields_set == {"user_id"} and self.user_id and len(self.user_id.model_fields_set) == 1
        return bool(alone and self.users())

    def _where(self) -> Q:
        return Q(*self._conditions())

    def _conditions(self) -> Iterator[Q]:
        yield from (part._where() for part in self.AND or [])
        yield from (~part._where() for part in self.NOT or [])
        if self.OR:
            yield any_of([part._where() for part in self.OR])
        if self.user_id:
            yield self.user_id.where(_in_scopes) & self.user_id.within(F("scope__name"))
        owners = [(owner, choice) for owner in OTHER_OWNERS if (choice := getattr(self, owner))]
        for name, choice in [*owners, *(self.metadata or {}).items()]:
            yield choice.where(partial(_has_metadata, name))
            if compared := choice.model_dump(exclude={"eq", "ne", "among", "nin"}, exclude_none=True):
                yield field_matching(name, {f"${operator}": operand for operator, operand in compared.items()})
        if self.categories:
            yield self.categories.where(_has_tags) & _in_a_tag(self.categories)
        if self.keywords:
            yield self.keywords.within(F("text"))
        if self.memory_ids:
            yield self.memory_ids.where(_has_ids)
        yield from (period.covers(field) for name, field in _TIMES.items() if (period := getattr(self, name)))


def _count_values(given: Any) -> int:
    if isinstance(given, dict | list):
        return sum(map(_count_values, given.values() if isinstance(given, dict) else given))
    return 1


def _dated(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    return memories.alias(
        first_observed_at=Coalesce("original__observed_at", "observed_at"),
        last_served_at=F("expires_at") - timedelta.resolution,
    )


def _in_scopes(names: list[str]) -> Q:
    return ~Q(scope__name="") if ANYONE in names else Q(scope__name__in=names)


def _has_metadata(name: str, values: list[Any]) -> Q:
    return field_matching(name, {"$ne": None} if ANYONE in values else {"$in": values})


def _has_tags(tags: list[str]) -> Q:
    return ~Q(tags=[]) if ANYONE in tags else Q(tags__overlap=tags)


def _in_a_tag(categories: NameChoice) -> Q:
    """In Mem0, `contains` ignores case for this one field."""
    tags = Func(F("tags"), Value("\n"), function="array_to_string", output_field=TextField())
    return Q(*(IContains(tags, part) for part in (categories.contains, categories.icontains) if part))


def _has_ids(ids: list[str]) -> Q:
    """An id names every version of its memory. An imported memory has its id from Mem0 as its key."""
    uuids = []
    for id in ids:
        with suppress(ValueError):
            uuids.append(UUID(id))
    firsts = Memory.objects.filter(pk__in=uuids).values(first=Coalesce("original", "id"))
    return Q(pk__in=uuids) | Q(original__in=firsts) | Q(key__in=ids)
