// Whether to trust the forecasts, and what they rest on.

import { h } from "./dom.js";
import { count, duration, percent, score, signed } from "./format.js";
import { empty, table, weights } from "./parts.js";

const VERDICTS = {
  good: ["good", "Forecasts hold up"],
  mixed: ["caution", "Use forecasts with care"],
  poor: ["alert", "Forecasts are weak"],
  unknown: ["unknown", "Forecasts are unproven"],
  outdated: ["caution", "Forecasts are not live"],
};
const WEIGHTS = 8;
const GAINS = {
  better: ["good", "Better than persistence"],
  worse: ["bad", "Worse than persistence"],
  tie: ["muted", "A tie"],
  unproven: ["muted", "Too few to judge"],
};

export function trust({ state: { trust, horizons } }) {
  const [tone, label] = VERDICTS[trust.verdict];
  const columns = ["Ahead", "Forecasts", "Persistence", "Gain", "80% held"];
  const row = (horizon, index) => skillRow(horizon, trust.comparisons[index], trust.verdict === "outdated");
  return [
    h("p.kicker", h(`span.state.${tone}`, label)),
    h("h2.verdict", trust.text),
    trust.cautions.map((text) => h("p.caution", text)),
    horizons.length > 0 && [
      table("skill", columns, horizons.map(row)),
      h("p.key", "Recent macro-F1, and how often the 80% interval held. Persistence says that each level stays."),
    ],
  ];
}

function skillRow({ horizon_s, scored, macro_f1: ours, persistence_macro_f1: theirs, coverage }, comparison, outdated) {
  const name = h("th", { scope: "row" }, duration(horizon_s));
  if (ours == null || theirs == null) return h("tr", name, h("td.muted", { colspan: 4 }, "no outcomes yet"));
  const [tone, verdict] = GAINS[comparison];
  const gain = score(ours) - score(theirs);
  return h(
    "tr",
    { title: `${verdict}: ${count(scored)} outcomes` },
    name,
    h("td", h("b", score(ours))),
    h("td.muted", score(theirs)),
    h(`td.${outdated ? "muted" : tone}`, gain ? signed(gain) : score(0)),
    h("td", coverage == null ? "–" : percent(coverage)),
  );
}

export function topWeights({ state, view }) {
  const top = state.horizons.find((horizon) => horizon.horizon_s === view.horizon)?.top_weights ?? [];
  return [
    h("h3", `What weighs most, ${duration(view.horizon)} ahead`),
    top.length ? weights(top.slice(0, WEIGHTS)) : empty("No weights have been learned yet."),
  ];
}
