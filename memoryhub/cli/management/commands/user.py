from typing import Any

from django.core.management import CommandParser

from memoryhub.accounts.actions import add_user, remove_user
from memoryhub.accounts.actors import Role
from memoryhub.accounts.models import Membership
from memoryhub.cli.base import HubCommand, columns, space_named


class Command(HubCommand):
    help = "Add, list and remove people."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="Add a person, or change their role.")
        add.add_argument("name")
        add.add_argument("--role", required=True, choices=[role for role in Role.values if role != Role.AGENT])
        add.add_argument("--space", help="Default: every space.")
        actions.add_parser("list")
        remove = actions.add_parser("remove", help="Take a person's roles away. What they did stays on record.")
        remove.add_argument("name")
        remove.add_argument("--space", help="Only the role given for this one.")

    def handle(self, *, action: str, **options: Any) -> str:
        if action == "list":
            roles = Membership.objects.order_by("user__username", "role", "space__slug")
            rows = roles.values_list("user__username", "role", "space__slug")
            return columns([("NAME", "ROLE", "SPACE"), *((name, role, slug or "(all)") for name, role, slug in rows)])
        name, slug = options["name"], options["space"]
        if action == "remove":
            if wider := remove_user(name, space=space_named(slug)):
                return f"Removed the role given for {slug}. {name} is still {wider} there, as in every space."
            return f"Removed {name}{f' from {slug}' if slug else ''}. Keys that they made go on working."
        add_user(name, role=Role(options["role"]), space=space_named(slug))
        return f"{name} is {options['role']} in {slug or 'every space'}. `memoryhub login {name}` gives their link."
