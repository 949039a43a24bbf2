"""The knowledge graph of MCP's memory server: each observation and each relation is a memory."""

from collections.abc import Iterator
from typing import Any

from memoryhub.importers.readers import Format, json_rows
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source

_RELATION = ("from", "relationType", "to")


def recognises(source: Source) -> bool:
    return any(
        item.get("type") == "_aim" or {"name", "observations"} <= item.keys() or set(_RELATION) <= item.keys()
        for item in json_rows.first_objects(source)
    )


def read(source: Source, run: Run) -> Iterator[Row | RowError]:
    bare = 0
    for row in json_rows.read_objects(source, run):
        if isinstance(row, RowError):
            yield row
        elif row.fields.get("type") == "relation" or "relationType" in row.fields:
            yield _relation(row)
        elif row.fields.get("type") != "_aim":
            bare += not row.fields.get("observations") and _is_name(row.fields.get("name"))
            yield from _observations(row)
    if bare:
        run.report.note(f"Entities without observations add nothing, and there were {bare:,}.")


def _observations(row: Row) -> Iterator[Row | RowError]:
    name, observations = row.fields.get("name"), row.fields.get("observations") or []
    if not _is_name(name):
        yield row.error("is neither an entity with a name nor a relation")
        return
    others = {key: value for key, value in row.fields.items() if key not in {"type", "observations"}}
    for observation in observations if isinstance(observations, list) else [observations]:
        if _is_name(observation):
            yield Row(row.line, others | {"observations": f"{name}: {observation}"}, {"text": "observations"})
        else:
            yield row.error("has an observation that is blank, or is not text")


def _relation(row: Row) -> Row | RowError:
    if lacking := [name for name in _RELATION if not _is_name(row.fields.get(name))]:
        return row.error(f"is a relation without {lacking[0]!r}")
    others = {key: value for key, value in row.fields.items() if key != "type"}
    return Row(row.line, others | {"relation": " ".join(row.fields[name] for name in _RELATION)}, {"text": "relation"})


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


FORMATS = [Format("mcp-memory", "MCP memory", recognises, read)]
