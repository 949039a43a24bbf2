from typing import Any

from django.core.management import CommandParser

from memoryhub.cli.base import HubCommand, progress_bar, spaces_named
from memoryhub.operations.reindexing import reindex


class Command(HubCommand):
    help = "Make the search index again from the ledger. A space's writes wait meanwhile, and its searches go on."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--space", help="Default: each in turn.")

    def handle(self, *, space: str | None, **options: Any) -> None:
        for each in spaces_named(space):
            with progress_bar(f"Indexing {each.slug}") as progress:
                count = reindex(each, progress)
            self.stdout.write(f"Indexed {each.slug}. Memories: {count:,}.")
