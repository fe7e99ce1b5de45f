// Asks the server for the current view every second or so, and shows it.

import { address, currentView, DRAWER_CLOSED, go } from "./address.js";
import { load, Refused, SPANS, token } from "./api.js";
import { drawEntity, drawSignificance, drawSkill } from "./charts.js";
import { byId, fill, focusOn } from "./dom.js";
import { episodeDetail, episodeList, headline } from "./drift.js";
import { deadLetters, feeds } from "./feeds.js";
import { entityDetail, entityTable } from "./forecasts.js";
import { duration, useZone } from "./format.js";
import { condition, notice, showCondition, showTopBar } from "./frame.js";
import { empty, horizonSegments, segments } from "./parts.js";
import { topWeights, trust } from "./skill.js";

const POLL_MS = 1500;
const drawer = byId("drawer");
const search = byId("search");

let data = null;
let failedAt = null;
let lostAt = null;
let timer;
let newestRequest = 0;
let opener;

async function refresh() {
  clearTimeout(timer);
  const request = ++newestRequest;
  const outcome = await load(currentView()).catch((error) => error);
  if (request !== newestRequest) return;
  if (outcome instanceof Refused) return askForToken();
  timer = setTimeout(refresh, POLL_MS);
  if (outcome instanceof Error) {
    // One failure can be a busy browser, or a laptop waking up.
    [lostAt, failedAt] = [failedAt, failedAt ?? new Date()];
    if (lostAt && data?.state)
      data.state.trust = {
        verdict: "outdated",
        text: "May be out of date",
        cautions: ["This page has lost its server."],
      };
  } else {
    [data, lostAt, failedAt] = [outcome, null, null];
    // A link must name its stream, as the default one may change.
    if (data.state && !currentView().stream) history.replaceState(null, "", address({ stream: data.view.stream }));
  }
  show();
}

function show() {
  if (data || lostAt) showCondition(condition(data, lostAt));
  if (!data) return;
  useZone(data.domain.timezone);
  showTopBar(data);
  const standIn = notice(data);
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !token.get();
  byId("notice").hidden = !standIn;
  byId("board").hidden = Boolean(standIn);
  byId("plumbing").hidden = false;
  fill(byId("notice"), standIn);
  fill(byId("feeds"), feeds(data));
  fill(byId("dead-letters"), deadLetters(data));
  if (!standIn) showBoard();
  showDrawer(!standIn && Boolean(data.view.episode || data.view.entity));
}

function showBoard() {
  const { domain, view, state } = data;
  byId("headline").classList.toggle("drifting", Boolean(state.episode?.open));
  fill(byId("headline"), headline(data));
  fill(byId("trust"), trust(data));
  fill(
    byId("spans"),
    segments("span", SPANS, view.span, (windows) => duration(windows * domain.window_s)),
  );
  fill(byId("episodes"), episodeList(data));
  fill(byId("entities"), entityTable(data));
  fill(byId("horizons"), horizonSegments(data));
  fill(byId("weights"), topWeights(data));
  search.placeholder = search.ariaLabel = `Find a ${domain.kind}`;
  if (document.activeElement !== search) search.value = view.q;
  drawSignificance(data);
  drawSkill(data);
}

function showDrawer(wanted) {
  if (!wanted) {
    if (!drawer.open) return;
    drawer.close();
    return opener && focusOn(opener);
  }
  const gone = {
    title: "Not found",
    top: empty(`The recent history of this stream holds no such ${data.view.episode ? "episode" : data.domain.kind}.`),
  };
  const { title, subject, top, chart, rest } = data.episode
    ? episodeDetail(data)
    : data.entity
      ? entityDetail(data)
      : gone;
  if (drawer.dataset.subject !== `${title} ${subject}`) {
    // Another subject starts afresh, with none of the last one's scrolling or open disclosures.
    drawer.dataset.subject = `${title} ${subject}`;
    byId("drawer-rest").replaceChildren();
    drawer.scrollTop = 0;
  }
  fill(byId("drawer-title"), title);
  fill(byId("drawer-top"), top);
  fill(byId("drawer-rest"), rest);
  byId("drawer-figure").hidden = !chart;
  if (!drawer.open) {
    opener = document.activeElement.dataset.key;
    drawer.showModal();
  }
  if (chart) drawEntity(data);
}

function askForToken() {
  fill(byId("token-refused"), token.get() && "That token was refused.");
  token.forget();
  data = lostAt = failedAt = null;
  drawer.close();
  for (const id of ["board", "plumbing", "notice", "stream", "simulated", "sign-out"]) byId(id).hidden = true;
  fill(byId("clock"));
  showCondition({ tone: "unknown", label: "Locked" });
  byId("sign-in").hidden = false;
  byId("token").focus();
}

const closeDrawer = () => go(address(DRAWER_CLOSED));

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // Anything else cannot be a token, and could not be sent in a header.
  token.set(
    byId("token")
      .value.trim()
      .replace(/[^!-~]/g, "?"),
  );
  byId("token").value = "";
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  token.forget();
  refresh();
});
byId("stream").addEventListener("change", ({ target }) =>
  go(address({ ...DRAWER_CLOSED, stream: target.value, q: null, page: null })),
);
search.addEventListener("input", () => go(address({ q: search.value, page: null }), { replace: true }));
byId("close").addEventListener("click", closeDrawer);
drawer.addEventListener("cancel", closeDrawer);
drawer.addEventListener(
  "click",
  ({ clientX, target }) => target === drawer && clientX < drawer.offsetLeft && closeDrawer(),
);
addEventListener("viewchange", () => {
  // Closing must not wait for a server that may be away.
  const { episode, entity, drift } = currentView();
  if (data && !episode && !entity) {
    Object.assign(data.view, { episode, entity, drift });
    showDrawer(false);
  }
  refresh();
});
addEventListener("resize", show);
byId("plotly").addEventListener("load", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
refresh();
