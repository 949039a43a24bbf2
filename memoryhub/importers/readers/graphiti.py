"""Graphiti's edges. Each one's `fact` is a memory, under the edge's id."""

from collections.abc import Iterator

from memoryhub.importers.readers import Format, json_rows
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source

_MARKS = {"source_node_uuid", "target_node_uuid", "expired_at", "invalid_at", "valid_at"}


def recognises(source: Source) -> bool:
    return any("fact" in item and not _MARKS.isdisjoint(item) for item in json_rows.first_objects(source))


def read(source: Source, run: Run) -> Iterator[Row | RowError]:
    return (_edge(row) if isinstance(row, Row) else row for row in json_rows.read_objects(source, run))


def _edge(row: Row) -> Row:
    # The vector is from another model.
    edge = {name: value for name, value in row.fields.items() if name != "fact_embedding"}
    places = {
        "text": "fact",
        "key": "uuid",
        "scope": "group_id",
        "observed_at": "valid_at" if edge.get("valid_at") else "created_at",
        # `expired_at` is when Graphiti learned of an end, which may itself be still to come.
        "expires_at": "invalid_at" if edge.get("invalid_at") else "expired_at",
    }
    return Row(row.line, edge, places)


FORMATS = [Format("graphiti", "Graphiti edges", recognises, read, order=1)]
