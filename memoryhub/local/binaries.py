"""PostgreSQL, pgvector and Redis from conda-forge, installed without root or conda.

Each set of them has a numbered folder in the cache, and the finished one with the highest number is used. An update
fills the next folder, so that one which fails, or a server of another home that is running, is never left with half
a set. The file that marks a set as finished names the release of memoryhub that last looked for a later one.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
import psutil

from memoryhub import __version__
from memoryhub.local import account
from memoryhub.local.errors import StartError
from memoryhub.local.home import Home
from memoryhub.local.locks import locked

if TYPE_CHECKING:
    from rattler import RepoDataRecord

# A data folder opens only in the major version that made it, so that version is fixed.
PACKAGES = {"postgresql": "18.*", "pgvector": ">=0.8.1", "redis-server": ">=7"}
FOLDER = "servers-pg18"
FINISHED = "installed"
SECONDS_TO_LOOK_FOR_UPDATES = 60


def programs(home: Home) -> Path:
    """The folder that holds the servers' programs, which the first call downloads."""
    cache = _cache(home)
    if not _installations(cache):
        with _changing(cache):
            if not _installations(cache):
                with _downloading("Check the network and try again, or set DATABASE_URL and REDIS_URL."):
                    _install(_solve(cache, timeout=None), cache / FOLDER)
    return _installations(cache)[-1] / "bin"


def update(home: Home, *, again: bool = False) -> None:
    """Fetch later versions, if there are any. It looks once for each release of memoryhub, unless told `again`."""
    cache = _cache(home)
    if not _installations(cache) or (not again and (_installations(cache)[-1] / FINISHED).read_text() == __version__):
        return
    with _changing(cache):
        present = _installations(cache)[-1]
        # Record this first, or a hub without a network would wait at every start.
        (present / FINISHED).write_text(__version__)
        print("Looking for later versions of PostgreSQL, pgvector and Redis", file=sys.stderr)
        with _downloading("The present ones are kept. `memoryhub up --update-servers` looks again."):
            records = _solve(cache, timeout=SECONDS_TO_LOOK_FOR_UPDATES)
            if _are_later(records, present):
                _install(records, cache / f"{FOLDER}.{_number(present) + 1}")
        for earlier in _installations(cache)[:-1]:
            if not _is_running(earlier):
                (earlier / FINISHED).unlink()
                shutil.rmtree(earlier)


def _cache(home: Home) -> Path:
    return home.cache if account.can_reach(home.cache) else platformdirs.site_cache_path("memoryhub")


def _installations(cache: Path) -> list[Path]:
    """The folders of the finished installations, oldest first."""
    return sorted((mark.parent for mark in cache.glob(f"{FOLDER}*/{FINISHED}")), key=_number)


def _number(folder: Path) -> int:
    return int(number) if (number := folder.suffix[1:]).isdecimal() else 0


def _is_running(folder: Path) -> bool:
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    return any(" ".join(command).startswith(f"{folder}/") for command in commands)


@contextmanager
def _changing(cache: Path) -> Iterator[None]:
    mask = os.umask(0o022)  # Under root, `nobody` must be able to read what is installed.
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with locked(cache / "servers.lock"):
            yield
            shutil.rmtree(cache / "packages", ignore_errors=True)
    except OSError as error:
        raise StartError(
            f"Cannot write to {cache} ({error.strerror}). Set MEMORYHUB_CACHE to a folder of yours."
        ) from error
    finally:
        os.umask(mask)


@contextmanager
def _downloading(advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Rattler's many errors have no common base.
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1].strip()
        raise StartError(f"Could not download PostgreSQL and Redis from conda-forge ({cause}). {advice}") from error


def _solve(cache: Path, *, timeout: float | None) -> list["RepoDataRecord"]:
    """The latest versions that go together, with all that they need."""
    import rattler  # Slow to import, and seldom needed.

    solving = rattler.solve(
        [os.environ.get("MEMORYHUB_CONDA_CHANNEL") or "conda-forge"],
        [f"{name} {versions}" for name, versions in PACKAGES.items()],
        gateway=rattler.Gateway(cache_dir=cache / "packages" / "index", show_progress=sys.stderr.isatty()),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    return asyncio.run(asyncio.wait_for(solving, timeout))


def _are_later(records: list["RepoDataRecord"], folder: Path) -> bool:
    """Whether some version is later and none is earlier. A mirror may lag, and pgvector cannot be downgraded."""
    from rattler import PrefixRecord

    installed = map(PrefixRecord.from_path, (folder / "conda-meta").glob("*.json"))
    had = {record.name.normalized: record.version for record in installed}
    offered = {record.name.normalized: record.version for record in records}
    return all(offered[name] >= had[name] for name in PACKAGES) and any(offered[name] > had[name] for name in PACKAGES)


def _install(records: list["RepoDataRecord"], folder: Path) -> None:
    import rattler

    size = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading PostgreSQL, pgvector and Redis ({size:.0f} MB) to {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    scratch = folder.parent / "packages"
    asyncio.run(rattler.install(records, folder, cache_dir=scratch, show_progress=sys.stderr.isatty()))
    (folder / FINISHED).write_text(__version__)
