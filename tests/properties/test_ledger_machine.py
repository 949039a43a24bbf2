"""Random writes, verbs, cascades, erasures and undos, with the first three promises checked after each step."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from memoryhub.ledger.models import Batch
from tests.hub import CLIENT_VECTORS, POISON, Hub
from tests.properties.invariants import check_ledger, embargoed_ids

SCOPES = ["", "other"]
K = 3

picks = st.integers(0, 1000)
texts = st.sampled_from([f"word {name}" for name in ("one", "two", "three", "four")] + [f"word {POISON}"])
writes = st.fixed_dictionaries(
    {"text": texts, "scope": st.sampled_from(["", *SCOPES]), "key": st.sampled_from(["a", "a", "b", None])},
    optional={
        "embedding": st.sampled_from([[1, 0, 0], [1, 1, 0], [0, -1, 1]]),
        "trust": st.just("untrusted"),
        "observed_at": st.just("2026-01-01T00:00:00Z"),
        "kind": st.just("experience"),
        "verdict": st.booleans(),
    },
)


class Ledger(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.hub = Hub(embedder=CLIENT_VECTORS)
        self.space = self.hub.space
        self.memories, self.cascades, self.erased = {}, [], set()

    def read(self):
        return {memory["id"]: memory for memory in self.hub.admin.items("/memories")}

    def standings(self):
        return {id: (m["state"], m["cause"], m["pinned"], m["superseded_by"]) for id, m in self.read().items()}

    def active(self):
        return {id for id, memory in self.read().items() if memory["state"] == "active"}

    def pick(self, number):
        return list(self.memories)[number % len(self.memories)]

    def batches(self):
        return list(Batch.objects.filter(space=self.space).order_by("at").values_list("id", flat=True))

    @initialize(family=st.booleans())
    def begin(self, family):
        """Two roots with a child in common make cascades overlap often."""
        if family:
            roots = [self.hub.agent.write(f"word {name}")["id"] for name in ("one", "two")]
            self.hub.agent.write("word three", key="a", derived_from=roots)

    def step(self, caller, path, body, take_back):
        """Promise 3: whatever a step changes, undoing its batch changes back."""
        before, batches, embargoed = self.standings(), self.batches(), embargoed_ids(self.space)
        status = caller.send("POST", path, body).status_code
        assert status in {200, 403, 409}
        if status != 200 or self.batches() == batches:
            assert self.standings() == before
        elif take_back:
            # A write's undo leaves the embargoes that it passed on, and so cannot make such a memory pending again.
            inherited = embargoed_ids(self.space) - embargoed if caller is self.hub.agent else set()
            stuck = {id for id in inherited if id in before and before[id][0] == "pending"}
            assert set(self.hub.operator.undo({"batch_id": self.batches()[-1]})["skipped"]) == stuck
            after = self.standings()
            assert all(after[id] == before[id] for id in before.keys() - stuck)
            assert all(after[id][0] == "revoked" for id in after.keys() - before.keys())
            assert embargoed_ids(self.space) == embargoed | inherited
        return status == 200

    @rule(batch=st.lists(writes, min_size=1, max_size=4), take_back=st.sampled_from([False, False, True]))
    def write(self, batch, take_back):
        blocked = {id for id, memory in self.memories.items() if memory["cause"] == "operator"}
        self.step(self.hub.agent, "/memories/batch", {"memories": batch}, take_back)
        assert blocked <= {id for id, memory in self.read().items() if memory["cause"] == "operator"}

    @precondition(lambda self: self.memories)
    @rule(
        number=picks,
        verb=st.sampled_from(["revoke", "repromote", "approve", "quarantine", "pin", "unpin"]),
        take_back=st.booleans(),
    )
    def verb(self, number, verb, take_back):
        self.step(self.hub.operator, f"/memories/{self.pick(number)}/{verb}", {}, take_back)
        if verb == "revoke" and not take_back:
            assert self.read()[self.pick(number)]["state"] in {"revoked", "erased"}

    @precondition(lambda self: self.memories)
    @rule(number=picks)
    def erase(self, number):
        id, before = self.pick(number), self.standings()
        assert self.step(self.hub.admin, f"/memories/{id}/erase", {}, take_back=False)
        assert self.standings() == before | {id: ("erased", None, False, before[id][3])}
        self.erased.add(id)

    @precondition(lambda self: self.memories)
    @rule(number=picks, text=texts, by_agent=st.booleans(), take_back=st.booleans())
    def edit(self, number, text, by_agent, take_back):
        caller = self.hub.agent if by_agent else self.hub.operator
        self.step(caller, f"/memories/{self.pick(number)}/revise", {"text": text}, take_back)

    @precondition(lambda self: self.memories)
    @rule(write=writes, number=picks, other=picks, named=st.booleans(), take_back=st.sampled_from([False, False, True]))
    def write_a_child(self, write, number, other, named, take_back):
        parents = [self.pick(number), self.pick(other)]
        if not named:
            parents = [id for id in parents if self.memories[id]["state"] == "active"]
        served = {"retrieval_id": self.hub.agent.serve([self.memories[id] for id in parents])}
        before, embargoed = self.memories, embargoed_ids(self.space)
        self.step(self.hub.agent, "/memories", write | ({"derived_from": parents} if named else served), take_back)
        if embargoed.intersection(parents):
            assert all(before.get(id, {}).get("state") == "active" for id in self.active())

    @precondition(lambda self: self.memories)
    @rule(number=picks, verb=st.sampled_from(["revoke", "quarantine"]), take_back=st.sampled_from([False, False, True]))
    def cascade(self, number, verb, take_back):
        root = self.pick(number)
        reach = {root, *self.hub.admin.get(f"/memories/{root}/impact")["descendants"]}
        before = self.active()
        if self.step(self.hub.operator, f"/memories/{root}/{verb}", {"cascade": True}, take_back) and not take_back:
            assert (self.active(), reach <= embargoed_ids(self.space)) == (before - reach, True)
            self.cascades.append(self.batches()[-1])

    @precondition(lambda self: self.cascades)
    @rule(number=picks, take_back=st.booleans())
    def undo_a_cascade(self, number, take_back):
        self.step(self.hub.operator, f"/batches/{self.cascades[number % len(self.cascades)]}/undo", {}, take_back)

    @rule(conflict=st.sampled_from(["replace", "evidence"]))
    def set_policy(self, conflict):
        touchy = {"observations": 1, "min_support": 0.4, "challenger_sightings": 1}
        self.hub.admin.call("PATCH", "", {"policy": {"conflict": conflict, "evidence": touchy}})

    @precondition(lambda self: self.memories)
    @rule(number=picks, take_back=st.booleans())
    def fail_a_task(self, number, take_back):
        retrieval = self.hub.agent.serve([self.memories[self.pick(number)]])
        self.step(self.hub.agent, f"/retrievals/{retrieval}/outcome", {"utility": 0}, take_back)

    @precondition(lambda self: self.memories)
    @rule(number=picks, take_back=st.booleans())
    def retract(self, number, take_back):
        self.step(self.hub.agent, f"/memories/{self.pick(number)}/revoke", {}, take_back)

    @precondition(lambda self: self.memories)
    @rule(number=picks, take_back=st.booleans())
    def undo(self, number, take_back):
        batches = self.batches()
        self.step(self.hub.operator, f"/batches/{batches[-1 - number % len(batches)]}/undo", {}, take_back)

    @invariant()
    def promises_hold(self):
        self.memories = self.read()
        check_ledger(self.space)
        assert {id for id, m in self.memories.items() if (m["state"], m["text"]) == ("erased", "")} == self.erased
        for scope in SCOPES:
            active = {id for id, m in self.memories.items() if (m["state"], m["scope"]) == ("active", scope)}
            for search in ({"query": "word", "k": 200}, {"embedding": [1, 1, 1], "k": K}):
                found = self.hub.agent.post("/search", scope=scope, log=False, **search)["results"]
                served = {memory["id"] for memory in found}
                assert served <= active, "promise 1, and nothing from another scope"
                assert len(served) == min(search["k"], len(active)), "promise 2"


TestLedger = Ledger.TestCase
TestLedger.settings = settings(max_examples=6, stateful_step_count=18)
