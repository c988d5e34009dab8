// Why is it slow now? Each pool's replicas, KV cache and queue, over all routers.

import { call } from "./api.js";
import { chart } from "./chart.js";
import { el, keyed, spanning, table } from "./dom.js";
import { counted, duration, percent, share, tokens, whole } from "./format.js";
import { routerProblems, stateMark, whoseView, whyAndSince } from "./health.js";
import { chip, poolShades, shade } from "./pools.js";

const TIME_AXIS = {
  name: "Time",
  format: (seconds) => new Date(seconds * 1000).toLocaleTimeString("en", { hourCycle: "h23" }),
  steps: [15, 30, 60, 120, 300, 600],
};
const COUNT_STEPS = [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]);

export const fleetPage = {
  title: "Fleet",
  load: () => ({ fleet: call("v1/fleet") }),
  render({ fleet }, { admin }) {
    const pools = Object.entries(fleet.pools);
    return [
      el("h1", "Fleet"),
      el("p.note", whoseView(fleet), !admin && " The pools that you may use, with everyone's load on them."),
      routerProblems(fleet),
      answer(pools),
      el("div.charts", charts(fleet.times, pools)),
      pools.map(([name, pool]) => poolCard(name, pool)),
    ];
  },
};

function answer(pools) {
  const troubled = pools.filter(([, pool]) => pool.findings.length);
  const finding = ([name, pool]) => keyed(el("li", chip(name), ": ", pool.findings.join(" ")), name);
  const content = troubled.length ? el("ul.findings", troubled.map(finding)) : el("p", allClear(pools));
  return keyed(el(`section.card.answer.${troubled.length ? "warns" : "passes"}`, el("h2", "Why is it slow now?"), content), "answer");
}

function allClear(pools) {
  if (pools.length === 0) return "There is no pool yet.";
  const timed = pools.filter(([, pool]) => pool.last_minute.turns);
  const [slowest] = timed.sort(([, a], [, b]) => b.last_minute.first_byte_ms - a.last_minute.first_byte_ms);
  const pace = slowest
    ? `Replies take longest to begin on ${slowest[0]}: ${duration(slowest[1].last_minute.first_byte_ms)} on average.`
    : "No turn was served in the last minute.";
  return `No turn waits, and no replica is down or failing. ${pace}`;
}

function charts(times, pools) {
  const shades = poolShades(pools.map(([name]) => name));
  const over = (title, field, options, isShown = () => true) =>
    chart({
      title,
      kind: "lines",
      x: times,
      xAxis: TIME_AXIS,
      series: pools
        .filter(([, pool]) => isShown(pool))
        .map(([name, pool]) => ({ name, shade: shades.get(name), values: pool.history[field] })),
      ...options,
    });
  const counts = { format: whole, steps: COUNT_STEPS };
  const hasOwnQueue = (pool) => pool.waiting !== null && !pool.base;
  return [
    over("Time to first byte", "first_byte_ms", { format: duration }),
    over("Turns a minute", "turns_per_minute", counts),
    over("Turns waiting", "waiting", counts, hasOwnQueue),
    over("KV cache needed", "kv_demand_share", { format: share, limit: 1 }, hasOwnQueue),
  ];
}

function poolCard(name, pool) {
  const { last_minute: pace } = pool;
  const figure = (title, value) => value !== null && el("div", el("dt", title), el("dd", value));
  const known = (value, format) => (value === null ? null : format(value));
  const up = pool.replicas.filter((replica) => replica.state === "up").length;
  return keyed(
    el(
      "section.card",
      el("h2", chip(name), " ", stateMark(pool.state)),
      pool.base && el("p.note", `An adapter, which shares the replicas and the queue of ${pool.base}.`),
      pool.state === "asleep" && el("p.note", "It has scaled to zero. The next turn that wants it wakes it."),
      el(
        "dl.facts",
        figure("Replicas up", `${up} of ${pool.replicas.length}`),
        figure("Autoscaling asks for", pool.max_replicas && known(pool.wanted_replicas, whole)),
        figure("In flight", whole(pool.in_flight)),
        figure("Waiting", known(pool.waiting, whole)),
        figure("KV cache needed", known(pool.kv_capacity_tokens, (all) => `${percent(pool.kv_demand_tokens, all)} of ${tokens(all)}`)),
        figure("Last minute", counted(pace.turns, "turn") + (pace.failed ? `, ${whole(pace.failed)} failed` : "")),
        figure("First byte", known(pace.first_byte_ms, duration)),
        figure("Cache hits", known(pace.cached_share, share)),
      ),
      pool.replicas.length > 0 && replicas(name, pool),
    ),
    `pool ${name}`,
  );
}

function replicas(poolName, pool) {
  const isMeasured = pool.replicas.some((replica) => replica.kv_capacity_tokens);
  const count = (field) => (replica) => (replica[field] === null ? "–" : whole(replica[field]));
  const name = (replica) => [el("span.id", replica.name), !replica.id.includes(replica.name) && el("p.note.id", replica.id)];
  const columns = [
    ["Replica", name, "name"],
    ["State", (replica) => [stateMark(replica.state), whyAndSince(replica)], "wide"],
    isMeasured && ["KV cache", (replica) => kvUse(replica, shade(poolName)), "wide.gauge"],
    isMeasured && ["Resident sessions", count("resident_sessions"), "number"],
    isMeasured && ["Engine queue", count("engine_waiting"), "number"],
    ["In flight", count("in_flight"), "number"],
  ];
  return table(columns, pool.replicas, (replica) => replica.id);
}

function kvUse({ kv_capacity_tokens: capacity, kv_resident_tokens: resident, kv_running_share: running }, colour) {
  if (!capacity) return "–";
  const fill = (spec, part) => spanning(el(`${spec}.${colour}`), 0, part);
  return [
    resident !== null && `${percent(resident, capacity)} resident, `,
    `${share(running)} running`,
    el("span.bar.thick", fill("span.fill.faint", resident / capacity), fill("span.fill", running)),
  ];
}
