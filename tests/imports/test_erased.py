"""An erasure reaches what imports kept of a person, and no import brings them back."""

import uuid
from datetime import datetime, timedelta
from importlib import import_module

import pytest
from django.utils import timezone

from memoryhub.core import sql
from memoryhub.erasure.models import ImportMention
from memoryhub.importers import writing
from tests.api.test_erasure import erase_scope
from tests.exports.spaces import exported
from tests.hub import CLIENT_VECTORS, Hub, fresh
from tests.imports.reading import database, stored, words
from tests.imports.test_systems import HISTORY_COLUMNS
from tests.traces import tables_with


@pytest.fixture
def kim():
    return f"{fresh('kqzm')}x".replace("-", "")


def table(kim, good=True):
    rows = [f"Zoë {kim} likes tea,{kim},2026-01-01"] * good + [f"Rows,{kim},ask {kim}", "Sings,lee,2026-01-02"]
    return "\n".join(["text,user_id,date", *rows])


@pytest.mark.parametrize(("times", "good"), [(2, True), (1, False)])
def test_no_report_keeps_her_bad_rows_or_the_files_name(hub, upload, kim, times, good):
    for _ in range(times):
        upload(table(kim, good), f"{kim}.csv")
    erase_scope(hub, kim)
    assert tables_with(kim) == set()


def test_an_upgrade_lets_an_erasure_reach_earlier_imports(hub, upload, bring, kim):
    upload(table(kim, good=False), f"{kim}.csv")
    bring(table(kim, good=False) + "\nHums,lee,", name=f"{kim}.csv")
    ImportMention.objects.all().delete()  # Release 0.1.0 kept none.
    sql.execute(import_module("memoryhub.erasure.migrations.0002_erased_names_and_import_mentions").EARLIER_IMPORTS)
    erase_scope(hub, kim)
    assert tables_with(kim) == set()


def test_a_report_that_has_no_row_of_hers_stays(hub, browser, upload, kim):
    other = upload("text,user_id,date\nSings,lee,2026-01-02\nRows,lee,soon\n", "lee.csv")
    upload(table(kim))
    erase_scope(hub, kim)
    assert "lee.csv" in words(browser, other)


@pytest.mark.parametrize("good", [True, False])
def test_a_later_import_does_not_make_her_name_again(hub, browser, upload, bring, kim, good):
    upload(table(kim, good), f"{kim}.csv")
    erase_scope(hub, kim)
    mended = table(kim, good) + f"\nSwims,{kim},\nPaints,lee,"
    assert "were left out" in words(browser, upload(mended, f"{kim}.csv"))
    assert bring(mended + "\nHums,lee,", name=f"{kim}.csv")["erased"] == 2 + good
    assert tables_with(kim) == set()
    assert [memory["text"] for memory in hub.admin.items("/memories", state="active")] == ["Sings", "Paints", "Hums"]


def test_a_row_that_is_dated_after_the_erasure_is_taken(hub, bring):
    hub.agent.write("Old", scope="kim")
    erase_scope(hub, "kim")
    bring(f"text,user_id,date\nBack,kim,{timezone.now().isoformat()}\nOlder,kim,2026-01-01\n")
    assert hub.agent.texts("back older", scope="kim") == ["Back"]


def test_an_import_that_is_running_does_not_make_her_name_again(hub, upload, kim, monkeypatch):
    chunks = writing._chunks

    def interrupted(parsed):
        for number, chunk in enumerate(chunks(parsed)):
            if number == 1 and stored(hub):
                erase_scope(hub, kim, under=True)
            yield chunk

    monkeypatch.setattr(writing, "CHUNK", 2)
    monkeypatch.setattr(writing, "_chunks", interrupted)
    upload(table(kim) + f"\nSwims,{kim},\nCoughs,{kim}.health,\nPaints,lee,", f"{kim}.csv")
    assert tables_with(kim) == set()
    assert [memory["text"] for memory in hub.admin.items("/memories", state="active")] == ["Sings", "Paints"]


def test_a_native_file_does_not_make_her_name_again(hub, bring, kim):
    origin = Hub(embedder=CLIENT_VECTORS)
    hers = origin.agent.write("Likes tea", scope=kim)
    origin.agent.serve([hers], 1, scope=kim)
    origin.agent.write("Stock more tea", derived_from=[hers["id"]])
    hub.agent.write("Another", scope=kim)
    erase_scope(hub, kim)
    assert bring(exported(origin))["erased"] == 1
    assert kim.encode() not in exported(hub)
    assert hub.agent.texts("tea") == ["Stock more tea"]


def history(messages, **added):
    """Mem0's database, with one memory that was added at noon and then deleted."""
    id, noon = str(uuid.uuid4()), datetime.fromisoformat("2026-01-01T12:00:00Z")
    more = [added.get("actor_id"), added.get("role")]
    changes = [
        ("1", id, None, "Has asthma", "ADD", noon.isoformat(), None, *more),
        ("2", id, "Has asthma", None, "DELETE", noon.isoformat(), "2026-01-02T00:00:00Z", *more),
    ]
    rows = [
        (f"agent_id=bot&user_id={owner}", "Hello", owner.title(), (noon + timedelta(seconds=seconds)).isoformat())
        for owner, seconds in messages
    ]
    columns = ["session_scope", "content", "name", "created_at"]
    return database("history", [*HISTORY_COLUMNS, "actor_id", "role"], changes, messages=(columns, rows))


@pytest.mark.parametrize(
    ("content", "scope"),
    [
        (history([("kim", 1), ("lee", 600)]), "kim"),
        (history([("kim", 600 + n) for n in range(10)]), "kim"),
        (history([("kim", 600), ("lee", 1)], actor_id="kim", role="user"), "kim"),
        (history([("kim", 600), ("lee", 1)], actor_id="Kim", role="user"), "kim"),
        (history([("kim", 1), ("lee", 2)]), "mem0-deleted"),
        (history([("lee", 1), *(("kim", 600 + n) for n in range(10))]), "mem0-deleted"),
        (history([("lee", 1)], role="user"), "mem0-deleted"),
    ],
    ids=["by time", "the only session", "by actor", "by speaker", "two at once", "messages gone", "word for word"],
)
def test_what_mem0_deleted_goes_to_its_owner_where_the_file_shows_one(hub, bring, content, scope):
    bring(content)
    assert stored(hub, "scope", "cause") == [(scope, "retracted")]
    erase_scope(hub, scope)
    bring(content)
    assert stored(hub, "state") == [("erased",)]
