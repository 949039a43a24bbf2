"""Where an installation keeps things."""

import hashlib
import os
import secrets
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import platformdirs

from memoryhub.local.errors import StartError

FULL_BELOW_BYTES = 1 << 20
POSTGRES_LOG_FILE_BYTES = 16 << 20


@dataclass(frozen=True)
class Home:
    data: Path
    cache: Path

    @classmethod
    def from_environment(cls) -> "Home":
        data = os.environ.get("MEMORYHUB_HOME") or platformdirs.user_data_dir("memoryhub")
        cache = os.environ.get("MEMORYHUB_CACHE") or platformdirs.user_cache_dir("memoryhub")
        return cls(Path(data).expanduser().resolve(), Path(cache).expanduser().resolve())

    def folder(self, name: str) -> Path:
        """A private folder in the home, made if need be."""
        try:
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.data / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StartError(
                f"Cannot write to {self.data} ({error.strerror}). Set MEMORYHUB_HOME to a folder of yours."
            ) from error
        return self.data / name

    def free_bytes(self) -> int:
        return shutil.disk_usage(next(path for path in (self.data, *self.data.parents) if path.exists())).free

    def is_full(self) -> bool:
        return self.free_bytes() < FULL_BELOW_BYTES

    def is_too_full_for_postgres(self) -> bool:
        """PostgreSQL stops when it cannot create its next log file, which can be before the disk is quite full."""
        return self.free_bytes() < POSTGRES_LOG_FILE_BYTES

    def explain(self, error: StartError) -> str:
        """The message for a failed start. On a full disk, the process could not even log the cause."""
        if self.is_too_full_for_postgres():
            return f"The disk that holds {self.data} is full. Make room on it."
        return str(error)

    def log(self, name: str) -> Path:
        return self.folder("logs") / f"{name}.log"

    def secret(self) -> str:
        path = self.folder("keys") / "secret"
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                with suppress(FileExistsError):  # Another process was first, so its secret is used.
                    os.link(draft.name, path)
        return path.read_text()

    def sockets(self) -> Path:
        """The folder for sockets. It is outside the home, since a socket's whole path must fit in about 100 bytes."""
        digest = hashlib.sha256(self.secret().encode() + bytes(self.data)).hexdigest()
        return Path("/tmp") / f"memoryhub-{digest[:16]}"

    def database_url(self) -> str:
        return f"postgresql://memoryhub@{quote(str(self.sockets()), safe='')}:5432/postgres"

    def redis_url(self) -> str:
        return f"redis+socket://{self.sockets()}/redis.sock"

    @property
    def address_file(self) -> Path:
        """Holds the URL that `memoryhub up` last listened at."""
        return self.folder("run") / "address"
