"""The embedded PostgreSQL. Whichever command needs it first starts it, and the last to leave stops it."""

import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from memoryhub.local import account, binaries, processes
from memoryhub.local.home import Home
from memoryhub.local.locks import locked
from memoryhub.local.supervisor import running_services

SETTINGS = {
    "listen_addresses": "",
    "port": "5432",  # Only names the socket, but PGPORT would change it.
    "max_connections": "600",  # A web process takes up to 17, so the default would run out at five of them.
    "shared_buffers": "512MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "256MB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
    "jit": "off",
    # A failed statement, and its error, would put memory text into the log. The hub logs the error's code.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


class Postgres:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.data = home.data / "postgres"
        self.log = home.log("postgres")
        self._child: psutil.Process | None = None

    @contextmanager
    def in_use(self) -> Iterator["Postgres"]:
        users = self.home.folder("run") / "postgres-users.lock"
        try:
            with locked(users, shared=True):
                self.ensure_running()
                yield self
        finally:
            with locked(users, wait=False) as last:
                if last and not running_services(self.home):  # A killed supervisor's services may still need it.
                    self._stop()

    def ensure_running(self) -> None:
        with locked(self.home.folder("run") / "postgres-start.lock"):
            sockets = account.own_folder(self.home.sockets())
            process = self._process()
            if process is None:
                if not self.data.exists():
                    self._create()
                processes.stop(self._orphaned_backends(), signal.SIGQUIT)
                settings = SETTINGS | {"unix_socket_directories": str(sockets)}
                options = [f"--{name}={value}" for name, value in settings.items()]
                process = self._child = self._spawn("postgres", self.data, options)
            processes.wait_until(lambda: self._ready(process), process, "PostgreSQL", self.log)

    def _spawn(self, program: str, data: Path, options: list[str]) -> psutil.Popen:
        command: list[str | Path] = [binaries.programs(self.home) / program, "-D", account.seen_from_inside(data)]
        environment = {"PATH": os.defpath, "LC_ALL": "C"}
        return processes.spawn([*command, *options], self.log, cwd=data, env=environment, **account.process_options())

    def _create(self) -> None:
        # Built aside and renamed, so that an interrupted first run leaves no half-made database.
        draft = self.data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        # The built-in locale folds the case of non-ASCII letters on every machine. Trust is safe, since
        # the only way in is a socket in a private folder.
        options = ["--locale-provider=builtin", "--builtin-locale=C.UTF-8", "--locale=C", "--encoding=UTF8"]
        initdb = self._spawn("initdb", account.own_folder(draft), [*options, "-U", "memoryhub", "-A", "trust"])
        try:
            if initdb.wait():
                raise processes.failure("PostgreSQL", self.log)
        finally:
            processes.stop([initdb])
        draft.rename(self.data)

    def _pid_file(self) -> list[str]:
        try:
            return (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    def _ready(self, process: psutil.Process) -> bool:
        lines = self._pid_file()  # The first is the pid, and the eighth the status.
        return len(lines) >= 8 and lines[0] == str(process.pid) and lines[7].strip() == "ready"

    def _process(self) -> psutil.Process | None:
        """The running server, whoever started it."""
        if self._child and processes.alive(self._child):
            return self._child
        with suppress(psutil.Error, IndexError, ValueError):
            process = psutil.Process(int(self._pid_file()[0]))
            # After a reboot, the pid may be another program's.
            if f"--unix_socket_directories={self.home.sockets()}" in process.cmdline():
                return process
        return None

    def _orphaned_backends(self) -> list[psutil.Process]:
        """A killed server leaves these, and a busy one would block a new server until its statement ended."""
        if not (lines := self._pid_file()):
            return []
        mark = {"name": "postgres", "cwd": str(self.data)}
        ours = [process for process in psutil.process_iter(list(mark)) if process.info == mark]
        return [] if any(str(process.pid) == lines[0] for process in ours) else ours  # Someone started it by hand.

    def _stop(self) -> None:
        if process := self._process():
            processes.stop([process], signal.SIGINT, grace=60)  # PostgreSQL's "fast" shutdown
        with suppress(OSError):
            self.home.sockets().rmdir()
