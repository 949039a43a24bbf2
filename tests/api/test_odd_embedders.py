"""Embedding services with limits, rate limits and faults. The stand-in words its errors as the real ones do."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from django.db.models import F
from django.utils import timezone

from memoryhub.index import embedders
from memoryhub.index.embedders import splitting
from memoryhub.index.models import Backlog, Reembedding
from memoryhub.index.passages import distinct_passages
from memoryhub.jobs.models import Job
from memoryhub.spaces.models import Space
from tests.api.test_openai_embedder import by_animal
from tests.hub import Hub
from tests.pages.test_pages import html
from tests.pages.test_settings import post

LIMIT = 700
LONG = "The cat " + "sleeps all day and " * 300
TOO_LONG = {
    "llama.cpp": (500, {"error": {"message": "input (902 tokens) is too large to process.", "type": "server_error"}}),
    "OpenAI": (400, {"error": {"message": "This model's maximum context length is 8192 tokens."}}),
    "a quota of tokens": (429, {"error": {"message": "Request too large for small on tokens per min (TPM)."}}),
    "Hugging Face's server": (413, {"message": "`inputs` must have less than 512 tokens. Given: 902"}),
    "a bare 500": (500, {}),
    "a bare 429": (429, {}),
    "a 429 with a wait": (429, {}, {"Retry-After": "20"}),
}
RATE_LIMITED = 429, {"error": {"message": "Rate limit reached for small.", "code": "rate_limit_exceeded"}}


@pytest.fixture
def hub(stand_in):
    splitting._failures.clear()
    stand_in.answer = by_animal
    return Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small", "api_key": "sk-secret"})


def limited(refusal):
    return lambda body: refusal if max(map(len, body["input"])) > LIMIT else by_animal(body)


def wider(body):
    return 200, {"data": [item | {"embedding": [*item["embedding"], 0]} for item in by_animal(body)[1]["data"]]}


def time_passes(hub, seconds=60):
    """Then a worker does what has come due."""
    passed = timedelta(seconds=seconds)
    embedders._down_until.clear()
    Space.objects.filter(slug=hub.slug).update(embedder_rests_until=F("embedder_rests_until") - passed)
    for work in (Backlog, Job, Reembedding):
        work.objects.filter(space=hub.space).update(due_at=F("due_at") - passed)
    hub.work()


def work_through(hub):
    hub.work()
    for _ in range(20):
        if hub.agent.get("")["unembedded"]:
            time_passes(hub)


def meowing(hub):
    return hub.agent.texts("meow", mode="vector", min_score=0.5)


@pytest.mark.parametrize("service", TOO_LONG)
def test_a_text_that_is_too_long_is_embedded_by_its_beginning(hub, stand_in, service):
    stand_in.answer = limited(TOO_LONG[service])
    hub.agent.write_all([{"text": text} for text in ("a dog", LONG, "a cow", "a hen")])
    work_through(hub)
    assert hub.agent.get("")["unembedded"] == 0
    assert meowing(hub) == [LONG]
    assert hub.agent.get("")["embedder_error"] is None


def test_a_long_write_or_query_costs_no_other_its_vector(hub, stand_in):
    stand_in.answer = limited(TOO_LONG["llama.cpp"])
    hub.agent.write(LONG), hub.agent.write("a cat")
    assert meowing(hub) == ["a cat"]
    assert hub.agent.post("/search", query=LONG[:2000])["by_vector"]


def test_a_change_of_embedder_gets_past_a_text_that_is_too_long(hub, stand_in):
    hub.agent.write(LONG), hub.agent.write("a dog")
    stand_in.answer = limited(TOO_LONG["llama.cpp"])
    hub.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": "tiny"}})
    work_through(hub)
    assert hub.agent.get("")["reembedding"] is None
    assert meowing(hub) == [LONG]


@pytest.mark.parametrize("outage", [(500, {}), (503, {}, {"Retry-After": "30"}), RATE_LIMITED])
def test_no_text_is_cut_because_of_a_long_outage(hub, stand_in, outage):
    stand_in.answer = lambda body: outage
    hub.agent.write_all([{"text": LONG}, {"text": f"{LONG} night"}])
    for _ in range(12):
        time_passes(hub)
    stand_in.answer, stand_in.requests = by_animal, []
    time_passes(hub)
    sent = {text for _, _, body in stand_in.requests for text in body["input"]}
    passages = {*distinct_passages(LONG).values(), *distinct_passages(f"{LONG} night").values()}
    assert sent - passages - {"Hello"} == {LONG, f"{LONG} night"}


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.parametrize("first_asker", ["a worker", "a search"])
def test_nobody_calls_a_service_before_the_time_that_it_named(hub, stand_in, first_asker, as_date):
    wait = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True) if as_date else "600"
    stand_in.answer = lambda body: (*RATE_LIMITED, {"Retry-After": wait})
    hub.agent.write_all([{"text": "a cat"}])
    hub.work() if first_asker == "a worker" else hub.agent.texts("cat")
    stand_in.answer = by_animal
    time_passes(hub, 500)
    hub.agent.write("a dog"), hub.job("/scans")
    assert hub.agent.texts("cat") == ["a cat"]
    assert len(stand_in.requests) == 1
    time_passes(hub, 101)
    assert hub.agent.get("")["unembedded"] == 0


def test_a_change_of_embedder_waits_as_long_as_it_is_asked_to(hub, stand_in):
    hub.agent.write("a cat")
    stand_in.answer = lambda body: (*RATE_LIMITED, {"Retry-After": "600"})
    hub.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": stand_in.url, "model": "tiny"}})
    hub.work()
    assert Reembedding.objects.get(space=hub.space).due_at > timezone.now() + timedelta(seconds=500)


@pytest.mark.parametrize("wait", ["soon", "-5", "nan", "1e400", ""])
def test_a_wait_that_makes_no_sense_stops_nothing_for_good(hub, stand_in, wait):
    stand_in.answer = lambda body: (503, {}, {"Retry-After": wait})
    assert hub.agent.write("a cat")["result"] == "created"
    stand_in.answer = by_animal
    time_passes(hub, 24 * 3600)
    assert hub.agent.get("")["unembedded"] == 0


@pytest.mark.parametrize("first_asker", ["a worker", "a search"])
def test_a_refused_key_shows_on_the_pages_until_it_is_mended(hub, stand_in, first_asker):
    admin = hub.person("admin")
    stand_in.answer = lambda body: (401, {"error": {"message": "Incorrect API key provided: sk-secret."}})
    hub.agent.write_all([{"text": "a cat"}])
    hub.work() if first_asker == "a worker" else hub.agent.texts("cat")
    for path in ("", "settings/"):
        assert "answered 401. It does not accept the API key." in html(admin, hub, path)
        assert "sk-secret" not in html(admin, hub, path)
    assert "answered 401" in hub.agent.get("")["embedder_error"]

    stand_in.answer = by_animal
    post(admin, hub, "embedder/", choice="openai", url=stand_in.url, model="small", api_key="sk-new")
    assert "answered 401" not in html(admin, hub, "")
    time_passes(hub)
    assert meowing(hub) == ["a cat"]


def test_another_size_shows_on_the_pages_and_saving_the_embedder_accepts_it(hub, stand_in, command):
    admin = hub.person("admin")
    hub.agent.write("a cat")
    stand_in.answer = wider
    hub.agent.write("a small cat"), hub.work()
    assert "It now answers with 3 dimensions, and its earlier vectors have 2." in html(admin, hub, "")
    assert "3 dimensions" in command("doctor", "--space", hub.slug)[1]
    assert hub.agent.get("")["unembedded"] == 1
    assert len(hub.agent.texts("cat")) == 2

    post(admin, hub, "embedder/", choice="openai", url=stand_in.url, model="small")
    time_passes(hub)
    assert sorted(meowing(hub)) == ["a cat", "a small cat"]
    assert "dimensions, and its earlier" not in html(admin, hub, "")


def test_another_size_does_no_harm_to_a_space_that_began_with_it(hub, stand_in):
    hub.agent.write("a cat")
    stand_in.answer = wider
    newer = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small", "api_key": "sk-secret"})
    newer.agent.write("a small cat")
    assert not hub.agent.post("/search", query="meow")["by_vector"]
    assert meowing(newer) == ["a small cat"]


@pytest.mark.parametrize("route", ["", "/", "/embeddings"])
def test_an_address_of_azures_keeps_its_version(stand_in, route):
    stand_in.answer = by_animal
    url = f"{stand_in.url}/deployments/small{route}?api-version=2024-10-21"
    Hub(embedder={"kind": "openai", "url": url, "model": "small", "api_key": "azure-key"}).agent.write("a cat")
    [(path, headers, _)] = stand_in.requests
    assert path == "/v1/deployments/small/embeddings?api-version=2024-10-21"
    assert headers["api-key"] == "azure-key"


@pytest.mark.parametrize("query", ["key=sk-secret", "api-version=1&key=sk-secret"])
def test_no_other_query_is_taken_since_everyone_can_read_the_address(hub, stand_in, query):
    embedder = {"kind": "openai", "url": f"{stand_in.url}?{query}", "model": "small"}
    assert hub.admin.send("PATCH", "", {"embedder": embedder}).status_code == 422
