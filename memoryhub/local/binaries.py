"""PostgreSQL, pgvector and Redis from conda-forge, installed without root or conda."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import platformdirs

from memoryhub.local import account
from memoryhub.local.errors import StartError
from memoryhub.local.home import Home
from memoryhub.local.locks import locked

# A data folder opens only in the major version that made it, so that version is fixed.
PACKAGES = ["postgresql 18.*", "pgvector >=0.8.1", "redis-server >=7"]


def programs(home: Home) -> Path:
    """The folder that holds the servers' programs, which the first call downloads."""
    cache = home.cache if account.can_reach(home.cache) else platformdirs.site_cache_path("memoryhub")
    prefix = cache / "servers-pg18"
    finished = prefix / "installed"
    if not finished.exists():
        mask = os.umask(0o022)  # Under root, `nobody` must be able to read what is installed.
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with locked(cache / "servers.lock"):
                if not finished.exists():
                    _download(prefix, cache / "packages")
                    finished.touch()
        except OSError as error:
            raise StartError(
                f"Cannot write to {cache} ({error.strerror}). Set MEMORYHUB_CACHE to a folder of yours."
            ) from error
        finally:
            os.umask(mask)
    return prefix / "bin"


def _download(prefix: Path, scratch: Path) -> None:
    import rattler  # Slow to import, and needed once.

    async def install() -> None:
        progress = sys.stderr.isatty()
        records = await rattler.solve(
            [os.environ.get("MEMORYHUB_CONDA_CHANNEL") or "conda-forge"],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=scratch / "index", show_progress=progress),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records) / 1e6
        print(f"Downloading PostgreSQL, pgvector and Redis ({size:.0f} MB) to {prefix}", file=sys.stderr)
        await rattler.install(records, prefix, cache_dir=scratch, show_progress=progress)

    shutil.rmtree(prefix, ignore_errors=True)
    try:
        asyncio.run(install())
    except Exception as error:  # Rattler's many errors have no common base.
        cause = str(error).strip().splitlines()[-1].strip()
        raise StartError(
            f"Could not download PostgreSQL and Redis from conda-forge ({cause}). "
            "Check the network and try again, or set DATABASE_URL and REDIS_URL."
        ) from error
    shutil.rmtree(scratch, ignore_errors=True)
