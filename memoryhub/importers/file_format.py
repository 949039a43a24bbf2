"""What a reader declares about a format. See `formats.py` for how the declarations are found."""

from collections.abc import Callable
from dataclasses import dataclass

from memoryhub.importers.parsing import Reader
from memoryhub.importers.source import Source


@dataclass(frozen=True)
class Format:
    name: str
    """What a person gives to `--format`."""
    title: str
    recognises: Callable[[Source], bool]
    read: Reader | None
    """Turns the file into rows. Only the native format has none, since it brings whole records and not writes."""
    has_columns: bool = False
    """Whether it is a table, for which a person may say which column fills which field."""
    order: int = 0
    """The first format that recognises a file takes it, so a general one, such as JSON, has a higher number."""
