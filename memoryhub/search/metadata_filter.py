"""The language of filters on a JSON object, and its SQL. The API, the dashboard, LangGraph and Mem0 all come here.

A filter has the shape of the object that it matches. A plain value must be equal, an object filters the object in that
place, and a list filters a list of the same length, item by item. An object of operators, such as `{"$gte": 3}`,
compares. A missing field is null. Names and values reach PostgreSQL only as parameters, so a dot or `__` in a name
means nothing.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from django.db.models import BooleanField, Expression, F, Func, Q
from django.db.models.expressions import Col
from pydantic import AfterValidator

from memoryhub.core.inputs import Metadata

MAX_CONDITIONS = 200
MAX_CHOICES = 1000

_ORDERS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = ["$eq", "$ne", *_ORDERS, "$in", "$nin", "$contains", "$icontains"]
_NUMBER = "^[-+]?([0-9]{1,200}[.]?|[0-9]{0,200}[.][0-9]{1,200})([eE][-+]?[0-9]{1,3})?$"
_PAIR = re.compile(r"([^:=]+)[:=](.*)", re.DOTALL)
_DOCUMENT = "filtered.document"

Path = tuple[str, ...]


class _Sql(NamedTuple):
    text: str
    parameters: tuple[Any, ...] = ()
    conditions: int = 0


def matching(wanted: Mapping[str, Any], document: Expression | None = None) -> Q:
    """The condition that a memory's metadata, or else `document`, passes the filter. It can be negated."""
    return Q(_Passes(document or F("metadata"), _filter(wanted))) if wanted else Q()


def field_matching(name: str, wanted: Any) -> Q:
    """The same for one field of the metadata, whatever its name."""
    return Q(_Passes(F("metadata"), _value((name,), wanted)))


def read_typed(typed: str) -> dict[str, Any]:
    """A filter from a URL or a form: a JSON object, or `name:value`.

    The short form has no quotes to tell 3 from "3", so it matches both.
    """
    if typed.lstrip().startswith("{"):
        try:
            return dict(json.loads(typed))
        except (ValueError, RecursionError):
            raise ValueError("begins like a JSON object, but is not valid JSON") from None
    if not (pair := _PAIR.fullmatch(typed.strip())):
        raise ValueError('should be name:value, or a JSON object such as {"topic": "food"}')
    name, text = pair[1].strip(), pair[2].strip()
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_constant=int)
        if not isinstance(value, float) or math.isfinite(value):  # 1e999 is more likely a commit's id.
            return {name: {"$in": [text, value]}}
    return {name: text}


def _checked(wanted: dict[str, Any]) -> dict[str, Any]:
    _filter(wanted)
    return wanted


JsonFilter = Annotated[Metadata, AfterValidator(_checked)]


class _Passes(Func):
    def __init__(self, document: Expression | F, condition: _Sql) -> None:
        super().__init__(document, output_field=BooleanField())
        self.condition = condition

    def as_sql(self, compiler: Any, *_: Any, **__: Any) -> Any:
        [source] = self.get_source_expressions()
        document, parameters = compiler.compile(source)
        if isinstance(source, Col):
            return f"({self.condition.text.replace(_DOCUMENT, document)} IS TRUE)", [*self.condition.parameters]
        # OFFSET 0 has the document computed once, however many conditions read it.
        once = f"(SELECT {self.condition.text} IS TRUE FROM (SELECT {document} OFFSET 0) AS filtered (document))"
        return once, [*self.condition.parameters, *parameters]


def _filter(wanted: Mapping[str, Any]) -> _Sql:
    return _joined("AND", (_entry(name, part) for name, part in wanted.items()))


def _entry(name: str, part: Any) -> _Sql:
    if name in _OPERATORS:
        raise ValueError(f'has {name} where a field\'s name belongs. Write it as {{"name": {{"{name}": ...}}}}')
    if name not in {"$and", "$or", "$not"}:
        return _value((name,), part)
    filters = [part] if isinstance(part, dict) and name == "$not" else part
    if not (isinstance(filters, list) and filters and all(isinstance(each, dict) and each for each in filters)):
        raise ValueError(f"has {name}, which takes a list of filters. Neither the list nor a filter may be empty")
    joined = _joined("AND" if name == "$and" else "OR", map(_filter, filters))
    return _condition("$0 IS NOT TRUE", joined) if name == "$not" else joined


def _value(path: Path, wanted: Any) -> _Sql:
    if isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        return _joined("AND", (_comparison(path, operator, operand) for operator, operand in wanted.items()))
    if isinstance(wanted, dict):
        return _joined("AND", _parts(path, _condition("jsonb_typeof($0) = 'object'", _at(path)), wanted.items()))
    if isinstance(wanted, list) and any(isinstance(item, dict | list) for item in wanted):
        has_as_many = f"CASE WHEN jsonb_typeof($0) = 'array' THEN jsonb_array_length($0) = {len(wanted)} END"
        return _joined("AND", _parts(path, _condition(has_as_many, _at(path)), enumerate(wanted)))
    return _comparison(path, "$eq", wanted)


