from typing import Any

from django.core.management import CommandParser

from memoryhub.cli.base import HubCommand
from memoryhub.spaces.actions import create_space
from memoryhub.spaces.models import Space


class Command(HubCommand):
    help = "Add a space with the default policy and embedder, or list the spaces."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("add").add_argument("slug")
        actions.add_parser("list")

    def handle(self, *, action: str, **options: Any) -> str:
        if action == "add":
            return f"Added the space {create_space(options['slug']).slug}."
        return "\n".join(Space.objects.order_by("slug").values_list("slug", flat=True))
