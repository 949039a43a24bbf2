import signal
import socket

import httpx
import pytest
from django.conf import settings

from memoryhub.core import sql
from memoryhub.local.processes import alive
from memoryhub.operations.models import RequestCount
from tests.stack.installation import Installation, shares_the_running_hub


def refusal(result):
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    return line


@shares_the_running_hub
def test_a_second_up_gets_one_line(running):
    assert f"already running at {running.url}" in refusal(running.run("up", "--port", "0"))


def test_a_busy_port_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} is already in use" in refusal(Installation(tmp_path).run("up", "--port", port))


def test_a_failed_download_gets_one_line(tmp_path, stand_in, open_folder):
    failed = Installation(tmp_path).run(
        "up", "--port", "0", MEMORYHUB_CACHE=open_folder, MEMORYHUB_CONDA_CHANNEL=stand_in.url
    )
    assert "Could not download PostgreSQL" in refusal(failed)


@pytest.mark.slow
def test_a_hub_survives_its_supervisor_being_killed_and_ctrl_c_leaves_nothing(tmp_path):
    with Installation(tmp_path) as hub:
        assert hub.run("space", "add", "kept").returncode == 0, "commands work before the first `up`"
        _, orphans = hub.up().stop(signal.SIGKILL)
        with httpx.Client(follow_redirects=True, trust_env=False) as browser:
            assert browser.get(hub.up().link).url.path == "/s/kept/"
        assert hub.stop() == (0, [])
        assert orphans
        assert list(filter(alive, orphans)) == []


@pytest.mark.slow
def test_outside_servers_replace_the_embedded_ones(tmp_path, hub):
    RequestCount.objects.all().delete()
    outside = {"DATABASE_URL": settings.HOME.database_url(), "REDIS_URL": settings.HOME.redis_url()}
    with Installation(tmp_path, **outside).up() as installation, installation.api() as api:
        assert api.get(f"/spaces/{hub.slug}").json()["slug"] == hub.slug
        assert not {"postgres", "redis-server"} & {process.name() for process in installation.family()}
        assert installation.stop(signal.SIGTERM) == (0, [])
    counted, _ = RequestCount.objects.filter(route="/api/v1/spaces/<slug>").delete()
    RequestCount.objects.all().delete()
    assert counted, "a web process saves its counts as it stops"


@pytest.mark.slow
def test_a_role_that_may_not_create_the_extensions_gets_one_line(tmp_path):
    sql.execute("CREATE ROLE tenant LOGIN")
    sql.execute("CREATE DATABASE rented OWNER tenant")
    url = settings.HOME.database_url().replace("//memoryhub@", "//tenant@").replace("/postgres", "/rented")
    assert "run `CREATE EXTENSION vector" in refusal(Installation(tmp_path, DATABASE_URL=url).run("space", "list"))
