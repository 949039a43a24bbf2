from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from memoryhub.cli.base import QuickCommand, progress_bar, replacing
from memoryhub.operations.backups import back_up


class Command(QuickCommand):
    help = "Write the whole hub to one file, while it runs. The file holds every memory and services' keys."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="PATH")

    def handle(self, *, path: Path, **options: Any) -> None:
        with replacing(path) as file, progress_bar("Backing up") as progress:
            manifest = back_up(file, progress)
        # Not to standard output, which may be where the backup went.
        self.stderr.write(f"Backed up to {path}. {manifest.summary}", style_func=str)
