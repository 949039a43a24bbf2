"""The reader's time zone, which their browser names in a cookie. Each page is made with it as the current one."""

from datetime import date, datetime, time
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from django.http import HttpRequest
from django.utils import timezone
from pydantic import Field

COOKIE = "memoryhub_zone"

Day = Annotated[date, Field(gt=date.min, lt=date.max)]
"""The first and last days would overflow in some zones."""

_known = cache(available_timezones)


def zone_of(request: HttpRequest) -> str:
    name = request.COOKIES.get(COOKIE)
    return name if name and name in _known() else "UTC"


def start_of(day: date | None) -> datetime | None:
    return timezone.make_aware(datetime.combine(day, time.min)) if day else None


def end_of(day: date | None) -> datetime | None:
    return timezone.make_aware(datetime.combine(day, time.max)) if day else None
