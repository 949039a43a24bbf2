"""Types for what comes from outside. A value that passes here can be stored in PostgreSQL as it is."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from memoryhub.core.errors import Invalid

MAX_BYTES = 256 * 1024
MAX_NAME = 512
MAX_TAGS = 256
MAX_DEPTH = 32
MAX_DIMENSIONS = 4096
MAX_FIELDS = 100
MAX_VALUES = 5_000_000  # A full batch of the widest vectors has 4.1 million.
MAX_STRUCTURES = 1_000_000

_SURROGATE = re.compile("[\ud800-\udfff]")


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: Any) -> Any:
        """Treat null as "not given", as many clients mean it. A field whose default is null keeps it."""
        if isinstance(given, dict) and len(given) > MAX_FIELDS:  # Otherwise each unknown field gets its own error.
            raise ValueError(f"has more than {MAX_FIELDS} fields")
        if not isinstance(given, dict) or None not in given.values():
            return given
        defaulted = {name for name, field in cls.model_fields.items() if field.default is not None}
        return {name: value for name, value in given.items() if value is not None or name not in defaulted}


class TooManyJsonValues(ValueError):
    pass


def parse_json(document: bytes | str) -> Any:
    """Parse JSON, after checking that it has not too many parts. A few MiB of `{},` would take a GiB as objects."""
    if len(document) > 2 * MAX_STRUCTURES:
        given = document.encode(errors="replace") if isinstance(document, str) else document
        bare = given.replace(b"\\\\", b"").replace(b'\\"', b"")
        structures = bare.count(b'"') // 2
        if structures <= MAX_STRUCTURES:
            bare = b"".join(bare.split(b'"')[::2])
            structures += bare.count(b"{") + bare.count(b"[")
        if structures > MAX_STRUCTURES:
            raise TooManyJsonValues(f"has more than {MAX_STRUCTURES:,} strings, lists and objects")
        if bare.count(b",") > MAX_VALUES:
            raise TooManyJsonValues(f"has more than {MAX_VALUES:,} values")
    return json.loads(document)


def storable(text: Any) -> Any:
    if isinstance(text, str):
        if "\x00" in text:
            raise ValueError("contains a NUL character")
        if _SURROGATE.search(text):
            raise ValueError("contains half of a surrogate pair, which is not valid Unicode")
    return text


def strip_unstorable(text: str) -> str:
    """For text that cannot be refused, such as a model's reply."""
    return _SURROGATE.sub("", text.replace("\x00", ""))


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _within_size(text: str) -> str:
    if len(text) > MAX_BYTES or len(text.encode()) > MAX_BYTES:
        raise ValueError(f"is larger than {MAX_BYTES // 1024} KiB")
    return text


def _check_json(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} levels deep")
        if len(value) > MAX_BYTES:
            raise ValueError(f"is larger than {MAX_BYTES // 1024} KiB")
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(part, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("contains NaN or an infinite number")
    else:
        storable(value)


def _storable_json(value: dict[str, Any]) -> dict[str, Any]:
    _check_json(value)
    _within_size(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    return value


def _has_direction(vector: list[float]) -> list[float]:
    if not any(vector):
        raise ValueError("is all zeros, so it has no cosine")
    return vector


def _written_time(value: Any) -> Any:
    # By default, pydantic reads 2024 and "2024" as seconds since 1970.
    if not isinstance(value, datetime) and not (isinstance(value, str) and ":" in value):
        raise ValueError("should be an RFC 3339 time, such as 2026-03-01T09:30:00Z")
    return value


known_zones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name not in known_zones():
        raise ValueError("is not the name of a time zone, such as Europe/London")
    return name


def _keeping_offset(moment: datetime) -> datetime:
    in_utc(moment)  # It refuses a time that is out of range.
    return moment


def in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


Prose = Annotated[str, BeforeValidator(storable), AfterValidator(_within_size)]
Text = Annotated[Prose, AfterValidator(_not_blank)]
ScopeName = Annotated[str, Field(max_length=MAX_NAME), BeforeValidator(storable)]
Name = Annotated[ScopeName, AfterValidator(_not_blank)]
Source = Annotated[str, Field(max_length=2048), BeforeValidator(storable)]
Tags = Annotated[list[Name], Field(max_length=MAX_TAGS, fail_fast=True)]
Metadata = Annotated[dict[str, Any], AfterValidator(_storable_json)]
Moment = Annotated[AwareDatetime, BeforeValidator(_written_time), AfterValidator(in_utc)]
LocalMoment = Annotated[AwareDatetime, BeforeValidator(_written_time), AfterValidator(_keeping_offset)]
ZoneName = Annotated[str, AfterValidator(_known_zone)]
Number = Annotated[float, Field(strict=True)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1)]
Embedding = Annotated[
    list[Number],
    Field(min_length=1, max_length=MAX_DIMENSIONS, fail_fast=True),
    AfterValidator(_has_direction),
]


def field_errors(errors: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Pydantic's errors as (field, cause), with fields spelled like `memories[3].text`."""
    for error in errors:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        cause = _CAUSES.get(error["type"]) or re.sub(r"^(Value error,|Input|String|List) ", "", error["msg"])
        yield path.lstrip("."), cause


@contextmanager
def refusing_invalid(named: Callable[[str], str] = str) -> Iterator[None]:
    """Turn pydantic's error into a refusal of its first fault. `named` spells a field as the caller knows it."""
    try:
        yield
    except ValidationError as error:
        field, cause = next(field_errors(error.errors()))
        raise Invalid(cause, field=named(field)) from None


_CAUSES = {
    "missing": "is required",
    "extra_forbidden": "is not a known field",
    "uuid_parsing": "should be an id, such as 0193a5c8-7b1e-7c3a-9f10-5d2b6e8a4c71",
    "string_pattern_mismatch": "has a form or a character that is not allowed here",
    "model_type": "should be a JSON object",
    "model_attributes_type": "should be a JSON object",
}
