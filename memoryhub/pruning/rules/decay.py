"""Prunes what has long been unused. `records.py` works out each memory's strength at this rule's half-life."""

from pydantic import Field

from memoryhub.pruning.rule_base import Judgement, Prune, Record, Rule


class DecayRule(Rule):
    """Its strength is under `floor`."""

    label = "Decay: long unused"
    cause_sentence = "it was pruned when its strength had decayed"
    position = 40

    half_life_days: float = Field(30, ge=1e-6, le=36_500, title="Half-life in days")
    floor: float = Field(0.05, ge=0, le=1_000_000, title="Strength under")

    def describe(self) -> str:
        return f"A strength under {self.floor:g}, at a half-life of {self.half_life_days:g} days."

    def judge(self, record: Record) -> Judgement:
        if record.strength < self.floor:
            return Prune(
                f"Strength {record.strength:.2g}, under {self.floor:g}, at a half-life of {self.half_life_days:g} days."
            )
        return None
