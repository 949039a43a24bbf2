"""What an experiment is made of. Its agents are scripts, and all else is the real product."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from memoryhub.accounts.actors import Actor, Role
from memoryhub.outcomes.estimates import wilson
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import EmbedderSettings, Policy

AGENT = Actor("lab:agent", Role.AGENT)
STEP = timedelta(minutes=15)
"""The simulated time that a task takes."""
CHART_POINTS = 30


@dataclass(frozen=True)
class Arm:
    slug: str
    label: str
    policy: Policy
    embedder: EmbedderSettings
    paper: float | None = None
    """What the paper found for the headline measure, as a share."""
    chart: str = ""
    """The title of the chart that it is drawn in, if any."""


@dataclass(frozen=True)
class Rate:
    measure: str
    successes: int
    tasks: int
    rate: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, measure: str, outcomes: Sequence[bool]) -> "Rate":
        successes, tasks = sum(outcomes), len(outcomes)
        return cls(measure, successes, tasks, successes / tasks, wilson(successes, tasks))

    def __str__(self) -> str:
        return f"{self.rate:.1%} ({100 * self.interval[0]:.1f}-{100 * self.interval[1]:.1f})"


@dataclass(frozen=True)
class ArmReport:
    label: str
    space: str
    success: list[Rate]
    paper: float | None
    memories: int
    chart: str
    curve: list[tuple[int, float]]


@dataclass(frozen=True)
class Report:
    title: str
    seed: int
    headline: str
    """The measure that the paper's figures belong to."""
    arms: list[ArmReport]
    measured: str
    """What the measured rate counts, in words."""
    along: str = "Tasks done"
    """The label of the charts' horizontal axis."""
    notes: list[str] = field(default_factory=list)
    marks: dict[str, int] = field(default_factory=dict)
    """What happened to the world, and after how many tasks."""


class Experiment(ABC):
    """Every arm meets the same tasks and the same luck, so that their differences are the memory's."""

    title: str
    headline: str
    measured = "Success"
    seed: int

    @property
    @abstractmethod
    def length(self) -> int:
        """The number of tasks in an arm. Each is one logged search."""

    @abstractmethod
    def arms(self) -> list[Arm]: ...

    @abstractmethod
    def run(self, arm: Arm, space: Space, start: datetime) -> list[bool]:
        """For each task, whether it counts towards what is `measured`."""

    @abstractmethod
    def measures(self) -> dict[str, slice]:
        """The stretches of tasks to report success on."""

    def remarks(self, outcomes: dict[str, list[bool]]) -> dict[str, Any]:
        """The report's `notes` and `marks`, from each arm's outcomes."""
        return {}


def curve(outcomes: Sequence[bool]) -> list[tuple[int, float]]:
    size = max(len(outcomes) // CHART_POINTS, 1)
    stretches = (outcomes[start : start + size] for start in range(0, len(outcomes), size))
    return [(n * size + len(stretch), sum(stretch) / len(stretch)) for n, stretch in enumerate(stretches)]
