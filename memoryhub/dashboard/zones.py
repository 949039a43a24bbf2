"""The reader's time zone, which their browser names in a cookie. Each page is made with it as the current one."""

from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest
from django.utils import timezone

COOKIE = "memoryhub_zone"

# Programs write the first and last days for "never", and those overflow in most zones.
_FIRST, _LAST = date.min + timedelta(days=2), date.max - timedelta(days=2)

_known = cache(available_timezones)


def zone_of(request: HttpRequest) -> str:
    name = request.COOKIES.get(COOKIE)
    return name if name and name in _known() else "UTC"


def local(moment: datetime) -> datetime:
    return timezone.localtime(moment) if _FIRST <= moment.date() <= _LAST else moment


def aware(moment: datetime) -> datetime:
    """One without an offset is in the reader's zone."""
    return moment if moment.tzinfo else _on(moment.date(), moment.time())


def start_of(day: date | None) -> datetime | None:
    return _on(day, time.min) if day else None


def end_of(day: date | None) -> datetime | None:
    return _on(day, time.max) if day else None


def _on(day: date, at: time) -> datetime:
    return timezone.make_aware(datetime.combine(min(max(day, _FIRST), _LAST), at))
