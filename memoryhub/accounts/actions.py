"""Adding and removing users, API keys and sign-in links."""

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
from memoryhub.core.errors import Conflict, Invalid, NotFound, or_not_found
from memoryhub.spaces.models import Space

LINK_LIFETIME = timedelta(hours=24)


@transaction.atomic
def add_user(name: str, *, role: Role, space: Space | None) -> User:
    """Give a person, new or known, a role in one space or in all."""
    name = queries.stored_name(name)
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError as error:
        raise Invalid(error.messages[0], field="name") from None
    user = lock_user(name) or User.objects.create_user(name)
    had_left = not user.memberships.exists()  # Whoever is given the name now may be someone else.
    _, is_new_there = Membership.objects.update_or_create(user=user, space=space, defaults={"role": role})
    if had_left or (is_new_there and user.vouched_by_a_space):
        _revoke_credentials(user)
    return user


@transaction.atomic
def remove_user(name: str, *, space: Space | None) -> Role | None:
    """Take away a person's role in one space, or all their roles if `space` is None. Their name stays on record.

    Losing the last role also ends their password, sessions and links. Returns their role in every space, if one
    remains.
    """
    user = lock_user(queries.stored_name(name))
    roles = Membership.objects.filter(user=user, **{"space": space} if space else {})
    if user is None or not roles.exists():
        raise NotFound(f"{name} has no role{' given for this space alone' if space else ''}.")
    if space is None and list(queries.hub_admins()) == [user]:
        raise Conflict(f"{name} is the last admin of every space. Add another first.")
    wider = user.memberships.filter(space=None).first() if space else None
    if wider and Role.values.index(wider.role) > Role.values.index(roles.get().role):
        raise Conflict(
            f"Nothing was changed. {name} has the role {wider.role} in every space, and only their role in this one "
            f"keeps them from being {wider.role} here too. To shut them out, remove them from every space."
        )
    roles.delete()
    if not user.memberships.exists():
        _revoke_credentials(user)
    return Role(wider.role) if wider else None


def lock_user(name: str) -> User | None:
    """Lock the user's row, so that no link can be made between a change of role and `_revoke_credentials`."""
    return User.objects.select_for_update(no_key=True).filter(username=name).first()


def set_password(user: User, password: str) -> None:
    """Also cancels their sign-in links. Django ends every session that does not know the new password."""
    unchanged = User.objects.filter(pk=user.pk, password=user.password)
    user.set_password(password)
    # Hashing is slow, and a plain save would undo a `_revoke_credentials` that came meanwhile.
    if not unchanged.update(password=user.password):
        raise Conflict("You were signed out meanwhile, so the password is not set.")
    user.signinlink_set.all().delete()


def _revoke_credentials(user: User) -> None:
    """Remove the password and the sign-in links. Django ends the sessions when the password changes."""
    user.set_unusable_password()
    user.vouched_by_a_space, user.last_login = False, None
    user.save()
    user.signinlink_set.all().delete()


def ensure_admin() -> User:
    """The first admin, who is made if there is none."""
    if admin := queries.first_admin():
        return admin
    if User.objects.filter(username=queries.stored_name("admin")).exists():
        raise Conflict("There is no admin. Make one with `memoryhub user add NAME --role admin`.")
    return add_user("admin", role=Role.ADMIN, space=None)


def create_key(*, role: Role, space: Space | None, trust: Trust = Trust.STANDARD, name: str = "") -> tuple[ApiKey, str]:
    """Returns the key and its token. Only a digest of the token is stored."""
    if space is None and role != Role.ADMIN:
        raise Invalid("is required for any role but admin", field="space")
    if not re.fullmatch(r"[\w .-]{0,64}", name):
        raise Invalid("should be up to 64 letters, digits, spaces, dots or dashes", field="name")
    handle = f"mh_{secrets.token_hex(5)}"
    token = f"{handle}_{secrets.token_hex(24)}"
    key = ApiKey.objects.create(
        id=uuid.uuid4(), handle=handle, digest=queries.digest(token), name=name, space=space, role=role, trust=trust
    )
    return key, token


def revoke_key(id_or_handle: str) -> ApiKey:
    key = ApiKey.objects.filter(Q(id__iexact=id_or_handle) | Q(handle=id_or_handle)).first()
    key = or_not_found(key, "There is no key with that id. `memoryhub key list` shows them.")
    key.revoked_at = key.revoked_at or timezone.now()
    key.save(update_fields=["revoked_at"])
    return key


def create_sign_in_token(user: User, *, is_invitation: bool = False) -> str:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    token = secrets.token_urlsafe(32)
    expires_at = timezone.now() + LINK_LIFETIME
    user.signinlink_set.create(digest=queries.digest(token), expires_at=expires_at, is_invitation=is_invitation)
    return token


def find_sign_in_link(token: str) -> SignInLink | None:
    valid = SignInLink.objects.filter(expires_at__gt=timezone.now(), user__is_active=True)
    return valid.select_related("user").filter(digest=queries.digest(token)).first()


def redeem_sign_in_token(token: str) -> User | None:
    link = find_sign_in_link(token)
    # Of two requests that found the link, only one deletes it.
    return link.user if link and link.delete()[0] else None
