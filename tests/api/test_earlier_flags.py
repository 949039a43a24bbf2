"""Flags from release 0.1.0 stay open only if the present detectors raise them too."""

from memoryhub.review.models import Flag

TEXTS = ["Ann lives in Leeds.", "Ann lives in York.", "Use tabs in makefiles.", "Run the linter before each commit."]


def test_a_scan_dismisses_the_false_ones_and_a_person_can_undo_that(hub):
    leeds, york, tabs, linter = (memory["id"] for memory in hub.agent.write_all([{"text": text} for text in TEXTS]))
    earlier = [
        (leeds, "conflict", york),
        (tabs, "conflict", linter),
        (linter, "injection", None),
        (tabs, "burst", None),
    ]
    true, *false, other = (
        str(Flag.objects.create(space=hub.space, memory_id=id, signal=signal, other_id=other, score=0.9).id)
        for id, signal, other in earlier
    )
    hub.job("/scans")
    assert {flag["id"] for flag in hub.flags(status="open")} == {true, other}
    assert hub.agent.texts("Does Ann live in Leeds?", k=1) == ["Ann lives in York."]
    assert {signal["precision"] for signal in hub.admin.items("/signals")} == {None}

    hub.operator.undo({"batch_id": Flag.objects.get(pk=false[0]).settled_in_id})
    hub.job("/scans")
    assert {flag["id"] for flag in hub.flags(status="open")} == {true, *false, other}
