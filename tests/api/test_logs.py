import io
import logging

import pytest
from celery import Celery
from django.conf import settings
from django.test import Client

from memoryhub.accounts.actions import create_sign_in_token, ensure_admin
from memoryhub.core import sql
from memoryhub.dashboard.views import signing_in
from memoryhub.index import actions as index
from memoryhub.jobs.kinds import handlers

PRIVATE = "Quillfeather"


@pytest.fixture
def log():
    """What the hub's own handler writes."""
    handler, written = logging.getLogger("gunicorn.error").handlers[0], io.StringIO()
    assert handler in logging.getLogger().handlers
    stream = handler.setStream(written)
    yield written.getvalue
    handler.setStream(stream)


def quote(*arguments, **options):
    raise ValueError(PRIVATE, arguments)


def break_a_constraint(*arguments):
    sql.execute("INSERT INTO spaces_scope (name) VALUES (%(text)s)", {"text": PRIVATE})


def break_a_cast(*arguments):
    sql.execute("SELECT %(text)s::int", {"text": PRIVATE})


@pytest.mark.parametrize(
    ("fault", "told"),
    [(quote, "\nValueError"), (break_a_constraint, "SQLSTATE 23502 spaces_scope"), (break_a_cast, "SQLSTATE 22P02")],
)
def test_a_failed_request_logs_where_and_what_kind_but_no_text(hub, log, monkeypatch, fault, told):
    monkeypatch.setattr(index, "add", fault)
    hub.agent.client.raise_request_exception = False
    response = hub.agent.send("POST", "/memories", {"text": PRIVATE})
    assert (response.status_code, told in log(), f"in {fault.__name__}" in log()) == (500, True, True)
    assert PRIVATE not in log() + response.text + settings.HOME.log("postgres").read_text()


def test_a_failed_job_or_task_logs_no_text(hub, log, monkeypatch):
    monkeypatch.setitem(handlers(), "scan", quote)
    job = hub.operator.post("/scans")["id"]
    hub.work()
    Celery(set_as_current=False).task(name="failing", shared=False)(quote).apply()
    assert (f"Job {job}" in log(), "Task failing" in log(), log().count("\nValueError")) == (True, True, 2)
    assert PRIVATE not in log() + str(hub.operator.get(f"//jobs/{job}"))


def test_links_keys_and_searches_are_cut_from_a_line(hub, log, monkeypatch):
    link = create_sign_in_token(ensure_admin())
    monkeypatch.setattr(signing_in, "redeem_sign_in_token", quote)
    Client(raise_request_exception=False).get(f"/sign-in/{link}")
    logging.getLogger("gunicorn.access").info('"GET %s HTTP/1.1" 200', f"/s/a/memories/?q={PRIVATE}")
    logging.getLogger("django.request").error("Service Unavailable: %s", f"/v2/entities/user/Ana {PRIVATE}/")
    logging.getLogger("gunicorn.error").warning("Invalid HTTP Header: %r", f"Authorization Bearer {hub.agent.token}")
    assert all(kept in log() for kept in ("/sign-in/...", "/s/a/memories/?... HTTP", hub.agent.token[:13]))
    assert not any(secret in log() for secret in (link, PRIVATE, hub.agent.token))
