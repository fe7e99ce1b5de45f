// Lasting shifts: an item for lists, and one in full.

import { shiftAddress } from "./address.js";
import { h } from "./dom.js";
import { day, moment, percent, plural, quantity, seconds, when } from "./format.js";
import { entityLinks, fact } from "./parts.js";

const ENTITIES = 200;

/** What `before` and `after` count depends on the kind of shift. */
function amount({ kind }, value, domain) {
  if (kind === "mix") return percent(value);
  return kind === "appeared" || kind === "vanished" ? plural(value, domain.kind) : quantity(value, domain.unit);
}

/** A shift is raised as a window ends. */
const raised = (shift, domain) => seconds(shift.window_start) + domain.window_s;

export const shiftItem = (shift, { state, domain }) =>
  h(
    "a",
    { href: shiftAddress(shift.id), "data-key": `shift ${shift.id}` },
    h(
      "span.row",
      h("i.square"),
      h("b", when(raised(shift, domain), state.window_start)),
      h("span.tag.shift", "Shift"),
      h("span.muted.end", `${amount(shift, shift.before, domain)} → ${amount(shift, shift.after, domain)}`),
    ),
    h("span.clamp", shift.summary),
  );

export function shiftDetail({ shift: { shift, labels }, domain }) {
  const side = (name, value) => h("div", h("p.muted", name), h("p.row", h("b", amount(shift, value, domain))));
  return {
    title: `Shift since ${day(shift.since)}`,
    subject: shift.id,
    top: [
      h("p.kicker", h("span.state.shift", "Lasting shift"), `raised ${moment(raised(shift, domain))}`),
      h("p.lead", shift.summary),
      h("div.pair", side("Before", shift.before), side("After", shift.after)),
      h(
        "dl.facts",
        shift.entities.length > 0 && fact("Where", entityLinks(shift.entities, labels, ENTITIES)),
        fact(
          "Why",
          shift.explained_by.length
            ? h(
                "ul.why",
                shift.explained_by.map((text) => h("li", text)),
              )
            : "The ontology knows of nothing that began or ended then.",
        ),
      ),
    ],
  };
}
