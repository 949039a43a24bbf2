from types import SimpleNamespace

from django.test import Client

from memoryhub.accounts import rate_limits
from tests.hub import problem


def test_a_key_over_its_limit_is_told_how_long_to_wait(hub, settings, monkeypatch):
    settings.RATE_LIMIT, now = 3, 1000.0
    monkeypatch.setattr(rate_limits, "time", SimpleNamespace(monotonic=lambda: now))
    assert [hub.agent.send("GET", "").status_code for _ in range(3)] == [200] * 3
    refused = hub.agent.send("POST", "/memories", {"text": "Too soon"})
    assert problem(refused, 429) == "This key is over its limit of 3 requests a minute. Try again in 20 seconds."
    through_mem0 = Client().get("/v1/ping/", headers={"Authorization": f"Token {hub.agent.token}"})
    assert (refused["Retry-After"], through_mem0["Retry-After"]) == ("20", "20")
    assert hub.operator.items("/memories") == []  # Another key goes on, and the write was not made.
    now += 20
    assert [hub.agent.send("GET", "").status_code for _ in range(2)] == [200, 429]
    settings.RATE_LIMIT = 0
    hub.agent.get("")
