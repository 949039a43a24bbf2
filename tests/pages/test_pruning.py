"""What the pruning pages say of previews, runs and the schedule."""

import re
from datetime import timedelta
from html import unescape

import pytest

from memoryhub.core import clock
from memoryhub.operations.upkeep import queue_due_jobs
from memoryhub.pruning.rules import RULE_TYPES
from tests.hub import CLIENT_VECTORS, Hub, problem

HTMX = {"HX-Request": "true"}
POOR = {"periodic": None, "history": {"n": 1, "beta": 0}}
FORM = {"history": "on", "history.n": "2", "kinds": "experience", "every_hours": "6", "unconfirmed": "1"}


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS, pruning={"rules": POOR})


@pytest.fixture
def admin(hub):
    return hub.person("admin")


@pytest.fixture
def poor(hub):
    memories = hub.agent.write_all([{"text": text, "kind": "experience"} for text in "abcdefg"])[:3]
    hub.agent.serve(memories, 0)
    return memories


def words(response):
    return " ".join(unescape(re.sub(r"<[^>]+>", "", response.text)).split())


def read(browser, hub, path=""):
    return words(browser.get(f"/s/{hub.slug}/pruning/{path}"))


def tick(hub):
    queue_due_jobs(hub.space)
    hub.work()
    return hub.admin.items("/prunings")


def save(admin, hub, form):
    return admin.post(f"/s/{hub.slug}/pruning/schedule/", form, headers=HTMX)


def test_a_scheduled_preview_names_the_person_who_applied_it(hub, admin, poor):
    [run] = tick(hub)
    admin.post(f"/s/{hub.slug}/pruning/{run['id']}/apply/")
    hub.work()
    assert f"Applied by user:{admin.name}" in read(admin, hub, f"{run['id']}/")
    assert f"3 memories, applied user:{admin.name}" in read(admin, hub)


@pytest.mark.parametrize(("pinned", "title"), [(1, "2 of 3 memories, applied"), (3, "Nothing was pruned")])
def test_a_run_says_how_many_really_went(hub, admin, poor, pinned, title):
    id = hub.job("/prunings")["pruning_id"]
    for memory in poor[:pinned]:
        hub.operator.do("pin", memory)
    hub.job(f"/prunings/{id}/apply")
    assert title in read(admin, hub, f"{id}/")
    assert title in read(admin, hub)
    assert hub.admin.get(f"/prunings/{id}")["pruned_count"] == 3 - pinned


def test_a_saved_preview_lists_its_own_rules(hub, admin, poor):
    id = hub.job("/prunings", rules={"capacity": {"max": 1234}}, kinds=["note"])["pruning_id"]
    assert "Rules for notes CapacityAmong the least useful in a scope that has more than 1,234." in read(
        admin, hub, f"{id}/"
    )


def test_a_discarded_preview_is_gone_and_the_schedule_does_not_make_it_again_at_once(hub, admin, poor):
    [run] = tick(hub)
    admin.post(f"/s/{hub.slug}/pruning/{run['id']}/discard/")
    assert tick(hub) == []
    assert "could be pruned" not in admin.get(f"/s/{hub.slug}/").text
    hub.operator.refused(f"/prunings/{run['id']}/apply", 404)


@pytest.mark.parametrize("step", ["trial", "apply"])
def test_a_preview_that_is_in_use_cannot_be_discarded(hub, poor, step):
    id = hub.job("/prunings")["pruning_id"]
    hub.operator.post(f"/prunings/{id}/{step}")
    problem(hub.operator.send("DELETE", f"/prunings/{id}"), 409)


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({"history.beta": "2"}, "“Utility, at most” should be 1 or less."),
        ({"history.n": "0"}, "“Outcomes, at least” should be 1 or more."),
        ({"history.n": "1.5"}, "“Outcomes, at least” needs a whole number."),
        ({"history.n": ""}, "“Outcomes, at least” needs a whole number."),
        ({"decay": "on", "decay.half_life_days": "0"}, "“Half-life in days” should be 0.000001 or more."),
        ({"kinds": []}, "Tick at least one kind of memory."),
    ],
)
def test_a_bad_number_takes_the_place_of_the_live_preview(hub, admin, numbers, message):
    form = FORM | {"tuned": "1"} | numbers
    response = admin.get(f"/s/{hub.slug}/pruning/", form, headers=HTMX | {"HX-Target": "live"})
    assert words(response) == f"There is no preview of these rules. {message}"


