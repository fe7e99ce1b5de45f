// The state of the input: lag, stale sources, and what was refused.

import { h } from "./dom.js";
import { count, duration, moment, plural, words } from "./format.js";
import { clash, empty } from "./parts.js";

export function feeds({ state, overview }) {
  const title = h("header", h("h2", "Feeds"));
  if (!state) return [title, empty("No worker has reported on this stream.")];
  const { worker, sources, contradictions } = state;
  const missing = overview.connection.missing_topics;
  const condition = ({ stale }) =>
    stale
      ? h("span.state.caution", "Stale")
      : worker?.reporting
        ? h("span.state.good", "OK")
        : h("span.state.unknown", "Unknown");
  const row = (source) =>
    h(
      "tr",
      h("th", { scope: "row" }, source.name),
      h("td", condition(source)),
      h("td.number", source.lag == null ? "–" : plural(source.lag, "message")),
    );
  return [
    title,
    h(
      "table.plain",
      h(
        "thead",
        h(
          "tr",
          h("th", { scope: "col" }, "Source"),
          h("th", { scope: "col" }, "State"),
          h("th.number", { scope: "col" }, "Lag"),
        ),
      ),
      h("tbody", sources.map(row)),
    ),
    h(
      "p.key",
      !worker
        ? "No worker has reported."
        : worker.reporting
          ? `Worker ${worker.name} is reporting.`
          : `Worker ${worker.name} was last heard ${duration(worker.silent_s)} ago.`,
    ),
    missing.length > 0 && h("p.caution", `These topics do not exist, or may not be read: ${missing.join(", ")}.`),
    contradictions.length > 0 &&
      h(
        "details",
        h("summary", `The last window held ${plural(contradictions.length, "contradiction")}, set aside`),
        contradictions.map(clash),
      ),
  ];
}

export function deadLetters({ deadLetters: { count: total, limit, groups }, overview }) {
  const letter = ({ time, stream, reason, origin, excerpt }) =>
    h("li", h("p", reason), h("pre", excerpt), h("p.muted", `${moment(time)} · stream ${stream} · ${origin}`));
  const group = ({ source, cause, count: amount, latest }) =>
    h(
      "details.refusals",
      h(
        "summary",
        h("b", `${count(amount)} × ${words(cause).toLowerCase()}`),
        ` from ${source}`,
        h("span.muted", latest[0].reason),
      ),
      h("ul", latest.map(letter)),
    );
  return [
    h(
      "header",
      h("h2", "Dead letters"),
      total > 0 && h("span.muted", `${total < limit ? "" : "The last "}${count(total)}, all streams`),
    ),
    total ? groups.map(group) : empty("No refused input has been seen."),
    overview.skipped > 0 &&
      h(
        "p.caution",
        `This page skipped ${plural(overview.skipped, "unreadable record")}. The last was on ${overview.last_skipped}`,
      ),
  ];
}
