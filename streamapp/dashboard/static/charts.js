// The three charts. Plotly reads markup in its texts, so no name from a record is ever handed to it.

import { episodeAddress, go } from "./address.js";
import { byId } from "./dom.js";
import { clock, day, duration, moment, percent, plural, quantity, score, seconds, words } from "./format.js";

const TICK_STEPS = [60, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const TICK_WIDTH = 76;
const drawn = new WeakMap();

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** Time is a plain number to Plotly, which knows no zones; the ticks fall on round local times. */
function timeAxis(element, first, last) {
  const wanted = (last - first) / Math.max(2, element.clientWidth / TICK_WIDTH - 1);
  const step = TICK_STEPS.find((step) => step >= wanted) ?? 86400;
  const probe = Math.min(step, 1800);
  const sinceMidnight = (time) =>
    clock(time)
      .split(":")
      .reduce((total, part) => (total + Number(part)) * 60, 0);
  const round = [];
  for (let time = Math.ceil(first / probe) * probe; time <= last; time += probe) {
    if (sinceMidnight(time) % step === 0) round.push(time);
  }
  const tickvals = round.filter((_, index) => index % Math.ceil(wanted / step) === 0);
  const ticktext = tickvals.map((time) => (sinceMidnight(time) ? clock(time) : day(time)));
  const margin = (last - first) / 60;
  return {
    range: [first - margin, last + margin],
    tickvals,
    ticktext,
    tickangle: 0,
    fixedrange: true,
    showgrid: false,
    zeroline: false,
  };
}

/** A line that breaks where windows are missing, rather than making up what lay between. */
function line(points, step, value, text) {
  const trace = {
    x: [],
    y: [],
    text: [],
    mode: points.length > 1 ? "lines" : "markers",
    hoverinfo: text ? "text" : "skip",
  };
  for (const point of points) {
    const time = seconds(point.window_start);
    if (time - trace.x.at(-1) > step) ["x", "y", "text"].forEach((column) => trace[column].push(null));
    trace.x.push(time);
    trace.y.push(value(point));
    trace.text.push(text?.(point));
  }
  return trace;
}

function draw(element, description, traces, [first, last], { yaxis, ...more }) {
  element.setAttribute("aria-label", description);
  if (!window.Plotly || !element.clientWidth) return;
  const layout = {
    width: element.clientWidth,
    height: element.clientHeight,
    margin: { l: 40, r: 8, t: 8, b: 24 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(element).fontFamily, size: 11, color: colour("muted") },
    hoverlabel: { bgcolor: colour("ink"), bordercolor: colour("ink"), font: { color: colour("card"), size: 12 } },
    showlegend: false,
    dragmode: false,
    yaxis: { fixedrange: true, gridcolor: colour("rule"), zeroline: false, nticks: 5, ...yaxis },
    ...more,
  };
  const figure = JSON.stringify([traces, layout, first, last]);
  if (drawn.get(element) === figure) return;
  drawn.set(element, figure);
  Plotly.react(element, traces, { ...layout, xaxis: timeAxis(element, first, last) }, { displayModeBar: false });
}

function span({ timeline, domain }) {
  const [first, last] = [timeline.windows[0], timeline.windows.at(-1)].map((point) => seconds(point.window_start));
  return [Math.min(first, last - 12 * domain.window_s), last];
}

const markers = (points, y, text, marker) => ({
  x: points.map((point) => seconds(point.window_start)),
  y: points.map(y),
  text: points.map(text),
  mode: "markers",
  hoverinfo: "text",
  cliponaxis: false,
  marker,
});

export function drawSignificance(data) {
  const { timeline, domain } = data;
  const element = byId("significance-chart");
  const [first, last] = span(data);
  const value = (point) => point.significance;
  const text = (point) =>
    `${moment(point.window_start)}<br>${point.drift ? "Drift, significance" : "Significance"} ${percent(point.significance)}`;
  const drifting = timeline.windows.filter((point) => point.drift);
  const stale = timeline.windows.filter((point) => point.stale.length);
  const traces = [
    { ...line(timeline.windows, domain.window_s, value, text), line: { color: colour("accent"), width: 1.75 } },
    markers(
      stale,
      () => 0,
      (point) => `${moment(point.window_start)}<br>A feed was stale`,
      { symbol: "x", size: 6, color: colour("muted") },
    ),
    markers(drifting, value, text, {
      symbol: "diamond",
      size: 10,
      color: colour("alert"),
      line: { color: colour("card"), width: 1 },
    }),
  ];
  const bands = timeline.episodes.map((episode) => ({
    id: episode.id,
    x0: seconds(episode.started) - domain.window_s / 2,
    x1: (episode.open ? last : seconds(episode.ended ?? episode.last_drift)) + domain.window_s / 2,
  }));
  const shapes = bands.map(({ x0, x1 }) => ({
    x0,
    x1,
    yref: "paper",
    y0: 0,
    y1: 1,
    fillcolor: colour("alert-wash"),
    line: { width: 0 },
    layer: "below",
  }));
  const top = Math.max(0.05, ...timeline.windows.map(value)) * 1.12;
  const description = `Drift significance by window, with ${plural(bands.length, "episode")}. The list of episodes has the details.`;
  draw(element, description, traces, [first, last], { yaxis: { range: [-top / 50, top], tickformat: ".0%" }, shapes });
  byId("stale-key").hidden = !stale.length;

  element.removeAllListeners?.("plotly_click");
  element.on?.("plotly_click", ({ points: [{ x }] }) => {
    const band = bands.find(({ x0, x1 }) => x0 <= x && x <= x1);
    if (band) go(episodeAddress(band.id, drifting.find((point) => seconds(point.window_start) === x)?.drift));
  });
}

export function drawSkill(data) {
  const { timeline, domain, view } = data;
  const scored = timeline.windows.filter((point) => point.macro_f1 != null);
  const text = (point) =>
    `${moment(point.window_start)}<br>Forecasts ${score(point.macro_f1)}, persistence ${score(point.persistence_macro_f1)}`;
  const traces = [
    {
      ...line(scored, domain.window_s, (point) => point.persistence_macro_f1, text),
      line: { color: colour("muted"), width: 1.5, dash: "4px,3px" },
    },
    { ...line(scored, domain.window_s, (point) => point.macro_f1, text), line: { color: colour("accent"), width: 2 } },
  ];
  const annotations = scored.length
    ? []
    : [{ text: "No outcomes at this horizon yet", showarrow: false, xref: "paper", yref: "paper", font: { size: 13 } }];
  const yaxis = scored.length ? { tickformat: ".2f" } : { visible: false };
  const description = `Macro-F1 of the forecasts ${duration(view.horizon)} ahead, and of persistence, over time.`;
  draw(byId("skill-chart"), description, traces, span(data), { yaxis, annotations });
}

export function drawEntity({ entity, domain, view, state }) {
  const element = byId("entity-chart");
  const now = seconds(state.window_start);
  const recent = (point) =>
    seconds(point.window_start) > now - Math.min(view.span, element.clientWidth < 500 ? 72 : 144) * domain.window_s;
  const [observed, forecasts] = [entity.observed.filter(recent), entity.forecasts.filter(recent)];
  const describe = (what, field) => (point) =>
    plain(moment(point.window_start)) +
    "<br>" +
    plain(`${what}: ${words(domain.levels[point.level])}, ${quantity(point[field], domain.unit)}`);
  const traces = [
    ...runs(forecasts, domain.window_s).map((run) => ({
      x: [...run, ...run.toReversed()].map((point) => seconds(point.window_start)),
      y: [...run.map((point) => point.high), ...run.toReversed().map((point) => point.low)],
      mode: "none",
      fill: "toself",
      fillcolor: colour("accent-wash"),
      hoverinfo: "skip",
    })),
    {
      ...line(forecasts, domain.window_s, (point) => point.expected, describe("Forecast", "expected")),
      line: { color: colour("accent"), width: 2, dash: "2px,2px" },
    },
    {
      ...line(observed, domain.window_s, (point) => point.value, describe("Happened", "value")),
      line: { color: colour("ink"), width: 1.75 },
    },
  ];
  const values = traces.flatMap((trace) => trace.y).filter((value) => value != null);
  const [lowest, highest] = [Math.min(...values, domain.bounds[0]), Math.max(...values, domain.bounds[0])];
  const margin = (highest - lowest) / 10 || 1;
  const range = [lowest - margin, highest + margin];
  const edges = [range[0], ...domain.bounds.map((bound) => Math.min(bound, range[1])), range[1]];
  const names = domain.levels
    .map((name, index) => ({
      text: plain(words(name)),
      y: (edges[index] + edges[index + 1]) / 2,
      xref: "paper",
      x: 1,
      xanchor: "left",
      showarrow: false,
    }))
    .filter((_, index) => edges[index + 1] - edges[index] > (range[1] - range[0]) / 20);
  const apart = (value, index, all) => !index || value - all[index - 1] > (range[1] - range[0]) / 20;
  const ticks = [...domain.bounds, Number(highest.toPrecision(2))].filter(apart);
  const first = Math.min(now - 12 * domain.window_s, ...observed.map((point) => seconds(point.window_start)));
  draw(
    element,
    `Forecasts ${duration(view.horizon)} ahead against what happened.`,
    traces,
    [first, now + view.horizon],
    {
      margin: { l: 44, r: 8 + 6 * Math.max(...domain.levels.map((name) => name.length)), t: 20, b: 24 },
      yaxis: { range, tickvals: ticks, tickformat: ".6~r" },
      shapes: [
        { type: "line", x0: now, x1: now, yref: "paper", y0: 0, y1: 1, line: { color: colour("muted"), width: 1 } },
      ],
      annotations: [...names, { text: "Now", x: now, yref: "paper", y: 1, yanchor: "bottom", showarrow: false }],
    },
  );
}

/** Stretches of points with no window missing. */
function runs(points, step) {
  const found = [];
  points.forEach((point, index) => {
    if (!index || seconds(point.window_start) - seconds(points[index - 1].window_start) > step) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}
