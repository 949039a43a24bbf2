"""Frameworks have no place for a retrieval id, so the task at hand travels in the context instead."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from memoryhub_client.shapes import Id

R = TypeVar("R")

META_KEY = "memoryhub/task_id"

_current: ContextVar[str | None] = ContextVar("memoryhub_task", default=None)


@dataclass(frozen=True)
class Task(Generic[R]):
    id: str
    _report: Callable[..., R] = field(repr=False)

    def outcome(
        self,
        utility: float,
        *,
        used: Sequence[Id] | None = None,
        execution: str | None = None,
        input: str | None = None,
    ) -> R:
        """Reports how the task went, from 0 to 1, inside its block or after. A second report replaces the first."""
        return self._report(utility, task_id=self.id, used=used, execution=execution, input=input)

    @property
    def meta(self) -> dict[str, Any]:
        """The `meta` of an MCP tool call, which carries the task into the server's process."""
        return {META_KEY: self.id}


@contextmanager
def stamping(task_id: str | None) -> Iterator[None]:
    token = _current.set(task_id)
    try:
        yield
    finally:
        _current.reset(token)


def stamped(body: Mapping[str, Any]) -> dict[str, Any]:
    """A `task_id` of the body's own comes first, even if it is None."""
    return {"task_id": _current.get(), **body}
