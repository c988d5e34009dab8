// The parts of one explained turn.

import { bar, el } from "./dom.js";

// Gains and prices above this fill their bar.
const FULL_BAR = 0.5;

export const marks = (turn) => turn.marks.map((mark) => el(`span.mark.${mark}`, mark));

export function shadowDifference({ shadow, pool }) {
  return shadow && shadow.pool !== pool && el("p.note", `${shadow.policy} would use ${shadow.pool}.`);
}

export function gainAgainstPrice({ switch_price }) {
  if (!switch_price) return null;
  const { gain, price } = switch_price;
  const full = Math.max(FULL_BAR, gain, price);
  const line = (name, value, wins) => [
    el("span", name),
    bar(value / full, wins ? "wins" : "loses"),
    el(wins ? "b.number" : "span.number", value.toFixed(3).replace("-", "−")),
  ];
  return el("div.scale", line("gain", gain, gain > price), line("price", price, gain <= price));
}

export function details(turn, ...more) {
  const entry = ([heading, lines]) => el("div", el("dt", heading), lines.map((line) => el("dd", line)));
  return el("dl.details", [...Object.entries(turn.details), ...more].map(entry));
}
