"""The pruning page's form. Its controls are made from the JSON schema of each rule's parameters.

A rule's checkbox has the rule's name, and a parameter's control has a name such as `history.n`.
"""

from typing import Any, NamedTuple

from django.http import QueryDict
from pydantic import ValidationError

from memoryhub.core.errors import Invalid
from memoryhub.pruning.rule_base import Rule
from memoryhub.pruning.rules import RULE_TYPES, Rules
from memoryhub.spaces.policy import PruningPolicy


class Control(NamedTuple):
    name: str
    parameter: str
    schema: dict[str, Any]
    may_be_empty: bool


def _controls(name: str, rule: type[Rule]) -> list[Control]:
    controls = []
    for parameter, schema in rule.model_json_schema()["properties"].items():
        first_type, *or_null = schema.get("anyOf", [{}])
        controls.append(Control(f"{name}.{parameter}", parameter, first_type | schema, bool(or_null)))
    return controls


_CONTROLS = {name: _controls(name, rule) for name, rule in RULE_TYPES.items()}
_LABELS = {control.name: control.schema["title"] for controls in _CONTROLS.values() for control in controls}
_LABELS["every_hours"] = "Hours between runs"
FIELDS = {"kinds", "auto", *RULE_TYPES, *_LABELS}


def fieldsets(rules: Rules) -> list[dict[str, Any]]:
    """For each rule, what the page needs to draw it."""
    switched_on = rules.switched_on()
    return [
        {
            "name": name,
            "label": rule.label,
            "hint": rule.hint,
            "is_on": name in switched_on,
            "controls": [(control, _value(control, switched_on.get(name))) for control in _CONTROLS[name]],
        }
        for name, rule in RULE_TYPES.items()
    ]


def _value(control: Control, rule: Rule | None) -> Any:
    """A rule that is off shows its defaults, or an example for a parameter that has none."""
    [example, *_] = control.schema.get("examples", [None])
    value = getattr(rule, control.parameter) if rule else control.schema.get("default", example)
    return str(value).removesuffix(".0") if isinstance(value, float) else value


def read_rules(form: QueryDict, **timing: Any) -> PruningPolicy:
    rules = {name: _read_parameters(form, controls) for name, controls in _CONTROLS.items() if name in form}
    try:
        return PruningPolicy.model_validate({"rules": rules, "kinds": form.getlist("kinds"), **timing}, strict=False)
    except ValidationError as error:
        raise Invalid(_in_words(error.errors()[0])) from None


def _read_parameters(form: QueryDict, controls: list[Control]) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for control in controls:
        if control.schema.get("type") == "boolean":
            parameters[control.parameter] = control.name in form
        elif control.name in form and (form[control.name] or not control.may_be_empty):
            parameters[control.parameter] = form[control.name]
    return parameters


def read_schedule(form: QueryDict) -> PruningPolicy:
    policy = read_rules(form, auto="auto" in form, every_hours=form.get("every_hours", ""))
    if policy.every_hours and policy.rules == Rules():
        raise Invalid("This schedule would never run, because no rule is ticked. Tick one, or set the hours to 0.")
    if policy.auto and not policy.every_hours:
        raise Invalid("With 0 hours the schedule never runs, so it cannot prune. Set the hours, or untick the box.")
    return policy


def _in_words(fault: Any) -> str:
    """Say what is wrong with a control, and call it by its label."""
    if fault["loc"][0] == "kinds":
        return "Tick at least one kind of memory."
    name = ".".join(fault["loc"][-2:]).removeprefix("rules.")
    label = _LABELS.get(name, name)
    match fault.get("ctx"), fault["type"].partition("_")[0]:
        case {"ge": lowest}, _:
            return f"“{label}” should be {_number(lowest)} or more."
        case {"le": highest}, _:
            return f"“{label}” should be {_number(highest)} or less."
        case _, "int":
            return f"“{label}” needs a whole number."
        case _, "float" | "finite":
            return f"“{label}” needs a number."
    return f"“{label}”: {fault['msg'].removeprefix('Value error, ')}."


def _number(number: float) -> str:
    return f"{number:,f}".rstrip("0").rstrip(".")
