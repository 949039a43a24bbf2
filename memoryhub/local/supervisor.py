"""Keeps services running, and leaves none behind."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from memoryhub.local import processes
from memoryhub.local.errors import StartError
from memoryhub.local.home import Home
from memoryhub.local.locks import locked
from memoryhub.local.services import Service

RESTART_PAUSE = 3


class Supervisor:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._record = _record(home)
        self._running: dict[str, tuple[Service, psutil.Process]] = {}

    def start(self, service: Service) -> None:
        log = self.home.log(service.name)
        process = processes.spawn(service.command, log, **service.options)
        self._running[service.name] = service, process
        self._record.write_text(json.dumps([_identity(process) for _, process in self._running.values()]))
        processes.wait_until(service.ready, process, service.name, log)

    def check(self) -> None:
        """Raise if a service has exited."""
        for name in self._exited():
            raise processes.failure(name, self.home.log(name))

    def revive(self) -> None:
        for name in self._exited():
            print(f"{name} stopped, and is being restarted. See {self.home.log(name)}.", file=sys.stderr)
            for service, process in list(self._running.values()):
                if name in {service.name, service.restarts_with}:
                    processes.stop([process])
                    # So that a service which cannot start does not spin.
                    time.sleep(max(0, min(RESTART_PAUSE, process.create_time() + RESTART_PAUSE - time.time())))
                    self.start(service)

    def stop(self) -> None:
        running = [process for _, process in self._running.values()]
        redis = [process for service, process in self._running.values() if service.name == "redis"]
        # Redis goes last: a worker that has lost it spends its shutdown trying to reconnect.
        processes.stop([process for process in running if process not in redis])
        processes.stop(redis)
        self._running.clear()
        self._record.unlink(missing_ok=True)

    def _exited(self) -> list[str]:
        return [name for name, (_, process) in self._running.items() if not processes.alive(process)]


def running_services(home: Home) -> list[psutil.Process]:
    """The live processes that the home's latest supervisor started, even if that supervisor has been killed."""
    found = []
    with suppress(FileNotFoundError, ValueError):
        for identity in json.loads(_record(home).read_text()):
            with suppress(psutil.NoSuchProcess):
                if _identity(process := psutil.Process(identity[0])) == identity:
                    found.append(process)
    return list(filter(processes.alive, found))


def _record(home: Home) -> Path:
    return home.folder("run") / "services.json"


def _identity(process: psutil.Process) -> list[float]:
    """A pid can be reused, so a process is identified by its pid and its start time."""
    return [process.pid, process.create_time()]


def is_supervised(home: Home) -> bool:
    with locked(home.folder("run") / "up.lock", shared=True, wait=False) as free:
        return not free


@contextmanager
def supervising(home: Home) -> Iterator[Supervisor]:
    """Become the home's supervisor, or raise if it already has one."""
    with locked(home.folder("run") / "up.lock", wait=False) as held:
        if not held:
            address = f" at {home.address_file.read_text()}" if home.address_file.exists() else ""
            raise StartError(f"memoryhub is already running{address}. `memoryhub login` gives a sign-in link.")
        for orphan in reversed(running_services(home)):  # An earlier supervisor was killed, and left them running.
            processes.stop([orphan])
        supervisor = Supervisor(home)
        try:
            yield supervisor
        finally:
            supervisor.stop()
            with suppress(OSError):
                home.sockets().rmdir()
