"""Every row of a table is stored or reported, under the right owner and with the right columns."""

import json

import pytest

from tests.imports.reading import counts, stored, workbook

OWNED = [("ann", "Likes green tea"), ("ann", "Lives in York"), ("bob", "Has a dog")]
ANN, BOB = ["Likes green tea", "Lives in York"], ["Has a dog"]


def objects(texts):
    return [{"text": text} for text in texts]


def lines(*items):
    return "\n".join(map(json.dumps, items))


def table(header):
    return "\n".join([header, *map(",".join, OWNED)])


OWNERS = {
    "customer_id": table("customer_id,text"),
    "Client": table("Client,Note"),
    "a flattened object": table("metadata.user_id,text"),
    "a merged cell": workbook(["A2:A3"], Sheet=[["user", "text"], OWNED[0], [None, OWNED[1][1]], OWNED[2]]),
    "an object": [{"user": {"name": "Someone", "id": owner}, "text": text} for owner, text in OWNED],
    "in the metadata": [{"metadata": {"user_id": owner}, "text": text} for owner, text in OWNED],
    "before the list": lines(
        {"user_id": "ann", "memories": objects(ANN)}, {"user_id": "bob", "memories": objects(BOB)}
    ),
    "after the list": lines({"memories": objects(ANN), "user_id": "ann"}, {"memories": BOB, "user_id": "bob"}),
    "on top, and a row's own": {"user_id": "ann", "memories": [*objects(ANN), {"text": BOB[0], "user": "bob"}]},
    "groups in a list": [{"user_id": "ann", "facts": ANN}, {"user_id": "bob", "notes": objects(BOB)}],
    "a list of users": {"users": [{"id": "ann", "memories": objects(ANN)}, {"id": "bob", "memories": BOB}]},
    "users by name": {"users": {"ann": ANN, "bob": {"memories": objects(BOB)}}},
    "a service's answer": {"message": "ok", "data": {"items": [{"user_id": who, "text": text} for who, text in OWNED]}},
}


@pytest.mark.parametrize("form", OWNERS)
def test_rows_go_to_their_owner(hub, bring, form):
    report = bring(OWNERS[form])
    assert stored(hub, "scope", "text") == OWNED
    assert report["unowned"] == 0


@pytest.mark.parametrize(
    "content", [lines({"text": "A", "user_id": 17.0}, {"text": "B", "user_id": None}), "text,user_id\nA,17.0\nB,NaN\n"]
)
def test_an_id_that_was_saved_as_a_float_is_a_whole_number(hub, bring, content):
    assert bring(content)["unowned"] == 1
    assert stored(hub, "scope") == [("17",), ("",)]


def test_ids_that_a_spreadsheet_has_rounded_are_not_taken_for_one_owner(hub, bring):
    report = bring("text,user_id\nA,1.23457E+15\nB,1.23457E+15\n")
    assert "rounded" in report["errors"][0]["message"]
    assert stored(hub) == []


def test_lists_that_may_be_named_after_owners_are_asked_about(hub, bring):
    content = {"ann": ANN, "bob": objects(BOB)}
    assert "“ann”, “bob”" in bring(content)
    bring(content, "--column", "list=scope")
    assert stored(hub, "scope", "text") == OWNED


SHAPES = {
    "lines": "\n".join(ANN + BOB),
    "strings": ANN + BOB,
    "several lists": {"facts": objects(ANN[:1]), "hobbies": ANN[1:], "notes": objects(BOB)},
    "two records on a line": lines(*objects(ANN + BOB)).replace("\n", "", 1),
    "a column of one name": "\n".join(["Memories of March", "text", *ANN, *BOB]),
}


@pytest.mark.parametrize("form", SHAPES)
def test_no_row_is_dropped(hub, bring, form):
    assert counts(bring(SHAPES[form])) == (3, 3, 0, [])
    assert [text for (text,) in stored(hub, "text")] == ANN + BOB


@pytest.mark.parametrize("header", [[], ["text"]])
def test_lines_keep_their_commas_and_a_word_such_as_note_is_no_header(hub, bring, header):
    texts = ["Likes tea, not coffee", "Note", "Earns 1,200 a month, net", "Has a dog, Rex"]
    bring("\n".join(header + texts))
    assert [text for (text,) in stored(hub, "text")] == texts


def test_a_rows_own_list_is_not_taken_for_its_text(hub, bring):
    content = [{"insight": "Ann likes green tea", "evidence": ["She said so twice"]}]
    assert counts(bring(content)) == (1, 0, 0, [2])
    bring(content, "--column", "insight=text")
    assert stored(hub, "text", "metadata") == [("Ann likes green tea", {"evidence": ["She said so twice"]})]


def test_an_owner_with_no_memories_is_no_bad_row_and_a_memory_with_no_text_is(bring):
    users = [{"user_id": 1, "memories": []}, {"user_id": 2, "memories": ANN, "notes": [{"words": "Rows"}]}]
    assert counts(bring(json.dumps({"users": users}))) == (3, 2, 0, [1])


