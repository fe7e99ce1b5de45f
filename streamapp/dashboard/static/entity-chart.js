// One entity over time: what was usual, what happened and what was forecast, over lanes of what was going on.

import { shiftAddress } from "./address.js";
import { byId, fill, h } from "./dom.js";
import { capital, duration, exact, moment, quantity, seconds, words } from "./format.js";
import { shade } from "./parts.js";
import { colour, draw, line, placed, plain, runs, upright } from "./plot.js";

const LEVEL_PX = 24;
const MOST_WINDOWS = 168;

export function drawEntity(data) {
  const { entity, domain, view, state } = data;
  const element = byId("entity-chart");
  const [now, size] = [seconds(state.window_start), domain.window_s];
  const windows = Math.min(view.span, element.clientWidth < 500 ? 72 : MOST_WINDOWS);
  const recent = (point) => seconds(point.window_start) > now - windows * size;
  const [observed, forecasts] = [entity.observed.filter(recent), entity.forecasts.filter(recent)];
  const ahead = forecasts.filter((point) => seconds(point.window_start) > now);
  const first = Math.min(now - 12 * size, ...observed.map((point) => seconds(point.window_start)));
  const range = [first - size / 2, now + Math.max(view.horizon + size, (now - first) / 6)];

  const values = [
    ...observed.flatMap(({ value, usual_low, usual_high }) => [value, usual_low, usual_high]),
    ...forecasts.flatMap(({ expected, low, high, usual }) => [expected, low, high, usual]),
  ];
  const scale = levelScale(
    domain.bounds,
    values.filter((value) => value != null),
  );
  const usual = [...observed, ...ahead].filter((point) => point.usual != null);
  const ranged = observed.filter((point) => point.usual_low != null);
  const band = (points, low, high, wash) =>
    runs(points, size).map((run) => ({
      x: [...run, ...run.toReversed()].map((point) => seconds(point.window_start)),
      y: [...run.map((point) => point[high]), ...run.toReversed().map((point) => point[low])].map(scale.place),
      mode: "none",
      fill: "toself",
      fillcolor: colour(wash),
      hoverinfo: "skip",
    }));
  const curve = (points, what, field, style) =>
    line(
      points,
      size,
      (point) => scale.place(point[field]),
      (point) => `${moment(point.window_start)}<br>${plain(`${what}: ${quantity(point[field], domain.unit)}`)}`,
      style,
    );
  const traces = [
    ...band(ranged, "usual_low", "usual_high", "usual-wash"),
    ...band(forecasts.slice(-ahead.length - 1), "low", "high", "accent-wash"),
    curve(usual, "Usual", "usual", { color: colour("usual"), width: 1 }),
    curve(forecasts, "Forecast", "expected", { color: colour("accent"), width: 1.75, dash: "2px,2px" }),
    curve(observed, "Happened", "value", { color: colour("ink"), width: 1.75 }),
  ];

  const names = scale.levels.map((index) => words(domain.levels[index]));
  const ticktext = scale.edges.map(exact);
  const longest = (texts) => 6.6 * Math.max(...texts.map((text) => text.length));
  const margin = { l: 10 + longest(ticktext), r: Math.min(14 + longest(names), element.clientWidth * 0.4), t: 20 };
  const beside = { xref: "paper", x: 1, xanchor: "left", showarrow: false };
  const above = { yref: "paper", y: 1, yanchor: "bottom", showarrow: false };
  const strip = { xref: "paper", xsizemode: "pixel", xanchor: 1, x0: 0, x1: 5, line: { width: 0 } };
  const shifts = entity.shifts.filter((shift) => seconds(shift.window_start) > range[0]);
  element.style.minHeight = `${LEVEL_PX * names.length + 48}px`;
  draw(element, `Forecasts ${duration(view.horizon)} ahead against what happened, and the usual.`, traces, range, {
    margin,
    yaxis: {
      range: [scale.levels[0] - 0.02, scale.levels.at(-1) + 1.02],
      tickvals: scale.edges.map((_, index) => scale.levels[0] + index),
      ticktext: ticktext.map((text) => `${text}\u00a0`),
    },
    shapes: [
      ...scale.levels.map((y0) => ({ ...strip, y0, y1: y0 + 1, fillcolor: colour(`shade-${shade(y0, domain)}`) })),
      ...shifts.map((shift) => upright(seconds(shift.since), colour("shift"), "2px,2px")),
      upright(now, colour("muted")),
    ],
    annotations: [
      ...names.map((name, index) => ({ ...beside, xshift: 7, text: plain(name), y: scale.levels[index] + 0.5 })),
      { ...above, text: "Now", x: now },
      { ...above, text: plain(domain.unit), xref: "paper", x: 0, xanchor: "left" },
    ],
  });
  byId("lanes").style.margin = `0 ${margin.r}px 0 ${margin.l}px`;
  fill(byId("lanes"), lanes(data, [...observed, ...ahead], shifts, range));
  byId("usual-key").hidden = !usual.length;
}