def _parts(path: Path, shape: _Sql, parts: Iterable[tuple[str | int, Any]]) -> Iterator[_Sql]:
    """`shape` is needed because a path cannot tell the name "0" from the first place of a list."""
    yield shape
    yield from (_value((*path, str(place)), part) for place, part in parts)


def _comparison(path: Path, operator: str, operand: Any) -> _Sql:
    def refuse(takes: str) -> ValueError:
        return ValueError(f"has {operator} on {'.'.join(path)[:80]!r}, which takes {takes}")

    value, given = _at(path), _json(operand)
    match operator:
        case "$eq" | "$ne":
            return _condition(f"coalesce($0, 'null') {'=' if operator == '$eq' else '<>'} $1", value, given)
        case "$in" | "$nin":
            if not isinstance(operand, list) or len(operand) > MAX_CHOICES:
                raise refuse(f"a list of up to {MAX_CHOICES:,} values")
            among = "IN" if operator == "$in" else "NOT IN"
            return _condition(f"coalesce($0, 'null') {among} (SELECT jsonb_array_elements($1))", value, given)
        case "$contains" | "$icontains":
            if isinstance(operand, dict | list) or (operator == "$icontains" and not isinstance(operand, str)):
                raise refuse("a string" if operator == "$icontains" else "a string, a number or a boolean")
            return _contains(value, operand, "upper" if operator == "$icontains" else "")
        case _ if operator in _ORDERS:
            if isinstance(operand, bool) or not isinstance(operand, str | int | float):
                raise refuse("a number or a string")
            return _in_order(value, _ORDERS[operator], operand)
    raise ValueError(f"has an unknown operator. An operator is one of {', '.join(_OPERATORS)}, not {operator[:40]!r}")


def _contains(value: _Sql, operand: Any, fold: str) -> _Sql:
    """A string holds a piece of text, and a list an item."""
    if not isinstance(operand, str):
        return _condition("$0 @> $1", value, _json([operand]))
    holds = f"""CASE jsonb_typeof($0)
        WHEN 'string' THEN strpos({fold}($2), {fold}($1)) > 0
        WHEN 'array' THEN {fold}($1) IN (SELECT {fold}(jsonb_array_elements_text($0)))
    END"""
    return _condition(holds, value, _Sql("%s::text", (operand,)), _as_text(value))


def _in_order(value: _Sql, sign: str, operand: str | float) -> _Sql:
    """As in LangGraph, a string that spells a number is that number. Other strings, such as dates, compare as text."""
    cases = []
    if not isinstance(operand, str) or re.fullmatch(_NUMBER, operand):
        cases += [
            f"WHEN jsonb_typeof($0) = 'number' THEN $0::numeric {sign} $1::numeric",
            f"WHEN jsonb_typeof($0) = 'string' AND $2 ~ '{_NUMBER}' THEN $2::numeric {sign} $1::numeric",
        ]
    if isinstance(operand, str):
        cases.append(f"""WHEN jsonb_typeof($0) = 'string' THEN $2 COLLATE "C" {sign} $1::text""")
    return _condition(f"CASE {' '.join(cases)} END", value, _Sql("%s", (str(operand),)), _as_text(value))


def _as_text(value: _Sql) -> _Sql:
    return _Sql(f"({value.text} #>> '{{}}')", value.parameters)


def _json(value: Any) -> _Sql:
    return _Sql("%s::jsonb", (json.dumps(value),))


def _at(path: Path) -> _Sql:
    return _Sql(f"({_DOCUMENT} #> %s::text[])", (list(path),))


def _condition(template: str, *parts: _Sql) -> _Sql:
    """Fill in the template's `$0`, `$1` and so on, with each part's parameters in the order of its uses."""
    used = [parts[int(place)] for place in re.findall(r"\$(\d)", template)]
    text = re.sub(r"\$(\d)", lambda place: parts[int(place[1])].text, template)
    parameters = tuple(parameter for part in used for parameter in part.parameters)
    return _Sql(f"({text})", parameters, max(1, sum(part.conditions for part in parts)))


def _joined(connective: str, parts: Iterable[_Sql]) -> _Sql:
    texts, conditions = [], 0
    parameters: list[Any] = []
    for part in parts:
        texts.append(part.text)
        parameters += part.parameters
        if (conditions := conditions + part.conditions) > MAX_CONDITIONS:
            raise ValueError(f"has more than {MAX_CONDITIONS} conditions")
    return _Sql(f"({f' {connective} '.join(texts) or 'true'})", tuple(parameters), conditions)
