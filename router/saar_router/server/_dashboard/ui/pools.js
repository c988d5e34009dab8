// A pool looks the same on every page: cool for the weakest, warm for the strongest.

import { shadeAt } from "./chart.js";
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

// In a chart, no two pools may look alike.
export function poolShades(pools) {
  const areDistinct = new Set(pools.map(shade)).size === pools.length;
  return new Map(pools.map((pool, index) => [pool, areDistinct ? shade(pool) : shadeAt(index)]));
}

export const chip = (pool) => el(`span.chip.${shade(pool)}`, pool || "no pool");
