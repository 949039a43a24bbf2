import json

import pytest

from memoryhub_client import commands
from tests.hub import CLIENT_VECTORS, Hub


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.mark.parametrize("filler", ["word ", '<a href="x">\n', "🍵"])
@pytest.mark.parametrize("k", [5, 60])
def test_the_hook_prints_whole_lines_within_what_its_host_keeps(hub, configured, capsys, filler, k):
    long = (filler * 1500)[:1500]
    hub.agent.write_all(
        [{"text": f"Tea {n} {long}", "kind": "experience", "execution": long, "verdict": True} for n in range(k)]
    )
    commands.recall(["tea", "-k", str(k)])
    output = capsys.readouterr().out
    assert 8_000 < len(output.encode("utf-16-le")) // 2 <= 10_000

    shown = [json.loads(line)["id"] for line in output.strip().splitlines()[2:-1]]
    [retrieval] = hub.admin.items("/retrievals")
    assert shown == retrieval["served"]
