"""A backup's file: a ZIP of a manifest, a member for each table in the text form of COPY, and adapters' weights.

The manifest names the migrations that the tables were at. A later version makes those very tables, fills them and
migrates them, so a change to a model needs nothing here. A change to the file itself raises `VERSION`, and keeps
the older ones readable.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import AfterValidator, BaseModel

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import parse_json

VERSION = 1
MANIFEST = "manifest.json"
MAX_MANIFEST = 32 << 20
BLOCK = 1 << 20

# Everything that zipfile can raise for a damaged byte, depending on where the byte is.
_DAMAGE = (BadZipFile, EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError, zlib.error)


def _of_an_adapter(name: str) -> str:
    folder, *parts = name.split("/")
    if folder != "adapters" or not parts or {"", ".", ".."} & set(parts):
        raise ValueError("is not in the adapters' folder")
    return name


class Table(BaseModel):
    name: str
    columns: list[str]
    rows: int
    sequences: dict[str, int]
    """The last value of each serial column. Its highest row may have been deleted, and ids are never used twice."""

    @property
    def member(self) -> str:
        return f"tables/{self.name}.tsv"


class Manifest(BaseModel):
    memoryhub: Literal["backup"]
    version: int
    made_by: str
    made_at: datetime
    migrations: list[tuple[str, str]]
    tables: list[Table]
    files: list[Annotated[str, AfterValidator(_of_an_adapter)]]
    """Their paths, in the home and in the archive alike."""

    @property
    def summary(self) -> str:
        rows = {table.name: table.rows for table in self.tables}
        return f"Spaces: {rows.get('spaces_space', 0):,}. Memories: {rows.get('ledger_memory', 0):,}."


@contextmanager
def verified(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Open a backup, once every byte that will be restored has passed its checksum."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise Invalid(f"{path} cannot be read ({error.strerror}).") from None
    with file:
        try:
            archive = ZipFile(file)
            if any(member.compress_type not in {ZIP_STORED, ZIP_DEFLATED} for member in archive.infolist()):
                raise BadZipFile  # zipfile cannot limit how much the other methods unpack at once.
            manifest = _manifest(archive)
            for name in [*(table.member for table in manifest.tables), *manifest.files]:
                with archive.open(name) as member:
                    while member.read(BLOCK):
                        pass
        except _DAMAGE:
            raise Invalid(f"{path} is cut short, damaged, or not a backup. Nothing was restored.") from None
        yield archive, manifest


def _manifest(archive: ZipFile) -> Manifest:
    with archive.open(MANIFEST) as member:
        given = parse_json(member.read(MAX_MANIFEST))
    if isinstance(given, dict) and isinstance(given.get("version"), int) and given["version"] > VERSION:
        raise Invalid("This backup is in a later format. Upgrade memoryhub to restore it.")
    return Manifest.model_validate(given)
