// Whether to trust the forecasts, and what they rest on.

import { h } from "./dom.js";
import { count, duration, score, signed } from "./format.js";
import { empty, weights } from "./parts.js";

const VERDICTS = {
  good: ["good", "Forecasts hold up"],
  mixed: ["caution", "Use forecasts with care"],
  poor: ["alert", "Forecasts are weak"],
  unknown: ["unknown", "Forecasts are unproven"],
  outdated: ["caution", "Forecasts are not live"],
};
const WEIGHTS = 8;
const MARGIN = 0.005;

export function trust({ state: { trust, horizons } }) {
  const [tone, label] = VERDICTS[trust.verdict];
  const columns = ["Ahead", "Forecasts", "Persistence", "Gain"];
  return [
    h("p.kicker", h(`span.state.${tone}`, label)),
    h("h2.verdict", trust.text),
    trust.cautions.map((text) => h("p.caution", text)),
    horizons.length > 0 && [
      h(
        "table.plain.skill",
        h(
          "thead",
          h(
            "tr",
            columns.map((text) => h("th", { scope: "col" }, text)),
          ),
        ),
        h("tbody", horizons.map(skillRow)),
      ),
      h("p.key", "Recent macro-F1. Persistence says that each level stays as it is."),
    ],
  ];
}

function skillRow({ horizon_s, scored, macro_f1: ours, persistence_macro_f1: theirs }) {
  const name = h("th", { scope: "row" }, duration(horizon_s));
  if (ours == null || theirs == null) return h("tr", name, h("td.muted", { colspan: 3 }, "no outcomes yet"));
  const gain = score(ours) - score(theirs);
  const tone = gain > MARGIN ? ".good" : gain < -MARGIN ? ".bad" : ".muted";
  return h(
    "tr",
    { title: `${count(scored)} outcomes` },
    name,
    h("td", h("b", score(ours))),
    h("td.muted", score(theirs)),
    h(`td${tone}`, gain ? signed(gain) : score(0)),
  );
}

export function topWeights({ state, view }) {
  const top = state.horizons.find((horizon) => horizon.horizon_s === view.horizon)?.top_weights ?? [];
  return [
    h("h3", `What weighs most, ${duration(view.horizon)} ahead`),
    top.length ? weights(top.slice(0, WEIGHTS)) : empty("No weights have been learned yet."),
  ];
}
