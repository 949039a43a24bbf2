import os
import time
from contextlib import ExitStack
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection

from memoryhub.accounts.actions import ensure_admin
from memoryhub.cli.base import QuickCommand, migrate, progress_bar, sign_in_url
from memoryhub.experiments import demo
from memoryhub.index.embedders import local
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.local import binaries, services
from memoryhub.local.errors import StartError
from memoryhub.local.postgres import Postgres
from memoryhub.local.services import Listener, listen
from memoryhub.local.supervisor import RESTART_PAUSE, Supervisor, supervising
from memoryhub.operations import schema
from memoryhub.operations.doctor import web_answers
from memoryhub.spaces.policy import DEFAULT_MODEL


class Command(QuickCommand):
    help = "Run PostgreSQL, Redis, the web server, a worker and beat until Ctrl-C, and print a sign-in link."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free one. Default: 8000.")
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: loopback.")
        parser.add_argument("--demo", action="store_true", help="Add the space `demo`, unless it is there.")
        parser.add_argument(
            "--update-servers",
            action="store_true",
            help="Look for later versions of the embedded servers now. Each release looks once by itself.",
        )

    def handle(self, *, port: int, host: str, **options: Any) -> None:
        home = settings.HOME
        with ExitStack() as stack:
            supervisor = stack.enter_context(supervising(home))
            listener = listen(host, port)
            stack.enter_context(listener.socket)
            home.address_file.write_text(listener.url)
            if not (os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL")):
                self._update_servers(again=options["update_servers"])
            postgres = None if os.environ.get("DATABASE_URL") else stack.enter_context(Postgres(home).in_use())
            stack.callback(supervisor.stop)  # Before PostgreSQL stops.
            if not os.environ.get("REDIS_URL"):
                supervisor.start(services.redis(home))
            migrate()
            if postgres:
                schema.update_pgvector()
            self._download_model(required=options["demo"])
            if options["demo"] and not demo.exists():
                with progress_bar("Running the demo's agent") as progress:
                    demo.create(progress)
            supervisor.start(services.web_on(listener))
            link = sign_in_url(ensure_admin())
            self._wait_for_web(supervisor, listener)
            # Only now, so that on a small machine they do not slow the start that someone is waiting for.
            supervisor.start(services.worker(settings.WORKERS_MODULE))
            supervisor.start(services.beat(settings.WORKERS_MODULE))
            self.stdout.write(f"memoryhub is running. Ctrl-C stops it. Data and logs are in {home.data}")
            self.stdout.write(f"Sign in with this one-time link:\n\n  {link}\n\n")
            self.stdout.flush()
            connection.close()
            while True:
                time.sleep(0.5)
                try:
                    if postgres:
                        postgres.ensure_running()
                    supervisor.revive()
                except StartError as error:  # As when a killed PostgreSQL's backends have yet to notice.
                    self.stderr.write(f"memoryhub: {home.explain(error)} Trying again.")
                    time.sleep(RESTART_PAUSE)

    def _update_servers(self, *, again: bool) -> None:
        try:
            binaries.update(settings.HOME, again=again)
        except StartError as error:
            self.stderr.write(f"memoryhub: {error}")

    def _download_model(self, *, required: bool) -> None:
        try:
            local.download(DEFAULT_MODEL)
        except ModelUnavailable as error:
            if required:
                raise StartError(f"{error} The demo needs it; check the network and try again.") from error
            self.stderr.write(f"memoryhub: {error} Search goes by keywords until a worker has fetched it.")

    def _wait_for_web(self, supervisor: Supervisor, listener: Listener) -> None:
        for _ in range(60):
            supervisor.check()
            if web_answers(listener.url, timeout=2):
                return
            time.sleep(0.2)
        raise StartError(f"The web server does not answer. See {settings.HOME.log('web')}.")
