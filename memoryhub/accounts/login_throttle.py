"""Throttling the guessing of passwords. Sign-in links go on working, so nobody can be locked out by a stranger."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils.crypto import salted_hmac

from memoryhub.accounts.models import FailedSignIn
from memoryhub.core import clock
from memoryhub.core.errors import TooMany

WINDOW = timedelta(minutes=15)
LIMITS = {"name": 10, "address": 50}


@contextmanager
def throttled_attempt(name: str, address: str) -> Iterator[None]:
    """Count a sign-in attempt, unless the block ends without raising. Unknown names are counted like real ones."""
    now = clock.now()
    FailedSignIn.objects.filter(at__lte=now - WINDOW).delete()
    # The attempt is stored first, so that simultaneous attempts count one another.
    attempt = FailedSignIn.objects.create(at=now, name=_hashed(name.casefold()), address=_hashed(address))
    for field, limit in LIMITS.items():
        earlier = FailedSignIn.objects.filter(**{field: getattr(attempt, field)}).exclude(pk=attempt.pk).order_by("-at")
        if blocking := earlier[limit - 1 : limit].first():
            attempt.delete()
            raise TooMany(
                "There have been too many wrong passwords.", wait=(blocking.at + WINDOW - now).total_seconds()
            )
    yield
    FailedSignIn.objects.filter(name=attempt.name, address=attempt.address).delete()


def _hashed(text: str) -> str:
    """Names are hashed because people sometimes type their password in the name field."""
    return salted_hmac(__name__, text, algorithm="sha256").hexdigest()
