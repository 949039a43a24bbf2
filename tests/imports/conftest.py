import json
from pathlib import Path

import pytest

from tests.hub import CLIENT_VECTORS, Hub


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def bring(hub, command, tmp_path):
    """Import a path or some content, and give the report, or the message that refused the file."""

    def run(content, *options, space=None):
        path = content if isinstance(content, Path) else tmp_path / "my file.txt"
        if path is not content:
            content = json.dumps(content, indent=1) if isinstance(content, list | dict) else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        code, output = command("import", path, "--space", space or hub.slug, "--json", *options)
        report = json.loads(output) if output.startswith("{") else output
        assert code == (1 if isinstance(report, str) or report["errors"] else 0)
        return report

    return run
