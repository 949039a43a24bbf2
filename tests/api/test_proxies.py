"""The proxy variables. Every proxy here is on loopback, and `service.test` is a name for the stand-in."""

import os
import socket
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from memoryhub.core import outbound
from tests.api.test_openai_embedder import by_animal
from tests.hub import CLIENT_VECTORS, POISON, Hub
from tests.stand_in import StandIn


@pytest.fixture(autouse=True)
def _only_this_tests_proxies(monkeypatch, stand_in):
    stand_in.answer = by_animal
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *more: look_up("127.0.0.1", *more))
    outbound.client.cache_clear()  # As in a process that starts with these variables.
    yield
    outbound.client.cache_clear()


@pytest.fixture
def proxy():
    with StandIn() as server:
        server.answer, server.address = by_animal, f"127.0.0.1:{server.server_port}"
        yield server


class Socks5(StreamRequestHandler):
    """It notes the name that it is asked for, and then hands the connection to the stand-in."""

    rbufsize = 0

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        self.server.names.append(self.rfile.read(self.rfile.read(5)[4]).decode())
        self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        self.server.service.finish_request(self.request, self.client_address)


def embeds(stand_in, host):
    url = f"http://{host}:{stand_in.server_port}/v1"
    hub = Hub(embedder={"kind": "openai", "url": url, "model": "small", "api_key": "sk-secret"})
    hub.agent.write("a cat")
    return hub.agent.get("")["unembedded"] == 0


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]", "0.0.0.0", "ollama.localhost"])
@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http"), ("all_proxy", "socks5")])
def test_a_key_for_this_machine_never_goes_to_a_proxy(stand_in, proxy, monkeypatch, host, variable, scheme):
    monkeypatch.setenv(variable, f"{scheme}://{proxy.address}")
    assert embeds(stand_in, host)
    assert proxy.requests == []


def test_nor_does_a_delivery(stand_in, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{proxy.address}")
    stand_in.answer = lambda body: (200, {})
    hub = Hub(embedder=CLIENT_VECTORS, webhook={"url": stand_in.url, "secret": "a-secret-for-signing"})
    hub.agent.write(POISON), hub.work()
    assert len(stand_in.requests) == 1
    assert proxy.requests == []


def test_other_machines_are_reached_through_the_proxy_unless_no_proxy_names_them(stand_in, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    monkeypatch.setenv("NO_PROXY", ".inside.test")
    assert embeds(stand_in, "service.test")
    assert embeds(stand_in, "service.inside.test")
    assert [path for path, _, _ in proxy.requests] == [f"http://service.test:{stand_in.server_port}/v1/embeddings"]


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_a_socks_proxy_is_used(stand_in, monkeypatch, scheme):
    with ThreadingTCPServer(("127.0.0.1", 0), Socks5) as socks:
        socks.names, socks.service = [], stand_in
        threading.Thread(target=socks.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{socks.server_address[1]}")
        assert embeds(stand_in, "service.test")
    assert socks.names == ["service.test"]


def test_a_proxy_of_an_unknown_kind_is_an_outage_and_is_not_passed_by(stand_in, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks4://{proxy.address}")
    assert not embeds(stand_in, "service.test")
    assert stand_in.requests == []
