// Draws each .chart from the figure inside it, in the stylesheet's colours.

const config = { displayModeBar: false, responsive: true, showSendToCloud: false };
const dark = matchMedia("(prefers-color-scheme: dark)");

function inColour(name, value) {
  const variable = /color$/.test(name) && /^var\((--[\w-]+)\)$/.exec(value);
  return variable ? getComputedStyle(document.body).getPropertyValue(variable[1]) : value;
}

function show(chart) {
  const figure = chart.querySelector("template").content.textContent;
  const draw = () => {
    const { data, layout } = JSON.parse(figure, inColour);
    return Plotly.react(chart, data, layout, config);
  };
  draw().then(() => chart.on("plotly_click", ({ points }) => points[0].customdata && location.assign(points[0].customdata)));
  dark.addEventListener("change", draw);
}

// In a large space, a chart may arrive after the page.
const showNewCharts = () => document.querySelectorAll(".chart:not(.js-plotly-plot)").forEach(show);
showNewCharts();
document.addEventListener("htmx:afterSettle", showNewCharts);
