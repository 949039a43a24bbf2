import pytest

from memoryhub.cascades import lineage
from tests.hub import CLIENT_VECTORS, POISON, Hub, problem


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def child(hub, text, *parents, **fields):
    return hub.agent.write(text, derived_from=[parent["id"] for parent in parents], **fields)


def descendants(hub, memory):
    texts = {each["id"]: each["text"] for each in hub.admin.items("/memories")}
    return [texts[id] for id in hub.admin.get(f"/memories/{memory['id']}/impact")["descendants"]]


def cascade(hub, memory, verb="revoke"):
    return hub.operator.do(verb, memory, cascade=True)


def states(hub, *memories):
    return [hub.read(memory)["state"] for memory in memories]


def test_children_name_a_memory_or_follow_a_search_that_served_it(hub):
    root = hub.agent.write("Root")
    hub.agent.write("Before the search", task_id="t")
    retrieval = hub.agent.serve([root], task_id="t")
    child(hub, "Grandchild", child(hub, "Named", root, scope="elsewhere"))
    hub.agent.write("By retrieval", retrieval_id=retrieval)
    hub.agent.write("By task", task_id="t")
    hub.agent.write("Another task", task_id="u")
    assert descendants(hub, root) == ["Named", "Grandchild", "By retrieval", "By task"]


def test_a_line_holds_one_merely_served_link_and_any_number_of_used_ones(hub):
    root = hub.agent.write("Root")
    first = hub.agent.write("First", retrieval_id=hub.agent.serve([root]))
    retrieval = hub.agent.serve([child(hub, "Second", first)])
    hub.agent.write("Third", retrieval_id=retrieval)
    assert descendants(hub, root) == ["First", "Second"]
    hub.agent.post(f"/retrievals/{retrieval}/outcome", utility=1, used=[hub.admin.items("/memories")[2]["id"]])
    assert descendants(hub, root) == ["First", "Second", "Third"]


def test_an_outcome_narrows_parents_to_the_used_even_after_the_log_has_gone():
    hub = Hub(embedder=CLIENT_VECTORS, retention_days=0, pruning={"rules": {"periodic": {"window": 1}}})
    root = hub.agent.write("Root")
    used, unused = hub.agent.write("Used", retrieval_id=hub.agent.serve([root])), hub.agent.write("Unused")
    retrieval = hub.agent.serve([used, unused])
    hub.agent.write("Child", retrieval_id=retrieval)
    hub.agent.post(f"/retrievals/{retrieval}/outcome", utility=1, used=[used["id"]])
    assert (descendants(hub, root), descendants(hub, unused)) == (["Used", "Child"], [])
    hub.agent.serve([])
    assert hub.job("/scans")["retrievals_folded"] == 2
    assert (descendants(hub, root), descendants(hub, unused)) == (["Used", "Child"], [])


def test_neither_a_cycle_nor_an_agents_edit_hides_a_descendant(hub):
    root = hub.agent.write("Root")
    summary = hub.agent.write("Summary", retrieval_id=hub.agent.serve([root]))
    child(hub, "Root", summary)
    hub.agent.do("revise", summary, text="Reworded")
    assert descendants(hub, root) == ["Summary", "Reworded"]


def test_impact_counts_retrievals_and_datasets_and_a_cascade_taints_them(hub):
    root = hub.agent.write("Root")
    rejected = child(hub, "Task", root, kind="experience", execution="Wrong", verdict=False)
    hub.agent.serve([root, child(hub, "Child", root)])
    hub.agent.serve(hub.admin.items("/memories")[-1:])
    dataset = hub.job("/datasets", purpose="evaluator", format="chat")["dataset_id"]
    impact = hub.admin.get(f"/memories/{root['id']}/impact")
    assert (impact["retrievals"], impact["datasets"]) == (2, [dataset])
    cascade(hub, root)
    assert hub.admin.get(f"/datasets/{dataset}")["tainted"] == [rejected["id"]]
    rebuilt = hub.job("/datasets", purpose="evaluator", format="chat")["dataset_id"]
    assert hub.admin.get(f"/datasets/{rebuilt}")["excluded"] == {"embargoed": 1}


def test_a_cascade_takes_all_back_in_one_batch_and_undo_puts_all_back(hub):
    root, bystander = hub.agent.write("Root"), hub.agent.write("Bystander")
    pinned, retracted = child(hub, "Pinned", root), child(hub, "Retracted", root)
    pending = child(hub, "Pending", retracted, key=hub.agent.write("Held", key="k")["key"], trust="untrusted")
    hub.operator.do("pin", pinned)
    hub.agent.do("revoke", retracted)
    family = root, pinned, retracted, pending, bystander
    decision = cascade(hub, root)
    assert set(decision["changed"]) == {root["id"], pinned["id"], pending["id"]}
    assert states(hub, *family) == ["revoked", "quarantined", "revoked", "quarantined", "active"]
    undone = hub.operator.undo(decision)
    assert (undone["skipped"], states(hub, *family)) == ([], ["active", "active", "revoked", "pending", "active"])
    hub.operator.undo(undone)
    assert states(hub, *family) == ["revoked", "quarantined", "revoked", "quarantined", "active"]
    assert child(hub, "Late", pinned)["result"] == "held"


