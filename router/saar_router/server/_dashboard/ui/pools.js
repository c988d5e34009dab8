// A pool looks the same on every page: cool for the weakest, warm for the strongest.

import { el } from "./dom.js";

const SHADES = 5;
let ranked = [];

export function rankPools(pools) {
  ranked = Object.keys(pools).sort((a, b) => pools[a].quality - pools[b].quality);
}

export function shade(pool) {
  const rank = ranked.indexOf(pool);
  if (rank < 0) return "shade-none";
  return `shade-${Math.round((rank * (SHADES - 1)) / Math.max(1, ranked.length - 1))}`;
}

export const chip = (pool) => el(`span.chip.${shade(pool)}`, pool || "no pool");
