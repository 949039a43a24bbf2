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
def guessing(name: str, address: str) -> Iterator[None]:
    """Check a password inside this, and raise if it is wrong. A name counts alike whether or not anyone has it."""
    now = clock.now()
    FailedSignIn.objects.filter(at__lte=now - WINDOW).delete()
    # Stored before it is counted, or guesses made at the same moment would not see one another.
    guess = FailedSignIn.objects.create(at=now, name=_disguised(name.casefold()), address=_disguised(address))
    for field, limit in LIMITS.items():
        earlier = FailedSignIn.objects.filter(**{field: getattr(guess, field)}).exclude(pk=guess.pk).order_by("-at")
        if blocking := earlier[limit - 1 : limit].first():
            guess.delete()
            raise TooMany(
                "There have been too many wrong passwords.", wait=(blocking.at + WINDOW - now).total_seconds()
            )
    yield
    FailedSignIn.objects.filter(name=guess.name, address=guess.address).delete()


def _disguised(text: str) -> str:
    """People do type their password where the name belongs."""
    return salted_hmac(__name__, text, algorithm="sha256").hexdigest()
