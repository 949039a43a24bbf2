"""Which examples there are: an outcome's task, twins, and what a person has revoked."""

import json

import pytest

from memoryhub.training.models import Example
from tests.hub import CLIENT_VECTORS, Hub
from tests.judged import dataset, experience
from tests.traces import tables_with


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def examples(hub, *fields):
    hub.job("/scans")
    found = hub.admin.items("/examples")
    return [tuple(example[field] for field in fields) for example in found] if fields else found


def search(hub, task_id="t", **request):
    return hub.agent.post("/search", task_id=task_id, mode="keyword", **request)["retrieval_id"]


def report(hub, task_id="t", **outcome):
    hub.agent.post("/outcomes", **{"task_id": task_id, "utility": 1, "execution": "Refunded"} | outcome)


def label(hub, right, **more):
    [example] = examples(hub)
    return hub.operator.post(f"/examples/{example['id']}/label", label=right, **more)


def labels_in_a_new_dataset(hub):
    id = dataset(hub, format="kto", test_fraction=0)
    lines = hub.operator.send("GET", f"/datasets/{id}/train.jsonl").getvalue().splitlines()
    return [json.loads(line)["label"] for line in lines]


def taint(hub, id):
    return hub.admin.get(f"/datasets/{id}")["tainted"]


def test_an_outcomes_task_is_its_input(hub):
    search(hub, query="refund rules")
    report(hub, input="Refund order 7")
    assert examples(hub, "task") == [("Refund order 7",)]


@pytest.mark.parametrize("on", ["task", "lookup"])
def test_without_an_input_it_is_the_first_search_by_query(hub, on):
    lookup = search(hub, key="profile")
    search(hub, query="Refund order 7"), search(hub, query="shipping")
    if on == "task":
        report(hub)
    else:
        hub.agent.post(f"/retrievals/{lookup}/outcome", utility=1, execution="Refunded")
    assert examples(hub, "task") == [("Refund order 7",)]


def test_a_task_that_only_looked_up_a_key_makes_no_example(hub):
    search(hub, key="profile")
    report(hub)
    assert examples(hub) == []


@pytest.mark.parametrize(("by_a_person", "task"), [(None, "Refund order 7"), (True, "profile")])
def test_a_stored_example_with_a_key_for_its_task_is_corrected_unless_a_person_labelled_it(hub, by_a_person, task):
    search(hub, key="profile"), search(hub, query="Refund order 7")
    report(hub), examples(hub)
    Example.objects.filter(space=hub.space).update(task="profile", reported_label=None, human_label=by_a_person)
    assert examples(hub, "task") == [(task,)]


def twins(hub, **fields):
    """An outcome, and the same as an experience."""
    search(hub, query="Refund order 7", scope=[fields.get("scope", ""), "shared"])
    report(hub)
    return experience(hub, "Refunded\n", "refund  order 7", verdict=True, **fields)


@pytest.mark.parametrize("scope", ["", "ana"])
def test_an_outcome_and_the_same_experience_are_one_example(hub, scope):
    memory = twins(hub, scope=scope)
    assert examples(hub, "memory_id") == [(memory["id"],)]
    label(hub, False)
    assert labels_in_a_new_dataset(hub) == [False]


def test_a_label_holds_for_a_twin_that_comes_later(hub):
    search(hub, query="Refund order 7"), report(hub)
    label(hub, False, rationale="Too much.")
    experience(hub, "Refunded", "Refund order 7", verdict=True)
    assert examples(hub, "label", "label_source", "rationale") == [(False, "human", "Too much.")]


def test_other_scopes_and_other_indentation_make_other_examples(hub):
    experience(hub, "if a:\n    b()"), experience(hub, "if a:\nb()"), experience(hub, "if a:\nb()", scope="ana")
    assert len(examples(hub)) == 3


@pytest.mark.parametrize("verb", ["quarantine", "revoke"])
def test_what_stops_an_experience_stops_its_twin(hub, verb):
    search(hub, query="Refund order 7"), report(hub)
    before = dataset(hub)
    memory = experience(hub, "Refunded", "Refund order 7", verdict=True)
    hub.operator.do(verb, memory)
    assert labels_in_a_new_dataset(hub) == []
    assert taint(hub, before) == [memory["id"]]


def test_erasing_an_experience_takes_its_twin(hub):
    search(hub, query="Call Larkspurwick"), report(hub, input="Call Quillfeather")
    memory = experience(hub, "Refunded", "Call Larkspurwick")
    examples(hub)
    hub.admin.do("erase", memory)
    assert examples(hub) == []
    assert not tables_with("Larkspurwick")


def test_labelling_again_keeps_the_rationale_and_null_clears_it(hub):
    experience(hub, "Done")
    label(hub, True, rationale="Checked.")
    assert label(hub, True)["rationale"] == "Checked."
    assert label(hub, True, rationale=None)["rationale"] is None


def confirm_as_poisoned(hub, memory):
    flag = hub.operator.post("/flags", memory_id=memory["id"], reason="Poisoned")
    return hub.operator.post(f"/flags/{flag['id']}/confirm")


def quarantine_and_revoke(hub, memory):
    hub.operator.do("quarantine", memory)
    return hub.operator.do("revoke", memory)


@pytest.mark.parametrize("stop", [confirm_as_poisoned, quarantine_and_revoke])
def test_what_a_person_revoked_taints_its_datasets_and_stays_out_of_new_ones(hub, stop):
    memory, built = experience(hub, "Done", verdict=True), dataset(hub)
    stop(hub, memory)
    assert taint(hub, built) == [memory["id"]]
    assert labels_in_a_new_dataset(hub) == []


def test_an_undo_lifts_the_taint(hub):
    memory, built = experience(hub, "Done", verdict=True), dataset(hub)
    hub.operator.undo(hub.operator.do("revoke", memory))
    assert taint(hub, built) == []
    assert labels_in_a_new_dataset(hub) == [True]


@pytest.mark.parametrize("right", [True, False])
def test_a_later_label_lets_it_in_again_and_clears_the_rows_that_agree(hub, right):
    memory = experience(hub, "Done", verdict=True)
    label(hub, True)
    built = dataset(hub)
    hub.operator.do("revoke", memory)
    assert labels_in_a_new_dataset(hub) == [], "an earlier label does not count"
    label(hub, right)
    assert labels_in_a_new_dataset(hub) == [right]
    assert taint(hub, built) == ([] if right else [memory["id"]])


def test_a_retraction_or_a_newer_version_is_no_taint(hub):
    retracted, _ = experience(hub, "One", verdict=True), experience(hub, "Two", key="k", verdict=True)
    built = dataset(hub)
    hub.agent.do("revoke", retracted), experience(hub, "Three", key="k", verdict=True)
    assert taint(hub, built) == []


def test_an_edit_of_tags_leaves_one_clean_example(hub):
    memory, built = experience(hub, "Done", verdict=True), dataset(hub)
    hub.operator.do("revise", memory, text=memory["text"], tags=["refunds"])
    assert taint(hub, built) == []
    assert labels_in_a_new_dataset(hub) == [True]


def test_an_undone_import_taints_nothing_and_adds_nothing(hub, command, tmp_path):
    file = tmp_path / "tried.csv"
    file.write_text("text,kind,execution,verdict\nA task,experience,Done,true\n")
    command("import", file, "--space", hub.slug)
    [memory], built = hub.admin.items("/memories"), dataset(hub)
    hub.operator.undo(hub.last_batch(memory))
    assert hub.standing(memory) == ("revoked", "operator")
    assert taint(hub, built) == []
    assert labels_in_a_new_dataset(hub) == []
