import pytest
from django.test import Client

from tests.hub import POISON, Hub, fresh, problem


def test_a_space_counts_every_state(hub):
    hub.agent.write_all([{"text": "Ten", "key": "k"}, {"text": "Twelve", "key": "k"}, {"text": POISON}])
    space = hub.admin.get("")
    assert space["counts"] == {"active": 1, "pending": 0, "quarantined": 1, "revoked": 1, "pruned": 0, "erased": 0}
    assert (space["unembedded"], space["open_flags"], space["embedder"]["kind"]) == (1, 1, "local")


def test_memories_are_filtered_and_paged(hub):
    hub.agent.write_all(
        [{"text": str(n), "scope": "ab"[n % 2], "key": str(n // 4), "source": "feed"} for n in range(8)]
    )
    hub.agent.write("7", scope="b", key="1", source="mail")

    def texts(**wanted):
        return "".join(memory["text"] for memory in hub.admin.items("/memories", limit=3, **wanted))

    assert (texts(), texts(state="active"), texts(scope="a", key="1")) == ("01234567", "2367", "46")
    assert (texts(source="mail"), texts(kind="note"), texts(scope="")) == ("7", "", "")


def test_a_patch_is_merged_into_the_policy(hub):
    hub.admin.call("PATCH", "", {"policy": {"admission": "review"}})
    patch = {"policy": {"pruning": {"rules": {"periodic": None, "history": {"n": 9}}}}}
    policy = hub.admin.call("PATCH", "", patch)["policy"]
    assert (policy["admission"], policy["pruning"]["kinds"]) == ("review", ["experience"])
    assert (policy["pruning"]["rules"]["periodic"], policy["pruning"]["rules"]["history"]["n"]) == (None, 9)
    assert "policy.admission" in problem(hub.admin.send("PATCH", "", {"policy": {"admission": "some"}}), 422)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("slug", "Has Space"),
        ("embedder", {"kind": "client"}),
        ("embedder", {"kind": "local", "model": "../../etc"}),
        ("embedder", {"kind": "openai", "model": "m", "url": "file:///tmp/x"}),
        ("policy", {"admision": "all"}),
    ],
)
def test_a_bad_space_is_refused(hub, field, value):
    assert hub.admin.refused("//spaces", 422, **{"slug": fresh("space"), field: value}).startswith(field)


def test_a_slug_is_taken_once_and_only_by_an_unbound_admin(hub):
    hub.admin.refused("//spaces", 409, slug=hub.slug)
    hub.key("admin").refused("//spaces", 403, slug=fresh("space"))


def test_status_tells_what_waits(hub):
    assert hub.agent.get("//status")["oldest_open_flag_seconds"] is None
    hub.agent.write(POISON)
    hub.operator.post("/scans")
    hub.admin.call("PATCH", "", {"policy": {"admission": "review"}})
    hub.agent.write("A fact")
    ages = [f"oldest_{what}_seconds" for what in ("open_flag", "waiting_job", "pending_memory")]
    assert min(map(hub.agent.get("//status").get, ages)) > 0
    assert list(map(Hub().agent.get("//status").get, ages)) == [None] * 3, "another space's are not told"


def test_health_and_the_api_page_need_no_key():
    assert Client().get("/healthz").json() == {"status": "ok"}
    assert b"/static/ninja/swagger-ui-bundle.js" in Client().get("/api/v1/docs").content
