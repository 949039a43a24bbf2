"""LangGraph's filters on an item's value."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

Test = Callable[[Any], bool]

_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}


def matcher(filter: Mapping[str, Any]) -> Test:
    """Refuses an unknown operator at once, whether or not there is an item to try it on."""
    tests = {name: _test(wanted) for name, wanted in filter.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())


def _test(wanted: Any) -> Test:
    if isinstance(wanted, list | tuple):
        parts = [_test(part) for part in wanted]
        return lambda value: (
            isinstance(value, list) and len(value) == len(parts) and all(map(operator.call, parts, value))
        )
    if not isinstance(wanted, Mapping):
        return partial(operator.eq, wanted)
    if not any(name.startswith("$") for name in wanted):
        return matcher(wanted)
    comparisons = [_comparison(name, operand) for name, operand in wanted.items()]
    return lambda value: all(holds(value) for holds in comparisons)


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        return partial(_EQUALITIES[name], operand)
    if name not in _ORDERS:
        raise ValueError(f"A filter's operator is one of {', '.join(_EQUALITIES | _ORDERS)}, not {name!r}.")

    def in_order(value: Any) -> bool:
        try:
            return bool(_ORDERS[name](float(value), float(operand)))
        except (TypeError, ValueError, OverflowError):  # Dates compare as text, and a missing field matches nothing.
            return isinstance(value, str) and isinstance(operand, str) and _ORDERS[name](value, operand)

    return in_order
