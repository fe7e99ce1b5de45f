// What changed, where and why: the headline, the list of episodes, and one episode's evidence.

import { episodeAddress } from "./address.js";
import { h } from "./dom.js";
import { duration, moment, percent, plural, seconds, when } from "./format.js";
import { clash, empty, entityLinks } from "./parts.js";

const HEADLINE_ENTITIES = 8;
const HEADLINE_FACTS = 3;

/** A summary is one sentence on what is new, and may go on to quote what that contradicts. */
function sentences(summary) {
  const [, news, contradiction] = summary.match(/^(.*?\.)(?: (“.*))?$/s) ?? [null, summary];
  return { news, contradiction };
}

const changeTag = ({ change }) => h(`span.tag.${change}`, change === "new" ? "+ New" : "− No longer");
const fact = (name, ...content) => [h("dt", name), h("dd", content)];
const length = (episode, state, domain) => {
  const last = episode.open ? state.window_start : (episode.ended ?? episode.last_drift);
  return duration(seconds(last) - seconds(episode.started) + domain.window_s);
};

export function headline({ state, timeline, domain }) {
  const { episode, drift, window_start: now } = state;
  if (!episode?.open) return calm(state, timeline, domain);
  const { news, contradiction } = sentences((drift ?? episode).summary);
  const evidence = episodeAddress(episode.id, drift?.id);
  const names = [...new Set([...(drift?.entities ?? []), ...episode.entities])];
  return [
    h(
      "p.kicker",
      h("span.state.alert", "Drift"),
      `since ${when(episode.started, now)}`,
      episode.last_drift !== episode.started && `, last change ${when(episode.last_drift, now)}`,
    ),
    h("h2.lead", news),
    h(
      "dl.facts",
      fact("Where", entityLinks(names, state.labels, HEADLINE_ENTITIES, evidence)),
      drift &&
        fact(
          "Why",
          h(
            "ul.why",
            causes(drift.evidence).map(({ text }) => h("li", text)),
          ),
          contradiction && h("p.muted", contradiction),
        ),
    ),
    h("a.button.primary", { href: evidence, "data-key": "headline" }, "See the evidence"),
  ];
}

/** One new fact of each kind. A contradicted level is what changed, so the other facts say more about why. */
function causes(evidence) {
  const ranked = evidence
    .filter(({ change }) => change === "new")
    .toSorted((a, b) => Boolean(a.clash) - Boolean(b.clash));
  const kinds = ranked.map(({ fact: [, , classOrProperty] }) => classOrProperty);
  return ranked.filter((_, index) => kinds.indexOf(kinds[index]) === index).slice(0, HEADLINE_FACTS);
}

/** Silence is only good news while every part of the chain is heard from. */
function calm(state, timeline, domain) {
  const { episode, window_start: now } = state;
  const outdated = state.trust.verdict === "outdated";
  const blind = outdated || state.sources.some((source) => source.stale);
  const text = outdated
    ? `No drift up to ${when(seconds(now) + domain.window_s)}.`
    : blind
      ? "No drift in the feeds that still report."
      : "Nothing unusual is happening.";
  return [
    h(
      "p.kicker",
      h(`span.state.${blind ? "unknown" : "good"}`, blind ? "No drift seen" : "No drift"),
      episode && `since ${when(episode.last_drift, now)}`,
    ),
    h("h2.lead", text),
    episode
      ? [
          h(
            "dl.facts",
            fact(
              "Last",
              `${when(episode.started, now)}, for ${length(episode, state, domain)}: ${sentences(episode.summary).news}`,
            ),
            fact("Where", entityLinks(episode.entities, state.labels, HEADLINE_ENTITIES, episodeAddress(episode.id))),
          ),
          h("a.button", { href: episodeAddress(episode.id), "data-key": "headline" }, "See the last episode"),
        ]
      : h("p.muted", `No episode in the last ${plural(timeline.windows.length, "window")}.`),
  ];
}

export function episodeList({ timeline, state, domain }) {
  if (!timeline.episodes.length) return empty("No episode in this time span.");
  const item = (episode) =>
    h(
      "a",
      { href: episodeAddress(episode.id), "data-key": `episode ${episode.id}` },
      h(
        "span.row",
        h("b", when(episode.started, state.window_start)),
        episode.open && h("span.tag.new", "Open"),
        h("span.muted.end", `${length(episode, state, domain)} · peak ${percent(episode.peak_significance)}`),
      ),
      h("span.clamp", sentences(episode.summary).news),
    );
  return h(
    "ol.episodes",
    timeline.episodes.map((episode) => h("li", item(episode))),
  );
}

export function episodeDetail({ episode: detail }) {
  const { episode, windows, drift, evidence } = detail;
  const near = episode.started;
  const ending = episode.open ? "still open" : episode.ended ? `all clear ${when(episode.ended, near)}` : "over";
  const { news, contradiction } = sentences((drift ?? episode).summary);
  const windowLink = (one) =>
    h(
      "a",
      { href: episodeAddress(episode.id, one.id), "aria-current": one.id === drift.id && "true" },
      `${when(one.window_start, near)} · ${percent(one.significance)}`,
    );
  const kinds =
    drift &&
    [drift.sudden && "sudden", drift.disruptive && "disruptive: it contradicts what held before"].filter(Boolean);
  const firstClash = evidence.find((item) => item.clash);
  return {
    title: `Episode of ${moment(episode.started)}`,
    subject: drift?.id,
    top: [
      h(
        "p.kicker",
        h(`span.state.${episode.open ? "alert" : "good"}`, episode.open ? "Drift" : "Over"),
        `${plural(episode.windows, "drifting window")}, ${ending}`,
      ),
      h("p.lead", news),
      contradiction && h("p.muted", contradiction),
      h(
        "dl.facts",
        fact("Where", entityLinks(episode.entities, detail.labels)),
        drift && fact("Window", h("nav.segments.wrap", { "aria-label": "Drifting window" }, windows.map(windowLink))),
        drift &&
          fact(
            "Change",
            `${percent(drift.significance)} of the facts`,
            kinds.map((kind) => `; ${kind}`),
          ),
      ),
    ],
    rest: [
      h("h3", "Evidence"),
      h(
        "p.muted",
        "Each fact, with the share of recent windows in which it held, before and after.",
        drift?.evidence_total > evidence.length &&
          ` These are the strongest ${evidence.length} of ${drift.evidence_total}.`,
      ),
      h(
        "ul.evidence",
        evidence.map((item) => evidenceItem(item, item === firstClash)),
      ),
    ],
  };
}

function evidenceItem(item, open) {
  return h(
    "li",
    changeTag(item),
    h("span", item.text),
    h("span.number.muted", `${percent(item.before)} → ${percent(item.after)}`),
    item.clash && h("details", { open }, h("summary", "Why this is a contradiction"), clash(item.clash)),
  );
}
