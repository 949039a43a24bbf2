"""The account that the servers run as: the user's own, or `nobody` for root, which PostgreSQL refuses."""

import os
import pwd
import stat
from pathlib import Path
from typing import Any

from memoryhub.local.errors import StartError


def _unprivileged_user() -> pwd.struct_passwd | None:
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def process_options() -> dict[str, Any]:
    """Arguments for `subprocess` that start a process as this account."""
    user = _unprivileged_user()
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}


def can_reach(path: Path) -> bool:
    return not _unprivileged_user() or all(
        folder.stat().st_mode & stat.S_IXOTH for folder in [path, *path.parents] if folder.exists()
    )


def own_folder(path: Path) -> Path:
    """Make a folder that only this account may enter, or check that the one at `path` is its own."""
    user = _unprivileged_user()
    path.mkdir(mode=0o700, exist_ok=True)
    found = path.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid not in {os.geteuid(), user.pw_uid if user else None}:
        raise StartError(f"{path} belongs to another user. Run as that user, or set MEMORYHUB_HOME.")
    if user:
        os.chown(path, user.pw_uid, user.pw_gid)
    return path


def seen_from_inside(folder: Path) -> Path:
    """A path to `folder` for a process that starts in it.

    `nobody` may not cross root's private folders, and they are not ours to open. Linux lets a process
    name its working directory without crossing them.
    """
    shortcut = Path("/proc/self/cwd")
    return shortcut if _unprivileged_user() and shortcut.exists() else folder
