"""The embedder's form loses nothing without asking, and the settings page refuses in plain words."""

import re

import pytest

from tests.api.test_openai_embedder import by_animal
from tests.hub import CLIENT_VECTORS, Hub
from tests.pages.test_settings import post


@pytest.fixture
def hub(stand_in):
    stand_in.answer = by_animal
    return Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small", "api_key": "sk-first"})


def save(hub, **form):
    return post(hub.person("admin"), hub, "embedder/", **form)


def last_call(hub, stand_in):
    hub.agent.write("a cat")
    path, headers, _ = stand_in.requests[-1]
    return path, headers["Authorization"]


def test_another_url_asks_for_the_key_again_and_changes_nothing_until_then(hub, stand_in):
    refused = save(hub, choice="openai", url=f"{stand_in.url}/other", model="small", api_key="")
    assert refused.status_code == 422
    assert "Enter a key for this one" in refused.text
    assert last_call(hub, stand_in) == ("/v1/embeddings", "Bearer sk-first")


@pytest.mark.parametrize(
    ("path", "form", "sent"),
    [
        ("", {"model": "large"}, "Bearer sk-first"),
        ("", {"no_key": "on"}, None),
        ("/other", {"api_key": "sk-second"}, "Bearer sk-second"),
        ("/other", {"no_key": "on"}, None),
    ],
)
def test_a_key_is_kept_replaced_or_removed_as_the_form_says(hub, stand_in, path, form, sent):
    save(hub, **{"choice": "openai", "url": stand_in.url + path, "model": "small", "api_key": ""} | form)
    assert last_call(hub, stand_in) == (f"/v1{path}/embeddings", sent)


def test_nor_does_a_key_follow_to_another_url_through_the_api(hub, stand_in):
    hub.admin.call("PATCH", "", {"embedder": {"kind": "openai", "url": f"{stand_in.url}/other", "model": "small"}})
    assert last_call(hub, stand_in) == ("/v1/other/embeddings", None)


@pytest.mark.parametrize("form", [{"choice": "client", "dimensions": "4"}, {"choice": "english"}])
def test_agents_vectors_are_deleted_only_once_that_is_confirmed(form):
    hub = Hub(embedder=CLIENT_VECTORS)
    hub.agent.write("a cat", embedding=[1, 0, 0])
    assert save(hub, choice="client", dimensions="3").status_code == 200
    assert "deletes every stored vector" in save(hub, **form).text
    hub.work()
    assert hub.agent.texts(embedding=[1, 0, 0]) == ["a cat"]
    save(hub, **form, drop_vectors="on")
    assert hub.admin.get("")["embedder"] != CLIENT_VECTORS


def test_a_space_without_vectors_is_not_asked():
    hub = Hub(embedder=CLIENT_VECTORS)
    save(hub, choice="client", dimensions="4")
    assert hub.admin.get("")["embedder"]["dimensions"] == 4


SERVICE = {"choice": "openai", "url": "http://127.0.0.1/v1", "model": "small", "api_key": "sk-second"}


@pytest.mark.parametrize(
    ("path", "form", "words"),
    [
        ("embedder/", {}, "Choose an embedder"),
        ("embedder/", {"choice": "local", "local_model": "no owner"}, "named as on Hugging Face"),
        ("embedder/", {"choice": "client", "dimensions": "5000"}, "from 1 to 4,096"),
        ("embedder/", SERVICE | {"api_key": "sk with spaces"}, "The API key"),
        ("embedder/", SERVICE | {"model": ""}, "service's model"),
        ("embedder/", SERVICE | {"url": ""}, "The URL is required"),
        ("embedder/", SERVICE | {"url": "localhost:11434"}, "http or https"),
        ("embedder/", SERVICE | {"url": "http://127.0.0.1:port/v1"}, "The URL cannot be read"),
        ("policy/", {"min_support": "2"}, "share of support"),
        ("policy/", {"challenger_sightings": "0"}, "a rival version needs"),
        ("policy/", {"retention_days": "-1"}, "days to keep"),
        ("webhook/", {"url": "http://127.0.0.1/hook", "secret": "short"}, "16 or more"),
        ("webhook/", {"url": "http://127.0.0.1/hook"}, "16 or more"),
    ],
)
def test_a_mistake_is_explained_without_a_pattern_or_a_fields_name(hub, path, form, words):
    refused = post(hub.person("admin"), hub, path, **form)
    assert refused.status_code == 422
    assert words in refused.text
    assert not re.search(r"\^|\w_\w|--|^[\w.]+:", refused.text)
