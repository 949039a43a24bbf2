"""Plotly figures. Colours are the stylesheet's variables, and each point's `customdata` is where it links."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from html import escape
from typing import Any

import plotly.graph_objects as go
from django.db.models import Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from memoryhub.dashboard.display import counted
from memoryhub.ledger.queries import decisions
from memoryhub.ledger.states import State
from memoryhub.recall.models import Score, Tally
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
        decisions(space).filter(at__gte=since).exclude(verb="expire").values_list("at", "verb", "actor")[:2000]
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
