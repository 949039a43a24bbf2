"""A piece of a memory's text that still knows where each of its characters came from, so that a flag can mark it."""

from collections.abc import Sequence
from typing import NamedTuple


class Excerpt(NamedTuple):
    text: str
    positions: Sequence[int]

    @classmethod
    def of(cls, text: str) -> "Excerpt":
        return cls(text, range(len(text)))

    def cut(self, start: int, end: int | None = None) -> "Excerpt":
        return Excerpt(self.text[start:end], self.positions[start:end])

    def stripped(self) -> "Excerpt":
        return self.cut(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))

    def place(self, start: int, end: int) -> tuple[int, int]:
        """Where a stretch of this excerpt lies in the memory's text."""
        return self.positions[start], self.positions[end - 1] + 1


def joined(excerpts: Sequence[Excerpt], between: str = " ") -> Excerpt:
    positions = list(excerpts[0].positions)
    for excerpt in excerpts[1:]:
        positions += [*positions[-1:] * len(between), *excerpt.positions]
    return Excerpt(between.join(excerpt.text for excerpt in excerpts), positions)
