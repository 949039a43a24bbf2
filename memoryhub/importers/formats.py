"""The formats that can be imported, and how each is told from the others."""

from collections.abc import Callable
from dataclasses import dataclass

from memoryhub.core.errors import Invalid
from memoryhub.importers.readers import (
    csv_rows,
    graphiti,
    json_rows,
    json_tables,
    langgraph,
    letta,
    markdown_files,
    mcp_memory,
    mem0,
    xlsx,
)
from memoryhub.importers.runs import Run
from memoryhub.importers.source import Source
from memoryhub.importers.writing import by_columns, by_rows
from memoryhub.native_format.lines import is_native
from memoryhub.native_format.loading import load as load_native


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    recognises: Callable[[Source], bool]
    load: Callable[[Source, Run], None]
    """Writes into the run's space, unless it is a dry run, and fills in its report. It must bear being run again."""
    has_columns: bool = False
    """Whether a person may say which column fills which field."""


# The first that recognises a file takes it, so the particular ones come before the general.
_IN_ORDER = [
    Format("native", "memoryhub's own export", is_native, load_native),
    Format("letta", "Letta agent file", letta.recognises, by_rows(letta.read)),
    Format("mem0", "Mem0 get_all", mem0.is_listing, by_rows(mem0.read_listing)),
    Format("mem0-history", "Mem0 history", mem0.is_history, by_rows(mem0.read_history)),
    Format("langgraph", "LangGraph items", langgraph.recognises, by_rows(langgraph.read)),
    Format("mcp-memory", "MCP memory", mcp_memory.recognises, by_rows(mcp_memory.read)),
    Format("graphiti", "Graphiti edges", graphiti.recognises, by_rows(graphiti.read)),
    Format("xlsx", "Workbook", xlsx.is_workbook, by_columns(xlsx.read_workbook), has_columns=True),
    Format("json", "JSON", json_rows.is_json, by_columns(json_tables.read_json), has_columns=True),
    Format("jsonl", "JSONL", json_rows.is_jsonl, by_columns(json_tables.read_jsonl), has_columns=True),
    Format("markdown", "Markdown", markdown_files.recognises, by_rows(markdown_files.read)),
    Format("tsv", "TSV", csv_rows.is_tsv, by_columns(csv_rows.read_table), has_columns=True),
    Format("csv", "CSV", csv_rows.is_table, by_columns(csv_rows.read_table), has_columns=True),
    Format("lines", "One memory a line", csv_rows.is_lines, by_rows(csv_rows.read_lines)),
]
FORMATS = {format.name: format for format in _IN_ORDER}


def format_of(source: Source) -> Format:
    if source.container == "text" and not source.head:
        raise Invalid(f"{source.name} is empty.")
    if name := source.options.format:
        if name not in FORMATS:
            raise Invalid(f"should be one of {', '.join(FORMATS)}", field="format")
        return FORMATS[name]
    for format in FORMATS.values():
        if format.recognises(source):
            return format
    if source.container == "sqlite":
        raise Invalid(f"{source.name} is a database, but neither Mem0's history nor a LangGraph store.")
    if any(line.startswith('{"') for line in source.head.split("\n")):
        return FORMATS["jsonl"]  # Its first line is damaged.
    raise csv_rows.no_text_column(source)
