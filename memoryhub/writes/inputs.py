"""What a caller may write."""

from typing import Annotated
from uuid import UUID

from pydantic import Field, StrictBool, ValidationInfo, field_validator

from memoryhub.accounts.actors import Trust
from memoryhub.core.inputs import Embedding, Input, Metadata, Moment, Name, Prose, ScopeName, Source, Tags, Text
from memoryhub.ledger.states import Kind

MAX_BATCH = 1000


class Revision(Input):
    """An edit. Scope, kind and key stay. So do execution, tags, metadata, source, expiry and parents, if left out."""

    text: Text
    kind: Kind = Kind.FACT
    scope: ScopeName = ""
    key: Name | None = None
    value: Text | None = None
    execution: Text | None = None
    verdict: StrictBool | None = None
    tags: Tags = []
    metadata: Metadata = {}
    source: Source | None = None
    reason: Prose | None = None
    trust: Trust | None = None
    observed_at: Moment | None = None
    expires_at: Moment | None = None
    derived_from: Annotated[list[UUID], Field(max_length=1000, fail_fast=True)] = []
    retrieval_id: UUID | None = None
    task_id: Name | None = None
    embedding: Embedding | None = None
    idempotency_key: Name | None = None


class Write(Revision):
    """Something that an agent or a person has to say."""

    @field_validator("value")
    @classmethod
    def _value_needs_a_key(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value is not None and info.data.get("key", "invalid, and reported as such") is None:
            raise ValueError("needs a key")
        return value
