"""What an experiment is made of, and running its arms side by side, each in a space of its own.

Its agents are scripts, and all else is the real product.
"""

import multiprocessing
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any

import django
from django.db import transaction
from django.utils import timezone

from memoryhub.accounts.actors import Actor, Role
from memoryhub.core import clock, sql
from memoryhub.experiments.models import Simulation
from memoryhub.index.queries import count_active
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.outcomes.estimates import wilson
from memoryhub.review.scan_job import scan
from memoryhub.search.models import Retrieval
from memoryhub.spaces.actions import create_space
from memoryhub.spaces.models import Space
from memoryhub.spaces.policy import ClientEmbedder, Policy, PruningPolicy

AGENT = Actor("lab:agent", Role.AGENT)
STEP = timedelta(minutes=15)
"""The simulated time that a task takes."""
CHART_POINTS = 30


@dataclass(frozen=True)
class Arm:
    slug: str
    label: str
    paper: float | None = None
    """What the paper found for the headline measure, as a share."""
    chart: str = ""
    """The title of the chart that it is drawn in, if any."""
    policy: Policy = field(default_factory=lambda: Policy(pruning=PruningPolicy(every_hours=0)))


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
    dimensions = 1
    """Of the vectors that the agent sends. One that searches by keyword sends none."""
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


def simulate(
    name: str, experiment: Experiment, *, processes: int, progress: Progress = no_progress
) -> tuple[Simulation, Report]:
    arms = experiment.arms()
    start = timezone.now() - STEP * (experiment.length + 1)
    with transaction.atomic(), clock.set_to(start):
        simulation = Simulation.objects.create(name=name)
        prefix = f"{name}-{simulation.pk}"
        vectors = ClientEmbedder(kind="client", dimensions=experiment.dimensions)
        spaces = [create_space(f"{prefix}-{arm.slug}", policy=arm.policy, embedder=vectors) for arm in arms]
        simulation.spaces.set(spaces)

    with ProcessPoolExecutor(min(processes, len(arms)), multiprocessing.get_context("spawn"), django.setup) as pool:
        try:
            runs = [
                pool.submit(_run_arm, experiment, arm, space, start) for arm, space in zip(arms, spaces, strict=True)
            ]
            while wait(runs, timeout=1).not_done:
                progress(Retrieval.objects.filter(space__in=spaces).count() / (len(arms) * experiment.length))
            outcomes = [run.result() for run in runs]
        except KeyboardInterrupt:
            for process in multiprocessing.active_children():
                process.terminate()
            raise

    reports = [
        ArmReport(
            label=arm.label,
            space=space.slug,
            success=[Rate.of(measure, results[stretch]) for measure, stretch in experiment.measures().items()],
            paper=arm.paper,
            memories=count_active(space),
            chart=arm.chart,
            curve=curve(results),
        )
        for arm, space, results in zip(arms, spaces, outcomes, strict=True)
    ]
    remarks = experiment.remarks({arm.slug: results for arm, results in zip(arms, outcomes, strict=True)})
    report = Report(experiment.title, experiment.seed, experiment.headline, reports, experiment.measured, **remarks)
    simulation.report = asdict(report)
    simulation.save(update_fields=["report"])
    return simulation, report


def _run_arm(experiment: Experiment, arm: Arm, space: Space, start: datetime) -> list[bool]:
    sql.execute("SET synchronous_commit = off")  # Only this connection's, and a crash loses only a simulation.
    outcomes = experiment.run(arm, space, start)
    scan(space)
    return outcomes
