import re

import pytest

from tests.hub import CLIENT_VECTORS, Hub
from tests.judged import KEY, appoint, attempts, dataset, evaluator, experience, gating, knowing
from tests.pages.test_pages import HTMX, html
from tests.stand_in import said
from tests.tour import MARKUP

BOARD = "training/evaluators/"


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


@pytest.fixture
def admin(hub):
    return hub.person("admin")


def press(admin, hub, path, page=None, **form):
    """As from the scoreboard `page`, or from a fresh one."""
    seen = re.search(r'name="seen_judge" value="([^"]*)"', page or html(admin, hub, BOARD))[1]
    return admin.post(f"/s/{hub.slug}/{BOARD}{path}/", form | {"seen_judge": seen}, headers=HTMX)


@pytest.mark.parametrize("button", ["back", "shadow", "off"])
def test_ending_a_gate_counts_and_records_what_stays_held(hub, stand_in, admin, button):
    appoint(hub, evaluator(hub, stand_in, "earlier"), "shadow")
    gate = gating(hub, stand_in)
    held = [experience(hub, f"Answer {n}") for n in range(2)]
    press(admin, hub, "back" if button == "back" else f"{gate}/appoint", mode=button)
    assert "2 experiences that waited for the gate stay held for a person" in html(admin, hub, BOARD)
    hub.work()
    assert [hub.standing(memory) for memory in held] == ["pending", "pending"]
    assert "2 experiences that waited for the gate" in html(admin, hub, "activity/")


def test_a_stale_page_does_not_end_a_newer_gate(hub, stand_in, admin):
    earlier = evaluator(hub, stand_in, "earlier")
    appoint(hub, earlier, "shadow")
    stale, gate = html(admin, hub, BOARD), gating(hub, stand_in)
    assert "set judge to gate" in press(admin, hub, f"{earlier}/appoint", stale, mode="off").text
    assert press(admin, hub, "back", stale).status_code == 409
    assert press(admin, hub, f"{earlier}/appoint", mode="off").status_code == 409
    assert hub.admin.get("")["policy"]["judge"]["evaluator"] == gate


def test_a_shadow_lists_what_it_would_refuse_and_why(hub, stand_in, admin):
    id = evaluator(hub, stand_in)
    stand_in.answer = lambda body: said("yes" if "Sound" in str(body) else f"No. {MARKUP} is off by one.")
    appoint(hub, id, "shadow")
    doubted, _ = experience(hub, "Done", "Doubted"), experience(hub, "Done", "Sound")
    hub.work()
    for path in (BOARD, f"{BOARD}{id}/refusals/"):
        page = html(admin, hub, path)
        assert "Doubted" in page
        assert "is off by one" in page
        assert "Sound" not in page
        assert "<img src=x" not in page
    listed = hub.admin.items(f"/evaluators/{id}/judgements", answer="false")
    assert [judgement["memory_id"] for judgement in listed] == [doubted["id"]]


def test_a_failed_run_shows_the_status_and_the_reply_and_no_score(hub, stand_in, admin):
    attempts(hub, 8, 2)
    stand_in.answer = lambda body: (400, {"error": {"message": "Your credit balance is too low."}})
    run = hub.job(f"/evaluators/{evaluator(hub, stand_in)}/score", dataset_id=dataset(hub, test_fraction=0.5))
    for path in (BOARD, f"training/scores/{run['scoring_id']}/"):
        page = html(admin, hub, path)
        assert "It answered 400: Your credit balance is too low." in page
        assert "Balanced accuracy" not in page
        assert "It agreed" not in page


def test_an_evaluator_is_edited_and_removed_and_activity_says_so(hub, stand_in, admin):
    id, stand_in.answer = evaluator(hub, stand_in), knowing
    form = {"name": "renamed", "model": "larger", "url": stand_in.url, "api_key": "", "trained_on": ""}
    press(admin, hub, f"{id}/edit", **form)
    assert hub.admin.get(f"/evaluators/{id}")["model"] == "larger"
    assert hub.space.evaluator_set.get().api_key == KEY
    assert press(admin, hub, f"{id}/edit", **form | {"url": f"{stand_in.url}/2"}).status_code == 422
    press(admin, hub, f"{id}/edit", **form | {"url": f"{stand_in.url}/2", "remove_key": "on"})
    assert hub.space.evaluator_set.get().api_key is None
    press(admin, hub, f"{id}/remove")
    assert hub.admin.items("/evaluators") == []
    html(admin, hub, BOARD)
    activity = html(admin, hub, "activity/")
    assert [verb for verb in ("Added", "Edited", "Removed") if f"{verb} the evaluator" not in activity] == []


def test_a_withdrawn_dataset_says_so_wherever_it_is_named(hub, stand_in, admin):
    [member, *_], stand_in.answer = attempts(hub, 8, 2), lambda body: said("yes")
    built = dataset(hub, test_fraction=0.5)
    run = hub.job(f"/evaluators/{evaluator(hub, stand_in)}/score", dataset_id=built)
    hub.admin.do("erase", member)
    for path in (BOARD, "training/datasets/", f"training/datasets/{built}/", f"training/scores/{run['scoring_id']}/"):
        page = html(admin, hub, path)
        assert "withdrawn" in page.lower(), path
        assert "It agreed" not in page
    assert b"Withdrawn" in hub.operator.send("GET", f"/datasets/{built}/README.md").getvalue()
