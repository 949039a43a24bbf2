"""Prunes what has a record of poor outcomes. From Xiong et al., arXiv 2505.16067."""

from decimal import Decimal

from pydantic import Field

from memoryhub.pruning.rule_base import MAX_COUNT, CannotJudge, Judgement, Prune, Record, Rule


class HistoryRule(Rule):
    """At least `n` outcomes, and a utility of `beta` or less: by default, half the space's mean."""

    label = "History: poor outcomes"
    hint = "If the utility is left empty, it is half the space's mean."
    cause_sentence = "it was pruned for its poor outcomes"
    position = 20

    n: int = Field(5, ge=1, le=MAX_COUNT, title="Outcomes, at least")
    beta: float | None = Field(None, ge=0, le=1, title="Utility, at most")

    def describe(self) -> str:
        limit = "half the space's mean" if self.beta is None else f"{self.beta:g}"
        return f"A utility of at most {limit}, over {self.n:,} or more outcomes."

    def judge(self, record: Record) -> Judgement:
        if record.outcomes < self.n:
            return CannotJudge(f"with fewer than {self.n:,} outcomes" if self.n > 1 else "with no outcomes")
        beta = (record.space_mean_utility or Decimal(0)) / 2 if self.beta is None else Decimal(str(self.beta))
        if record.utility_sum <= beta * record.outcomes:
            utility = record.utility_sum / record.outcomes
            sample = f"{record.outcomes:,} outcomes" if record.outcomes > 1 else "1 outcome"
            return Prune(f"Utility {utility:.2f} over {sample}, which is {beta:.2f} or less.")
        return None
