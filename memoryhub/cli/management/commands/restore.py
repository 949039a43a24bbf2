from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from memoryhub.cli.base import QuickCommand, progress_bar
from memoryhub.core.errors import Conflict
from memoryhub.local.supervisor import is_supervised, running_services
from memoryhub.operations.backups import restore


class Command(QuickCommand):
    help = "Restore a backup, by this version or an earlier one, into an empty hub that is not running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="PATH")

    def handle(self, *, path: Path, **options: Any) -> str:
        if is_supervised(settings.HOME) or running_services(settings.HOME):
            raise Conflict("This hub is running. Stop it, or restore into another MEMORYHUB_HOME.")
        with progress_bar("Restoring") as progress:
            manifest = restore(path, progress)
        return (
            f"Restored the hub as of {manifest.made_at:%Y-%m-%d %H:%M} UTC. {manifest.summary}\n"
            "What has been erased since then is back, and so are revoked keys: erase and revoke them again."
        )
