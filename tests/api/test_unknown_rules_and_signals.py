"""A hub may hold data from a pruning rule or a detector that it does not have, as after an import from another hub."""

import pytest

from memoryhub.accounts.actors import WORKER
from memoryhub.ledger.change import changing
from memoryhub.ledger.states import State
from memoryhub.review.findings import Finding
from memoryhub.review.flags import raise_flags
from tests.hub import CLIENT_VECTORS, Hub


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def test_a_memory_that_an_unknown_rule_pruned_can_be_read(hub):
    memory = hub.agent.write("Tea")
    with changing(hub.space, "prune", actor=WORKER) as change:
        change.move(change.load_one(memory["id"]), State.PRUNED, "foreign")
    assert hub.standing(memory) == ("pruned", "foreign")
    assert "Not served: it was pruned." in hub.person().get(f"/s/{hub.slug}/memories/{memory['id']}/").text


def test_a_policy_may_name_an_unknown_rule_only_if_it_is_off(hub):
    assert Hub(embedder=CLIENT_VECTORS, pruning={"rules": {"foreign": None}}).space.policy.pruning.rules.history is None
    assert "foreign" in hub.operator.refused("/prunings", 422, rules={"foreign": {}})


@pytest.mark.parametrize("page", ["review/", "review/signals/", "memories/{id}/"])
def test_a_flag_with_an_unknown_signal_can_be_read(hub, page):
    memory = hub.agent.write("Tea")
    raise_flags(hub.space, [(memory["id"], Finding("foreign", 0.5, "It is odd."))])
    assert [flag["signal"] for flag in hub.flags()] == ["foreign"]
    assert hub.person().get(f"/s/{hub.slug}/{page.format(**memory)}").status_code == 200
