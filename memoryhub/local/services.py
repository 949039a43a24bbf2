"""The long-running processes of a hub, and the command line of each."""

import os
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from memoryhub.local import account, binaries
from memoryhub.local.home import Home

WEB_THREADS = 16


@dataclass(frozen=True)
class Service:
    name: str
    command: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    ready: Callable[[], bool] = lambda: True
    restarts_with: str | None = None


def redis(home: Home) -> Service:
    """Redis saves nothing to disk, since its messages only point workers to job rows in PostgreSQL."""
    folder = account.own_folder(home.sockets())
    path = str(folder / "redis.sock")

    def listening() -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(path) == 0

    command = [
        str(binaries.programs(home) / "redis-server"),
        "--port",
        "0",
        "--unixsocket",
        path,
        "--save",
        "",
    ]
    options = {"cwd": folder, "env": {"LC_ALL": "C"}, **account.process_options()}
    return Service("redis", command, options, listening)


def web(bind: str, **options: Any) -> Service:
    workers = os.environ.get("WEB_CONCURRENCY", "2")
    command = _python("gunicorn", "memoryhub.wsgi", "--bind", bind, "--workers", workers)
    command += ["--threads", str(WEB_THREADS), "--graceful-timeout", "3", "--no-control-socket"]
    if sys.platform == "darwin":
        # macOS's libraries cannot be used on both sides of a fork, so each web process loads the hub for itself.
        # Objective-C would still end one on suspicion, though gunicorn has no other thread when it forks.
        command = ["env", "OBJC_DISABLE_INITIALIZE_FORK_SAFETY=YES", *command]
    else:
        command += ["--preload"]  # Loading the hub once, before forking, saves memory.
    # Longer than clients and proxies keep an idle connection, or a request could be sent on one that is closing.
    command += ["--keep-alive", "75"]
    # The most that gunicorn allows. A filter by a long key, percent-encoded, is over its default.
    return Service("web", [*command, "--limit-request-line", "8190"], options)


def worker(workers_module: str) -> Service:
    # Threads share one copy of the embedder, and leave no child behind when the worker is killed.
    command = _python("celery", "--app", f"{workers_module}.app", "worker", "--pool", "threads")
    command += ["--concurrency", "15", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    # A Celery worker can stall after it reconnects, so it starts afresh when Redis does.
    return Service("worker", command, restarts_with="redis")


def beat(workers_module: str) -> Service:
    return Service("beat", _python("celery", "--app", f"{workers_module}.app", "beat"), restarts_with="redis")


def _python(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]
