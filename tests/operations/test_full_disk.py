"""A full disk is called that, wherever someone would look."""

import errno
import shutil
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test import Client

from memoryhub.core import sql
from memoryhub.jobs.runner import run_next
from tests.hub import problem
from tests.pages.test_settings import post


@pytest.fixture
def tables_cannot_grow(hub):
    """PostgreSQL's own error, as a server on another machine gives it."""
    hub.browser, _ = hub.person("admin"), hub.agent
    sql.execute("""
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$;
        CREATE TRIGGER no_room BEFORE INSERT ON ledger_memory EXECUTE FUNCTION no_room();
        CREATE TRIGGER no_room BEFORE INSERT ON accounts_apikey EXECUTE FUNCTION no_room();
    """)
    yield
    sql.execute("DROP FUNCTION no_room CASCADE")


def leave_free(monkeypatch, count):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=count))


@pytest.mark.usefixtures("tables_cannot_grow")
def test_an_agent_and_a_person_are_told(hub):
    assert "disk is full" in problem(hub.agent.send("POST", "/memories", {"text": "A fact"}), 503)
    assert "disk is full" in post(hub.browser, hub, "keys/", name="bot").text


def test_a_job_says_so(hub):
    def write_a_file(job, progress):
        raise OSError(errno.ENOSPC, "No space left on device")

    id = hub.operator.post("/scans")["id"]
    run_next({"scan": write_a_file})
    assert "disk is full" in hub.operator.get(f"//jobs/{id}")["error"]


def test_the_health_check_and_the_doctor_say_so_before_a_write_fails(hub, command, monkeypatch):
    leave_free(monkeypatch, 0)
    assert "disk is full" in problem(Client().get("/healthz"), 503)
    code, said = command("doctor", "--space", hub.slug)
    assert code == 1
    assert "is full" in said


@pytest.mark.parametrize(("free", "cause"), [(5 << 20, "disk is full"), (5 << 30, "database is not answering")])
def test_a_server_that_has_stopped_is_put_down_to_the_disk_only_if_that_has_no_room(hub, monkeypatch, free, cause):
    agent = hub.agent
    connection.close()
    with monkeypatch.context() as patch:
        leave_free(patch, free)
        patch.setitem(connection.settings_dict, "NAME", "missing")
        assert cause in problem(Client().get("/healthz"), 503)
        assert cause in problem(agent.send("GET", ""), 503)
