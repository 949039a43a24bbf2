import json
from datetime import date
from io import BytesIO
from zipfile import ZipFile

import pytest

from memoryhub.importers import source, writing, zip_files
from memoryhub.importers.readers import json_rows
from memoryhub.spaces.models import Space
from tests.hub import POISON, fresh
from tests.imports.reading import counts, stored, workbook, zipped

TABLE = 'content,user_id,created_at,colour\n"Café, au lait",dana,2026-02-13,red\nIt\'s €5,lee,2026-03-04,\n'
MEMORIES = [
    ("Café, au lait", "dana", "2026-02-13T00:00:00Z", {"colour": "red"}),
    ("It's €5", "lee", "2026-03-04T00:00:00Z", {}),
]


def with_dates(first, second):
    return TABLE.replace("2026-02-13", first).replace("2026-03-04", second)


SAVED_AS = {
    "utf-8": TABLE,
    "a BOM and CRLF": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TABLE.encode("utf-16"),
    "utf-16 without a BOM": TABLE.encode("utf-16-le"),
    "windows-1252": TABLE.encode("cp1252"),
    "semicolons": "sep=;\n" + TABLE.replace(",", ";").replace("; au", ", au"),
    "tabs": TABLE.replace(",", "\t").replace("\t au", ", au"),
    "other header spellings": TABLE.replace("content,user_id,created_at", " CONTENT , User ID,createdAt"),
    "a title and empty rows": "Memory\n,,,\n" + TABLE.replace("red\n", "red\n\n,,,\n"),
    "a row of totals": TABLE + "Total,,,2\n",
    "in a code fence": f"```csv\n{TABLE}```\n",
    "day first": with_dates("13/02/2026", "04/03/2026"),
    "month first": with_dates("2/13/26", "3/4/26"),
    "dates in words": with_dates("13 Feb 2026", "2026年3月4日"),
    "dates as numbers": with_dates("46066", "1772582400"),
    "dates with zones": with_dates("2026-02-13 09:00 GMT+9", "2026-03-03 19:00 EST"),
    "xlsx": workbook(
        Notes=[["Read this first"]],
        Memories=[
            ["Our memories"],
            [],
            [None, "Content", "User ID", "Created at", "colour"],
            [None, "Café, au lait", "dana", date(2026, 2, 13), "red"],
            [],
            [None, "It's €5", "lee", "2026-03-04"],
        ],
        Hidden=[["text"], ["Not this"]],
    ),
    "json under a name": '// An export\n{"count": 2, "results": [{"text": "Café, au lait", "scope": "dana", '
    '"date": "2026-02-13", '
    '"colour": "red"}]}\n{"results": [{"text": "It\'s €5", "scope": "lee", "date": "2026-03-04"}], "next": null}',
    "jsonl": '{"memory": "Café, au lait", "scope": "dana", "date": "2026-02-13", "colour": "red"}\n\n'
    '{"text": "It\'s €5", "user_id": "lee", "observed_at": "2026-03-04T00:00:00Z", "metadata": null}',
    "json": json.dumps(
        [dict(zip(("text", "scope", "observed_at", "metadata"), row, strict=True)) for row in MEMORIES], indent=2
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(hub, bring, form):
    assert counts(bring(SAVED_AS[form])) == (2, 2, 0, [])
    assert stored(hub, "text", "scope", "observed_at", "metadata") == MEMORIES
    assert counts(bring(TABLE)) == (2, 0, 2, [])
    assert stored(hub, "sightings") == [(1,), (1,)]


@pytest.mark.parametrize("text", ["佐藤さんは猫が好き", "東京都"])
def test_shift_jis(hub, bring, text):
    bring(f"text\n{text}\n".encode("cp932"))
    assert stored(hub, "text") == [(text,)]


def test_an_ambiguous_date_is_an_error_until_the_order_is_given(hub, bring):
    [error] = bring("text,date\nA fact,01/02/2026\n")["errors"]
    assert (error["line"], "ambiguous" in error["message"], "--day-first" in error["message"]) == (2, True, True)
    bring("text,date\nA fact,01/02/2026\n", "--day-first")
    assert stored(hub, "observed_at") == [("2026-02-01T00:00:00Z",)]


def test_a_row_with_an_execution_is_an_experience(hub, bring):
    bring('question,answer,is_correct,tags\n2+2?,"Two and two\n  make 4",TRUE,"a, b"\n2+2?,5,False,\n')
    assert stored(hub, "kind", "execution", "cause", "tags") == [
        ("experience", "Two and two\n  make 4", None, ["a", "b"]),
        ("experience", "5", "rejected", []),
    ]


def test_bad_rows_of_a_table_are_reported_by_line(bring):
    report = bring('text,verdict,date\n"Two\nlines",,\nOdd,maybe,\n,true,\nA,b,c,d\nNo year,,March 4\nGood,,\n"Cut sho')
    assert counts(report) == (7, 2, 0, [4, 5, 6, 7, 9])
    assert report["errors"][0]["message"] == "verdict: 'maybe' is neither true nor false"


def test_bad_lines_of_jsonl_are_reported_and_the_rest_kept(bring):
    lines = ['{"text": "Très bien"}', "[1]", '{"text": "a\\u0000"}', '{"text": "x", "embedding": [1]}', '{"text": "é']
    assert counts(bring("\n".join(lines).encode()[:-1])) == (5, 1, 0, [2, 3, 4, 5])


def test_json_is_streamed_with_its_lines_and_keeps_what_came_before_a_cut(hub, bring, monkeypatch):
    monkeypatch.setattr(json_rows, "BLOCK", 16)
    items = [{"text": f"Fact {n} " + "é" * 40 * n, "items": [{"n": n}]} for n in range(4)]
    text = "[\n" + ",\n".join(map(json.dumps, [*items[:2], 7, *items[2:]]))
    assert counts(bring(text[:-9])) == (5, 3, 0, [4, 6])
    assert stored(hub, "text") == [(item["text"].strip(),) for item in items[:3]]


def test_a_person_can_say_what_columns_are_and_whose_the_rows_are(hub, bring):
    table = "Frage;Kunde;date\nWie spät?;dana;morgens\nWo?;;\n"
    assert "--column" in bring(table)
    chosen = ["--column", "Frage=text", "--column", "Kunde=scope", "--column", "date=metadata", "--scope", "all"]
    assert bring(table, *chosen)["columns"] == {"Frage": "text", "Kunde": "scope", "date": "metadata"}
    assert stored(hub, "text", "scope", "metadata") == [("Wie spät?", "dana", {"date": "morgens"}), ("Wo?", "all", {})]
    assert "'txet' is not a field" in bring(table, "--column", "Frage=txet")


def test_a_workbooks_cells_read_as_they_show_and_errors_name_the_sheet(hub, bring):
    first = [["question", "answer", "is_correct", "user_id"], ["0.1 + 0.2?", 0.1 + 0.2, True, 17, "aside"]]
    report = bring(workbook(First=first, Second=[["text", "date"], [], ["A fact", "soon"]]))
    assert report["errors"] == [{"line": 3, "message": "in sheet Second: date: 'soon' is not a date"}]
    assert stored(hub, "execution", "verdict", "scope", "metadata") == [("0.3", True, "17", {"column 5": "aside"})]


def test_what_is_too_large_is_refused_before_it_is_read(hub, bring, monkeypatch, tmp_path):
    with (huge := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(source.MAX_FILE + 1)
    assert "larger than 2 GiB" in bring(huge)
    monkeypatch.setattr(zip_files, "MAX_UNPACKED", 1 << 20)
    assert "unpacks to more than 1 MiB" in bring(zipped({"a.md": "- A fact\n" * 200_000}))
    assert "unpacks to more than 1 MiB" in bring(workbook(Sheet=[["text"]] + [[f"{n} " * 9000] for n in range(60)]))
    assert stored(hub) == []


def test_a_workbook_that_is_damaged_half_way_says_what_was_kept(hub, bring, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK", 1)
    with ZipFile(BytesIO(workbook(First=[["text"], ["Kept"]], Second=[["text"], ["Lost"]]))) as whole:
        parts = {name: whole.read(name) for name in whole.namelist()}
    parts["xl/worksheets/sheet2.xml"] = parts["xl/worksheets/sheet2.xml"].replace(b"</row>", b"<")
    assert "Rows imported before that: 1." in bring(zipped(parts))
    assert stored(hub, "text") == [("Kept",)]


REFUSED = {
    "empty": "",
    "header": "# An export\na,b\n1,2\n",
    "old workbook": b"\xd0\xcf\x11\xe0...",
    "cut short": workbook(Sheet=[["text"]])[:-40],
    "damaged workbook": zipped({"xl/workbook.xml": "<"}),
    "no Markdown": zipped({"a.csv": "text\nA fact"}),
    "as a database": b"SQLite format 3\x00" + b"x" * 200,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_and_makes_no_space(bring, cause):
    assert cause in bring(REFUSED[cause], space="never-made")
    assert not Space.objects.filter(slug="never-made").exists()


def test_a_second_import_brings_nothing_back(hub, bring):
    prices = "text,key\nTen,price\nTwelve,price\nTen,price\n"
    assert counts(bring(prices)) == (3, 2, 1, [])
    assert hub.agent.texts(key="price") == ["Ten"]
    hub.agent.write("Fifteen", key="price")
    assert counts(bring(prices)) == (3, 0, 3, [])
    assert hub.agent.texts(key="price") == ["Fifteen"]


def test_a_dry_run_predicts_the_import_and_an_import_is_undone_whole(hub, bring, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK", 2)
    content, slug = "text\nOne\nTwo\nThree\nOne\nFour\n", fresh("dry")
    assert counts(bring(content, "--dry-run", space=slug)) == (5, 4, 1, [])
    assert not Space.objects.filter(slug=slug).exists()
    report = bring(content)
    assert counts(report) == (5, 4, 1, [])
    assert len(hub.operator.undo(report)["changed"]) == 4


def test_an_undone_import_can_be_made_again_but_not_past_a_revocation(hub, bring):
    holder = hub.agent.write("Nine", key="price")
    content = f"text,key\nTen,price\nTwelve,price\nKept,\nRevoked,\n{POISON},\n"
    first = bring(content)
    hub.operator.do("revoke", hub.admin.items("/memories")[4])
    before = stored(hub, "text", "state")
    hub.operator.undo(first)
    assert hub.standing(holder) == "active"

    assert counts(bring(content, "--dry-run")) == (5, 3, 2, [])
    second = bring(content)
    assert (counts(second), second["restored"]) == ((5, 3, 2, []), 3)
    assert stored(hub, "text", "state") == before
    assert [state for _, state in before] == ["revoked", "revoked", "active", "active", "revoked", "quarantined"]
    assert (bring(content)["batch_id"], stored(hub, "text", "state")) == (None, before)

    hub.operator.undo(second)
    assert hub.agent.write("Kept")["result"] == "blocked"
    assert bring("text,colour\nKept,mended\n")["restored"] == 1
    assert hub.agent.texts("kept") == ["Kept"]


def test_a_blank_in_json_is_an_empty_cell(hub, bring):
    bring([{"text": "Tea", "scope": "", "user_id": "dana", "answer": " ", "key": float("nan")}])
    assert stored(hub, "scope", "kind", "key", "metadata") == [("dana", "fact", None, {})]
