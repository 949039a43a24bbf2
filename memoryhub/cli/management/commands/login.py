from typing import Any

from django.core.management import CommandError, CommandParser

from memoryhub.accounts.actions import ensure_admin
from memoryhub.accounts.models import User
from memoryhub.accounts.queries import stored_name
from memoryhub.cli.base import HubCommand, sign_in_url


class Command(HubCommand):
    help = "Print a one-time sign-in link."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", nargs="?", help="Default: the first admin.")

    def handle(self, *, user: str | None, **options: Any) -> str:
        person = User.objects.filter(username=stored_name(user), is_active=True).first() if user else ensure_admin()
        if person is None:
            raise CommandError(f"There is no user {user!r}. `memoryhub user add` makes one.")
        return sign_in_url(person)
