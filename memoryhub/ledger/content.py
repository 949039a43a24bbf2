"""The fields that make up what a memory says.

Writes, edits, screening, exports and erasure take their list of fields from here, so none can miss a new one.
"""

from dataclasses import dataclass
from enum import Enum, auto


class OnEdit(Enum):
    FIXED = auto()
    """An edit cannot change it."""
    NEW_VERSION = auto()
    """Changing it makes a new memory, which replaces the old one."""
    IN_PLACE = auto()
    """It changes on the memory itself, which so keeps its scores, evidence and flags."""


@dataclass(frozen=True)
class ContentField:
    name: str
    on_edit: OnEdit
    erased: object = None
    """What erasure leaves in it."""


FIELDS = (
    ContentField("key", OnEdit.FIXED),
    ContentField("value", OnEdit.NEW_VERSION),
    ContentField("text", OnEdit.NEW_VERSION, erased=""),
    ContentField("execution", OnEdit.NEW_VERSION),
    ContentField("tags", OnEdit.IN_PLACE, erased=[]),
    ContentField("metadata", OnEdit.IN_PLACE, erased={}),
    ContentField("source", OnEdit.IN_PLACE),
)
NAMES = tuple(field.name for field in FIELDS)
VERSIONED = tuple(field.name for field in FIELDS if field.on_edit is OnEdit.NEW_VERSION)
IN_PLACE = tuple(field.name for field in FIELDS if field.on_edit is OnEdit.IN_PLACE)
