import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from memoryhub.importers import uploads, writing
from memoryhub.importers.models import Piece, Upload
from memoryhub.jobs.kinds import handlers
from memoryhub.jobs.models import Job
from memoryhub.jobs.runner import run_next
from tests.hub import POISON, Hub
from tests.imports.reading import seen, stored, words

MARKUP = "<img src=x onerror=alert(1)>"
TABLE = f"content,user_id,date,{MARKUP}\n{MARKUP},dana,,red\n{POISON},,,\nLate,,{MARKUP},\n"


def test_a_dry_run_then_an_import_with_its_scan_and_its_undo(hub, browser, drop):
    address = drop(TABLE)
    assert "Waiting for a worker" in words(browser, address)
    hub.work()
    page = words(browser, address)
    assert "Format CSV utf-8 Read 3 New 2 Already known 0 Bad rows 1" in page
    assert re.search(r"4 date: .*lt;img.* is not a date", page)
    assert stored(hub) == []

    form = seen(browser, address)
    result = browser.post(f"{address}confirm/", form)["Location"]
    assert browser.post(f"{address}confirm/", form)["Location"] == result
    hub.work()
    assert "Read 3 New 2 Already known 0 Bad rows 1" in words(browser, result)
    assert "notes.csv 2 new, 1 failed" in words(browser, f"/s/{hub.slug}/import/")
    assert stored(hub, "scope", "state") == [("dana", "active"), ("", "quarantined")]
    assert Job.objects.filter(space=hub.space, kind="scan", status="done").exists()
    assert not Upload.objects.filter(space=hub.space).exists()
    assert not any(POISON in str(job.result) for job in Job.objects.all())

    browser.post(re.search(r'action="([^"]*/undo/)"', browser.get(result).content.decode())[1])
    assert stored(hub, "state") == [("revoked",), ("revoked",)]
    assert "Importing the file again brings them back" in words(browser, result)


def test_the_page_goes_on_polling_if_the_dry_run_ends_while_it_is_made(hub, browser, drop, monkeypatch):
    address, get_upload = drop(TABLE), uploads.get_upload
    monkeypatch.setattr(uploads, "get_upload", lambda *arguments: (get_upload(*arguments), hub.work())[0])
    assert 'hx-trigger="every' in browser.get(address).text


def test_other_options_get_a_dry_run_of_their_own(hub, browser, drop):
    address = drop("Frage,Kunde,date\nWo?,dana,01/02/2026\n")
    hub.work()
    assert "No header row" in words(browser, address)
    browser.post(f"{address}choose/", {"column": "Frage", "field": "text", "day_first": "true"})
    hub.work()
    first = seen(browser, address)
    changed = {"column": ["Frage", "Kunde"], "field": ["text", "scope"], "day_first": "false", "format": ""}
    assert browser.post(f"{address}confirm/", first | changed)["Location"] == address
    hub.work()
    assert browser.post(f"{address}confirm/", first).status_code == 409
    browser.post(f"{address}confirm/", seen(browser, address) | changed)
    hub.work()
    assert stored(hub, "text", "scope", "observed_at") == [("Wo?", "dana", "2026-01-02T00:00:00Z")]


@pytest.mark.parametrize(("half_way", "undone"), [(True, False), (True, True), (False, False)])
def test_an_import_whose_worker_died_goes_on_unless_it_was_undone(hub, browser, drop, monkeypatch, half_way, undone):
    monkeypatch.setattr(writing, "CHUNK", 60)
    monkeypatch.setattr(uploads, "DRY_RUN_ROWS", 10)
    address = drop("text\n" + "".join(f"Fact {n}\n" for n in range(110)))
    hub.work()
    assert "These are the first 10 rows" in words(browser, address)
    result = browser.post(f"{address}confirm/", seen(browser, address))["Location"]

    def dying(job, progress):
        def watch(share):
            if half_way and stored(hub):
                raise SystemExit

        handlers()["import"](job, watch)
        raise SystemExit

    with pytest.raises(SystemExit):
        run_next({"import": dying})
    assert len(stored(hub)) == (60 if half_way else 110)
    if undone:
        hub.operator.undo({"batch_id": result.split("/")[-2]})
    Job.objects.update(due_at=timezone.now())
    hub.work()
    assert ("undone while it ran" if undone else "Read 110 New 110 Already known 0") in words(browser, result)
    retry = f"/s/{hub.slug}/activity/jobs/{result.split('/')[-2]}/retry/"
    assert browser.post(retry).status_code == 409
    assert retry not in browser.get(f"/s/{hub.slug}/activity/").text
    assert hub.admin.get("")["counts"]["active"] == (0 if undone else 110)
    assert not Upload.objects.filter(space=hub.space).exists()


