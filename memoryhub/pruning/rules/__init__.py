"""The pruning rules. Each file here holds one subclass of `Rule`, and the file's name is the rule's name.

That name is the rule's key in a policy, and the cause that is recorded on the memories that it prunes. Nothing else
lists the rules. See docs/recipes/pruning-rule.md.
"""

import pkgutil
from importlib import import_module
from typing import Any

from pydantic import create_model, model_validator

from memoryhub.core.inputs import Input
from memoryhub.ledger.states import Cause
from memoryhub.pruning.rule_base import Rule


def _rule_in(name: str) -> type[Rule]:
    module = import_module(f"{__name__}.{name}")
    classes = [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__]
    rules = [each for each in classes if issubclass(each, Rule)]
    if len(rules) != 1:
        raise TypeError(f"{module.__file__} should define one subclass of Rule, and defines {len(rules)}.")
    if missing := [words for words in ("label", "cause_sentence") if not hasattr(rules[0], words)]:
        raise TypeError(f"The rule in {module.__file__} has no {missing[0]}.")
    if name in Cause.values:
        raise TypeError(f"Rename {module.__file__}, because {name!r} is already a cause of revoking a memory.")
    return rules[0]


_found = {module.name: _rule_in(module.name) for module in pkgutil.iter_modules(__path__)}
RULE_TYPES = dict(sorted(_found.items(), key=lambda named: named[1].position))

_fields: dict[str, Any] = {name: (rule | None, None) for name, rule in RULE_TYPES.items()}


class Rules(create_model("OneFieldForEachRule", __base__=Input, **_fields)):  # type: ignore[misc]
    """A rule that is left out is off."""

    @model_validator(mode="before")
    @classmethod
    def _ignore_unknown_rules_that_are_off(cls, given: Any) -> Any:
        """A stored or exported policy names every rule of the hub that saved it, and this hub may lack one."""
        if not isinstance(given, dict):
            return given
        return {name: rule for name, rule in given.items() if rule is not None or name in RULE_TYPES}

    def switched_on(self) -> dict[str, Rule]:
        return {name: rule for name, rule in self if rule}

    def descriptions(self) -> dict[str, str]:
        return {name: rule.describe() for name, rule in self.switched_on().items()}
