import sys
from collections.abc import Iterable
from typing import Any

from django.core.management import CommandParser

from memoryhub.cli.base import QuickCommand, spaces_named
from memoryhub.operations import doctor


class Command(QuickCommand):
    help = "Check the services and the ledger, and change nothing. Exits with 1 if something is broken."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--space", help="Of the spaces, check only this one.")

    def handle(self, *, space: str | None, **options: Any) -> None:
        if not (findings := self._report("PostgreSQL", doctor.database())):
            spaces = spaces_named(space)
            for name, check in doctor.HUB_CHECKS.items():
                findings += self._report(name, check())
            for each in spaces:
                findings += self._report(f"space {each.slug}", doctor.of_space(each))
        if any(finding.is_broken for finding in findings):
            sys.exit(1)

    def _report(self, subject: str, found: Iterable[doctor.Finding]) -> list[doctor.Finding]:
        findings = list(found)
        for finding in findings:
            level = self.style.ERROR("BROKEN ") if finding.is_broken else self.style.WARNING("warning")
            self.stdout.write(f"{level}  {subject}: {finding.fault}\n         Mend: {finding.mend}")
        if not findings:
            self.stdout.write(f"{self.style.SUCCESS('ok')}       {subject}")
        return findings
