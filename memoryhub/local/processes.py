"""Starting a process, waiting for it to be ready, and ending it with all that it started."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from memoryhub.local.errors import StartError

MAX_LOG_BYTES = 10 * 1024 * 1024


def spawn(command: Sequence[str | Path], log: Path, **options: Any) -> psutil.Popen:
    """Start a process in its own session, so that Ctrl-C reaches only the supervisor, which stops things in order."""
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        return psutil.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, **options
        )


def alive(process: psutil.Process) -> bool:
    if isinstance(process, psutil.Popen):
        return process.poll() is None
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(ready: Callable[[], bool], process: psutil.Process, name: str, log: Path) -> None:
    deadline = time.monotonic() + 120  # Crash recovery of a large database takes a while.
    while not ready():
        if not alive(process) or time.monotonic() > deadline:
            raise failure(name, log)
        time.sleep(0.03)


def failure(name: str, log: Path) -> StartError:
    lines = log.read_text(errors="replace").strip().splitlines() or ["no output"]
    return StartError(f"{name} did not start ({lines[-1].strip()}). See {log}.")


def stop(processes: Iterable[psutil.Process], how: int = signal.SIGTERM, *, grace: float = 5) -> None:
    """Signal each, and kill whatever is left of them and their descendants after `grace` seconds."""
    family: list[psutil.Process] = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family += [process, *process.children(recursive=True)]
            process.send_signal(how)
    for process in _survivors(family, grace):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _survivors(family, 5)


def _survivors(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    deadline = time.monotonic() + seconds
    while (processes := list(filter(alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.03)
    return processes
