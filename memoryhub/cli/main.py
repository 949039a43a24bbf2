"""The entry point of `memoryhub` and `manage.py`."""

import errno
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext

from django.core.management import execute_from_command_line

from memoryhub import __version__
from memoryhub.core.errors import Refusal
from memoryhub.local.errors import StartError
from memoryhub.local.home import Home
from memoryhub.local.postgres import Postgres

# `up` starts the database itself, once it knows that it can run.
_NO_DATABASE = {"up", "help", "version", "check", "diffsettings", "findstatic"}


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own.
        print(__version__)
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
    # Stopping must unwind, or the servers would be left running. A shell's background job starts with
    # SIGINT ignored, so that one is set too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        with _database(sys.argv[1:]):
            _run(sys.argv[1:])
    except Refusal as error:
        sys.exit(f"memoryhub: {error}")
    except StartError as error:
        sys.exit(f"memoryhub: {Home.from_environment().explain(error)}")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        sys.exit("memoryhub: The disk is full. Make room on it, and try again.")
    except KeyboardInterrupt:
        sys.exit(0 if sys.argv[1:2] == ["up"] else 130)


def _run(arguments: list[str]) -> None:
    from django.db import NotSupportedError, OperationalError, ProgrammingError, connections

    try:
        execute_from_command_line(["memoryhub", *arguments])
    except OperationalError as error:
        raise StartError(f"PostgreSQL cannot be used: {str(error).splitlines()[0]}") from error
    except (ProgrammingError, NotSupportedError) as error:
        if 'extension "' not in (cause := str(error).splitlines()[0]):
            raise
        mend = "Have its administrator run `CREATE EXTENSION vector; CREATE EXTENSION btree_gin` in this database."
        raise StartError(f"PostgreSQL cannot be used: {cause}. {mend}") from error
    finally:
        for connection in connections.all(initialized_only=True) if "memoryhub.settings" in sys.modules else []:
            connection.close()


def _database(arguments: list[str]) -> AbstractContextManager[object]:
    """Commands work whether or not the hub is up: the embedded server runs for as long as one needs it."""
    wanted = arguments and arguments[0] not in _NO_DATABASE and not {"-h", "--help", "--version"} & set(arguments)
    if wanted and not os.environ.get("DATABASE_URL"):
        return Postgres(Home.from_environment()).in_use()
    return nullcontext()


def _interrupt(number: int, frame: object) -> None:
    for other in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(other, lambda *_: None)  # A second Ctrl-C must not cut the clean-up short.
    raise KeyboardInterrupt
