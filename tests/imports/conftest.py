import json
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memoryhub.importers import uploads
from tests.hub import CLIENT_VECTORS, Hub
from tests.imports.reading import seen


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def bring(hub, command, tmp_path):
    """Import a path or some content, and give the report, or the message that refused the file."""

    def run(content, *options, space=None, name="my file.txt"):
        path = content if isinstance(content, Path) else tmp_path / name
        if path is not content:
            content = json.dumps(content, indent=1) if isinstance(content, list | dict) else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        code, output = command("import", path, "--space", space or hub.slug, "--json", *options)
        report = json.loads(output) if output.startswith("{") else output
        assert code == (1 if isinstance(report, str) or report["errors"] else 0)
        return report

    return run


@pytest.fixture
def browser(hub):
    return hub.person()


@pytest.fixture
def drop(hub, browser, monkeypatch):
    """Upload a file, and give the address of its dry run."""
    monkeypatch.setattr(uploads, "PIECE", 500)

    def run(content, name="notes.csv"):
        file = SimpleUploadedFile(name, content if isinstance(content, bytes) else content.encode())
        return browser.post(f"/s/{hub.slug}/import/upload/", {"file": file})["Location"]

    return run


@pytest.fixture
def upload(hub, browser, drop):
    """Import a file through the pages, and give the address of its report."""

    def run(content, name="notes.csv", *, by=browser):
        address = drop(content, name)
        hub.work()
        result = by.post(f"{address}confirm/", seen(by, address))["Location"]
        hub.work()
        return result

    return run
