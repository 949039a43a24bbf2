"""What would break a caller of an earlier release. Additions break nothing, unless the caller has to supply them."""

import math

_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")


def in_api(old, new):
    """Of two OpenAPI documents. Schemas are compared by what they hold, so their names may change."""
    schemas = _Schemas(old, new)
    for path, operations in old["paths"].items():
        for method, was in operations.items():
            now = new["paths"].get(path, {}).get(method)
            found = _in_operation(was, now, schemas) if now else ["is removed"]
            yield from (f"{method.upper()} {path}: {what}" for what in found)


def _in_operation(was, now, schemas):
    if was.get("security") != now.get("security"):
        yield "its security is changed"
    yield from schemas.compare(_parameters(was), _parameters(now), "parameters", is_input=True)
    old_body, new_body = was.get("requestBody", {}), now.get("requestBody", {})
    if new_body.get("required") and not old_body.get("required"):
        yield "body is newly required"
    answers = [(f"answer {status}", old, now["responses"].get(status, {})) for status, old in was["responses"].items()]
    for where, old, new in [("body", old_body, new_body), *answers]:
        for media_type, content in old.get("content", {}).items():
            if kept := new.get("content", {}).get(media_type):
                yield from schemas.compare(content["schema"], kept["schema"], where, is_input=where == "body")
            else:
                yield f"{where} as {media_type} is removed"


def _parameters(operation):
    named = {f"{parameter['in']}.{parameter['name']}": parameter for parameter in operation["parameters"]}
    return {
        "properties": {name: parameter["schema"] for name, parameter in named.items()},
        "required": [name for name, parameter in named.items() if parameter["required"]],
    }


class _Schemas:
    def __init__(self, old, new):
        self._old, self._new = old["components"]["schemas"], new["components"]["schemas"]

    def compare(self, old, new, where, *, is_input):
        """Each form that a value had must remain, and an answer may have no new one. An answer may stop being null."""
        if is_input and "default" in old and _without_nulls(new.get("default")) != _without_nulls(old["default"]):
            yield f"{where} has another default"
        olds, news = _forms(old, self._old), _forms(new, self._new)
        table = [[list(self._form(was, now, where, is_input)) for now in news] for was in olds]
        rows = [row for was, row in zip(olds, table, strict=True) if is_input or was.get("type") != "null"]
        rows += [] if is_input else zip(*table, strict=True)
        nearest = (min(row, key=lambda found: (f"{where} is retyped" in found, len(found))) for row in rows)
        yield from dict.fromkeys(what for found in nearest for what in found)

    def _form(self, old, new, where, is_input):
        wider, narrower = (new, old) if is_input else (old, new)
        kinds = (wider.get("type"), narrower.get("type"))
        if kinds[0] not in {None, kinds[1]} and kinds != ("number", "integer"):
            yield f"{where} is retyped"
            return
        if wider.get("format") not in {None, narrower.get("format")}:
            yield f"{where} has another format"
        yield from _values(old, new, where, is_input)
        yield from self._fields(old, new, where, is_input)
        old_parts, new_parts = _parts(old), _parts(new)
        for part in {**old_parts, **new_parts}:
            yield from self.compare(old_parts.get(part, {}), new_parts.get(part, {}), where + part, is_input=is_input)

    def _fields(self, old, new, where, is_input):
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.compare(field, new["properties"][name], f"{where}.{name}", is_input=is_input)
            else:
                yield f"{where}.{name} is removed"
        required, requires = set(old.get("required", [])), set(new.get("required", []))
        if is_input:
            yield from (f"{where}.{name} is newly required" for name in sorted(requires - required))
        else:
            kept = required & new.get("properties", {}).keys()
            yield from (f"{where}.{name} is made optional" for name in sorted(kept - requires))


def _without_nulls(value):
    """A null field means the same as one that is left out, as a new pruning rule's setting is."""
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(part) for name, part in value.items() if part is not None}


def _forms(schema, named):
    if "$ref" in schema:
        return _forms(named[schema["$ref"].rpartition("/")[2]], named)
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    return [form for option in options for form in _forms(option, named)] if options else [schema]


def _parts(schema):
    parts = {"[]": schema.get("items"), ".*": schema.get("additionalProperties"), " keys": schema.get("propertyNames")}
    parts |= {f"[{position}]": part for position, part in enumerate(schema.get("prefixItems", []))}
    return {name: part for name, part in parts.items() if isinstance(part, dict)}


def _values(old, new, where, is_input):
    had, has = ([schema["const"]] if "const" in schema else schema.get("enum") for schema in (old, new))
    yield from (f"{where} has lost the value {value}" for value in had or [] if has and value not in has)
    if is_input and (
        (has and not had)
        or new.get("pattern") not in {None, old.get("pattern")}
        or (new.get("additionalProperties") is False and old.get("additionalProperties") is not False)
        or any(new.get(bound, math.inf) < old.get(bound, math.inf) for bound in _CEILINGS)
        or any(new.get(bound, -math.inf) > old.get(bound, -math.inf) for bound in _FLOORS)
    ):
        yield f"{where} is narrowed"


def in_calls(old, new):
    """Of two listings of commands, or of functions. See `surfaces.py`."""
    for call, arguments in old.items():
        if call not in new:
            yield f"{call} is removed"
            continue
        for name, now in new[call].items():
            if now.get("required") and not arguments.get(name, {}).get("required"):
                yield f"{call}: {name} is newly required"
        for name, was in arguments.items():
            if (now := new[call].get(name)) is None:
                yield f"{call}: {name} is removed"
                continue
            yield from (
                f"{call}: {name} has another {word}" for word in ("position", "arity") if _moved(was, now, word)
            )
            if "enum" in now:
                yield from _values(was, now, f"{call}: {name}", is_input=True)


def _moved(was, now, word):
    return word in was and now.get(word) != was[word]