def test_later_writes_are_held_and_wait_for_a_person_once_released(hub):
    root, old = hub.agent.write("Root"), hub.agent.write("Old")
    retracted, retrieval = child(hub, "Retracted", root), hub.agent.serve([root])
    hub.agent.do("revoke", retracted)
    decision = cascade(hub, root)
    late = hub.agent.write("Late", retrieval_id=retrieval)
    held = [late, child(hub, "Later", late), hub.agent.write("Retracted")]
    flagged = child(hub, POISON, root)
    assert [(memory["result"], memory["state"]) for memory in held] == [("held", "quarantined")] * 3
    assert (child(hub, "Old", root)["result"], child(hub, "Of the old", old)["result"]) == ("duplicate", "created")
    hub.operator.undo(decision)
    assert states(hub, *held, flagged) == ["pending", "pending", "pending", "quarantined"]


def test_overlapping_cascades_release_a_memory_only_with_the_last(hub):
    first, second = hub.agent.write("First"), hub.agent.write("Second")
    shared = child(hub, "Shared", first, second)
    one, two = cascade(hub, first), cascade(hub, second, "quarantine")
    assert hub.operator.undo(one)["skipped"] == [shared["id"]]
    assert states(hub, first, second, shared) == ["active", "quarantined", "quarantined"]
    assert set(hub.operator.undo(two)["changed"]) == {second["id"], shared["id"]}
    assert states(hub, first, second, shared) == ["active"] * 3


def test_a_released_memory_whose_key_is_taken_is_pending(hub):
    root = hub.agent.write("Root")
    price = child(hub, "Ten", root, key="price")
    decision = cascade(hub, root)
    newer = hub.agent.write("Twelve", key="price")
    hub.operator.undo(decision)
    assert states(hub, price, newer) == ["pending", "active"]


def test_only_a_ruling_on_the_memory_itself_lifts_its_embargoes(hub):
    root = hub.agent.write("Root")
    old, kept = child(hub, "Ten", root, key="price"), child(hub, "Kept", root)
    superseding = hub.last_batch(hub.agent.write("Twelve", key="price"))
    cascade(hub, root)
    cascade(hub, root)
    assert hub.operator.undo(superseding)["skipped"] == [old["id"]]
    approval = hub.operator.do("approve", kept)
    assert child(hub, "Free", kept)["result"] == "created"
    hub.operator.undo(approval)
    assert child(hub, "Held again", kept)["result"] == "held"
    hub.operator.do("repromote", old)
    assert child(hub, "Also free", old)["result"] == "created"


def test_an_agent_cannot_cascade_and_only_two_verbs_do(hub):
    root = hub.agent.write("Root")
    hub.agent.refused(f"/memories/{root['id']}/revoke", 403, cascade=True)
    hub.operator.refused(f"/memories/{root['id']}/pin", 422, cascade=True)
    hub.operator.do("revoke", root)
    assert "revoked" in hub.operator.refused(f"/memories/{root['id']}/quarantine", 409, cascade=True)


def test_everything_from_a_source_since_some_time(hub):
    early, other = hub.agent.write("Early", source="page"), hub.agent.write("Other", source="elsewhere")
    late = hub.agent.write("Late", source="page")
    summary = child(hub, "Summary", late)
    asked = {"source": "page", "since": late["created_at"]}
    alone = hub.operator.post("/sources/quarantine", **asked)
    assert alone["changed"] == [late["id"]]
    hub.operator.undo(alone)
    hub.operator.post("/sources/quarantine", cascade=True, **asked)
    assert states(hub, early, other, late, summary) == ["active", "active", "quarantined", "quarantined"]
    by_key = hub.operator.post("/sources/quarantine", actor=hub.events(early)[0]["actor"])
    assert set(by_key["changed"]) == {early["id"], other["id"]}
    assert "either a source or an actor" in problem(hub.operator.send("POST", "/sources/quarantine", {}), 422)


