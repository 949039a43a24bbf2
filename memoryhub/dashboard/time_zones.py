"""The reader's time zone, which their browser names in a cookie. Each page is made with it as the current one."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Any

from django.http import HttpRequest
from django.utils import timezone
from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import in_utc, known_zones

COOKIE = "memoryhub_zone"

# Programs write the first and last days for "never", and those overflow in most zones.
_FIRST, _LAST = date.min + timedelta(days=2), date.max - timedelta(days=2)


def _day_or_moment(typed: Any, read: ValidatorFunctionWrapHandler) -> date:
    moment: datetime = read(typed)
    if ":" not in str(typed):
        return moment.date()
    return in_utc(moment) if moment.tzinfo else moment


DayOrMoment = Annotated[datetime, WrapValidator(_day_or_moment)]
"""A date, as a form sends it, or a full time, as a link may give it."""


def zone_of(request: HttpRequest) -> str:
    name = request.COOKIES.get(COOKIE)
    return name if name and name in known_zones() else "UTC"


def is_plain_day(moment: datetime) -> bool:
    """A date without a time is stored as midnight in UTC. It is the same day in every zone."""
    return moment.utcoffset() == timedelta(0) and moment.time() == time.min


def local(moment: datetime) -> datetime:
    return timezone.localtime(moment) if _FIRST <= moment.date() <= _LAST and not is_plain_day(moment) else moment


def moment_of(day: date | None, at: time | None, otherwise: time) -> datetime | None:
    """Joins a date field and an optional time field. Without an offset, the time is in the reader's zone."""
    if day is None and at is not None:
        raise Invalid("A time needs a day beside it.")
    if isinstance(day, datetime):
        return day if day.tzinfo else _on(day.date(), day.time())
    return _on(day, at.replace(tzinfo=None) if at else otherwise) if day else None


def start_of(day: date | None) -> datetime | None:
    return _on(day, time.min) if day else None


def end_of(day: date | None) -> datetime | None:
    return _on(day, time.max) if day else None


def _on(day: date, at: time) -> datetime:
    return timezone.make_aware(datetime.combine(min(max(day, _FIRST), _LAST), at))