def test_a_file_goes_when_it_is_discarded_or_abandoned(hub, browser, drop):
    discarded, abandoned = drop(TABLE), drop(TABLE)
    other = Hub()
    assert other.person().get(abandoned.replace(hub.slug, other.slug)).status_code == 404
    browser.post(f"{discarded}discard/")
    hub.work()
    uploads.sweep()
    assert [browser.get(address).status_code for address in (discarded, abandoned)] == [404, 200]
    Job.objects.update(finished_at=timezone.now() - timedelta(minutes=61))
    uploads.sweep()
    assert "no longer here" in words(browser, abandoned)
    assert not Piece.objects.exists()


def test_the_list_of_imports_offers_an_undo_and_shows_one(hub, browser, upload):
    upload("key,text\nprice,Ten\nprice,Twelve\n")
    listing = f"/s/{hub.slug}/import/"
    assert "undone" not in words(browser, listing)
    browser.post(re.findall(r'action="([^"]*/undo/)"', browser.get(listing).text)[-1])
    assert stored(hub, "state") == [("revoked",), ("revoked",)]
    assert re.search(r"notes\.csv 2 new .* undone", words(browser, listing))


def test_the_report_shows_the_mapping_the_encoding_and_what_rows_did(browser, upload):
    page = words(
        browser, upload("Note;key;Colour\nPaní Dvořáková chce černý čaj;a;red\nŘidič přijede;a;\n".encode("cp1250"))
    )
    assert "Note Text key Key Colour Metadata" in page
    assert "Replaced another 1 No owner 2" in page
    assert "read as cp1250: Paní Dvořáková chce černý čaj;a;red" in page


def test_a_table_with_no_known_header_offers_its_columns(hub, browser, drop):
    address = drop("Client,Type,What we learned\nann,preference,Likes tea\nbob,note,Has a dog\n")
    hub.work()
    assert re.findall(r'name="column" value="(.*?)"', browser.get(address).text) == [
        "Client",
        "Type",
        "What we learned",
    ]
    browser.post(f"{address}choose/", {"column": ["Client", "Type", "What we learned"], "field": ["scope", "", "text"]})
    hub.work()
    browser.post(f"{address}confirm/", seen(browser, address))
    hub.work()
    assert stored(hub, "scope", "text") == [("ann", "Likes tea"), ("bob", "Has a dog")]


@pytest.mark.parametrize(
    "content",
    [
        "Frage,Kunde\nWo?,dana\n",
        "text,date\nA fact,01/02/2026\n",
        "text,colour\n" + ",red\n" * 120,
        "text,key\nTen,price\nTwelve,price\n",
        '{"ann": ["Likes green tea"], "bob": ["Has a dog"]}',
        '{"memoryhub":"space","version":1,"space":"a","policy":{},"embedder":{"kind":"local","model":"?"}}\n',
    ],
)
def test_a_page_shows_no_flag_pattern_or_internal_name(hub, browser, drop, content):
    address = drop(content)
    hub.work()
    assert not re.search(r"--\w|observed_at|expires_at|\[A-Z", words(browser, address))


def test_all_bad_rows_can_be_shown(browser, upload):
    result = upload("text,colour\nGood,\n" + ",red\n" * 120)
    assert "And 20 more. Show them" in words(browser, result)
    assert words(browser, f"{result}?whole=1").count("has no text") == 120


def test_an_upload_needs_its_token_and_is_refused_by_its_length(hub, browser):
    address = f"/s/{hub.slug}/import/upload/"
    browser.handler.enforce_csrf_checks = True
    assert browser.post(address, {"file": SimpleUploadedFile("a.csv", b"text\nA")}).status_code == 403
    refused = browser.post(address, {}, CONTENT_LENGTH=str(1 << 30))
    assert (refused.status_code, b"up to 256 MiB" in refused.content) == (422, True)
    assert not Upload.objects.filter(space=hub.space).exists()
