import runpy

import pytest
from django.test import Client

from memoryhub import settings as module
from memoryhub.local.errors import StartError

HOST = "memory.example.com"


@pytest.fixture
def behind(monkeypatch, settings):
    def configure(url):
        monkeypatch.setenv("MEMORYHUB_PUBLIC_URL", url)
        for name, value in runpy.run_path(module.__file__).items():
            if name.startswith(("SECURE_", "CSRF_", "SESSION_", "ALLOWED_", "PUBLIC_")):
                setattr(settings, name, value)

    return configure


def test_the_public_url_alone_satisfies_djangos_deployment_check(behind, command):
    assert "security.W008" in command("check", "--deploy", "--fail-level", "WARNING")[1]
    behind(f"https://{HOST}")
    assert command("check", "--deploy", "--fail-level", "WARNING") == (
        0,
        "System check identified no issues (0 silenced).\n",
    )


def test_pages_go_through_the_proxy_and_agents_beside_the_hub_need_not(hub, behind):
    behind(f"https://{HOST}/")
    direct = Client(headers={"Host": "127.0.0.1:8000"})
    assert direct.get("/sign-in/")["Location"] == f"https://{HOST}/sign-in/"
    assert direct.get("/healthz").status_code == 200
    assert direct.get("/api/v1/status", headers={"Authorization": f"Bearer {hub.agent.token}"}).status_code == 200
    page = Client().get("/sign-in/", headers={"Host": HOST, "X-Forwarded-Proto": "https"})
    assert (page.status_code, page.cookies["memoryhub_csrf"]["secure"]) == (200, True)
    assert page["Strict-Transport-Security"].startswith("max-age=31536000")


@pytest.mark.parametrize("url", [HOST, f"https://{HOST}/hub", "ftp://host"])
def test_an_address_that_cannot_work_is_refused(behind, url):
    with pytest.raises(StartError, match="should look like"):
        behind(url)
