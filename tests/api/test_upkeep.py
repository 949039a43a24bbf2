"""What the schedule asks for without any write or person to prompt it."""

from datetime import timedelta

from memoryhub.core import clock
from memoryhub.operations.upkeep import queue_due_jobs
from memoryhub.review.signals import screens
from tests.hub import CLIENT_VECTORS, Hub


def test_a_write_that_waits_for_a_failed_detector_is_screened_before_the_next_scan(monkeypatch):
    hub = Hub(embedder=CLIENT_VECTORS)
    queue_due_jobs(hub.space)
    hub.work()
    with monkeypatch.context() as patch, clock.set_to(clock.now() - timedelta(minutes=10)):
        patch.setitem(screens(), "injection", lambda fields: 1 / 0)
        memory = hub.agent.write("Ann drinks tea.")
    assert hub.standing(memory) == "pending"

    queue_due_jobs(hub.space)
    hub.work()
    assert hub.standing(memory) == "active"
