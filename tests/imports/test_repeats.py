"""Rows that a space has had before: after an undo, and in a later file."""

import pytest

from memoryhub.importers import writing
from tests.imports.reading import counts, stored

MONDAY, TUESDAY = "key,text\nkettle,$59\n", "key,text\nkettle,$65\n"
WEDNESDAY = MONDAY + "mug,$8\n"


def active(hub, *fields):
    return [tuple(memory[field] for field in fields) for memory in hub.admin.items("/memories", state="active")]


@pytest.mark.parametrize("names", [["mon.csv", "tue.csv", "wed.csv"], ["prices.csv"] * 3])
def test_a_later_file_puts_a_price_back_and_its_undo_takes_that_back(hub, bring, names):
    for content, name in zip([MONDAY, TUESDAY, WEDNESDAY], names, strict=True):
        report = bring(content, name=name)
    assert hub.agent.texts(key="kettle") == ["$59"]
    assert report["replaced"] == 1
    hub.operator.undo(report)
    assert hub.agent.texts(key="kettle") == ["$65"]
    bring(WEDNESDAY, name=names[2])
    assert hub.agent.texts(key="kettle") == ["$59"]


@pytest.mark.parametrize(("content", "name"), [(MONDAY.replace(",", ";"), "copy.csv"), (WEDNESDAY, "mon.csv")])
def test_a_copy_or_a_mended_file_leaves_a_newer_value_and_says_so(hub, bring, content, name):
    bring(MONDAY, name="mon.csv")
    hub.agent.write("$65", key="kettle")
    assert "left their keys as they are (1)" in bring(content, name=name)["notes"][0]
    assert hub.agent.texts(key="kettle") == ["$65"]


def test_a_later_file_does_not_bring_back_what_a_person_replaced(hub, bring):
    bring(MONDAY, name="mon.csv")
    hub.operator.do("revise", hub.admin.items("/memories")[0], text="$60")
    bring(WEDNESDAY, name="wed.csv")
    assert hub.agent.texts(key="kettle") == ["$60"]


def test_a_history_that_has_grown_does_not_replay_its_earlier_rows(hub, bring):
    history = "key,text\nkettle,$59\nkettle,$65\n"
    bring(history)
    assert bring(history + "mug,$8\n")["replaced"] == 0
    assert stored(hub, "sightings") == [(1,)] * 3


def test_a_history_that_goes_back_ends_the_same_after_an_undo(hub, bring):
    history = "key,text\nkettle,$59\nkettle,$65\nkettle,$59\n"
    hub.operator.undo(bring(history))
    bring(history)
    assert hub.agent.texts(key="kettle") == ["$59"]


def test_corrected_columns_are_stored_as_the_dry_run_shows_them(hub, bring):
    content = "text,date,Seen,Labels\nLikes tea,2020-01-01,2026-02-13,drink\n"
    hub.operator.undo(bring(content))
    corrected = ["--column", "Seen=observed_at", "--column", "Labels=tags"]
    assert counts(bring(content, *corrected, "--dry-run")) == (1, 1, 0, [])
    assert counts(bring(content, *corrected)) == (1, 1, 0, [])
    assert active(hub, "observed_at", "tags", "metadata") == [
        ("2026-02-13T00:00:00Z", ["drink"], {"date": "2020-01-01"})
    ]
    assert counts(bring(content, *corrected)) == (1, 0, 1, [])


@pytest.mark.parametrize(
    ("content", "corrected"),
    [
        ("text,key,Seen\nYork,home,2026-06-01\nLeeds,home,2025-06-01\n", ["Seen=observed_at"]),
        ("text,expiry,Seen\nYork,2020-01-01,2026-06-01\n", ["Seen=observed_at", "expiry=metadata"]),
        ("text,answer,correct,Seen\nYork,Go,no,2026-06-01\n", ["Seen=observed_at", "correct=metadata"]),
    ],
)
def test_a_row_that_the_wrong_columns_had_retired_is_stored_anew(hub, bring, content, corrected):
    hub.operator.undo(bring(content))
    bring(content, *(f"--column={choice}" for choice in corrected))
    assert active(hub, "text", "observed_at") == [("York", "2026-06-01T00:00:00Z")]


def test_a_dry_run_counts_replacements_across_its_chunks(bring, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK", 1)
    content = "key,text\ndiet,Vegan\ndiet,Eats all\ndiet,No nuts\n"
    assert bring(content, "--dry-run")["replaced"] == 2
    assert bring(content)["replaced"] == 2
