// Numbers, names and times as people read them. Event times are in the domain's zone, wherever the viewer is.

const LOCALE = "en-GB";
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { weekday: "short", day: "numeric", month: "short" };
// Name, size, and the shortest duration that is told in it.
const UNITS = [
  ["d", 86400, 172800],
  ["h", 3600, 3600],
  ["min", 60, 60],
  ["s", 1, -Infinity],
];

export const seconds = (time) => Date.parse(time) / 1000;
export const count = (value) => value.toLocaleString(LOCALE);
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const percent = (share) => `${(share * 100).toFixed(share > 0 && share < 0.095 ? 1 : 0)}%`;
export const score = (value) => (value == null ? "–" : value.toFixed(3));
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (name) =>
  capital(name.replace(/([a-z])([A-Z])/g, (_, a, b) => `${a} ${b.toLowerCase()}`).replace(/[_-]/g, " "));

export function quantity(value, unit) {
  if (value == null) return "–";
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 2 };
  return `${value.toLocaleString(LOCALE, digits).replace("-", "−")}\u00a0${unit}`.trim();
}

/** A bound of a level, which must not be rounded into its neighbour. */
export const exact = (value) => (value + 0).toLocaleString(LOCALE, { maximumSignificantDigits: 6 }).replace("-", "−");

export function duration(length) {
  const [unit, size] = UNITS.find(([, , from]) => length >= from);
  const whole = `${Math.floor(length / size)}\u00a0${unit}`;
  return length % size ? `${whole} ${duration(length % size).split(" ")[0]}` : whole;
}

let formats;

export function useZone(timeZone) {
  if (formats?.timeZone === timeZone) return;
  const make = (options) => new Intl.DateTimeFormat(LOCALE, { timeZone, ...options });
  const zoned = make({ ...TIME, timeZoneName: "shortOffset" });
  const iso = new Intl.DateTimeFormat("en-CA", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" });
  formats = { timeZone, zoned, iso, time: make(TIME), day: make(DAY), year: make({ ...DAY, year: "numeric" }) };
}

const date = (time) => new Date(typeof time === "number" ? time * 1000 : time);
export const clock = (time) => formats.time.format(date(time));
export const day = (time) => formats.day.format(date(time)).replace(",", "");
const dayAndYear = (time) => formats.year.format(date(time)).replace(",", "");
export const moment = (time, year = false) => `${(year ? dayAndYear : day)(time)}, ${clock(time)}`;
export const fullMoment = (time) => `${dayAndYear(time)}, ${formats.zoned.format(date(time)).replace(/\+0$/, "")}`;

/** As in 2025-07-14. */
export const localDate = (time) => formats.iso.format(date(time));
export const calendarDay = (text) =>
  new Date(text).toLocaleDateString(LOCALE, { ...DAY, timeZone: "UTC" }).replace(",", "");

/** Without the day, if it is the same as that of `near`. */
export const when = (time, near) => (near && localDate(time) === localDate(near) ? clock(time) : moment(time));

/** Both ends of a window, as in 08:00–08:10. */
export function windowTimes(start, { window_s }, near) {
  const end = seconds(start) + window_s;
  return window_s < 86400 ? `${when(start, near)}–${clock(end)}` : `${moment(start)} to ${moment(end)}`;
}
