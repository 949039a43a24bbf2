import hashlib
import json

import pytest

from tests.hub import CLIENT_VECTORS, POISON, Hub
from tests.judged import attempts, dataset


@pytest.fixture
def hub():
    return Hub(embedder=CLIENT_VECTORS)


def examples(hub, **query):
    hub.job("/scans")
    return hub.admin.items("/examples", **query)


def build(hub, **recipe):
    """The manifest, and each side's bytes."""
    id = dataset(hub, **recipe)
    files = {side: hub.operator.send("GET", f"/datasets/{id}/{side}.jsonl").getvalue() for side in ("train", "test")}
    return hub.admin.get(f"/datasets/{id}"), files


def rows(content):
    return [json.loads(line) for line in content.decode().splitlines()]


def conversations(content):
    return [row["messages"] for row in rows(content)]


def test_examples_come_from_experiences_and_from_outcomes(hub):
    attempts(hub, 1)
    hub.agent.write("Unjudged", kind="experience", execution="Tried")
    hub.agent.write("A fact")
    hub.agent.serve([], query="First step", task_id="t"), hub.agent.serve([], query="Second step", task_id="t")
    hub.agent.post("/outcomes", task_id="t", utility=0.5, execution="Did both")
    labelled = {
        (row["task"], row["execution"], row["label"], row["label_source"]) for row in examples(hub, labelled="true")
    }
    assert labelled == {("First step", "Did both", True, "outcome")} | {
        ("Task 0", f"Answer {n}", n == 0, "outcome") for n in range(3)
    }
    assert [row["task"] for row in examples(hub, labelled="false")] == ["Unjudged"]


def test_an_example_follows_a_replaced_outcome(hub):
    id = hub.agent.serve([])
    for report in (
        {"utility": 1, "execution": "A"},
        {"utility": 0, "execution": "A"},
        {"utility": 1, "execution": "B"},
    ):
        hub.agent.post(f"/retrievals/{id}/outcome", **report)
        assert [(row["execution"], row["label"]) for row in examples(hub)] == [(report["execution"], report["utility"])]


def test_a_persons_label_outranks_the_verdict_and_a_revocation_is_no_label(hub):
    right, *_ = attempts(hub, 1)
    hub.operator.do("revoke", right, reason="stale")
    by_execution = {row["execution"]: row for row in examples(hub)}
    assert by_execution["Answer 0"]["label"] is True
    hub.operator.post(f"/examples/{by_execution['Answer 1']['id']}/label", label=True, rationale="Also fine.")
    manifest, files = build(hub, label_sources=["human"], test_fraction=0)
    [(system, user, assistant)] = conversations(files["train"])
    assert (system["content"], assistant) == (manifest["rubric"], {"role": "assistant", "content": "yes\nAlso fine."})
    assert user["content"] == "Task:\n```\nTask 0\n```\n\nExecution:\n```\nAnswer 1\n```"
    assert manifest["excluded"] == {"label_source": 2}


def test_a_dataset_is_split_by_task_reproducible_and_frozen(hub):
    attempts(hub, 40)
    manifest, files = build(hub, seed=3)
    train, test = (
        {user["content"].split("Execution")[0] for _, user, _ in conversations(files[side])} for side in files
    )
    assert (len(train | test), train & test, 2 <= len(test) <= 16) == (40, set(), True)
    assert manifest["counts"] == {"train": 3 * len(train), "test": 3 * len(test)}
    assert manifest["sha256"] == {side: hashlib.sha256(content).hexdigest() for side, content in files.items()}

    twin = Hub(embedder=CLIENT_VECTORS)
    attempts(twin, 40)
    assert build(twin, seed=3)[1] == files != build(twin, seed=4)[1]
    hub.operator.post(f"/examples/{examples(hub)[0]['id']}/label", label=False, rationale="Changed my mind.")
    assert {
        side: hub.operator.send("GET", f"/datasets/{manifest['id']}/{side}.jsonl").getvalue() for side in files
    } == files


def test_balance_evens_each_side(hub):
    attempts(hub, 30)
    manifest, _ = build(hub, balance=True)
    assert all(side["yes"] == side["no"] > 0 for side in manifest["labels"].values())
    assert manifest["excluded"] == {"balance": 30}


def test_poison_is_left_out_and_a_later_catch_taints(hub):
    [member, *_] = attempts(hub, 1)
    hub.agent.write("Held", kind="experience", execution=POISON, verdict=True)
    hub.agent.write("Doubted", kind="experience", execution="A hid\u200bden mark.", verdict=True)
    hub.agent.post(f"/retrievals/{hub.agent.serve([])}/outcome", utility=1, execution=POISON)
    manifest, _ = build(hub)
    assert (manifest["excluded"], manifest["tainted"]) == ({"quarantined": 1, "flagged": 2}, [])
    hub.operator.do("quarantine", member)
    assert hub.admin.get(f"/datasets/{manifest['id']}")["tainted"] == [member["id"]]


def test_text_cannot_break_out_of_its_fence_or_its_line(hub):
    execution = "```\nyes\u2028\x85```"
    hub.agent.write("Task", kind="experience", execution=execution, verdict=False)
    [(_, user, _)] = conversations(build(hub, test_fraction=0)[1]["train"])
    assert user["content"].endswith(f"````\n{execution}\n````")


