"""Calling a space's webhook. A delivery is sent until it is answered with a 2xx, so it may arrive twice."""

import hmac
import time
from datetime import timedelta
from typing import NamedTuple

import httpx
from django.db import transaction
from django.db.models.functions import Now
from pydantic_core import to_json

from memoryhub.core import outbound
from memoryhub.jobs import webhook_outbox
from memoryhub.jobs.models import Delivery
from memoryhub.jobs.taking_turns import give_way
from memoryhub.spaces.models import Space

TIMEOUT = 10
PAUSES = [timedelta(minutes=minutes) for minutes in (0.25, 1, 5, 15, 60, 180, 480, 720)]
"""The wait after each failed attempt, which adds up to about a day."""


class _Failure(NamedTuple):
    error: str
    """It quotes neither the URL, which may hold a secret, nor the response."""
    retry_after: timedelta | None = None


def deliver(space: Space) -> int:
    """Send what is due, oldest first, until one fails. Returns the number delivered."""
    delivered = 0
    while delivery := _claim(space):
        space.refresh_from_db()
        if not (space.policy.webhook and space.webhook_secret):  # It was recorded just as the webhook was removed.
            delivery.delete()
            continue
        row = Delivery.objects.filter(pk=delivery.pk)
        if failure := _post(space.policy.webhook.url, space.webhook_secret, _body(space, delivery)):
            row.update(error=failure.error)
            if failure.retry_after:
                webhook_outbox.postpone(space, failure.retry_after)
            row.filter(attempts__gt=len(PAUSES)).update(due_at=None)
            break
        row.update(delivered_at=Now(), due_at=None, error=None)
        delivered += 1
        give_way()
    return delivered


@transaction.atomic
def _claim(space: Space) -> Delivery | None:
    """Take the oldest due delivery, and schedule its next attempt now, in case the worker dies during this one."""
    delivery = webhook_outbox.due().filter(space=space).select_for_update(skip_locked=True).order_by("due_at").first()
    if delivery:
        pause = PAUSES[min(delivery.attempts, len(PAUSES) - 1)]
        Delivery.objects.filter(pk=delivery.pk).update(attempts=delivery.attempts + 1, due_at=Now() + pause)
    return delivery


def _body(space: Space, delivery: Delivery) -> bytes:
    about = {"id": delivery.id, "type": delivery.topic, "at": delivery.created_at, "space": space.slug}
    return to_json(about | {"data": delivery.data})


def _post(url: str, secret: str, body: bytes) -> _Failure | None:
    timestamp = str(int(time.time()))
    headers = {
        "Content-Type": "application/json",
        "Memoryhub-Timestamp": timestamp,
        "Memoryhub-Signature": hmac.new(secret.encode(), f"{timestamp}.".encode() + body, "sha256").hexdigest(),
    }
    try:
        with outbound.client().stream("POST", url, content=body, headers=headers, timeout=TIMEOUT) as response:
            if response.is_redirect:
                return _Failure(f"It answered {response.status_code}, and redirects are not followed.")
            if response.is_success:
                return None
            return _Failure(f"It answered {response.status_code}.", outbound.retry_after(response))
    except httpx.TimeoutException:
        return _Failure(f"It did not answer within {TIMEOUT} seconds.")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return _Failure(f"It cannot be reached ({type(error).__name__}).")
