"""What a fuzz looks for: a crash, a hang, and a write that a refusal left behind."""

import os
import signal
import traceback
from collections import Counter
from contextlib import contextmanager

from django.db import connection

from memoryhub.core import sql
from memoryhub.core.errors import Refusal
from memoryhub.jobs.kinds import handlers
from memoryhub.jobs.runner import run_next
from memoryhub.operations import upkeep

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "0"))
"""With none, only a slice is run."""
SEED = int(os.environ.get("FUZZ_SEED", "0"))
PATIENCE = 60


class Hang(BaseException):
    """Not an Exception, which Django or a job's runner would catch."""


class Findings:
    """A run goes on after a failure, and keeps the first input of each kind."""

    def __init__(self):
        self.found, self.counts = {}, Counter()

    @contextmanager
    def trying(self, what, given=""):
        def give_up(*_):
            raise Hang

        earlier = signal.signal(signal.SIGALRM, give_up)
        signal.alarm(PATIENCE)
        try:
            yield
        except (Exception, BaseExceptionGroup, Hang) as error:  # noqa: BLE001
            trace = "".join(traceback.format_exception(error, limit=-6))
            kind = what, type(error), traceback.extract_tb(error.__traceback__)[-1].lineno
            self.found.setdefault(kind, f"{what}: {ascii(given)[:1000]}\n{trace[-3000:]}")
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, earlier)

    def work(self):
        """What was accepted must not trip a worker either. The runner would log that, and try again later."""

        def watched(job, progress):
            with self.trying(f"the job {job.kind}"):
                self.counts["jobs"] += 1
                try:
                    return handlers()[job.kind](job, progress)
                except Refusal:
                    pass
            return {}

        upkeep.every_two_seconds()
        while run_next(dict.fromkeys(handlers(), watched)):
            pass

    def conclude(self):
        print(dict(sorted(self.counts.items())))
        assert not self.found, "\n\n".join(self.found.values())


class Tables:
    """Each table's count of rows, and the sum of the transactions that wrote them, which any change moves."""

    def __init__(self):
        names = connection.introspection.table_names()
        each = (f"SELECT '{name}', count(*), sum(xmin::text::bigint) FROM {name}" for name in names)
        self._statement, self._seen_at, self._state = " UNION ALL ".join(each), None, set()

    def state(self):
        if (now := sql.rows("SELECT pg_current_snapshot()::text")) != self._seen_at:
            self._seen_at, self._state = now, set(sql.rows(self._statement))
        return self._state

    def changed_since(self, state):
        return {name for name, *_ in self.state() ^ state}
