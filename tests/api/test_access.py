import re
import uuid

import pytest
from django.test import Client

from memoryhub.accounts.actions import revoke_key
from tests.hub import Caller, Hub, problem

AGENT_MAY = {
    "list_spaces", "get_space", "get_status", "write_memory", "write_memories", "list_memories", "get_memory",
    "get_chain", "revise_memory", "revoke_memory", "search", "log_retrieval", "report_outcome",
    "report_task_outcome", "associate_keywords", "report_memory",
}  # fmt: skip
ADMIN_ONLY = {"create_space", "update_space", "add_evaluator", "update_evaluator", "erase_memory", "erase_scope"}


def routes(hub):
    """Each route of the OpenAPI document, with ids that exist nowhere."""
    for path, methods in Client().get("/api/v1/openapi.json").json()["paths"].items():
        url = re.sub(r"\{\w+\}", str(uuid.UUID(int=1)), path.replace("{slug}", hub.slug)).replace("/api/v1", "/")
        for method, operation in methods.items():
            yield operation["operationId"], method.upper(), url


def allowed(hub, caller):
    return {name for name, method, url in routes(hub) if caller.send(method, url).status_code != 403}


def test_each_role_reaches_its_routes_and_no_others(hub):
    everything = {name for name, _, _ in routes(hub)}
    reading = {name for name, method, _ in routes(hub) if method == "GET" and not name.startswith("download")}
    assert allowed(hub, hub.admin) == everything
    assert allowed(hub, hub.operator) == everything - ADMIN_ONLY
    assert allowed(hub, hub.key("viewer")) == reading | {"associate_keywords", "search"}
    assert allowed(hub, hub.agent) == AGENT_MAY


def test_no_route_answers_a_bad_key_or_another_spaces_key(hub):
    outsider = Hub().key("admin")
    for _, method, url in routes(hub):
        problem(Caller("mh_wrong").send(method, url), 401)
        if hub.slug in url:
            problem(outsider.send(method, url), 404)


def test_ids_do_not_reach_across_spaces(hub):
    memory, outsider = hub.agent.write("Private"), Hub().operator
    flag = hub.agent.post("/flags", memory_id=memory["id"], reason="Doubtful")
    problem(outsider.send("GET", f"/memories/{memory['id']}"), 404)
    problem(outsider.send("GET", f"//jobs/{hub.operator.post('/scans')['id']}"), 404)
    outsider.refused(f"/memories/{memory['id']}/revoke", 404)
    outsider.refused(f"/batches/{hub.last_batch(memory)['batch_id']}/undo", 404)
    outsider.refused(f"/flags/{flag['id']}/confirm", 404)
    outsider.refused(f"/retrievals/{hub.agent.serve([memory])}/outcome", 404, utility=0)
    outsider.refused("/memories", 422, text="Child", derived_from=[memory["id"]])


def test_a_revoked_key_stops_at_once(hub):
    hub.agent.get("")
    revoke_key(hub.agent.token[:13])
    problem(hub.agent.send("GET", ""), 401)


@pytest.mark.parametrize("way", ["read", "chain", "equal value", "idempotency key"])
def test_an_agent_is_not_told_what_an_inactive_memory_says(hub, way):
    old = hub.operator.write("The secret price is ten.", key="price", value="10", idempotency_key="k")
    hub.operator.do("revoke", old)
    seen = {
        "read": lambda: hub.agent.get(f"/memories/{old['id']}"),
        "chain": lambda: hub.agent.items(f"/memories/{old['id']}/chain")[0],
        "equal value": lambda: hub.agent.post("/memories", text="x", key="price", value="10")["memory"],
        "idempotency key": lambda: hub.agent.post("/memories", text="x", idempotency_key="k")["memory"],
    }[way]()
    assert seen == {"id": old["id"], "state": "revoked", "superseded_by": None}
    assert hub.agent.items("/memories") == []
    problem(hub.agent.send("GET", "/memories", state="revoked"), 403)


def test_repeating_an_inactive_memory_tells_an_agent_nothing_that_others_said(hub):
    hub.operator.do("revoke", hub.operator.write("A fact", metadata={"case": "private"}, source="private"))
    answer = hub.agent.write("A fact")
    assert (answer["result"], "private" in str(answer)) == ("blocked", False)
