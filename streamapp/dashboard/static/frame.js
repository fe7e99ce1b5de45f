// What surrounds the panels: the top bar, warnings, and what stands in for a stream with nothing to show.

import { byId, fill, h } from "./dom.js";
import { duration, fullMoment, seconds } from "./format.js";

/** The first broken link between the feeds and this page. `lostAt` is set while the server is away. */
export function condition(data, lostAt) {
  const since = lostAt?.toLocaleTimeString("en-GB");
  if (lostAt)
    return {
      tone: "alert",
      label: "Disconnected",
      warning: `The dashboard's server has not answered since ${since}. Trying again.`,
    };
  const { connection } = data.overview;
  if (connection.state === "lost")
    return {
      tone: "alert",
      label: "Kafka unreachable",
      warning: "Kafka does not answer, so nothing new can arrive. Trying again.",
    };
  if (connection.state !== "live") return { tone: "unknown", label: "Loading" };
  const worker = data.state?.worker;
  if (worker?.reporting) return { tone: "good", label: "Live" };
  const warning =
    data.state?.window_start && "No worker is reporting on this stream. This is the last that was published.";
  return { tone: "caution", label: "No worker", warning };
}

export function showCondition({ tone, label, warning }) {
  fill(byId("link"), h(`span.state.${tone}`, label));
  for (const id of ["banner", "drawer-banner"]) fill(byId(id), warning && h(`p.banner.${tone}`, warning));
}

export function showTopBar({ overview, state, view, domain }) {
  const names = new Set([...overview.streams.map(({ name }) => name), view.stream].filter((name) => name != null));
  const drifting = new Set(overview.streams.filter((stream) => stream.episode_open).map(({ name }) => name));
  const select = byId("stream");
  fill(
    select,
    [...names].map((name) => h("option", { value: name }, name, names.size > 1 && drifting.has(name) && " (drift)")),
  );
  if (select.value !== view.stream) select.value = view.stream;
  select.hidden = !names.size;

  const simulated = overview.simulated || state?.simulated;
  byId("simulated").hidden = byId("drawer-simulated").hidden = !simulated;
  fill(
    byId("clock"),
    state?.window_start && ["Data up to ", h("b", fullMoment(seconds(state.window_start) + domain.window_s))],
  );
  document.title = [state?.episode?.open && "◆ Drift", view.stream, simulated && "simulated", "streamapp"]
    .filter(Boolean)
    .join(" · ");
  // Screen readers hear of an episode once, as it starts, and not at each window.
  fill(byId("announcement"), state?.episode && (state.episode.open ? `Drift: ${state.episode.summary}` : "No drift."));
}

/** Why there is no board to show, or nothing if there is one. */
export function notice({ overview: { connection, streams }, state, timeline, entities, view, domain }) {
  const say = (title, ...text) => [h("h2", title), h("p.muted", text)];
  if (connection.state === "connecting") return say("Connecting to Kafka…");
  if (connection.state === "loading") return say("Reading recent history…", "This takes a few seconds.");
  if (state?.window_start && timeline?.windows.length && entities) return null;
  if (connection.state === "lost") return say("Nothing to show without Kafka", connection.problem);
  if (state)
    return say(
      "Waiting for the first window",
      `Forecasts appear when a window of ${duration(domain.window_s)} closes, which takes readings from after its end.`,
    );
  if (streams.length)
    return say(`Nothing from a stream called “${view.stream}”`, "Choose another at the top of the page.");
  const missing = connection.missing_topics;
  return say(
    "Nothing has been published yet",
    "Start ",
    h("code", "streamapp worker"),
    " and a feed, and this page will fill by itself.",
    missing.length > 0 && ` These topics do not exist, or may not be read: ${missing.join(", ")}.`,
  );
}
