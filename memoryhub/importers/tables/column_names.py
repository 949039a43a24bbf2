"""Which field of a write a column's name stands for: the one that a person chose, or else the one that it suggests."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from memoryhub.writes.inputs import Write

# Where a table has two names for one field, the earlier here wins.
COLUMNS = {
    "text": ["text", "content", "memory", "fact", "question", "task", "prompt", "note", "body", "message"],
    "execution": ["execution", "answer", "solution", "response", "completion", "output"],
    "verdict": ["verdict", "is_correct", "correct", "success"],
    "scope": ["scope", "user_id", "user", "owner", "namespace"],
    "observed_at": [
        *("observed_at", "updated_at", "updated", "last_updated", "modified_at", "modified", "last_modified"),
        *("created_at", "timestamp", "date", "created", "time"),
    ],
    "expires_at": ["expires_at", "expiration_date", "expires", "expiry"],
    "tags": ["tags", "categories"],
}
COLUMNS |= {name: [name] for name in Write.model_fields if name not in COLUMNS}

PEOPLE = ["user", "customer", "client", "owner", "member", "patient", "student", "employee", "guest", "person"]
ENVELOPES = ["metadata", "meta", "payload"]
"""Objects in a row that may hold its owner's id."""

_OWNERS = [
    *(f"{who}_{what}" for what in ("id", "uuid", "no", "number") for who in [*PEOPLE, "contact", "account", "tenant"]),
    *(f"{who}{what}" for what in ("", "_email", "_name") for who in PEOPLE),
    "uid",
    *(f"{envelope}_{who}_id" for envelope in ENVELOPES for who in PEOPLE),
]
COLUMNS["scope"] += [name for name in _OWNERS if name not in COLUMNS["scope"]]

MAKE_IT_THE_OWNER = "make it the owner"

FIELD_TITLES = {
    "text": "Text",
    "scope": "Owner (scope)",
    "key": "Key",
    "value": "Value of the key",
    "observed_at": "Date observed",
    "expires_at": "Expiry date",
    "tags": "Tags",
    "kind": "Kind",
    "execution": "Execution",
    "verdict": "Verdict",
    "source": "Source",
    "reason": "Reason",
    "trust": "Trust",
    "task_id": "Task id",
    "derived_from": "Ids of its parents",
    "retrieval_id": "Id of its search",
    "embedding": "Vector",
    "idempotency_key": "Id against repeats",
    "metadata": "Metadata",
}
"""What the pages call each field."""


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """A column's name without case, spaces or punctuation, none of which tells two names apart."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name[:500])).casefold() or name


_SUGGESTED = {bare(name): (field, order) for field, names in COLUMNS.items() for order, name in enumerate(names)}


class Names:
    def __init__(self, chosen: Mapping[str, str]) -> None:
        self.chosen = chosen
        # Many columns can go into `metadata`, so choosing it for any but its namesake only takes their place away.
        self._chosen = {
            bare(column): (None if field == "metadata" != bare(column) else field, -1)
            for column, field in chosen.items()
        }
        self._places: dict[str, tuple[str | None, int]] = _SUGGESTED | self._chosen

    def field_of(self, column: str) -> str | None:
        return self._places.get(bare(column), (None,))[0]

    def is_chosen(self, column: str) -> bool:
        return bare(column) in self._chosen

    def precedence(self, column: str) -> int:
        """Of two columns for one field, the one with the lower number fills it."""
        return self._places[bare(column)][1]
