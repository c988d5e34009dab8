// Where a budget will stand at its reset, if spending goes on as it has lately.

import { dayOf, monthStart } from "./days.js";

export const PACE_DAYS = 7;

export function periodStart({ period, resets_at }) {
  const end = dayOf(resets_at);
  return period === "Month" ? monthStart(end, -1) : end - (period === "Week" ? 7 : 1);
}

// Spend a day. `days` are rows of /v1/spend; without any, the period so far is the measure.
// Less than a day counts as one, or a first busy hour would be taken for every hour.
function paceOf(budget, days, now) {
  const recent = days.filter((row) => dayOf(row.day) >= Math.floor(now) - PACE_DAYS);
  if (days.length === 0) return budget.spent / Math.max(1, now - periodStart(budget));
  const first = Math.max(Math.floor(now) - PACE_DAYS, Math.min(...days.map((row) => dayOf(row.day))));
  return recent.reduce((sum, row) => sum + row.cost, 0) / Math.max(1, now - first);
}

// `runsOut` is a day with its fraction, or null for a budget that lasts or is already spent.
export function project(budget, days, now) {
  const pace = paceOf(budget, days, now);
  const end = dayOf(budget.resets_at);
  const projected = budget.spent + pace * Math.max(0, end - now);
  const isSpent = budget.spent >= budget.amount;
  const runsOut = !isSpent && projected > budget.amount ? now + (budget.amount - budget.spent) / pace : null;
  return { ...budget, pace, end, projected, isSpent, runsOut };
}
