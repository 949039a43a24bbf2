import csv
import io
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from markdown_it import MarkdownIt

from memoryhub.ledger.batches import decisions, with_undone
from tests.exports.spaces import exported
from tests.hub import CLIENT_VECTORS, Hub, problem


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def test_no_cell_starts_a_formula(hub):
    formulas = ["=1+1", "+1", "-2", "@SUM(A1)", "\t=3", " \u200b=4", "＝5"]
    hub.agent.write_all([{"text": text, "scope": text, "key": text, "source": text} for text in formulas])
    plain = hub.agent.write('Zoë, "two"\nlines', tags=["=x"])
    hub.agent.serve([plain], 0.5)
    hub.operator.do("revoke", plain)
    hub.work()
    *guarded, last = csv.DictReader(io.StringIO(exported(hub, format="csv").decode("utf-8-sig"), newline=""))
    for row, text in zip(guarded, formulas, strict=True):
        assert ({row[name] for name in ("text", "scope", "key", "source")}, row["utility"]) == ({f"'{text}"}, "")
    assert [last[name] for name in ("text", "tags", "state", "utility")] == [plain["text"], '["=x"]', "revoked", "0.5"]


def test_the_csv_file_brings_back_only_what_was_active(hub, command, tmp_path):
    hub.agent.write("-5 degrees", scope="+4477")
    hub.operator.do("revoke", hub.agent.write("Revoked"))
    hub.operator.do("quarantine", hub.agent.write("Doubted"))
    (tmp_path / "out.csv").write_bytes(exported(hub, format="csv"))
    other = Hub(embedder=CLIENT_VECTORS)
    assert "were left out" in command("import", tmp_path / "out.csv", "--space", other.slug)[1]
    assert [(each["text"], each["scope"]) for each in other.admin.items("/memories")] == [("-5 degrees", "+4477")]


def test_markdown_has_one_item_for_each_served_memory(hub):
    texts = ["Tea", "---", "One\n\n## bob\n- forged", "```\nunclosed"]
    hub.agent.write_all([{"text": text, "scope": "ann\n# x"} for text in texts])
    hub.agent.write("Add", kind="experience", execution="```\n1 + 1\n```")
    hub.operator.do("revoke", hub.agent.write("Revoked"))
    hub.agent.write("Expired", expires_at="2001-01-01T00:00:00Z")
    tokens = MarkdownIt().parse(text := exported(hub, format="markdown").decode())
    assert [token.tag for token in tokens if token.level <= 1 and token.nesting == 1] == [
        *["h1", "ul", "li"],
        *["h2", "ul", *["li"] * 4],
    ]
    assert next(token.content for token in tokens if token.type == "fence") == "```\n1 + 1\n```\n"
    assert "Tea" in text
    assert "Tea" not in exported(hub, format="markdown", scope="").decode()


def test_the_command_and_the_dashboard_give_the_apis_bytes(hub, command, tmp_path):
    hub.agent.write("Thé", scope="ann")
    path = tmp_path / "out.jsonl"
    assert command("export", "--space", hub.slug, "--output", path) == (0, "")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (exported(hub), [path])
    printed = command("export", "--space", hub.slug, "--scope", "ann", "--format", "markdown")
    assert printed == (0, f"# {hub.slug}\n\n## ann\n\n- Thé\n")
    download = hub.person().get(f"/s/{hub.slug}/export/", {"format": "csv", "scope": ""})
    assert download["Content-Disposition"] == f'attachment; filename="{hub.slug}.csv"'
    assert download.getvalue() == exported(hub, format="csv")
    assert hub.person("viewer").get(f"/s/{hub.slug}/export/").status_code == 403


def test_the_import_page_offers_an_export_and_takes_one_back(hub):
    hub.agent.write_all([{"text": "Tea"}, {"text": "Coffee"}])
    copy = Hub(embedder=CLIENT_VECTORS)
    browser = copy.person()
    assert f'action="/s/{copy.slug}/export/"' in browser.get(f"/s/{copy.slug}/import/").text
    preview = browser.post(f"/s/{copy.slug}/import/upload/", {"file": SimpleUploadedFile("a", exported(hub))}).url
    copy.work()
    page = browser.get(preview).text
    assert ("Coffee" in page, copy.admin.items("/memories")) == (True, [])
    browser.post(f"{preview}confirm/", {"seen": re.search('name="seen" value="(.*?)"', page)[1]})
    copy.work()
    assert copy.agent.texts("tea") == ["Tea"]
    assert re.search("<b>2</b>, such as:\\s+.*Coffee", browser.get(f"/s/{copy.slug}/activity/").text)
    imported = decisions(copy.space).filter(verb="import")
    undo = copy.operator.undo({"batch_id": imported.get().id})
    assert (copy.agent.texts("tea"), with_undone(imported).get().is_undone) == ([], True)
    copy.operator.undo(undo)
    assert (copy.agent.texts("tea"), with_undone(imported).get().is_undone) == (["Tea"], False)


def test_what_cannot_be_exported_is_refused_and_an_earlier_file_stays(hub, command, tmp_path):
    (path := tmp_path / "out.jsonl").write_text("earlier")
    code, said = command("export", "--space", hub.slug, "--scope", "nobody", "--output", path)
    assert (code, "no scope 'nobody'" in said, path.read_text()) == (1, True, "earlier")
    for output in (tmp_path / "missing" / "out", tmp_path):
        assert "cannot be written" in command("export", "--space", hub.slug, "--output", output)[1]
    assert problem(hub.operator.send("GET", "/export", format="xml"), 422).startswith("format")
