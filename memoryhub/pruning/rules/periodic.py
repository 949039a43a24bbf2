"""Prunes what is seldom served. From Xiong et al., arXiv 2505.16067. `records.py` counts the servings in the window."""

from pydantic import Field

from memoryhub.pruning.rule_base import MAX_COUNT, CannotJudge, Judgement, Prune, Record, Rule


class PeriodicRule(Rule):
    """Served `alpha` times or fewer in its scope's last `window` retrievals, and active for all of them."""

    label = "Periodic: seldom served"
    cause_sentence = "it was pruned for being seldom retrieved"
    position = 10

    window: int = Field(500, ge=1, le=MAX_COUNT, title="Recent retrievals to look at")
    alpha: int = Field(0, ge=0, le=MAX_COUNT, title="Times served, at most")

    def describe(self) -> str:
        return f"Served in at most {self.alpha:,} of its scope's last {self.window:,} retrievals."

    def judge(self, record: Record) -> Judgement:
        if record.window_start is None:
            return CannotJudge(f"in a scope with fewer than {self.window:,} retrievals in its log")
        if record.active_since > record.window_start:
            return CannotJudge(f"not active for all of the scope's last {self.window:,} retrievals")
        if record.served_in_window <= self.alpha:
            return Prune(f"Served in {record.served_in_window:,} of its scope's last {self.window:,} retrievals.")
        return None
