"""Each key's rate limit. A web process counts for itself, so a request asks neither Redis nor PostgreSQL."""

import threading
import time
from uuid import UUID

from django.conf import settings

from memoryhub.accounts.models import ApiKey
from memoryhub.core.errors import TooMany

WINDOW = 60

_paid_until: dict[UUID, float] = {}
_lock = threading.Lock()


def count_request(key: ApiKey) -> None:
    """Count a request, or raise `TooMany`. A key may use a minute's allowance at once, and regains it evenly."""
    if not (limit := settings.RATE_LIMIT):
        return
    now = time.monotonic()
    with _lock:
        owed = max(_paid_until.get(key.id, now) - now, 0) + WINDOW / limit
        if owed > WINDOW:
            raise TooMany(f"This key is over its limit of {limit:,} requests a minute.", wait=owed - WINDOW)
        _paid_until[key.id] = now + owed
