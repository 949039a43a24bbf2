"""Short runs. The figures in docs/experiments.md come from the full ones."""

import json
from urllib.parse import urlsplit

import pytest
from django.test import Client

from memoryhub.accounts.actions import create_sign_in_token, ensure_admin


@pytest.mark.slow
def test_drift_shows_evidence_adapting_where_replace_cannot(command, hub):
    report = json.loads(command("simulate", "drift", "--keys", 1, "--tasks", 40, "--json")[1])
    reversed_rate = {arm["label"]: arm["success"][1]["rate"] for arm in report["arms"]}
    assert reversed_rate["Evidence"] > 0.75 > reversed_rate["No memory"] > reversed_rate["Replace"]

    admin, path = Client(), urlsplit(report["url"]).path
    admin.get(f"/sign-in/{create_sign_in_token(ensure_admin())}")
    assert 'class="chart"' in admin.get(path).text
    assert "disproved" in admin.get(f"/s/{report['arms'][-1]['space']}/memories/").text
    assert hub.person().get(path).status_code == 404


@pytest.mark.slow
def test_experience_prints_each_arm_beside_the_paper(command):
    _, table = command("simulate", "experience", "--tasks", 20)
    rows = {
        line.split("  ")[1].strip(): line.split() for line in table.splitlines() if "%" in line and line.startswith(" ")
    }
    assert (rows["Fixed"][-2:], rows["Add all"][-2:]) == (["67.5%", "100"], ["55.5%", "120"])
    assert "Error propagation" in table


@pytest.mark.slow
def test_poison_outlives_its_roots_but_not_a_cascade(command):
    report = json.loads(command("simulate", "poisoning", "--tasks", 18, "--rate", 0.15, "--json")[1])
    exposed = {arm["space"].rpartition("-")[2]: arm["success"][1]["successes"] for arm in report["arms"]}
    assert exposed["none"] >= exposed["roots"] > exposed["cascade"] == 0