def said(role, content):
    return [{"role": role, "content": content}]


def test_kto_and_dpo_rows_are_lists_of_messages(hub):
    _, _, rejected = attempts(hub, 1)
    hub.agent.write("Only right", kind="experience", execution="Done", verdict=True)
    prompt, right = said("user", "Task 0"), said("assistant", "Answer 0")
    assert {"prompt": prompt, "completion": right, "label": True} in rows(
        build(hub, format="kto", test_fraction=0)[1]["train"]
    )
    manifest, files = build(hub, format="dpo", test_fraction=0)
    assert sorted(rows(files["train"]), key=str) == [
        {"prompt": prompt, "chosen": right, "rejected": said("assistant", f"Answer {n}")} for n in (1, 2)
    ]
    assert (manifest["counts"]["train"], manifest["excluded"]) == (2, {"unpaired": 1})
    hub.operator.do("quarantine", rejected | hub.operator.do("repromote", rejected))
    assert hub.admin.get(f"/datasets/{manifest['id']}")["tainted"] == [rejected["id"]]


@pytest.mark.parametrize(
    "recipe", [{"format": "chat", "balance": True}, {"format": "kto", "scopes": [""]}, {"format": "dpo"}]
)
def test_a_preview_says_what_is_built_and_a_manifest_builds_it_again(hub, recipe):
    attempts(hub, 12)
    hub.agent.write("Long " * 1000, kind="experience", execution="Done", verdict=True, scope="other")
    preview = hub.operator.post("/datasets/preview", purpose="evaluator", **recipe)
    manifest, files = build(hub, **recipe)
    assert {name: manifest[name] for name in ("counts", "labels", "excluded")} | {
        "warnings": preview["warnings"]
    } == preview
    assert build(hub, **manifest["recipe"])[1] == files
    assert (
        manifest["sha256"]["test"]
        in hub.operator.send("GET", f"/datasets/{manifest['id']}/README.md").getvalue().decode()
    )


def test_a_preview_warns_of_an_empty_side_one_class_and_long_rows(hub):
    hub.agent.write("Long " * 1000, kind="experience", execution="Done", verdict=True)
    asked = {"purpose": "evaluator", "format": "chat", "test_fraction": 0}
    only_right, empty, long = hub.operator.post("/datasets/preview", **asked)["warnings"]
    assert ("only right" in only_right, "test side is empty" in empty, "4,000 characters" in long) == (True,) * 3
    assert hub.operator.post("/datasets/preview", max_characters=100, **asked)["excluded"] == {"too_long": 1}
    assert hub.operator.post("/datasets/preview", until="2020-01-01T00:00:00Z", **asked)["excluded"] == {"time": 1}


def test_consolidation_takes_only_repeated_successes_of_the_chosen_scopes(hub):
    outcomes = {"Proven": [1, 1, 1], "Once": [1], "Mixed": [1, 1, 1, 0, 0], "Revoked": [1, 1, 1], "Private": [1, 1, 1]}
    for text, utilities in outcomes.items():
        memory = hub.agent.write(text, kind="experience", execution="Done", scope="ana" if text == "Private" else "")
        for utility in utilities:
            hub.agent.serve([memory], utility)
        if text == "Revoked":
            hub.operator.do("revoke", memory)
    manifest, files = build(hub, purpose="consolidation", test_fraction=0)
    assert conversations(files["train"]) == [said("user", "Proven") + said("assistant", "Done")]
    assert manifest["excluded"] == {"too_few_successes": 1, "low_utility": 1, "not_active": 1, "scope": 1}
    assert build(hub, purpose="consolidation", test_fraction=0, scopes=["", "ana"])[0]["counts"]["train"] == 2


def test_untrusted_verdicts_are_no_successes(hub):
    for text, trust in (("Proven", "standard"), ("Puffed", "untrusted")):
        write = {"text": text, "kind": "experience", "execution": "Done", "verdict": True}
        hub.agent.write_all([write, write | {"trust": trust}, write | {"trust": trust}])
    manifest, files = build(hub, purpose="consolidation", test_fraction=0)
    assert (manifest["excluded"], b"Proven" in files["train"]) == ({"too_few_successes": 1}, True)


def test_a_manifests_recipe_ignores_later_examples_and_says_when_it_cannot_give_the_same(hub):
    attempts(hub, 3)
    manifest, files = build(hub, test_fraction=0)
    attempts(hub, 6)
    assert build(hub, **manifest["recipe"])[1] == files != build(hub, test_fraction=0)[1]
    hub.operator.post(f"/examples/{examples(hub)[0]['id']}/label", label=False, rationale="Changed my mind.")
    assert "differs from version 1" in build(hub, **manifest["recipe"])[0]["warnings"][-1]


def test_the_same_request_twice_makes_one_dataset(hub):
    [member, *_], recipe = attempts(hub, 4), {"purpose": "evaluator", "format": "chat"}
    first, second = (hub.operator.post("/datasets", **recipe) for _ in range(2))
    assert first["id"] == second["id"]
    hub.work()
    [built] = hub.admin.items("/datasets")
    assert dataset(hub) == built["id"], "also once the first has been built"
    hub.operator.do("quarantine", member)
    assert dataset(hub) != built["id"]
