from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from memoryhub.jobs.queries import SILENT_AFTER, silent_services


class Command(BaseCommand):
    help = "Exit with 1 unless a worker, or beat, has been heard from lately. For a container's health check."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("process", choices=["worker", "beat"])

    def handle(self, *, process: str, **options: Any) -> None:
        if process in silent_services():
            raise CommandError(f"No {process} has been heard from in the last {SILENT_AFTER.seconds} seconds.")