def test_a_sentence_beside_a_list_is_reported(bring):
    assert "“summary”" in bring([{"user": "ann", "summary": "Runs a bakery", "facts": ANN}])["notes"][0]


def test_owners_that_differ_only_in_case_are_reported(bring):
    assert "“ann” and “ANN”" in bring("text,user\nTea,ann\nYork,ANN\n")["notes"][0]


def test_a_list_that_holds_no_memories_is_reported(bring):
    assert "“errors”" in bring({"memories": ANN, "errors": [{"code": 7}]})["notes"][0]


TYPED = [
    ["Client", "Type", "What we learned"],
    ["ann", "preference", "Likes green tea"],
    ["user", "note", "Pays late"],
    ["bob", "complaint", "Waited three weeks"],
]


@pytest.mark.parametrize("title", [[], [["Note"]]])
@pytest.mark.parametrize("save", [lambda rows: "\n".join(map(",".join, rows)), lambda rows: workbook(Sheet=rows)])
def test_a_row_of_data_or_a_title_is_not_taken_for_the_header(hub, bring, save, title):
    assert "“What we learned”" in bring(save(title + TYPED))
    assert counts(bring(save(title + TYPED), "--column", "What we learned=text")) == (3, 3, 0, [])


@pytest.mark.parametrize("last", [",note,Shut on Sundays", "user,note,", "cy,note,Rows\nbob,x,"])
def test_a_short_or_late_row_is_not_taken_for_the_header(bring, last):
    assert "“What we learned”" in bring("\n".join([*map(",".join, TYPED), last]))


def test_rows_above_the_header_are_reported(hub, bring):
    report = bring("Exported,2026-03-01\nBy,Tom\ntext,colour\nLikes green tea,red\n")
    assert report["notes"] == ["The header is row 3. The 2 rows above it were left out."]
    assert stored(hub, "text") == [("Likes green tea",)]


RIVALS = "Client,Owner,Insight,Note\nann,tom,Likes tea,\n,tom,Shut on Sundays,\nbob,zoe,,Internal: rude\n"


def test_a_chosen_column_displaces_the_guessed_one(hub, bring):
    report = bring(RIVALS, "--column", "Client=scope", "--column", "Insight=text")
    assert counts(report) == (3, 2, 0, [4])
    assert stored(hub, "scope", "text") == [("ann", "Likes tea"), ("", "Shut on Sundays")]


def test_a_second_guess_does_not_stand_in_for_a_blank(hub, bring):
    report = bring(RIVALS.replace("Client", "user_id").replace("Insight", "text"))
    assert counts(report) == (3, 2, 0, [4])
    assert stored(hub, "scope") == [("ann",), ("",)]


def test_a_chosen_column_that_the_file_lacks_is_refused(hub, bring):
    assert "no column named “Clinet”" in bring(RIVALS, "--column", "Clinet=scope")
    assert stored(hub) == []


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("value", ["59", "8"]),
        ("time", ["morning", "09:30"]),
        ("kind", ["preference", "complaint"]),
        ("success", ["0.7", "0.2"]),
        ("trust", ["high", "low"]),
        ("user", ["true", "false"]),
        ("embedding", ["[1]", "[2]"]),
        ("task", ["17", "18"]),
    ],
)
def test_a_guessed_column_that_does_not_fit_goes_into_the_metadata(hub, bring, column, values):
    report = bring(f"note,{column}\nKettle,{values[0]}\nMug,{values[1]}\n")
    assert report["columns"] == {"note": "text", column: "metadata"}
    assert stored(hub, "text", "metadata") == [("Kettle", {column: values[0]}), ("Mug", {column: values[1]})]


def test_a_chosen_column_that_does_not_fit_fails_its_rows(bring):
    assert bring("text,When\nA,soon\nB,later\n", "--column", "When=observed_at")["failed"] == 2


def test_the_row_that_was_updated_last_holds_the_key(hub, bring):
    report = bring("text,key,created_at,updated_at\nYork,home,2025-01-01,2026-06-01\nLeeds,home,2025-06-01,\n")
    assert hub.agent.texts(key="home") == ["York"]
    assert report["replaced"] == 1


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Paní Dvořáková chce černý čaj"),
        ("cp1250", "Pani Wiśniewska woli herbatę z cytryną i mieszka w Łodzi"),
        ("cp1254", "Ayşe Hanım çayını şekersiz içiyor ve İstanbul'da yaşıyor"),
        ("cp1251", "Анна любит зелёный чай"),
    ],
)
def test_a_legacy_encoding_is_read_named_and_quoted(hub, bring, encoding, text):
    report = bring(f"text;user\r\nPlain;u0\r\n{text};u1\r\n".encode(encoding))
    assert stored(hub, "text") == [("Plain",), (text,)]
    assert report["encoding"] == encoding
    assert report["first_line_beyond_ascii"] == f"{text};u1"