def test_a_sources_risk_comes_from_peoples_decisions(hub):
    memories = hub.agent.write_all([{"text": f"Fact {n}", "source": "page"} for n in range(7)])
    hub.agent.write("Unjudged", source="quiet")
    for memory, decision in zip(memories, ("confirm", "dismiss", "dismiss", "dismiss"), strict=False):
        hub.operator.post(f"/flags/{hub.agent.post('/flags', memory_id=memory['id'], reason='Odd')['id']}/{decision}")
    page, quiet = hub.admin.items("/sources")
    assert (page["writes"], page["poisoned"], page["reviewed"], page["unreviewed"]) == (7, 1, 4, 3)
    assert (page["chance"], quiet["chance"]) == (pytest.approx(1 - 0.75**3), None)
    assert page["chance_interval"][0] < page["chance"] < page["chance_interval"][1]
    [reported] = [signal for signal in hub.admin.items("/signals") if signal["settled"]]
    assert (reported["signal"], reported["precision"]) == ("reported", 0.25)


def test_undoing_a_held_write_leaves_its_embargo(hub):
    root = hub.agent.write("Root")
    cascade(hub, root)
    held = child(hub, "Held", root)
    hub.operator.undo(hub.last_batch(held))
    assert (states(hub, held), child(hub, "Of the held", held)["result"]) == (["revoked"], "held")


def test_a_redone_cascade_takes_in_what_was_written_meanwhile(hub):
    root, old = hub.agent.write("Root"), hub.agent.write("Old")
    undone = hub.operator.undo(cascade(hub, root))
    first = child(hub, "First", root)
    family = first, child(hub, "Second", first), child(hub, "Old", root)
    redone = hub.operator.undo(undone)
    assert (states(hub, *family), family[2]["id"]) == (["quarantined", "quarantined", "active"], old["id"])
    assert (hub.operator.undo(redone)["skipped"], states(hub, *family)) == ([], ["active"] * 3)


def test_an_undone_approval_takes_in_what_was_written_meanwhile(hub):
    root = hub.agent.write("Root")
    kept = child(hub, "Kept", root)
    cascade(hub, root)
    approval = hub.operator.do("approve", kept)
    free, retracted = child(hub, "Free", kept), child(hub, "Retracted", kept)
    hub.agent.do("revoke", retracted)
    undone = hub.operator.undo(approval)
    assert states(hub, kept, free) == ["quarantined"] * 2
    hub.operator.undo(undone)
    assert states(hub, kept, free, child(hub, "Of the retracted", retracted)) == ["active"] * 3
    hub.operator.undo(approval)
    assert states(hub, kept, free, child(hub, "Again", retracted)) == ["quarantined"] * 3


@pytest.mark.parametrize("names_it", [True, False])
def test_a_replaced_outcome_that_makes_a_parent_passes_on_its_embargo(hub, names_it):
    root, other = hub.agent.write("Root"), hub.agent.write("Other")
    retrieval = hub.agent.serve([root, other])
    summary = hub.agent.write("Summary", retrieval_id=retrieval)
    plan = child(hub, "Plan", summary)
    hub.agent.post(f"/retrievals/{retrieval}/outcome", utility=1, used=[other["id"]])
    decision = cascade(hub, root)
    assert states(hub, summary, plan) == ["active"] * 2
    hub.agent.post(f"/retrievals/{retrieval}/outcome", utility=1, used=[root["id"]] if names_it else None)
    assert states(hub, summary, plan) == ["quarantined"] * 2
    hub.operator.undo(decision)
    assert states(hub, summary, plan) == ["active"] * 2


def test_a_task_id_stands_for_its_latest_searches(hub, monkeypatch):
    monkeypatch.setattr(lineage, "MAX_OF_A_TASK", 2)
    served = [hub.agent.write(name) for name in ("One", "Two", "Three")]
    first, *_ = [hub.agent.serve([memory], task_id="t") for memory in served]
    hub.agent.write("By task", task_id="t")
    hub.agent.write("By both", task_id="t", retrieval_id=first)
    assert [descendants(hub, memory) for memory in served] == [["By both"], *[["By task", "By both"]] * 2]


def test_a_cascade_taints_the_outcomes_of_the_tasks_that_drew_on_it(hub):
    root, other = hub.agent.write("Root"), hub.agent.write("Other")
    for task, used in (("drew", None), ("did not", [other["id"]])):
        hub.agent.serve([other], task_id=task), hub.agent.serve([root], task_id=task)
        hub.agent.post("/outcomes", task_id=task, utility=1, execution=f"It {task}", used=used)
    dataset = hub.job("/datasets", purpose="evaluator", format="chat")["dataset_id"]
    assert hub.admin.get(f"/memories/{root['id']}/impact")["datasets"] == [dataset]
    cascade(hub, root)
    assert hub.admin.get(f"/datasets/{dataset}")["tainted"] == [root["id"]]
    assert hub.operator.post("/datasets/preview", purpose="evaluator", format="chat")["excluded"] == {"embargoed": 1}
