"""Writing the files that commands make."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp
from typing import IO

from memoryhub.core.errors import Invalid


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that only its owner can read. An earlier file of that name stays until the new one is whole."""
    try:
        is_stream = path.exists() and not path.is_file()  # A pipe or a device
        with path.open("wb") if is_stream else _drafted(path.resolve()) as file:
            yield file
    except OSError as error:
        raise Invalid(f"{path} cannot be written ({error.strerror}).") from None


@contextmanager
def _drafted(path: Path) -> Iterator[IO[bytes]]:
    descriptor, unfinished = mkstemp(dir=path.parent, prefix=".memoryhub-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(unfinished).replace(path)
    finally:
        Path(unfinished).unlink(missing_ok=True)
