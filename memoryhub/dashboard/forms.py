"""The fields of a write that a form spells in its own way."""

import json
from typing import Any

from django.http import QueryDict
from django.utils import timezone

from memoryhub.dashboard.pages import parse
from memoryhub.dashboard.zones import Day, end_of
from memoryhub.errors import Invalid
from memoryhub.inputs import Input, Prose
from memoryhub.ledger.models import Memory


class Spelled(Input):
    tag_lines: Prose = ""
    last_day: Day | None = None
    metadata_json: Prose = ""


def spelled(memory: Memory) -> Spelled:
    return Spelled.model_construct(
        tag_lines="\n".join(memory.tags),
        last_day=memory.expires_at and timezone.localdate(memory.expires_at),
        metadata_json=json.dumps(memory.metadata, ensure_ascii=False) if memory.metadata else "",
    )


def written_fields(form: QueryDict, editing: Memory | None = None) -> dict[str, Any]:
    """Only those that the person changed, since a form cannot spell every value that the API can."""
    given, before = parse(Spelled, form), spelled(editing) if editing else Spelled()
    changed = {name for name, value in given if name in form and value != getattr(before, name)}
    fields: dict[str, Any] = {}
    if "tag_lines" in changed:
        fields["tags"] = [tag.strip() for tag in given.tag_lines.split("\n") if tag.strip()]
    if "last_day" in changed:
        fields["expires_at"] = end_of(given.last_day)
    if "metadata_json" in changed:
        try:
            fields["metadata"] = json.loads(given.metadata_json.strip() or "{}")
        except (ValueError, RecursionError):
            raise Invalid('should be JSON, such as {"order": 1042}', field="metadata") from None
    return fields
