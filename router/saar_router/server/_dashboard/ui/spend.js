// Who spent it? By day, caller, user and pool.

import { call, download, withQuery } from "./api.js";
import { budgetSections, loadBudgets } from "./budgets.js";
import { MOST_SERIES, chart, shadeAt } from "./chart.js";
import { DAY_AXIS, choosePeriod, chosenPeriod, dayName, dayOf, daysOf, isoDay, monthStart, periodPicker, today } from "./days.js";
import { bar, button, el, section, table, withAttributes } from "./dom.js";
import { brief, counted, money, moneyLike, percent, tokens, whole } from "./format.js";
import { chip, poolShades } from "./pools.js";
import { tile } from "./tiles.js";

const MOST_ROWS = 25;
const SUMMED = ["calls", "cost", "prompt_tokens", "cached_tokens", "completion_tokens"];

const report = (by, format) => withQuery("v1/spend", { by, ...chosenPeriod(), format });

export const spendPage = {
  title: "Spend",
  refreshMs: 30_000,
  load: (status) => ({ days: call(report("day,caller,pool")), users: call(report("caller,user")), ...loadBudgets(status) }),
  actions: { choosePeriod, csv: (by) => download(report(by, "csv")) },
  render(data, { admin, caller }) {
    const { days, users } = data;
    const callers = summed(days?.data ?? [], "caller");
    const names = [...new Set([...callers, ...(data.budgets?.data ?? [])].map((row) => row.caller))];
    const shadeOf = (name) => shadeAt(names.indexOf(name));
    const lastMonth = isoDay(monthStart(today(), -1)).slice(0, 7);
    const whose = admin ? "Everyone's spend" : `The spend of ${caller}`;
    return [
      el("h1", "Spend"),
      el("p.note", `${whose}, at the pools' prices, by days in UTC.`, days?.lasting === false && " Without a database, it lasts only as long as the router's memory."),
      budgetSections(data, shadeOf),
      periodPicker([["This month"], ["Last month", lastMonth, lastMonth], ["Last 90 days", isoDay(today() - 89)]], days),
      days && (days.data.length ? breakdown(days, callers, users, shadeOf) : section("No spend", "No call was made in this period.")),
    ];
  },
};

// The costliest first.
function summed(rows, by) {
  const total = (group, field) => [field, group.reduce((sum, row) => sum + row[field], 0)];
  return [...Map.groupBy(rows, (row) => row[by])]
    .map(([name, group]) => ({ [by]: name, ...Object.fromEntries(SUMMED.map((field) => total(group, field))) }))
    .sort((a, b) => b.cost - a.cost);
}

const named = (name, otherwise) => (name ? el("bdi", name) : el("span.note", otherwise));

function breakdown(days, callers, users, shadeOf) {
  const pools = summed(days.data, "pool");
  const shades = poolShades(pools.map((row) => row.pool));
  const ranked = users?.data.toSorted((a, b) => b.cost - a.cost) ?? [];
  const list = (...columns) => spendTable(days.total, ...columns);
  return [
    totals(days),
    el(
      "div.charts",
      callers.length > 1 && daily("Spend a day, by caller", days, callers, "caller", shadeOf),
      daily("Spend a day, by pool", days, pools, "pool", (name) => shades.get(name)),
    ),
    list("Caller", "caller", callers, (row) => named(row.caller, "no key")),
    ranked.some((row) => row.user) && list("User", "caller,user", ranked, (row) => [named(row.user, "no user stated"), el("p.note", row.caller)]),
    list("Pool", "pool", pools, (row) => chip(row.pool)),
  ];
}

function totals({ from, to, total }) {
  return el(
    "dl.tiles",
    tile("Spend", money(total.cost), `${dayName(dayOf(from))} to ${dayName(dayOf(to))}`),
    tile("Calls", whole(total.calls), total.estimated_calls ? `${whole(total.estimated_calls)} with estimated tokens` : "all with reported tokens"),
    tile("Cache hits", percent(total.cached_tokens, total.prompt_tokens), `of ${tokens(total.prompt_tokens)} prompt tokens`),
    el("div.card", el("dt", "For a spreadsheet"), el("dd.control", button("csv", "day,caller,user,pool,decision", "All as CSV"))),
  );
}

function daily(title, days, ranked, by, shadeOf) {
  const x = daysOf(days);
  const apart = ranked.slice(0, ranked.length > MOST_SERIES ? MOST_SERIES - 1 : MOST_SERIES).map((row) => row[by]);
  const series = apart.map((name) => ({ name: name || "no key", shade: shadeOf(name), values: x.map(() => 0) }));
  const others = { name: "the others", shade: "shade-none", values: x.map(() => (apart.length < ranked.length ? 0 : null)) };
  for (const row of days.data) (series[apart.indexOf(row[by])] ?? others).values[dayOf(row.day) - x[0]] += row.cost;
  return chart({ title, kind: "bars", x, xAxis: DAY_AXIS, format: money, formatAxis: brief, series: [...series, others] });
}

function spendTable(total, heading, by, rows, name) {
  const shown = rows.slice(0, MOST_ROWS);
  const cost = moneyLike(shown.map((row) => row.cost));
  const columns = [
    [heading, name, "name"],
    ["Share", (row) => [percent(row.cost, total.cost), bar(row.cost / total.cost, "shade-none")], "wide.gauge"],
    ["Spend", (row) => cost(row.cost), "number"],
    ["Calls", (row) => whole(row.calls), "number"],
    ["Prompt tokens", (row) => tokens(row.prompt_tokens), "number"],
    ["Cache hits", (row) => percent(row.cached_tokens, row.prompt_tokens), "number"],
    ["Completion tokens", (row) => tokens(row.completion_tokens), "number"],
  ];
  const title = `By ${heading.toLowerCase()}`;
  const csv = withAttributes(button("csv", by, "CSV"), { class: "corner", "aria-label": `CSV ${title.toLowerCase()}` });
  const note = rows.length > MOST_ROWS && `The ${MOST_ROWS} costliest of ${counted(rows.length, "row")}. The CSV has all.`;
  return section(title, note, csv, table(columns, shown, (row) => `${row.caller}:${row.user}:${row.pool}`));
}
