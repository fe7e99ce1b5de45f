// Fetches all that one view shows.

import { query } from "./address.js";

export const SPANS = [36, 144, 1008];
export const PAGE_SIZE = 12;
const TOKEN = "streamapp.token";
const TIMEOUT_MS = 10_000;

export class Refused extends Error {}

export const token = {
  get: () => localStorage.getItem(TOKEN),
  set: (value) => localStorage.setItem(TOKEN, value),
  forget: () => localStorage.removeItem(TOKEN),
};

/** Null for something that the dashboard does not hold. */
async function get(path, parameters = {}) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const answer = await fetch(`api/${path}?${query(parameters)}`, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (answer.status === 401) throw new Refused();
  if (answer.status === 404) return null;
  if (!answer.ok) throw new Error(`${path}: ${answer.status}`);
  return answer.json();
}

/** An address may be old or mistyped; what makes no sense in it falls back to the default. */
function settle(view, { domain, streams }) {
  const among = (choices, value, otherwise) => choices.find((choice) => `${choice}` === value) ?? otherwise;
  const names = streams.map((stream) => stream.name);
  return {
    ...view,
    stream: view.stream ?? among(names, domain.name, names[0]),
    span: among(SPANS, view.span, SPANS[1]),
    horizon: among(domain.horizons_s, view.horizon, domain.horizons_s[0]),
    sort: among(["name", "now", ...domain.horizons_s], view.sort, "attention"),
    page: /^[1-9]\d{0,5}$/.test(view.page) ? Number(view.page) : 1,
    q: (view.q ?? "").slice(0, 256),
  };
}

export async function load(wanted) {
  const overview = await get("overview");
  const view = settle(wanted, overview);
  const { stream, horizon: horizon_s } = view;
  const known = overview.streams.some(({ name }) => name === stream);
  const rows = { q: view.q, sort: view.sort, offset: (view.page - 1) * PAGE_SIZE, limit: PAGE_SIZE };
  const [deadLetters, state, timeline, entities, episode, entity] = await Promise.all([
    get("dead-letters"),
    known && get("state", { stream }),
    known && get("timeline", { stream, horizon_s, windows: view.span }),
    known && get("entities", { stream, ...rows }),
    known && view.episode && get("episode", { stream, id: view.episode, drift: view.drift }),
    known && view.entity && get("entity", { stream, name: view.entity, horizon_s }),
  ]);
  return { view, overview, domain: overview.domain, deadLetters, state, timeline, entities, episode, entity };
}
