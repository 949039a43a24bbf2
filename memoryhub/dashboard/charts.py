"""Plotly figures. Colours are the stylesheet's variables, and each point's `customdata` is where it links."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from html import escape
from itertools import cycle
from statistics import fmean, geometric_mean
from typing import Any

import plotly.graph_objects as go
from django.urls import reverse
from django.utils import timezone

from memoryhub.dashboard.template_filters import counted
from memoryhub.ledger.batches import decisions
from memoryhub.ledger.states import State
from memoryhub.outcomes import bands
from memoryhub.outcomes.models import Following, Score, Tally
from memoryhub.spaces.models import Space

DAYS = 90
MAX_POINTS = 500

Figure = dict[str, Any]
Link = Callable[..., str]

_AXIS = {
    "gridcolor": "var(--line)",
    "linecolor": "var(--line)",
    "zeroline": False,
    "fixedrange": True,
    "automargin": True,
}
_LINES = [("muted", "dot"), ("text", "dash"), ("muted", "solid"), ("accent", "solid"), ("text", "solid")]


def outcomes_by_day(space: Space, link: Link) -> Figure | None:
    since = timezone.now() - timedelta(days=DAYS)
    tasks: Counter[date] = Counter()
    totals: dict[date, float] = defaultdict(float)
    for tally in Tally.objects.filter(space=space, hour__gte=since, outcomes__gt=0).order_by("hour"):
        day = timezone.localdate(tally.hour)
        tasks[day] += tally.outcomes
        totals[day] += float(tally.utility_sum)
    if not tasks:
        return None
    means = {day: totals[day] / count for day, count in tasks.items()}
    line = go.Scatter(
        name="A day's tasks",
        x=list(means),
        y=list(means.values()),
        mode="lines+markers",
        line={"color": "var(--accent)", "width": 2},
        marker={"size": 5},
        hovertext=[f"{day:%-d %b}: {means[day]:.2f} over {counted(tasks[day], 'task')}" for day in means],
        customdata=[f"{link('retrievals')}?since={day}&until={day}" for day in means],
    )
    curated: dict[date, list[str]] = defaultdict(list)
    decided = decisions(space).filter(at__gte=since).exclude(verb__in=["expire", "falsify"])
    for at, verb, actor in decided.order_by("-at").values_list("at", "verb", "actor")[:2000]:
        curated[timezone.localdate(at)].append(escape(f"{verb} by {actor}"))
    marks = go.Scatter(
        name="Decisions",
        x=list(curated),
        y=[means[min(means, key=lambda known: abs(known - day))] for day in curated],
        mode="markers",
        marker={
            "symbol": "diamond",
            "size": 11,
            "color": "var(--text)",
            "line": {"color": "var(--surface)", "width": 1},
        },
        hovertext=["<br>".join(list(dict.fromkeys(batches))[:5]) for batches in curated.values()],
        customdata=[f"{link('activity')}?day={day}" for day in curated],
    )
    x = {"tickformat": "%-d %b", "showgrid": False} | ({"dtick": 86_400_000} if len(means) < 7 else {})
    return _figure([line, marks], x, "Mean utility, 0 to 1") | {"size": tasks.total(), "since": min(tasks).isoformat()}


def retrievals_against_utility(space: Space, link: Link) -> Figure | None:
    sizes = bands.sizes(space)
    if not (size := sum(sizes.values())):
        return None
    traces = _points(space, link) if size <= MAX_POINTS else [_circles(sizes, link)]
    x = {"title": "Retrievals", "type": "log", "dtick": "D2", "minorloglabels": "complete"}
    return _figure(traces, x, "Utility, 0 to 1") | {"size": size}


def _circles(sizes: dict[bands.Band, int], link: Link) -> go.Scatter:
    largest = max(sizes.values())
    return go.Scatter(
        name="A larger circle holds more memories",
        x=[geometric_mean(band.retrievals) for band in sizes],
        y=[fmean(band.utility) for band in sizes],
        mode="markers",
        marker={"color": "var(--accent)", "size": [6 + 18 * (size / largest) ** 0.5 for size in sizes.values()]},
        hovertext=[f"{counted(size, 'memory')} with {band}" for band, size in sizes.items()],
        customdata=[f"{link('memories')}?band={band.doublings}-{band.step}&sort=-retrievals" for band in sizes],
    )


def _points(space: Space, link: Link) -> list[go.Scatter]:
    by_state: dict[str, list[Score]] = defaultdict(list)
    for score in Score.objects.filter(space=space, utility_order__gte=0).select_related("memory")[:MAX_POINTS]:
        by_state[score.memory.state].append(score)
    return [
        go.Scatter(
            name=state,
            x=[score.retrievals for score in by_state[state]],
            y=[score.utility for score in by_state[state]],
            mode="markers",
            marker={"color": f"var(--{state})", "size": 9, "opacity": 0.75},
            hovertext=[_label(score) for score in by_state[state]],
            customdata=[link("memory", score.memory_id) for score in by_state[state]],
        )
        for state in State.values
        if state in by_state
    ]


def following(found: Following, link: Link) -> Figure:
    tasks, executions, ids = zip(*found.points, strict=True)
    points = go.Scatter(
        name="A task, beside the first experience that it was served",
        x=tasks,
        y=executions,
        mode="markers",
        marker={"color": "var(--accent)", "size": 6, "opacity": 0.4},
        hovertext=[f"Tasks {task:.2f} alike, executions {execution:.2f}" for task, execution, _ in found.points],
        customdata=[link("memory", id) for id in ids],
    )
    return _figure([points], {"title": "Similarity of tasks"}, "Similarity of executions")


def success_by_task(report: dict[str, Any], title: str) -> Figure:
    """The arms of a simulation that belong in the chart of this title."""
    lines = [
        go.Scatter(
            name=arm["label"],
            x=[done for done, _ in arm["curve"]],
            y=[rate for _, rate in arm["curve"]],
            mode="lines",
            line={"color": f"var(--{colour})", "dash": dash, "width": 2},
            hovertext=[f"{arm['label']}: {rate:.2f} at {done:,}" for done, rate in arm["curve"]],
            customdata=[reverse("overview", args=[arm["space"]])] * len(arm["curve"]),
        )
        for arm, (colour, dash) in zip((arm for arm in report["arms"] if arm["chart"] == title), cycle(_LINES))
    ]
    edge = {"color": "var(--edge)", "width": 1}
    marks = [
        go.layout.Shape(type="line", x0=done, x1=done, y0=0, y1=1.05, line=edge, label={"text": name})
        for name, done in report["marks"].items()
    ]
    x = {"title": report.get("along", "Tasks done"), "rangemode": "tozero"}
    return _figure(lines, x, report.get("measured", "Success"), shapes=marks)


def _label(score: Score) -> str:
    text = escape(score.memory.text[:60], quote=False)  # Plotly reads a label as HTML.
    return f"{text}<br>{score.utility:.2f} over {counted(score.outcomes, 'outcome')}"


def _figure(traces: list[Any], x: dict[str, Any], y_title: str, **more_layout: Any) -> Figure:
    """Every chart's vertical axis runs from 0 to 1."""
    layout = go.Layout(
        xaxis=_AXIS | x,
        yaxis=_AXIS | {"title": y_title, "range": [-0.05, 1.08], "tickvals": [0, 0.25, 0.5, 0.75, 1]},
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
        font={"family": "system-ui, sans-serif", "size": 12, "color": "var(--muted)"},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        showlegend=True,
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        hovermode="closest",
        **more_layout,
    )
    return {
        "data": [trace.update(hoverinfo="text").to_plotly_json() for trace in traces],
        "layout": layout.to_plotly_json(),
    }
