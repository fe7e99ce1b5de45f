// The table of entities by horizon, and one entity's forecast with its reasons.

import { address, entityAddress } from "./address.js";
import { PAGE_SIZE } from "./api.js";
import { h } from "./dom.js";
import { capital, count, duration, moment, percent, quantity, seconds, when } from "./format.js";
import { bar, empty, horizonSegments, level, levelRange, measured, weights } from "./parts.js";

export function entityTable(data) {
  const { entities, domain, view } = data;
  if (!entities.total) return empty(`No ${domain.kind} has reported yet.`);
  if (!entities.matching) return empty(`No ${domain.kind} matches “${view.q}”.`);
  const heading = (sort, text) => {
    const sorted = view.sort === sort;
    const link = h(
      "a",
      {
        href: address({ sort: sorted ? null : sort, page: null }),
        title: sorted ? "Back to the highest levels first" : "Sort by this",
      },
      text,
    );
    return h("th", { scope: "col", "aria-sort": sorted && (sort === "name" ? "ascending" : "descending") }, link);
  };
  const columns = [
    heading("name", capital(domain.kind)),
    heading("now", "Now"),
    domain.horizons_s.map((horizon) => heading(horizon, `+${duration(horizon)}`)),
  ];
  const warming = entities.rows.some((row) => row.forecasts.some((cell) => cell?.warming_up));
  return [
    h(
      "table.levels",
      h("thead", h("tr", columns)),
      h(
        "tbody",
        entities.rows.map((row) => entityRow(row, data)),
      ),
    ),
    pager(data),
    h(
      "p.key",
      domain.levels.map((_, index) => h("span", level(index, domain), levelRange(index, domain))),
      entities.rows.some((row) => row.drifting) && h("span", h("i.diamond"), "in the open episode"),
      warming && h("span", "* still warming up"),
    ),
  ];
}

function entityRow(row, { domain, state }) {
  const cell = (forecast, index) => {
    if (!forecast) return h("td.muted", "–");
    const link = {
      href: entityAddress(row.name, { horizon: domain.horizons_s[index] }),
      title: `${percent(forecast.probability)} likely, for ${when(forecast.window_start, state.window_start)}`,
      // One stop per row is enough for the keyboard, as the detail has every horizon.
      tabindex: -1,
    };
    return h(forecast.warming_up ? "td.warming" : "td", h("a", link, level(forecast.level, domain)));
  };
  return h(
    row.current ? "tr" : "tr.absent",
    h(
      "th",
      { scope: "row" },
      h("a", { href: entityAddress(row.name), title: row.name, "data-key": `row ${row.name}` }, row.label),
      row.drifting &&
        h("i.diamond", { role: "img", "aria-label": "in the open episode", title: "In the open episode" }),
      row.observed &&
        h(
          "small",
          row.current
            ? measured(row.observed, domain)
            : `last seen ${when(row.observed.window_start, state.window_start)}`,
        ),
    ),
    row.observed ? h("td.now", level(row.observed.level, domain)) : h("td.now.muted", "–"),
    row.forecasts.map(cell),
  );
}

function pager({ entities: { offset, rows, matching }, view }) {
  const page = Math.floor(offset / PAGE_SIZE) + 1;
  const step = (text, to, possible) =>
    h("a.button", { href: address({ page: possible ? to : page }), "aria-disabled": !possible && "true" }, text);
  return h(
    "nav.row.pager",
    { "aria-label": "Pages" },
    h(
      "span.muted",
      `${count(offset + 1)}–${count(offset + rows.length)} of ${count(matching)}`,
      view.sort === "attention" && ", highest levels first",
    ),
    matching > PAGE_SIZE &&
      h("span.row.end", step("Previous", page - 1, page > 1), step("Next", page + 1, offset + rows.length < matching)),
  );
}

export function entityDetail(data) {
  const {
    entity: { entity, latest },
    domain,
    state,
  } = data;
  const { observed } = entity;
  const forecast = latest && [
    h(
      "p.muted",
      `Forecast for ${when(seconds(latest.window_start) + latest.horizon_s, state.window_start)}`,
      latest.warming_up && ", still warming up",
    ),
    h("p.row", level(domain.levels.indexOf(latest.label), domain), h("b", quantity(latest.expected, domain.unit))),
    h("p.muted", `likely ${quantity(latest.interval[0], "")} to ${quantity(latest.interval[1], domain.unit)}`),
  ];
  const present = observed && [
    h("p.muted", entity.current ? "Now" : `Last seen ${when(observed.window_start, state.window_start)}`),
    h("p.row", level(observed.level, domain), h("b", measured(observed, domain))),
  ];
  return {
    title: entity.label === entity.name ? `${capital(domain.kind)} ${entity.name}` : `${entity.label} (${entity.name})`,
    top: [
      h("nav.segments", { "aria-label": "Horizon" }, horizonSegments(data)),
      h("div.pair", h("div", present), h("div", forecast)),
    ],
    chart: true,
    rest: latest ? reasons(latest, domain) : empty("No forecast at this horizon yet."),
  };
}

function reasons({ probabilities, reasons: { entailments, snapshots, summary } }, domain) {
  const chance = (name, index) =>
    h("li", level(index, domain), bar(probabilities[name] ?? 0), h("span.number", percent(probabilities[name] ?? 0)));
  const precedent = ({ entity, window_start, consistency, outcome }) =>
    h(
      "tr",
      h("td", entity),
      h("td", moment(window_start)),
      h("td.number", consistency.toFixed(2)),
      h("td", domain.levels.includes(outcome) ? level(domain.levels.indexOf(outcome), domain) : outcome),
    );
  const columns = [capital(domain.kind), "When", "Consistency", "What followed"];
  return [
    h("h3", "Chance of each level"),
    h("ul.weights.chances", domain.levels.map(chance)),
    h("h3", "Reasons"),
    ...(summary ? [h("p", summary)] : []),
    entailments.length ? weights(entailments) : empty("No entailment weighs on this forecast yet."),
    h("h3", "Similar moments in the past"),
    snapshots.length
      ? h(
          "table.plain",
          h(
            "thead",
            h(
              "tr",
              columns.map((text) => h("th", { scope: "col" }, text)),
            ),
          ),
          h("tbody", snapshots.map(precedent)),
        )
      : empty("None has an outcome yet."),
  ];
}
