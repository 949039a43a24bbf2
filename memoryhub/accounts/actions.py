import re
import secrets
import uuid
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from memoryhub.accounts import queries
from memoryhub.accounts.actors import Role, Trust
from memoryhub.accounts.models import ApiKey, Membership, SignInLink, User
from memoryhub.accounts.tokens import digest
from memoryhub.errors import Conflict, Invalid, NotFound
from memoryhub.spaces.models import Space

LINK_LIFETIME = timedelta(hours=24)


@transaction.atomic
def add_user(name: str, *, role: Role, space: Space | None) -> User:
    """Give a person, new or known, a role in one space or in all."""
    name = User.normalize_username(name)
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError as error:
        raise Invalid(error.messages[0], field="name") from None
    user = User.objects.filter(username=name).first() or User.objects.create_user(name)
    _, is_new_there = Membership.objects.update_or_create(user=user, space=space, defaults={"role": role})
    if is_new_there and user.vouched_by_a_space:
        _start_afresh(user)
    return user


def _start_afresh(user: User) -> None:
    """End every way in to the account. Sessions end with the password."""
    user.set_unusable_password()
    user.vouched_by_a_space, user.last_login = False, None
    user.save()
    cancel_sign_in_links(user)


def ensure_admin() -> User:
    """The first admin, who is made if there is none."""
    if admin := queries.first_admin():
        return admin
    if User.objects.filter(username="admin").exists():
        raise Conflict("There is no admin. Make one with `memoryhub user add NAME --role admin`.")
    return add_user("admin", role=Role.ADMIN, space=None)


def create_key(*, role: Role, space: Space | None, trust: Trust = Trust.STANDARD, name: str = "") -> tuple[ApiKey, str]:
    """Returns the token too, which is stored nowhere."""
    if space is None and role != Role.ADMIN:
        raise Invalid("is required for any role but admin", field="space")
    if not re.fullmatch(r"[\w .-]{0,64}", name):
        raise Invalid("should be up to 64 letters, digits, spaces, dots or dashes", field="name")
    handle = f"mh_{secrets.token_hex(5)}"
    token = f"{handle}_{secrets.token_hex(24)}"
    key = ApiKey.objects.create(
        id=uuid.uuid4(), handle=handle, digest=digest(token), name=name, space=space, role=role, trust=trust
    )
    return key, token


def revoke_key(id_or_handle: str) -> ApiKey:
    key = ApiKey.objects.filter(Q(id__iexact=id_or_handle) | Q(handle=id_or_handle)).first()
    if key is None:
        raise NotFound("There is no key with that id. `memoryhub key list` shows them.")
    key.revoked_at = key.revoked_at or timezone.now()
    key.save(update_fields=["revoked_at"])
    return key


def create_sign_in_token(user: User) -> str:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    token = secrets.token_urlsafe(32)
    SignInLink.objects.create(digest=digest(token), user=user, expires_at=timezone.now() + LINK_LIFETIME)
    return token


def cancel_sign_in_links(user: User) -> None:
    SignInLink.objects.filter(user=user).delete()


def redeem_sign_in_token(token: str) -> User | None:
    links = SignInLink.objects.filter(digest=digest(token), expires_at__gt=timezone.now(), user__is_active=True)
    link = links.select_related("user").first()
    # Of two requests that found the link, only one deletes it.
    return link.user if link and links.delete()[0] else None
