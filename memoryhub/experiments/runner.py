"""Running an experiment's arms, each in a space of its own, side by side."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import asdict
from datetime import datetime

import django
from django.db import transaction
from django.utils import timezone

from memoryhub.core import clock, sql
from memoryhub.experiments.experiment import STEP, Arm, ArmReport, Experiment, Rate, Report, curve
from memoryhub.experiments.models import Simulation
from memoryhub.index.queries import count_active
from memoryhub.jobs.kinds import Progress, no_progress
from memoryhub.review.scan_job import scan
from memoryhub.search.models import Retrieval
from memoryhub.spaces.actions import create_space
from memoryhub.spaces.models import Space


def simulate(
    name: str, experiment: Experiment, *, processes: int, progress: Progress = no_progress
) -> tuple[Simulation, Report]:
    arms = experiment.arms()
    start = timezone.now() - STEP * (experiment.length + 1)
    with transaction.atomic(), clock.set_to(start):
        simulation = Simulation.objects.create(name=name)
        spaces = [
            create_space(f"{name}-{simulation.pk}-{arm.slug}", policy=arm.policy, embedder=arm.embedder) for arm in arms
        ]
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
