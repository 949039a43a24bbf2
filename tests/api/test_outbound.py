"""Promise 8. Each name that Python looks up and each address that it dials is noted, and only loopback is let by."""

import os
import re
import socket

import pytest

from memoryhub.index.embedders import local
from memoryhub.operations import upkeep
from tests.hub import CLIENT_VECTORS, POISON, Hub
from tests.judged import appoint, attempts, dataset, evaluator, experience
from tests.routes import STRANGER
from tests.stand_in import StandIn


@pytest.fixture
def dialled(monkeypatch):
    """The (host, port) of each. PostgreSQL and Redis are on sockets in the file system, which do not count."""
    noted = set()

    def watch(owner, name, address_in):
        real = getattr(owner, name)

        def watched(*arguments, **options):
            if isinstance(address := address_in(arguments), tuple):
                noted.add(address[:2])
                if address[0] != "127.0.0.1":
                    raise OSError("This test lets nothing leave the machine.")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    for name in ("connect", "connect_ex", "sendto"):
        watch(socket.socket, name, lambda arguments: arguments[-1])
    for name in ("getaddrinfo", "gethostbyname"):
        watch(socket, name, lambda arguments: arguments)
    return noted


def test_a_hub_as_it_comes_calls_nobody(dialled, command, tmp_path):
    local._load.cache_clear()
    hub, path = Hub(), tmp_path / "space.jsonl"
    memory = hub.agent.write("See https://shop.example/returns", source="https://shop.example")
    attempts(hub, 2, 2), hub.agent.write(POISON)
    found = hub.agent.post("/search", query="How are things sent back?", task_id="t")
    hub.agent.post("/outcomes", task_id="t", utility=1, execution="Said so"), hub.agent.post("/keywords", text="shop")
    upkeep.queue_due_jobs(hub.space), hub.job("/prunings"), dataset(hub)
    assert hub.person("admin").get(f"/s/{hub.slug}/").status_code == 200
    for arguments in (["export", "--output", path], ["import", path]):
        assert command(*arguments, "--space", hub.slug)[0] == 0
    assert f"space {hub.slug}" in command("doctor", "--space", hub.slug)[1]
    hub.admin.do("erase", memory)
    assert (found["by_vector"], dialled) == (True, set())
    # These two report from native code, or only once they download, so they are switched off.
    assert (os.environ["ORT_DISABLE_TELEMETRY"], os.environ["HF_HUB_DISABLE_TELEMETRY"]) == ("1", "1")


def test_it_calls_the_services_that_an_admin_has_set_and_not_where_they_redirect(dialled, stand_in):
    hub = Hub(
        embedder={"kind": "openai", "url": stand_in.url, "model": "redirecting"},
        webhook={"url": f"{stand_in.url}/hook", "secret": "a-secret-for-signing"},
    )
    appoint(hub, evaluator(hub, stand_in), "shadow")
    with StandIn() as elsewhere:
        stand_in.answer = lambda body: (307, {}, {"Location": elsewhere.url})
        experience(hub, "An answer"), hub.agent.write(POISON), hub.work()
    hub.admin.call("PATCH", "", {"policy": {"judge": None, "webhook": None}, "embedder": CLIENT_VECTORS}), hub.work()
    assert {path for path, _, _ in stand_in.requests} == {"/v1/embeddings", "/v1/chat/completions", "/v1/hook"}
    assert dialled == {("127.0.0.1", stand_in.server_port)}


def test_a_browser_is_told_to_load_nothing_from_elsewhere():
    assert "default-src 'self'" in STRANGER.get("/sign-in/")["Content-Security-Policy"].split("; ")
    routes = STRANGER.get("/api/v1/docs").text
    assert (re.findall(r"""(?:src|href)=["']?(?:\w+:)?//.*""", routes), '"validatorUrl": null' in routes) == ([], True)
