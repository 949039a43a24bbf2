import json

import pytest

from memoryhub.exchange import writing
from memoryhub.spaces.models import Space
from tests.hub import CLIENT_VECTORS, Hub, fresh

TABLE = 'content,user_id,created_at,colour\n"Café, au lait",dana,2026-02-13,red\nIt\'s €5,lee,2026-03-04,\n'
MEMORIES = [
    ("Café, au lait", "dana", "2026-02-13T00:00:00Z", {"colour": "red"}),
    ("It's €5", "lee", "2026-03-04T00:00:00Z", {}),
]


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def bring(hub, command, tmp_path):
    """Import some content, and give the report, or the message that refused the file."""

    def run(content, *options, space=None):
        path = tmp_path / "my file.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        code, output = command("import", path, "--space", space or hub.slug, "--json", *options)
        report = json.loads(output) if output.startswith("{") else output
        assert code == (1 if isinstance(report, str) or report["errors"] else 0)
        return report

    return run


def stored(hub, *fields):
    return [tuple(memory[field] for field in fields) for memory in hub.admin.items("/memories")]


def counts(report):
    return report["read"], report["created"], report["duplicates"], [error["line"] for error in report["errors"]]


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
    "in a code fence": f"```csv\n{TABLE}```\n",
    "day first": with_dates("13/02/2026", "04/03/2026"),
    "month first": with_dates("2/13/26", "3/4/26"),
    "dates in words": with_dates("13 Feb 2026", "2026年3月4日"),
    "dates as numbers": with_dates("46066", "1772582400"),
    "dates with zones": with_dates("2026-02-13 09:00 GMT+9", "2026-03-03 19:00 EST"),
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


@pytest.mark.parametrize(
    ("content", "cause"), [("", "empty"), ("a,b\n1,2\n", "header"), (b"\xd0\xcf\x11\xe0...", "workbook")]
)
def test_a_file_that_cannot_be_read_is_refused_and_makes_no_space(bring, content, cause):
    assert cause in bring(content, space="never-made")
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
