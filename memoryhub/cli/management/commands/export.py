import os
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from tempfile import mkstemp
from typing import Any

from django.core.management import CommandParser
from pydantic import ValidationError

from memoryhub.accounts.queries import named
from memoryhub.cli.base import HubCommand
from memoryhub.errors import Invalid
from memoryhub.exchange.exporting import EXPORTERS, Export, export
from memoryhub.inputs import faults
from memoryhub.spaces.models import Space


class Command(HubCommand):
    help = "Export a space. The default format is lossless, and `import` reads it back."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--space", required=True)
        parser.add_argument("--scope", help="Only this one. '' is the default scope.")
        parser.add_argument("--format", choices=list(EXPORTERS), default="native")
        parser.add_argument("--output", type=Path, metavar="PATH", help="Default: standard output.")

    def handle(self, *, space: str, output: Path | None, **options: Any) -> None:
        try:
            wanted = Export(format=options["format"], scope=options["scope"])
        except ValidationError as error:
            field, cause = next(faults(error.errors()))
            raise Invalid(cause, field=field) from None
        with closing(export(named(Space.objects.all(), space), wanted)) as blocks:
            if output is None or output == Path("-"):
                _print(blocks)
                return
            try:
                _save(blocks, output)
            except OSError as error:
                raise Invalid(f"{output} cannot be written ({error.strerror}).") from None


def _print(blocks: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # As into `head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _save(blocks: Iterable[bytes], path: Path) -> None:
    """An earlier file stays until the new one is whole, which only its owner can read."""
    if path.exists() and not path.is_file():  # A pipe or a device
        with path.open("wb") as file:
            file.writelines(blocks)
        return
    path = path.resolve()
    descriptor, unfinished = mkstemp(dir=path.parent, prefix=".memoryhub-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(blocks)
            file.flush()
            os.fsync(descriptor)
        Path(unfinished).replace(path)
    finally:
        Path(unfinished).unlink(missing_ok=True)
