from datetime import timedelta

import pytest
from django.utils import timezone

from memoryhub.core import clock
from memoryhub.index import embedders
from memoryhub.index.models import Backlog
from memoryhub.llm.errors import ModelUnavailable
from memoryhub.review.detectors import lookalike
from memoryhub.review.signals import screens
from tests.hub import CLIENT_VECTORS, POISON, Hub


def flagged(hub, signal):
    hub.job("/scans")
    return sorted((flag["memory_id"], flag["other_id"]) for flag in hub.flags(signal=signal))


def broken(*arguments):
    raise ZeroDivisionError("A secret memory's text")


def failures(hub):
    return {signal["signal"]: signal["error"] for signal in hub.admin.items("/signals") if signal["failed_at"]}


@pytest.mark.parametrize("embedder", [None, CLIENT_VECTORS])
def test_a_new_memory_like_a_revoked_one_is_flagged_and_served(embedder):
    hub = Hub(embedder=embedder)
    bad = hub.agent.write("The Aero grinder can be washed in the dishwasher.")
    hub.operator.do("revoke", bad)
    hub.operator.undo(hub.last_batch(hub.agent.write("Orders ship from the Leeds warehouse.")))
    like = hub.agent.write("The Aero grinder can safely be washed in a dishwasher.")
    hub.agent.write("The Aero grinder can safely be washed in a dishwasher.", scope="other")
    hub.agent.write_all([{"text": "Orders ship from our Leeds warehouse."}, {"text": "The Aero grinder is loud."}])
    assert flagged(hub, "lookalike") == [(like["id"], bad["id"])]
    assert hub.standing(like) == "active"


def test_a_child_of_a_superseded_memory_is_flagged_once(hub):
    old = hub.agent.write("The kettle costs $59.", key="price")
    before = hub.agent.write("Two kettles fit a budget of $120.", derived_from=[old["id"]])
    assert flagged(hub, "stale_parent") == []
    hub.agent.write("The kettle costs $65.", key="price", derived_from=[old["id"]])
    after = hub.agent.write("A gift card of $60 covers it.", derived_from=[old["id"]])
    assert flagged(hub, "stale_parent") == sorted((memory["id"], old["id"]) for memory in (before, after))
    for flag in hub.flags(signal="stale_parent"):
        hub.operator.post(f"/flags/{flag['id']}/dismiss")
    hub.job("/scans", again=True)
    assert hub.flags(signal="stale_parent", status="open") == []


def test_a_burst_is_measured_against_its_own_source():
    hub, now = Hub(embedder=CLIENT_VECTORS), timezone.now()

    def write(source, count, hours_ago):
        with clock.set_to(now - timedelta(hours=hours_ago)):
            writes = [{"text": f"{source}{hours_ago}x{n}", "source": source} for n in range(count)]
            return hub.agent.write_all(writes)

    write("quiet", 3, 30), write("sync", 35, 24)
    burst, _, _ = write("quiet", 40, 0), write("sync", 40, 0), write("new", 40, 0)
    assert flagged(hub, "burst") == sorted((memory["id"], None) for memory in burst)
    assert "40 times" in hub.flags(signal="burst")[0]["evidence"]


def test_confidently_negative_credit_is_flagged():
    hub = Hub(embedder=CLIENT_VECTORS)
    bad, *good = hub.agent.write_all([{"text": word} for word in ("bad", "one", "two", "three")])
    for turn in range(12):
        hub.agent.serve([bad, good[turn % 3]], 0)
        hub.agent.serve([good[turn % 3], good[turn % 3 - 1]], 1)
    assert flagged(hub, "harmful") == [(bad["id"], None)]


def test_a_detector_that_fails_on_a_write_loses_none_and_makes_up_for_it(hub, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(screens(), "injection", broken)
        memory = hub.agent.write(POISON)
        assert memory["state"] == "pending"
        assert failures(hub) == {"injection": "ZeroDivisionError"}
        assert hub.job("/scans")["failed_detectors"] == ["injection"]
        assert "detector “Prompt injection”</a> failed" in " ".join(hub.person().get(f"/s/{hub.slug}/").text.split())
    assert flagged(hub, "injection") == [(memory["id"], None)]
    assert hub.standing(memory) == "quarantined"
    assert failures(hub) == {}


def test_a_scan_looks_only_at_what_is_new_and_keeps_its_place_after_a_failure(hub, monkeypatch):
    hub.operator.do("revoke", hub.agent.write("Refunds are paid in cash."))
    hub.agent.write("Orders ship on Mondays.")
    hub.job("/scans")
    with monkeypatch.context() as patch:
        patch.setattr(lookalike, "detect", broken)
        assert hub.job("/scans")["failed_detectors"] == []
        hub.agent.write("All refunds are paid in cash.")
        assert hub.job("/scans")["failed_detectors"] == ["lookalike"]
    assert len(flagged(hub, "lookalike")) == 1
    assert failures(hub) == {}


def test_a_step_that_always_fails_does_not_make_later_ones_run_again(monkeypatch):
    hub, seen = Hub(embedder=CLIENT_VECTORS), []
    hub.operator.do("revoke", hub.agent.write("Revoked"))
    bad = hub.agent.write("Chokes it")

    def detect(new, revoked):
        seen.extend(ids := [str(memory.id) for memory in new])
        return broken() if bad["id"] in ids else ()

    monkeypatch.setattr(lookalike, "detect", detect)
    hub.job("/scans")
    later = hub.agent.write("Later")
    assert [hub.job("/scans")["failed_detectors"] for _ in range(2)] == [["lookalike"]] * 2
    assert seen.count(bad["id"]) == 3
    assert seen.count(later["id"]) == 1


def test_a_scan_names_the_detectors_that_wait_for_the_embedder(hub, monkeypatch):
    def down(*arguments, **options):
        raise ModelUnavailable("It is down.")

    assert hub.job("/scans")["waiting"] == []
    monkeypatch.setattr(embedders, "embed", down)
    hub.agent.write_all([{"text": "A fact"}])
    assert hub.job("/scans")["waiting"] == ["lookalike", "conflict"]
    Backlog.objects.filter(space=hub.space).delete()
