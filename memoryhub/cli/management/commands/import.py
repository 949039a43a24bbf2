import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from memoryhub.cli.base import HubCommand, progress_bar
from memoryhub.exchange.importing import READERS, Report, Source, import_file

ERRORS_SHOWN = 20


class Command(HubCommand):
    help = "Import memories from JSONL, JSON, CSV or TSV. Exits with 1 if any row failed; the others are kept."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path)
        parser.add_argument("--space", required=True, help="Created if need be.")
        parser.add_argument("--format", choices=list(READERS), help="Default: told from the content.")
        parser.add_argument("--encoding", help="Default: told from the content.")
        order = parser.add_mutually_exclusive_group()
        order.add_argument("--day-first", action="store_const", const=True, help="01/02/2026 is in February.")
        order.add_argument(
            "--month-first", action="store_const", const=False, dest="day_first", help="It is in January."
        )
        parser.add_argument("--dry-run", action="store_true", help="Report what would happen, and store nothing.")
        parser.add_argument("--json", action="store_true", help="Print the report as JSON.")

    def handle(self, *, path: Path, space: str, dry_run: bool, **options: Any) -> None:
        source = Source(path, format=options["format"], encoding=options["encoding"], day_first=options["day_first"])
        with progress_bar("Importing") as progress:
            report = import_file(source, space, dry_run=dry_run, progress=progress)
        self.stdout.write(json.dumps(asdict(report), default=str) if options["json"] else _in_words(report, dry_run))
        if report.failed:
            sys.exit(1)


def _in_words(report: Report, dry_run: bool) -> str:
    lines = [
        f"Read {report.read:,} rows of {report.format} ({report.encoding}): "
        f"{report.created:,} new, {report.duplicates:,} already known, {report.failed:,} failed."
    ]
    lines += [f"  line {error.line}: {error.message}" for error in report.errors[:ERRORS_SHOWN]]
    if report.failed > ERRORS_SHOWN:
        lines.append(f"  and {report.failed - ERRORS_SHOWN:,} more, which --json lists.")
    if dry_run:
        lines.append("This was a dry run, so nothing was stored.")
    elif report.created:
        lines.append("They are found by keyword now, and by vector once a worker has embedded them.")
    return "\n".join(lines)
