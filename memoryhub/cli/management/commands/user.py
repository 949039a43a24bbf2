from typing import Any

from django.core.management import CommandParser

from memoryhub.accounts.actions import add_user
from memoryhub.accounts.actors import Role
from memoryhub.cli.base import HubCommand, space_named


class Command(HubCommand):
    help = "Add a person, or change their role."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_subparsers(dest="action", required=True).add_parser("add")
        add.add_argument("name")
        add.add_argument("--role", required=True, choices=[role for role in Role.values if role != Role.AGENT])
        add.add_argument("--space", help="Default: every space.")

    def handle(self, *, name: str, role: str, space: str | None, **options: Any) -> str:
        add_user(name, role=Role(role), space=space_named(space))
        return f"{name} is {role} in {space or 'every space'}. `memoryhub login {name}` gives their link."