@pytest.mark.parametrize("facts", [[], ["Tea"]])
def test_a_run_with_nothing_to_look_at_does_not_use_up_the_period(hub, request, facts):
    for text in facts:
        hub.agent.write(text)
    tick(hub)
    request.getfixturevalue("poor")
    assert [run["count"] for run in tick(hub)] == [3]


def test_a_space_with_no_memory_of_those_kinds_is_run_once_a_period(hub):
    hub.agent.write("Tea")
    [first] = tick(hub)
    assert tick(hub) == [first]


def test_a_run_that_could_judge_nothing_is_repeated_within_the_hour(hub):
    memory = hub.agent.write("a", kind="experience")
    tick(hub)
    hub.agent.serve([memory], 0)
    with clock.set_to(clock.now() + timedelta(minutes=61)):
        assert [run["count"] for run in tick(hub)] == [1]


def test_the_page_shows_the_last_run_and_the_next(hub, admin, poor):
    assert "Last run There has been none yet. Next run Within a minute." in read(admin, hub)
    tick(hub)
    assert "It found 3 memories to prune. Next run in 23 hours." in read(admin, hub)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"kinds": "experience", "every_hours": "6"}, "no rule is ticked"),
        (FORM | {"every_hours": "0", "auto": "on"}, "never runs"),
        (FORM | {"every_hours": ""}, "needs a whole number"),
    ],
)
def test_a_schedule_that_can_never_run_is_refused(hub, admin, form, message):
    response = save(admin, hub, form)
    assert response.status_code == 422
    assert message in response.text


def test_automatic_pruning_is_turned_on_only_after_a_question(hub, admin):
    question = save(admin, hub, FORM | {"auto": "on"})
    assert "Prune without asking?" in question.text
    assert not hub.space.policy.pruning.auto

    save(admin, hub, dict(re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', question.text)))
    assert hub.space.policy.pruning.auto
    assert hub.space.policy.pruning.rules.history.n == 2


def test_activity_records_each_change_of_the_schedule_once(hub, admin):
    for _ in range(2):
        save(admin, hub, FORM)
    hub.admin.call("PATCH", "", {"policy": {"pruning": {"every_hours": 0}}})
    activity = words(hub.person().get(f"/s/{hub.slug}/activity/"))
    assert activity.count("Every 6 hours") == 1
    assert "Nothing is scheduled." in activity


@pytest.mark.parametrize(("used", "unused"), [(True, 0), (False, 1)])
def test_searches_made_while_a_memory_was_out_of_use_do_not_count_for_its_window(hub, used, unused):
    memory = hub.agent.write("a", kind="experience")
    for _ in range(2):
        hub.agent.serve([memory] if used else [], scope="")
    revocation = hub.operator.do("revoke", memory)
    for _ in range(2):
        hub.agent.serve([], scope="")
    hub.operator.undo(revocation)
    assert hub.job("/prunings", rules={"periodic": {"window": 2}})["count"] == unused


@pytest.mark.parametrize("name", RULE_TYPES)
def test_every_rule_can_be_scheduled_with_the_values_that_the_page_offers(hub, admin, name):
    page = admin.get(f"/s/{hub.slug}/pruning/").text
    offered = dict(re.findall(rf'name="({name}\.\w+)"\s+value="(.*?)"', page))
    save(admin, hub, {name: "on", "kinds": "note", "every_hours": "6", **offered})
    assert list(hub.space.policy.pruning.rules.switched_on()) == [name]
