"""An undo restores evidence and scores as well as states."""

import pytest

from tests.hub import CLIENT_VECTORS, Hub

POOR = {"rules": {"history": {}}}


@pytest.fixture
def hub():
    return Hub(CLIENT_VECTORS)


@pytest.fixture
def failing(hub):
    memory = hub.agent.write("Bad advice", kind="experience", execution="Guess", verdict=True)
    for _ in range(17):
        hub.agent.serve([memory], 0)
    return memory


def preview(hub):
    return hub.operator.get(f"/prunings/{hub.job('/prunings', **POOR)['pruning_id']}")


def test_the_rules_find_a_memory_again_once_its_pruning_is_undone(hub, failing):
    hub.operator.undo(hub.job(f"/prunings/{preview(hub)['id']}/apply"))
    assert preview(hub)["count"] == 1


def test_they_do_so_after_a_return_to_service_that_was_undone_too(hub, failing):
    pruned = hub.job(f"/prunings/{preview(hub)['id']}/apply")
    returned = hub.operator.do("repromote", failing)
    hub.agent.serve([failing], 0)
    assert preview(hub)["count"] == 0
    hub.operator.undo(returned)
    hub.operator.undo(pruned)
    assert preview(hub)["count"] == 1


def test_they_do_so_once_the_undoing_of_its_creation_is_undone(hub, failing):
    undone = hub.operator.undo(hub.last_batch(failing))
    hub.work()
    hub.operator.undo(undone)
    assert preview(hub)["count"] == 1
