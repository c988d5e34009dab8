// Who runs out? Budgets, with where each is heading.

import { call, withQuery } from "./api.js";
import { MOST_SERIES, chart } from "./chart.js";
import { DAY_AXIS, dayName, dayOf, daysFrom, isoDay, monthStart, now, today } from "./days.js";
import { el, keyed, section, spanning, table } from "./dom.js";
import { counted, money, percent, share } from "./format.js";
import { PACE_DAYS, periodStart, project } from "./projection.js";

const MOST_USERS = 10;

export function loadBudgets({ user_budgets }) {
  const budgets = call("v1/budgets");
  const from = isoDay(Math.min(monthStart(today()), today() - PACE_DAYS));
  return {
    budgets,
    lately: call(withQuery("v1/spend", { by: "day,caller", from })),
    userBudgets: budgets.then(({ data }) => usersAgainst(data, user_budgets)),
  };
}

// /v1/budgets knows only the asking user, so the others' spend comes from the record.
async function usersAgainst(budgets, amounts) {
  const limiting = budgets.filter(({ caller, user }) => !user && Object.hasOwn(amounts, caller));
  const inPeriod = async ([start, group]) => {
    const { data } = await call(withQuery("v1/spend", { by: "caller,user", from: isoDay(start) }));
    return data.flatMap(({ caller, user, cost }) => {
      const budget = user && group.find((each) => each.caller === caller);
      return budget ? [{ ...budget, user, amount: amounts[caller], spent: cost }] : [];
    });
  };
  return (await Promise.all([...Map.groupBy(limiting, periodStart)].map(inPeriod))).flat();
}

const urgency = (budget) => (budget.isSpent ? -1 : (budget.runsOut ?? Number.MAX_VALUE));
const byUrgency = (a, b) => urgency(a) - urgency(b) || b.projected / b.amount - a.projected / a.amount;
const isAtRisk = (budget) => budget.isSpent || budget.runsOut !== null;

export function budgetSections({ budgets, lately, userBudgets = [] }, shadeOf) {
  if (!budgets) return null;
  const days = Map.groupBy(lately?.data ?? [], (row) => row.caller);
  const ofCallers = budgets.data
    .filter(({ user }) => !user)
    .map((budget) => project(budget, days.get(budget.caller) ?? [], now()))
    .sort(byUrgency);
  if (ofCallers.length === 0) return section("Budgets", "No budget applies. A Caller's budget sets one.");
  const ofUsers = userBudgets.map((budget) => project(budget, [], now())).sort(byUrgency);
  const nearest = ofUsers.length > MOST_USERS ? ` These are the ${MOST_USERS} nearest to theirs.` : "";
  return [
    answer(ofCallers, ofUsers),
    section("Budgets", `A projection goes on at the pace of the last ${PACE_DAYS} days.`, budgetTable("Caller", ofCallers)),
    lately && monthChart(ofCallers, days, shadeOf),
    ofUsers.length > 0 &&
      section("Budgets of users", `A projection goes on at the period's pace.${nearest}`, budgetTable("User", ofUsers.slice(0, MOST_USERS))),
  ];
}

const when = (day) => (day < today() + 1 ? "today" : `about ${dayName(day)}`);

function answer(ofCallers, ofUsers) {
  const risks = ofCallers.filter(isAtRisk);
  const users = ofUsers.filter(isAtRisk).length;
  const sentence = ({ caller, isSpent, runsOut, end }) => {
    const fate = isSpent ? " has run out, until" : ` runs out ${when(runsOut)}, before its reset on`;
    return keyed(el("li", el("b", caller), `${fate} ${dayName(end)}.`), caller);
  };
  const content = [
    el("h2", "Who runs out?"),
    risks.length ? el("ul.findings", risks.map(sentence)) : el("p", "At the present pace, every caller's budget lasts until its reset."),
    users > 0 && el("p", `${counted(users, "user has", "users have")} run out of a budget of their own, or will.`),
  ];
  return keyed(el(`section.card.answer.${risks.length || users ? "warns" : "passes"}`, content), "answer");
}

function outlook({ isSpent, runsOut }) {
  if (isSpent) return el("span.state.down", "spent");
  return runsOut === null ? el("span.state.up", "lasts") : el("span.state.degraded", `runs out ${when(runsOut)}`);
}

function used(budget) {
  const colour = budget.isSpent ? "fails" : isAtRisk(budget) ? "warns" : "passes";
  const fill = (spec, amount) => spanning(el(`${spec}.${colour}`), 0, budget.amount ? amount / budget.amount : 1);
  return [
    `${money(budget.spent)} of ${money(budget.amount)} (${percent(budget.spent, budget.amount)})`,
    el("span.bar.thick", fill("span.fill.faint", budget.projected), fill("span.fill", budget.spent)),
  ];
}

function budgetTable(heading, budgets) {
  const columns = [
    [heading, ({ caller, user }) => (user ? [el("bdi", user), el("p.note", caller)] : caller), "name"],
    ["Spent", used, "wide.gauge"],
    ["Outlook", outlook, "wide"],
    ["Projected", (budget) => (budget.isSpent ? "–" : percent(budget.projected, budget.amount)), "number"],
    ["Period", (budget) => budget.period, "number"],
    ["Resets", (budget) => dayName(budget.end), "number"],
  ];
  return table(columns, budgets, ({ caller, user }) => `${caller}:${user}`);
}

function monthChart(budgets, days, shadeOf) {
  const x = daysFrom(monthStart(today()), monthStart(today(), 1) - 1);
  const lines = ({ caller, amount, spent, pace, isSpent }) => {
    const upTo = (day) => (days.get(caller) ?? []).filter((row) => dayOf(row.day) >= x[0] && dayOf(row.day) <= day);
    const past = (day) => (day === today() ? spent : upTo(day).reduce((sum, row) => sum + row.cost, 0));
    const ahead = (day) => (day === today() ? spent : spent + pace * (day + 1 - now()));
    const line = (name, isDrawn, amountAt) => ({ name, shade: shadeOf(caller), values: x.map((day) => (isDrawn(day) ? amountAt(day) / amount : null)) });
    return [
      line(caller, (day) => day <= today(), past),
      { ...line(`${caller}, projected`, (day) => day >= today() && !isSpent, ahead), dashed: true },
    ];
  };
  const monthly = budgets.filter(({ period, amount }) => period === "Month" && amount > 0).slice(0, MOST_SERIES);
  const note = "A dashed line is a projection.";
  return chart({ title: "Budget used this month", note, kind: "lines", x, xAxis: DAY_AXIS, format: share, limit: 1, series: monthly.flatMap(lines) });
}
