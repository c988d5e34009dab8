// Reports count whole days in UTC. Here a day is its number since 1970.

import { el, keyed, link, withAttributes } from "./dom.js";
import { place } from "./place.js";

const DAY_MS = 86_400_000;

export const dayOf = (iso) => Date.parse(iso) / DAY_MS;
// With the part of today that has passed.
export const now = () => Date.now() / DAY_MS;
export const today = () => Math.floor(now());
export const isoDay = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);

export const dayName = (day) =>
  new Date(day * DAY_MS).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

export function monthStart(day, monthsLater = 0) {
  const date = new Date(day * DAY_MS);
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + monthsLater) / DAY_MS;
}

export const daysFrom = (first, last) => Array.from({ length: last - first + 1 }, (_, offset) => first + offset);

// From the first to the last day of a report, but no more than a year beyond its rows.
export function daysOf({ from, to, data }) {
  const days = data.map((row) => dayOf(row.day));
  const [first, last] = [Math.min, Math.max].map((pick) => days.reduce((a, b) => pick(a, b)));
  return daysFrom(first - dayOf(from) > 366 ? first : dayOf(from), Math.min(dayOf(to), Math.max(last, today())));
}

export const DAY_AXIS = { name: "Day", format: dayName, steps: [1, 2, 7, 14, 28, 56, 182, 364, 3640] };

export const chosenPeriod = () => ({ from: place.get("from"), to: place.get("to") });

export function choosePeriod({ from, to }) {
  location.hash = place.with({ from, to });
}

// `choices` are [name, from, to]. `shown` has the days that the router took the choice to mean.
export function periodPicker(choices, shown) {
  const chosen = chosenPeriod();
  const choice = ([name, from = "", to = ""]) =>
    withAttributes(link(place.with({ from, to }), name), { "aria-current": from === chosen.from && to === chosen.to });
  const field = (text, name) => {
    const value = shown?.[name] ?? chosen[name];
    return el("label", text, withAttributes(el("input"), { type: "date", name, value, required: "" }));
  };
  const form = el("form", field("From", "from"), field("To", "to"), el("button", "Show"));
  const links = withAttributes(el("nav", choices.map(choice)), { "aria-label": "Period" });
  return keyed(el("div.toolbar", links, withAttributes(form, { "data-action": "choosePeriod" })), "period");
}
