"""Plotly figures. Colours are the stylesheet's variables, and each point's `customdata` is where it links."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from html import escape
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
from django.db.models import Sum
from django.db.models.functions import TruncDate
from django.urls import reverse
from django.utils import timezone

from memoryhub.dashboard.display import counted
from memoryhub.ledger.queries import decisions
from memoryhub.ledger.states import State
from memoryhub.recall.models import Following, Score, Tally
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
_UTILITY = {"range": [-0.05, 1.08], "tickvals": [0, 0.25, 0.5, 0.75, 1]}


def outcomes_by_day(space: Space, link: Link) -> Figure | None:
    since = timezone.now() - timedelta(days=DAYS)
    tallies = (
        Tally.objects.filter(space=space, hour__gte=since, outcomes__gt=0)
        .annotate(day=TruncDate("hour"))
        .values_list("day")
    )
    rows = list(tallies.annotate(tasks=Sum("outcomes"), total=Sum("utility_sum")).order_by("day"))
    if not rows:
        return None
    means = {day: float(total / tasks) for day, tasks, total in rows}
    line = go.Scatter(
        name="A day's tasks",
        x=list(means),
        y=list(means.values()),
        mode="lines+markers",
        line={"color": "var(--accent)", "width": 2},
        marker={"size": 5},
        hovertext=[f"{day:%-d %b}: {means[day]:.2f} over {counted(tasks, 'task')}" for day, tasks, _ in rows],
        customdata=[f"{link('retrievals')}?day={day}" for day in means],
    )
    curated: dict[date, list[str]] = defaultdict(list)
    for at, verb, actor in (
        decisions(space)
        .filter(at__gte=since)
        .exclude(verb__in=["expire", "falsify"])
        .values_list("at", "verb", "actor")[:2000]
    ):
        curated[timezone.localdate(at)].append(escape(f"{verb} by {actor}"))
    marks = go.Scatter(
        name="Curation",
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
        customdata=[link("activity")] * len(curated),
    )
    x = {"tickformat": "%-d %b", "showgrid": False} | ({"dtick": 86_400_000} if len(means) < 7 else {})
    return _figure([line, marks], x, _UTILITY | {"title": "Mean utility"})


def retrievals_against_utility(space: Space, link: Link) -> Figure | None:
    scores = Score.objects.filter(space=space, outcomes__gt=0).select_related("memory").order_by("-retrievals")
    by_state: dict[str, list[Score]] = defaultdict(list)
    for score in scores[:MAX_POINTS]:
        by_state[score.memory.state].append(score)
    traces = [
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
    return (
        _figure(traces, {"title": "Retrievals", "rangemode": "tozero"}, _UTILITY | {"title": "Utility"})
        if traces
        else None
    )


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
    return _figure([points], {"title": "Similarity of tasks"}, _UTILITY | {"title": "Similarity of executions"})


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
    figure = _figure(
        lines,
        {"title": report.get("along", "Tasks done"), "rangemode": "tozero"},
        _UTILITY | {"title": report.get("measured", "Success")},
    )
    figure["layout"]["shapes"] = [
        go.layout.Shape(
            type="line",
            x0=done,
            x1=done,
            y0=0,
            y1=1.05,
            line={"color": "var(--edge)", "width": 1},
            label={"text": name},
        ).to_plotly_json()
        for name, done in report["marks"].items()
    ]
    return figure


def _label(score: Score) -> str:
    text = escape(score.memory.text[:60], quote=False)  # Plotly reads a label as HTML.
    return f"{text}<br>{score.utility:.2f} over {counted(score.outcomes, 'outcome')}"


def _figure(traces: list[Any], x: dict[str, Any], y: dict[str, Any]) -> Figure:
    layout = go.Layout(
        xaxis=_AXIS | x,
        yaxis=_AXIS | y,
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
        font={"family": "system-ui, sans-serif", "size": 12, "color": "var(--muted)"},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        showlegend=True,
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        hovermode="closest",
    )
    return {
        "data": [trace.update(hoverinfo="text").to_plotly_json() for trace in traces],
        "layout": layout.to_plotly_json(),
    }
