"""Each check, by breaking what it checks."""

import os
import shutil
from contextlib import contextmanager
from datetime import timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest
from django.db import connection, transaction
from django.utils import timezone

from memoryhub.core import sql
from memoryhub.index import hnsw_indexes
from memoryhub.jobs import actions as jobs
from memoryhub.jobs.models import Heartbeat, Job
from memoryhub.local.home import Home
from memoryhub.local.locks import locked
from memoryhub.operations.invariants import INVARIANTS
from memoryhub.review.models import Detector
from tests.hub import CLIENT_VECTORS, Hub
from tests.operations.adapters import add_adapter
from tests.stand_in import StandIn


@pytest.fixture(autouse=True)
def _healthy_processes():
    jobs.record_heartbeat("worker")
    jobs.record_heartbeat("beat")
    yield
    Heartbeat.objects.all().delete()


@pytest.fixture(scope="module")
def hub():
    hub = Hub(embedder=CLIENT_VECTORS)
    names = ("old", "holder", "root", "erased")
    written = {
        name: hub.agent.write(f"The {name}", key=key, embedding=[1, 2, 3])
        for name, key in zip(names, "kkab", strict=True)
    }
    written["child"] = hub.agent.write("The child", derived_from=[written["root"]["id"]])
    hub.operator.do("revoke", written["root"], cascade=True)
    hub.admin.do("erase", written["erased"])
    hub.ids = {name: memory["id"] for name, memory in written.items()}
    hub.ids["scope"] = hub.space.scope_set.get().pk
    return hub


@pytest.fixture
def check(command, hub):
    return lambda: command("doctor", "--space", hub.slug)


@contextmanager
def tampered(statement, **ids):
    """Past the database's guards, and only for the while."""
    with transaction.atomic():
        sql.execute("SET LOCAL session_replication_role = replica")
        sql.execute(statement.format(**ids))
        sql.execute("SET LOCAL session_replication_role = origin")
        yield
        transaction.set_rollback(True)


ACTIVATE = "UPDATE ledger_memory SET state = 'active', cause = NULL, superseded_by_id = NULL"
PASSAGE = """
    INSERT INTO index_passage (memory_id, start, "end", scope_id, active, vector, generation)
    VALUES ('{of}', 0, 3, {{scope}}, {active}, '[1, 0, 0]', 0)
"""
BREAKS = [
    ("last event", "holder", "UPDATE ledger_memory SET state = 'pending' WHERE id = '{holder}'"),
    ("gap in their events", "old", "DELETE FROM ledger_event WHERE memory_id = '{old}' AND before IS NULL"),
    ("same key", "old", f"DROP INDEX one_holder_of_a_key; {ACTIVATE} WHERE id = '{{old}}'"),
    ("under embargo", "child", ACTIVATE + " WHERE id = '{child}'"),
    ("end of an embargo", "child", "DELETE FROM ledger_embargo WHERE memory_id = '{child}'"),
    ("still in the index", "erased", "UPDATE index_entry SET memory_id = '{erased}' WHERE memory_id = '{old}'"),
    ("still in the index", "erased", "UPDATE index_embedding SET memory_id = '{erased}' WHERE memory_id = '{old}'"),
    ("index entry", "old", "UPDATE index_entry SET active = true WHERE memory_id = '{old}'"),
    ("index entry", "holder", "DELETE FROM index_entry WHERE memory_id = '{holder}'"),
    ("whose vector", "old", "UPDATE index_embedding SET active = true WHERE memory_id = '{old}'"),
    ("whose vector", "holder", "UPDATE index_embedding SET active = false WHERE memory_id = '{holder}'"),
    ("still in the index", "erased", PASSAGE.format(of="{erased}", active=False)),
    ("whose passages", "old", PASSAGE.format(of="{old}", active=True)),
    ("count of passages", "scope", "UPDATE index_corpus SET passages = 7 WHERE scope_id = {scope}"),
    ("count of entries", "scope", "UPDATE index_corpus SET entries = 7 WHERE scope_id = {scope}"),
    ("counts of terms", "scope", "DELETE FROM index_termcount WHERE scope_id = {scope}"),
]


def test_a_sound_hub_passes(check, hub):
    code, said = check()
    assert (code, "BROKEN" in said, f"ok       space {hub.slug}" in said) == (0, False, True)


def test_every_invariant_is_broken_below():
    assert [own.description for own in INVARIANTS if not any(words in own.description for words, *_ in BREAKS)] == []


