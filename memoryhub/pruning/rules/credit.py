"""Prunes what makes tasks go worse. `outcomes/credit.py` explains how that is estimated."""

from memoryhub.pruning.rule_base import CannotJudge, Judgement, Prune, Record, Rule


class CreditRule(Rule):
    """Its credit is confidently negative."""

    label = "Credit: does harm"
    hint = (
        "Tasks go clearly worse with it than with the memories served beside it, as of the last scan. "
        "Saving a preview works that out afresh."
    )
    cause_sentence = "it was pruned because tasks went worse with it than without"
    position = 30

    def describe(self) -> str:
        return "Tasks go clearly worse with it than with the memories served beside it."

    def judge(self, record: Record) -> Judgement:
        if not record.credit_outcomes:
            return CannotJudge("with no outcomes")
        if record.inseparable:
            return CannotJudge("always served together with another, so that the two cannot be told apart")
        if record.credit is None or record.credit_margin is None:
            return CannotJudge("never served beside another that has outcomes")
        if record.credit + record.credit_margin < 0:
            return Prune(
                f"Tasks score {-record.credit:.2f} ± {record.credit_margin:.2f} less with it than with its companions, "
                f"over {record.credit_outcomes:,} outcomes."
            )
        return None
