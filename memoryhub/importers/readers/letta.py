"""Letta's agent files. Each block that has text is a note, under its label, in its agent's scope.

A file is usually one line, so a block's position stands for its line. Tools, messages and environment are not read.
"""

import re
from collections.abc import Iterator
from typing import Any

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import TooManyJsonValues, parse_json
from memoryhub.importers.decoding import without_opening
from memoryhub.importers.readers import Format
from memoryhub.importers.readers.json_rows import fault, first_objects
from memoryhub.importers.rows import Row, RowError
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source
from memoryhub.ledger.states import Kind

MAX_SIZE = 64 << 20

_MARK = re.compile(r'"(?:core_memory|block_ids|memory_blocks)\\?"\s*:\s*\[')
_PARTS = {"agents", "blocks", "core_memory"}
_PLACES = {"text": "value", "key": "label", "scope": "agent", "kind": "kind", "observed_at": "updated_at"}


def recognises(source: Source) -> bool:
    if not (source.head.startswith(("{", '"{')) and _MARK.search(source.head)):
        return False
    # A table whose rows only mention blocks is no agent file.
    return all(not item.keys().isdisjoint(_PARTS) for item in first_objects(source))


def read(source: Source, run: Run) -> Iterator[Row | RowError]:
    document = _load(source)
    taken = set()
    for position, (block, agents) in enumerate(_blocks(document), 1):
        value, label = block.get("value"), block.get("label")
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        scope = agents[0] if len(agents) == 1 else None
        if len(agents) > 1:
            run.report.note("A block that several agents share has no one owner, and goes into the default scope.")
        if (scope, str(label)) in taken:  # Or it would replace the other.
            label = f"{label}/{block.get('id', position)}"
        taken.add((scope, str(label)))
        fields = {
            "value": value.strip() if isinstance(value, str) else value,
            "label": label,
            "agent": scope,
            "kind": Kind.NOTE,
            "updated_at": block.get("updated_at") or block.get("created_at") or document.get("created_at"),
            "description": block.get("description"),
            "agents": agents if len(agents) > 1 else None,
            "read_only": block.get("read_only") or None,
            "metadata": block.get("metadata") or block.get("metadata_") or None,
        }
        yield Row(position, fields, _PLACES | {"metadata": "metadata"})


def _load(source: Source) -> dict[str, Any]:
    if source.size > MAX_SIZE:
        raise Invalid(f"An agent file may have up to {MAX_SIZE >> 20} MiB.")
    try:
        with source.open() as file:
            document = parse_json(without_opening(file.read()).rstrip("`\x1a \n"))
        document = parse_json(document) if isinstance(document, str) else document
    except TooManyJsonValues as error:
        raise Invalid(f"{source.name} {error}. Export the agent without its messages.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{source.name} is not a whole agent file ({fault(error)}).") from None
    if not isinstance(document, dict) or document.keys().isdisjoint(_PARTS):
        raise Invalid(f"{source.name} is not an agent file: it has neither blocks nor core_memory.")
    return document


def _blocks(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Each block, with the names of the agents that have it. In the older shape, the document is the agent."""
    agents = _objects(document, "agents") or [document]
    owners: dict[str, list[str]] = {}
    for agent in agents:
        name = str(agent.get("name") or agent.get("id") or "")
        for block in [*_objects(agent, "core_memory"), *_objects(agent, "memory_blocks")]:
            yield block, [name]
        for id in ids if isinstance(ids := agent.get("block_ids"), list) else []:
            owners.setdefault(str(id), []).append(name)
    for block in _objects(document, "blocks"):
        yield block, owners.get(str(block.get("id")), [])


def _objects(parent: dict[str, Any], name: str) -> list[dict[str, Any]]:
    children = parent.get(name) or []
    if not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
        raise Invalid("should be a list of objects", field=name)
    return children


FORMATS = [Format("letta", "Letta agent file", recognises, read, order=-2)]