@pytest.mark.parametrize(("words", "culprit", "statement"), BREAKS)
def test_a_broken_invariant_is_named_with_its_mend(check, command, hub, words, culprit, statement):
    with tampered(statement, **hub.ids):
        code, said = check()
        lines = said.splitlines()
        [(fault, mend)] = [pair for pair in pairwise(lines) if words in pair[0] and pair[0].startswith("BROKEN")]
        assert (code, str(hub.ids[culprit]) in fault, "Mend: " in mend) == (1, True, True)
        if "reindex" in mend:
            command(*mend.split("`")[1].split()[1:])
            assert check()[0] == 0
            assert hub.agent.texts("holder", log=False) == hub.agent.texts(embedding=[1, 2, 3]) == ["The holder"]


@pytest.mark.parametrize(
    ("statement", "code", "words"),
    [
        ("ALTER TABLE ledger_event DISABLE TRIGGER events_stay", 1, "ENABLE TRIGGER events_stay"),
        ("ALTER TABLE ledger_event ENABLE REPLICA TRIGGER events_stay", 1, "ENABLE TRIGGER events_stay"),
        ("DROP TRIGGER erasure_is_final ON ledger_memory", 1, "erasure_is_final is missing"),
        ("UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'", 1, "0.7.4 is too old"),
        ("UPDATE pg_extension SET extversion = '0.8.3' WHERE extname = 'vector'", 0, "lacks the fixes"),
        ("UPDATE pg_extension SET extversion = '0.8.10' WHERE extname = 'vector'", 0, "ok       pgvector"),
        ("DELETE FROM django_migrations WHERE app = 'operations'", 0, "Run `memoryhub migrate`"),
        ("INSERT INTO django_migrations VALUES (-1, 'ledger', '9999_later', now())", 1, "A later version"),
        ("UPDATE index_corpus SET graph_dimensions = 3 WHERE scope_id = {scope}", 0, "lost their graph"),
    ],
)
def test_the_database_is_checked(check, hub, statement, code, words):
    with tampered(statement, **hub.ids):
        found, said = check()
    assert (found, words in said) == (code, True), said


def test_a_graph_that_is_there_is_no_warning(check, hub, monkeypatch):
    monkeypatch.setattr(hnsw_indexes, "MIN_ENTRIES", 1)
    with transaction.atomic():
        assert (hnsw_indexes.build_hnsw_indexes(hub.space), "lost their graph" in check()[1]) == (1, False)
        transaction.set_rollback(True)


def test_a_database_that_cannot_be_used_is_broken(check, monkeypatch):
    connection.close()
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict, "NAME", "missing")
        code, said = check()
    assert (code, "correct DATABASE_URL" in said) == (1, True)


def test_a_process_that_is_down_is_broken_unless_the_hub_is_stopped_or_starting(check, settings, tmp_path, hub_url):
    home = settings.HOME = Home(tmp_path, settings.HOME.cache)
    home.address_file.write_text(hub_url)
    Heartbeat.objects.filter(service="beat").update(at=timezone.now() - timedelta(minutes=1))
    code, said = check()
    assert (code, "The hub is not running" in said) == (0, True)
    with locked(home.folder("run") / "up.lock"), StandIn() as not_a_hub:
        code, said = check()
        assert (code, "warning  processes: No beat" in said, "web server" in said) == (0, True, False)
        home.address_file.write_text(not_a_hub.url)
        os.utime(home.address_file, (0, 0))
        settings.REDIS_URL = home.redis_url()
        code, said = check()
    broken = [line.split(": ")[1].split()[:2] for line in said.splitlines() if line.startswith("BROKEN")]
    assert (code, broken) == (1, [["Redis", "does"], ["The", "web"], ["No", "beat"]])


def test_what_holds_up_no_agent_is_a_warning(command, stand_in, monkeypatch):
    hub = Hub(embedder={"kind": "openai", "url": stand_in.url, "model": "small"})
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5 << 20))
    with transaction.atomic():
        Job.objects.filter(pk=hub.operator.post("/scans")["id"]).update(status="failed", finished_at=timezone.now())
        Detector.objects.create(space=hub.space, signal="burst", failed_at=timezone.now())
        add_adapter(hub)
        code, said = command("doctor", "--space", hub.slug)
        transaction.set_rollback(True)
    expected = ["Only 5 MiB", "keywords alone", "failed in the last day: 1", "burst detector", "weights of an adapter"]
    assert (code, [words for words in expected if words not in said]) == (0, [])
