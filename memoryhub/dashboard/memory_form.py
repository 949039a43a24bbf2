"""The form that adds or edits a memory. It takes tags, dates, parents and metadata as text, and converts them."""

import json
import re
from datetime import date
from typing import Any

from django.http import QueryDict

from memoryhub.core.errors import Invalid
from memoryhub.core.inputs import Input, Prose
from memoryhub.dashboard.pages import parse
from memoryhub.dashboard.time_zones import end_of, local, start_of
from memoryhub.ledger.models import Memory
from memoryhub.writes.inputs import Revision


class TextFields(Input):
    tag_lines: Prose = ""
    observed_on: date | None = None
    last_day: date | None = None
    parent_lines: Prose = ""
    metadata_json: Prose = ""


def text_fields(memory: Memory) -> TextFields:
    return TextFields.model_construct(
        tag_lines="\n".join(memory.tags),
        last_day=local(memory.expires_at).date() if memory.expires_at else None,
        metadata_json=json.dumps(memory.metadata, ensure_ascii=False) if memory.metadata else "",
    )


def revision_of(form: QueryDict, memory: Memory) -> Revision:
    """The edit that the form asks for. A field that differs only in the line ends that browsers alter is unchanged."""
    typed = form.copy()
    fields = written_fields(form, memory)
    for name in ("text", "execution"):
        if (stored := getattr(memory, name)) and _lines(form.get(name, "")) == _lines(stored):
            fields[name] = stored
    if form.get("last_day") and "expires_at" not in fields:  # The form shows even a past day, so keep it.
        fields["expires_at"] = memory.expires_at
    if form.get("value") == "".join(_lines(memory.value or "")):
        del typed["value"]
    elif form.get("value") == "":
        fields["value"] = None
    return parse(Revision, typed, **fields)


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def written_fields(form: QueryDict, editing: Memory | None = None) -> dict[str, Any]:
    """Converts only the fields that the person changed, because a form cannot express every stored value exactly."""
    given, before = parse(TextFields, form), text_fields(editing) if editing else TextFields()
    changed = {name for name, value in given if name in form and value != getattr(before, name)}
    fields: dict[str, Any] = {}
    if "tag_lines" in changed:
        fields["tags"] = [tag.strip() for tag in given.tag_lines.split("\n") if tag.strip()]
    if "parent_lines" in changed:  # Each is an id, or the address of a memory's page.
        fields["derived_from"] = [
            line.split("#")[0].strip("/").rpartition("/")[2] for line in given.parent_lines.split()
        ]
    if "observed_on" in changed:
        fields["observed_at"] = start_of(given.observed_on)
    if "last_day" in changed:
        fields["expires_at"] = end_of(given.last_day)
    if "metadata_json" in changed:
        try:
            fields["metadata"] = json.loads(given.metadata_json.strip() or "{}")
        except (ValueError, RecursionError):
            raise Invalid('should be JSON, such as {"order": 1042}', field="metadata") from None
    return fields