/** Gives every level the same height, so that each has room for its edges and its name beside any peak. */
function levelScale(bounds, values) {
  const width = (a, b) => Math.abs(a - b) || Math.abs(a) || 1;
  const outward = (value, round) => {
    const step = 10 ** Math.floor(Math.log10(Math.abs(value) || 1) - 1);
    return round(value / step) * step;
  };
  const floor = bounds[0] > 0 ? 0 : bounds[0] - width(bounds[0], bounds[1]);
  const ceiling = bounds.at(-1) + width(bounds.at(-1), bounds.at(-2));
  const edges = [
    outward(Math.min(floor, ...values), Math.floor),
    ...bounds,
    outward(Math.max(ceiling, ...values), Math.ceil),
  ];
  const levelOf = (value) => bounds.filter((bound) => bound < value).length;
  const touched = values.length ? values.map(levelOf) : [0];
  const highest = Math.min(Math.max(...touched) + 1, bounds.length);
  const lowest = Math.min(...touched, highest - 1);
  return {
    levels: Array.from({ length: highest - lowest + 1 }, (_, index) => lowest + index),
    edges: edges.slice(lowest, highest + 2),
    place(value) {
      const index = levelOf(value);
      return index + (value - edges[index]) / (edges[index + 1] - edges[index]);
    },
  };
}

/** One lane for each situation, fact known ahead and shift, with its name above its bars. */
function lanes({ entity, domain: { window_s: size } }, points, shifts, range) {
  const lane = (kind, name, spans) => {
    const clipped = spans
      .map(([from, until]) => [Math.max(from - size / 2, range[0]), Math.min(until - size / 2, range[1])])
      .filter(([from, until]) => from < until);
    const bars = clipped.map((span) => h("i", { style: placed(...span, range) }));
    return bars.length > 0 && h(`li.${kind}`, name, h("span.bars", bars));
  };
  const situations = [...new Set(points.flatMap((point) => point.situation))].map((label) => {
    const holding = points.filter((point) => point.situation.includes(label));
    const spans = runs(holding, size).map((run) => [
      seconds(run[0].window_start),
      seconds(run.at(-1).window_start) + size,
    ]);
    return lane("situation", h("span", capital(label)), spans);
  });
  const facts = [...new Set(entity.known_ahead.map((fact) => fact.text))].map((text) => {
    const spans = entity.known_ahead
      .filter((fact) => fact.text === text)
      .map(({ valid_from, valid_until }) => [seconds(valid_from), valid_until ? seconds(valid_until) : Infinity]);
    return lane("known", h("span.clamp", { title: text }, `Known ahead: ${text}`), spans);
  });
  const shifted = shifts.map(({ id, summary, since, window_start }) =>
    lane("shift", h("a.clamp", { href: shiftAddress(id), title: summary }, `Shift: ${summary}`), [
      [seconds(since), seconds(window_start) + size],
    ]),
  );
  return [situations, facts, shifted];
}
