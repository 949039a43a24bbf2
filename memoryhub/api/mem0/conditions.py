"""What one field of a Mem0 filter may ask for. No condition's SQL can be null, so each can be negated."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from django.db.models import Expression, F, Q, TextField, Value
from django.db.models.functions import Coalesce
from django.db.models.lookups import Contains, IContains
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from memoryhub.core.inputs import Moment, Name, Text, storable

T = TypeVar("T")
Several = Annotated[list[T], Field(min_length=1, max_length=1000)]


def _zoned(day_at: time) -> Callable[[Any], Any]:
    """Reads Mem0's times: Unix seconds, a date, or ISO 8601, in UTC unless it says otherwise."""

    def read(given: Any) -> Any:
        with suppress(ValueError, TypeError):
            return datetime.combine(date.fromisoformat(given), day_at, UTC)
        with suppress(ValueError, TypeError, OverflowError, OSError):
            moment = datetime.fromisoformat(given) if isinstance(given, str) else datetime.fromtimestamp(given, UTC)
            return moment.replace(tzinfo=moment.tzinfo or UTC)
        raise ValueError("should be a date, an ISO 8601 time or Unix seconds")

    return read


Start = Annotated[Moment, BeforeValidator(_zoned(time.min))]
End = Annotated[Moment, BeforeValidator(_zoned(time.max))]


def _scalar(value: Any) -> Any:
    if not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("should be a string, a number or a boolean")
    return storable(value)


def _has_an_order(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a string or a number")
    return value


Scalar = Annotated[Any, AfterValidator(_scalar)]
Ordered = Annotated[Scalar, AfterValidator(_has_an_order)]


def any_of(conditions: list[Q]) -> Q:
    return Q(*conditions, _connector=Q.OR)


class Condition(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _says_something(cls, given: Any) -> Any:
        if isinstance(given, dict) and (not given or None in given.values()):
            raise ValueError("is empty, or holds a null")
        return given


class Choice(Condition, Generic[T]):
    """A bare value stands for `eq`, and a list for `in`."""

    eq: T | None = None
    ne: T | None = None
    among: Several[T] | None = Field(None, alias="in")
    nin: Several[T] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"in" if isinstance(given, list) else "eq": given}

    @property
    def named(self) -> list[T] | None:
        """The values that it is confined to, if it is."""
        return [self.eq] if self.eq is not None else self.among

    def where(self, has_any: Callable[[list[T]], Q]) -> Q:
        wanted = [has_any(values) for values in (self.eq is not None and [self.eq], self.among) if values]
        unwanted = [~has_any(values) for values in (self.ne is not None and [self.ne], self.nin) if values]
        return Q(*wanted, *unwanted)


class Substring(Condition):
    contains: Text | None = None
    icontains: Text | None = None

    def within(self, text: Expression | F) -> Q:
        known = Coalesce(text, Value(""), output_field=TextField())
        parts = {Contains: self.contains, IContains: self.icontains}
        return Q(*(lookup(known, part) for lookup, part in parts.items() if part))


class Keywords(Substring):
    @model_validator(mode="before")
    @classmethod
    def _bare(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"icontains": given}


class NameChoice(Choice[Name], Substring):
    pass


class ValueChoice(Choice[Scalar], Substring):
    gt: Ordered | None = None
    gte: Ordered | None = None
    lt: Ordered | None = None
    lte: Ordered | None = None


class Span(NamedTuple):
    """A date stands for its whole day, and a time for itself alone."""

    start: Start
    end: End


class Period(Choice[Annotated[Span, BeforeValidator(lambda given: (given, given))]]):
    gte: Start | None = None
    gt: End | None = None
    lte: End | None = None
    lt: Start | None = None

    def covers(self, field: str) -> Q:
        """A memory that has no such time matches only `ne` and `nin`."""

        def is_(**comparisons: Any) -> Q:
            compared = {f"{field}__{name}": value for name, value in comparisons.items()}
            return Q(**compared, **{f"{field}__isnull": False}) if compared else Q()

        bounds = {name: moment for name in ("gte", "gt", "lte", "lt") if (moment := getattr(self, name))}
        return is_(**bounds) & self.where(lambda spans: any_of([is_(range=tuple(span)) for span in spans]))
