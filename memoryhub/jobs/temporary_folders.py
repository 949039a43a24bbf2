"""Temporary folders for jobs that need users' text in files. Erasure does not look here, so none may be left."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from memoryhub.local.locks import locked

_LOCK = ".lock"


@contextmanager
def private_folder() -> Iterator[Path]:
    """The folder is deleted when the block ends or, if the process is killed, by the next `sweep` on this machine."""
    parent = settings.HOME.folder("copies")
    with ExitStack() as stack:
        with locked(parent / _LOCK):  # Otherwise a sweep could delete the folder before it is locked.
            folder = Path(tempfile.mkdtemp(dir=parent))
            stack.enter_context(locked(folder / _LOCK))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def sweep() -> None:
    parent = settings.HOME.folder("copies")
    with locked(parent / _LOCK):
        for folder in filter(Path.is_dir, parent.iterdir()):
            with suppress(FileNotFoundError), locked(folder / _LOCK, wait=False) as is_abandoned:
                if is_abandoned:
                    shutil.rmtree(folder)
