// The headline figures, of all traffic or of one session.

import { el } from "./dom.js";
import { counted, money, percent, saving, shortShare, tokens, whole } from "./format.js";

export const tile = (name, value, note, spec = "div.card") =>
  el(spec, el("dt", name), el("dd.figure", value), el("dd.note", note));

// `counts` is named as in /v1/stats.
export function tiles(counts, baselinePools) {
  const { calls, errors, prompt_tokens, cost, baseline_cost } = counts;
  const named = baselinePools.length > 1 && baselinePools.length <= 3 ? ` (${baselinePools.join(", ")})` : "";
  const baseline = baselinePools.length === 1 ? baselinePools[0] : `the strongest pool that it could use${named}`;
  return el(
    "dl.tiles",
    tile("Turns", whole(calls), `${whole(counts.locked_turns)} locked, ${counted(counts.switches, "switch", "switches")}`),
    tile("Failed", whole(errors), `${percent(errors, calls + errors)} of requests`),
    tile("Cache hits", percent(counts.cached_tokens, prompt_tokens), `of ${tokens(prompt_tokens)} prompt tokens`),
    tile("Spend", money(cost), cost || baseline_cost ? "at the pools' prices" : "No token had a price"),
    baseline_cost > 0 &&
      tile(
        "Estimated saving",
        saving(counts),
        `against ${money(baseline_cost)} for every turn on ${baseline}, with the cache counted`,
        "div.card.broad",
      ),
    tile("Fell short", shortShare(counts), `of ${counted(counts.assessed_turns, "turn")} got less quality than preferred`),
  );
}
