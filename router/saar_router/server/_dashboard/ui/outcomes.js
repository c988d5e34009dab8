// Did the canary win? Success against cost, for each decision and pool.

import { call, withQuery } from "./api.js";
import { MOST_SERIES, chart, shadeAt } from "./chart.js";
import { DAY_AXIS, choosePeriod, chosenPeriod, dayOf, daysOf, isoDay, periodPicker, today } from "./days.js";
import { el, fold, keyed, own, section, spanning, table } from "./dom.js";
import { brief, money, moneyLike, share, signed, whole } from "./format.js";
import { chip, poolShades } from "./pools.js";

const BY_NAME = "called by name";

const report = (by) => call(withQuery("v1/outcomes", { by, ...chosenPeriod() }));

export const outcomesPage = {
  title: "Outcomes",
  refreshMs: 30_000,
  load: () => ({ pools: report("decision,pool"), decisions: report("decision"), days: report("day,decision") }),
  actions: { choosePeriod },
  render({ pools, decisions, days }, status) {
    const whose = status.admin ? "Everyone's sessions" : `The sessions of ${status.caller}`;
    const daysAgo = (count) => isoDay(today() - count + 1);
    return [
      el("h1", "Outcomes"),
      el("p.note", `${whose}, by the day in UTC on which they began. An interval holds the true rate with 95% confidence.`),
      periodPicker([["Last 7 days", daysAgo(7)], ["Last 30 days"], ["Last 90 days", daysAgo(90)]], pools),
      pools && !pools.data.some((row) => row.rated) && welcome(pools),
      pools && verdicts(pools, status),
      el("div.charts", pools && successAgainstCost(pools.data), days?.data.length > 0 && overTime(days)),
      decisions?.data.length > 0 && section("By decision", null, figures(decisions.data)),
      pools?.data.length > 0 && section("By decision and pool", pools.notes.join(" "), figures(pools.data)),
    ];
  },
};

function welcome({ data }) {
  const note = "Tell the router whether a session did its job, and its success shows up here beside its cost.";
  return section(data.length ? "No ratings yet" : "No sessions in this period", note, el("pre", "saar feedback SESSION --success"));
}

function verdicts({ comparisons, data }, status) {
  if (!data.some((row) => row.rated)) return null;
  const { fair = [], unfair = [] } = Object.groupBy(comparisons, (each) => (each.same_tasks ? "fair" : "unfair"));
  const none = "Nothing here got the same tasks by chance. To try a model on a share of the sessions, give its decision a sessionShare.";
  const others = () => el("ul.findings", unfair.map((each) => el("li", each.text)));
  return [
    fair.length ? fair.map((each) => verdict(each, status)) : section("No fair comparison yet", none),
    unfair.length > 0 &&
      keyed(el("div.card", fold("unfair", el("summary", `Comparisons of different tasks (${unfair.length})`), others)), "unfair"),
  ];
}

// The canary comes first, so that the differences are its own.
function fromTheCanary(comparison, isCanary) {
  const { first, second, difference, interval, costs_per_session: costs } = comparison;
  if (isCanary(first) || !isCanary(second)) return comparison;
  const turned = { difference: difference && -difference, interval: [-interval[1], -interval[0]] };
  return { ...comparison, ...turned, first: second, second: first, costs_per_session: costs.toReversed() };
}

function verdict(comparison, status) {
  const isCanary = (name) => !comparison.within && own(status.decisions, name)?.takes_a_share;
  const { first, second, within, better, difference, interval, text, costs_per_session } = fromTheCanary(comparison, isCanary);
  const question = isCanary(first) ? `Did ${first} win against ${second}?` : `${within ? `Within ${within}, does` : "Does"} ${first} beat ${second}?`;
  const [word, colour] = better === first ? ["Yes", "passes"] : better ? ["No", "fails"] : ["Not clear yet", "shade-none"];
  const [cost, otherCost] = costs_per_session;
  const points = (rate) => signed(Number((100 * rate).toFixed(1)));
  const fact = (title, value, note) => el("div", el("dt", title), el("dd", value, el("span.note", ` ${note}`)));
  const trade =
    difference !== null &&
    el(
      "dl.facts",
      fact(`Success of ${first}`, `${points(difference)} points`, `between ${points(interval[0])} and ${points(interval[1])}`),
      otherCost > 0 && fact("Cost per session", `${signed(Math.round(100 * (cost / otherCost - 1)))}%`, `${money(cost)} against ${money(otherCost)}`),
    );
  const heading = el("h2", `${question} ${difference === null ? "No ratings to tell by" : word}.`);
  return keyed(el(`section.card.answer.${colour}`, heading, trade, el("p.note", text)), `${within}:${first}:${second}`);
}

const mostRated = (rows) => rows.filter((row) => row.rated).sort((a, b) => b.rated - a.rated).slice(0, MOST_SERIES);

function successAgainstCost(rows) {
  const shown = mostRated(rows).sort((a, b) => a.cost_per_session - b.cost_per_session);
  const shades = poolShades(shown.map((row) => row.pool));
  const point = (row, index) => ({
    name: `${row.decision || BY_NAME} on ${row.pool}`,
    shade: shades.size === shown.length ? shades.get(row.pool) : shadeAt(index),
    values: shown.map((other) => (other === row ? row.success_rate : null)),
    interval: row.interval,
  });
  return chart({
    title: "Success against cost per session",
    note: "Higher and further left is better. A line spans the interval.",
    kind: "points",
    x: shown.map((row) => row.cost_per_session),
    xAxis: { format: brief },
    format: share,
    bottom: Math.max(0, Math.floor(10 * Math.min(...shown.map((row) => row.interval[0])) - 0.5) / 10),
    top: 1,
    series: shown.map(point),
  });
}

function overTime(days) {
  const x = daysOf(days);
  const groups = [...Map.groupBy(days.data, (row) => row.decision)].map(([name, rows]) => ({
    name: name || BY_NAME,
    rates: new Map(rows.map((row) => [dayOf(row.day), row.success_rate])),
    rated: rows.reduce((sum, row) => sum + row.rated, 0),
  }));
  const line = ({ name, rates }, index) => ({ name, shade: shadeAt(index), values: x.map((day) => rates.get(day) ?? null) });
  const note = "A day with few ratings swings widely.";
  return chart({ title: "Success a day, by decision", note, kind: "lines", x, xAxis: DAY_AXIS, format: share, top: 1, series: mostRated(groups).map(line) });
}

function success({ rated, success_rate, interval: [low, high] }) {
  if (!rated) return el("span.note", "not rated");
  return [
    el("b", share(success_rate)),
    el("span.note", ` ${share(low)} to ${share(high)}`),
    el("span.bar.thick", spanning(el("span.fill.loses"), low, high), spanning(el("span.fill.tick.wins"), success_rate, success_rate)),
  ];
}

function figures(rows) {
  const cost = moneyLike(rows.flatMap((row) => [row.cost_per_session, row.cost_per_success ?? 0]));
  const columns = [
    ["Decision", (row) => row.decision || el("span.note", BY_NAME), "name"],
    "pool" in rows[0] && ["Pool", (row) => chip(row.pool), "wide"],
    ["Success", success, "wide.gauge"],
    ["Cost per session", (row) => cost(row.cost_per_session), "number"],
    ["Cost per success", (row) => (row.cost_per_success === null ? "–" : cost(row.cost_per_success)), "number"],
    ["Sessions", (row) => whole(row.sessions), "number"],
    ["Rated", (row) => whole(row.rated), "number"],
  ];
  return table(columns, rows, (row) => `${row.decision}:${row.pool}`);
}
