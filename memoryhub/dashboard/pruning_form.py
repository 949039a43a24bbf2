"""The pruning page's controls, read as a policy. An error names a control by the label that the page gives it."""

from typing import Any

from django.http import QueryDict
from pydantic import ValidationError

from memoryhub.core.errors import Invalid
from memoryhub.spaces.policy import RULE_TYPES, PruningPolicy, Rules

FIELDS = {
    *("kinds", "auto", "every_hours", *RULE_TYPES),
    *(f"{name}.{number}" for name, rule in RULE_TYPES.items() for number in rule.model_fields),
}

_LABELS = {
    "alpha": "Served at most",
    "window": "In the scope's last retrievals",
    "n": "Outcomes, at least",
    "beta": "Utility, at most",
    "half_life_days": "Half-life in days",
    "floor": "Strength under",
    "max": "Most in a scope",
    "every_hours": "Hours between runs",
}
_MAY_BE_EMPTY = {"beta"}


def read_rules(form: QueryDict, **timing: Any) -> PruningPolicy:
    """A rule's checkbox is named for it, and its numbers are named like `history.n`."""
    rules = {
        name: {
            number: form[field]
            for number in rule.model_fields
            if (field := f"{name}.{number}") in form and (form[field] or number not in _MAY_BE_EMPTY)
        }
        for name, rule in RULE_TYPES.items()
        if name in form
    }
    try:
        return PruningPolicy.model_validate({"rules": rules, "kinds": form.getlist("kinds"), **timing}, strict=False)
    except ValidationError as error:
        raise Invalid(_in_words(error.errors()[0])) from None


def read_schedule(form: QueryDict) -> PruningPolicy:
    policy = read_rules(form, auto="auto" in form, every_hours=form.get("every_hours", ""))
    if policy.every_hours and policy.rules == Rules():
        raise Invalid("This schedule would never run, because no rule is ticked. Tick one, or set the hours to 0.")
    if policy.auto and not policy.every_hours:
        raise Invalid("With 0 hours the schedule never runs, so it cannot prune. Set the hours, or untick the box.")
    return policy


def _in_words(fault: Any) -> str:
    if (label := _LABELS.get(fault["loc"][-1])) is None:
        return "Tick at least one kind of memory."
    match fault.get("ctx"):
        case {"ge": lowest}:
            return f"“{label}” should be {_plain(lowest)} or more."
        case {"le": highest}:
            return f"“{label}” should be {_plain(highest)} or less."
    return f"“{label}” needs a {'whole number' if fault['type'].startswith('int') else 'number'}."


def _plain(number: float) -> str:
    return f"{number:,f}".rstrip("0").rstrip(".")
