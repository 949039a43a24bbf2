"""Rewords an error for a page: a field is called by its label, and ids are left out."""

import re

from memoryhub.core.errors import Refusal

_LABELS = {
    "slug": "Name",
    "q": "Search",
    "k": "Results",
    "min_score": "Score",
    "ids": "Ticked rows",
    "expires_at": "Last day",
    "observed_at": "Observed on",
    "tag_lines": "Tags",
    "parent_lines": "Derived from",
    "metadata_json": "Metadata",
    "dataset_id": "Dataset",
    "since_time": "Time",
    "as_of_time": "Time",
    "api_key": "API key",
    "url": "URL",
}
_NO_SUCH_ID = re.compile(r"\bno ([a-z ]+) [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def explain(refusal: Refusal) -> str:
    message = _NO_SUCH_ID.sub(r"no such \1", refusal.message)
    if not refusal.field:
        return message
    name = re.sub(r"\[\d+\]", "", refusal.field).rpartition(".")[2]
    return f"{_LABELS.get(name) or name[:1].upper() + name[1:].replace('_', ' ')}: {message}"
