"""The environment's proxy variables. Every address here is this test's own, on loopback."""

import asyncio
import os
import socket
import threading

import pytest

from memoryhub_client import AsyncHub, Hub
from memoryhub_client.proxies import proxy_for


@pytest.fixture(autouse=True)
def _no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("variable", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5"), ("all_proxy", "socks")]
)
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_hub_on_this_machine_is_called_directly(hub, hub_url, stand_in, monkeypatch, variable, scheme, host):
    monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{stand_in.server_port}")
    with Hub(hub_url.replace("127.0.0.1", host), hub.agent.token, space=hub.slug, retries=0, timeout=5) as agent:
        assert agent.lookup(["home"]).unknown == ["home"]
    assert stand_in.requests == []


def test_the_async_client_calls_it_directly_too(hub, hub_url, stand_in, monkeypatch):
    async def look_up(key):
        async with AsyncHub(hub_url, key, space=hub.slug, retries=0) as agent:
            return await agent.lookup(["home"])

    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{stand_in.server_port}")
    assert asyncio.run(look_up(hub.agent.token)).unknown == ["home"]


def test_another_hub_is_called_through_a_socks_proxy(monkeypatch):
    """The proxy answers for the hub itself, so the hub's name is never looked up."""
    asked_for = []

    def serve(listener):
        with listener.accept()[0] as connection:
            connection.recv(1024)
            connection.sendall(b"\x05\x00")
            asked_for.append(connection.recv(1024))
            connection.sendall(b"\x05\x00\x00\x01" + bytes(6))
            connection.recv(4096)
            connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n{"slug": "s1"}')

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{listener.getsockname()[1]}/")
        with Hub("http://hub.invalid", "key", space="s1", retries=0) as agent:
            threading.Thread(target=serve, args=[listener]).start()
            assert agent.call("GET", "") == {"slug": "s1"}
    assert b"hub.invalid" in asked_for[0]


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("http://hub.invalid", "http://proxy.invalid:3128"),
        ("http://hub.inside.invalid:8000", None),
        ("http://[::1]:8000", None),
        ("http://127.8.0.1", None),
        ("https://hub.invalid", None),
    ],
)
def test_which_addresses_the_variables_cover(monkeypatch, url, proxy):
    monkeypatch.setenv("HTTP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid")
    assert proxy_for(url) == proxy
