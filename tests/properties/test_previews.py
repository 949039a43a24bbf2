"""Previews against a plain reading of the rules. Small numbers and whole days make the boundaries common."""

from dataclasses import dataclass, field
from datetime import timedelta
from fractions import Fraction

from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryhub.core import clock
from tests.hub import CLIENT_VECTORS, Hub

SCOPES = ["a", "b"]
TENTHS = st.sampled_from([0, 1, 2, 3, 5, 10])
numbers = st.integers(0, 5)

steps = st.one_of(
    *[st.tuples(st.just("serve"), st.sampled_from(SCOPES), st.sets(numbers), st.none() | TENTHS)] * 2,
    st.tuples(st.just("serve"), st.just("a"), st.sets(numbers, min_size=2), TENTHS),
    st.tuples(st.sampled_from(["pin", "revoke", "return"]), numbers),
    st.tuples(st.just("wait"), st.sampled_from([1, 30])),
)
rule_sets = st.fixed_dictionaries(
    {},
    optional={
        "periodic": st.fixed_dictionaries({"window": st.integers(1, 4), "alpha": st.integers(0, 2)}),
        "history": st.fixed_dictionaries({"n": st.integers(1, 3)}, optional={"beta": TENTHS.map(lambda n: n / 10)}),
        "credit": st.just({}),
        "decay": st.fixed_dictionaries(
            {"half_life_days": st.sampled_from([1, 30]), "floor": st.sampled_from([0.3, 0.9, 1.7])}
        ),
        "capacity": st.fixed_dictionaries({"max": st.integers(0, 3)}),
    },
).filter(bool)


@dataclass
class Model:
    id: str
    scope: str
    kind: str
    since: object
    active: bool = True
    pinned: bool = False
    harmful: bool = False
    servings: list = field(default_factory=list)
    outcomes: list = field(default_factory=list)

    @property
    def utility(self):
        return sum(self.outcomes) / len(self.outcomes) if self.outcomes else Fraction(1, 2)


def first_rule(rules, memory, log, now):
    if periodic := rules.get("periodic"):
        window = [(at, served) for at, scope, served, _ in log if scope == memory.scope][-periodic["window"] :]
        full = len(window) == periodic["window"] and all(at >= memory.since for at, _ in window)
        if full and sum(memory.id in served for _, served in window) <= periodic["alpha"]:
            return "periodic"
    if (history := rules.get("history")) and len(memory.outcomes) >= history["n"]:
        utilities = [utility for *_, utility in log if utility is not None]
        beta = Fraction(str(history["beta"])) if "beta" in history else sum(utilities) / len(utilities) / 2
        if memory.utility <= beta:
            return "history"
    if "credit" in rules and memory.harmful:
        return "credit"
    if decay := rules.get("decay"):
        strength = sum(
            0.5 ** ((now - at) / timedelta(days=decay["half_life_days"])) for at in [memory.since, *memory.servings]
        )
        if strength < decay["floor"]:
            return "decay"
    return None


def reference(rules, memories, log, now):
    eligible = [memory for memory in memories if memory.active and not memory.pinned and memory.kind == "experience"]
    going = {memory.id: rule for memory in eligible if (rule := first_rule(rules, memory, log, now))}
    for scope in SCOPES if "capacity" in rules else []:
        left = [memory for memory in memories if memory.active and memory.scope == scope and memory.id not in going]
        worst_first = sorted((m for m in left if m in eligible), key=lambda m: (m.utility, m.since, m.id))
        going |= {memory.id: "capacity" for memory in worst_first[: max(len(left) - rules["capacity"]["max"], 0)]}
    return going


def play(hub, step, memories, log, now):
    match step:
        case "serve", scope, chosen, tenths:
            served = [m for n, m in enumerate(memories) if n in chosen and m.active and m.scope == scope]
            utility = None if tenths is None else Fraction(tenths, 10)
            hub.agent.serve(
                [vars(memory) for memory in served], None if utility is None else float(utility), scope=scope
            )
            log.append((now, scope, {memory.id for memory in served}, utility))
            for memory in served:
                memory.servings.append(now)
                memory.outcomes += [] if utility is None else [utility]
        case "pin", n:
            hub.operator.do("pin", vars(memories[n]))
            memories[n].pinned = True
        case verb, n if verb != "wait":
            memory = memories[n]
            hub.operator.do("revoke", vars(memory))
            memory.active = verb == "return"
            if memory.active:
                hub.operator.do("repromote", vars(memory))
                memory.since, memory.servings, memory.outcomes = now, [], []


@settings(max_examples=5)
@given(history=st.lists(steps, min_size=8, max_size=20), asked=st.lists(rule_sets, min_size=4, max_size=4))
def test_a_preview_equals_the_reference(history, asked):
    hub, now, log = Hub(embedder=CLIENT_VECTORS), timezone.now() - timedelta(days=1000), []
    writes = [{"text": str(n), "scope": SCOPES[n > 3], "kind": "fact" if n == 3 else "experience"} for n in range(6)]
    with clock.set_to(now):
        memories = [Model(m["id"], m["scope"], m["kind"], now) for m in hub.agent.write_all(writes)]
    for step in history:
        now += timedelta(days=step[1]) if step[0] == "wait" else timedelta(seconds=1)
        with clock.set_to(now):
            play(hub, step, memories, log, now)
            if step[0] == "wait":
                hub.work()
    with clock.set_to(now):
        for rules in asked:
            id = hub.job("/prunings", rules=rules)["pruning_id"]
            intervals = {memory["id"]: memory["credit_interval"] for memory in hub.admin.items("/memories")}
            for memory in memories:
                memory.harmful = bool(intervals[memory.id]) and intervals[memory.id][1] < 0
            found = {row["id"]: row["rule"] for row in hub.admin.items(f"/prunings/{id}/memories")}
            assert found == reference(rules, memories, log, now)
