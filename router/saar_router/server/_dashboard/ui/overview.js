// The first page: what is spent where, what is healthy, and what happened lately.

import { call } from "./api.js";
import { bar, el, section, table, timelineLink, withAttributes } from "./dom.js";
import { clock, counted, duration, moneyLike, percent, saving, shortShare, whole } from "./format.js";
import { chip, shade } from "./pools.js";
import { tiles } from "./tiles.js";
import { marks } from "./turn.js";

const FELL_SHORT = ["Fell short", ([, counts]) => shortShare(counts), "number"];

export const overviewPage = {
  title: "Overview",
  load: () => Promise.all([call("v1/stats"), call("v1/routing/recent")]),
  render([stats, recent], status) {
    const { total } = stats;
    if (total.calls + total.errors === 0) return [heading(status), welcome(status), pools(status)];
    return [
      heading(status),
      totals(stats, status),
      recent.turns > 0 && [costliestTurns(recent), sessions(recent)],
      pools(status, stats),
      decisions(stats, status),
      shadows(stats),
      callers(stats),
    ];
  },
  // Health needs no memory, and matters most when something is already wrong.
  renderWithoutData: (status) => [heading(status), pools(status)],
};

function heading({ admin, caller }) {
  const whose = admin ? "All traffic" : `The traffic of ${caller}`;
  return [el("h1", "Overview"), el("p.note", `${whose}, since the router's memory was last empty.`)];
}

function welcome({ models, pools, caller }) {
  const model = models[0] ?? Object.keys(pools)[0];
  if (!model) return section("No traffic yet", "Add a ModelPool and a RoutingDecision first.");
  const body = JSON.stringify({ model, messages: [{ role: "user", content: "Hello" }] });
  const command = [
    `curl ${new URL("v1/chat/completions", location.href)}`,
    ...(caller ? ['-H "authorization: Bearer $SAAR_API_KEY"'] : []),
    "-H 'content-type: application/json' -H 'x-session-id: first'",
    `-d '${body.replaceAll("'", "'\\''")}'`,
  ];
  return section("No traffic yet", "Send a request, and it shows up here.", el("pre", command.join(" \\\n  ")));
}

const baselineOf = (status, decision) => own(status.decisions, decision)?.baseline_pool;
// A pool or a decision may be called "constructor".
const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);

function totals({ total, decisions }, status) {
  const baselines = new Set(Object.keys(decisions).map((name) => baselineOf(status, name)));
  return tiles(total, baselines.has(undefined) ? [] : [...baselines]);
}

function costliestTurns({ costliest_turns, turns }) {
  const cost = moneyLike(costliest_turns.map((turn) => turn.cost));
  const session = (turn) => timelineLink(turn.id, el("bdi.id", turn.session_id || "no session id"));
  const columns = [
    ["Session", session, "name"],
    ["Time", (turn) => clock(turn.time), "time"],
    ["Pool", (turn) => chip(turn.pool)],
    ["Why", (turn) => [marks(turn), turn.why], "prose"],
    ["Cost", (turn) => cost(turn.cost), "number"],
  ];
  return section("Costliest turns", `Among the latest ${counted(turns, "request")}.`, table(columns, costliest_turns));
}

function sessions({ sessions, turns }) {
  if (sessions.length === 0) {
    return section("Recent sessions", "No recent request had a session id. Send one in x-session-id.");
  }
  const cost = moneyLike(sessions.map((session) => session.cost));
  const link = ({ session_id, caller }) => timelineLink(session_id, el("bdi.id", session_id), `${caller}:${session_id}`);
  const columns = [
    ["Session", link, "name"],
    ["Last turn", (session) => clock(session.time), "time"],
    sessions.some((session) => session.caller) && ["Caller", (session) => session.caller],
    ["Pool", (session) => chip(session.pool)],
    ["Pool by turn", (session) => path(session.path), "wide"],
    ["Turns", (session) => whole(session.turns), "number"],
    ["Switches", (session) => whole(session.switches), "number"],
    ["Failed", (session) => failures(session), "number"],
    ["Spend", (session) => cost(session.cost), "number"],
  ];
  return section("Recent sessions", `Counted over the latest ${counted(turns, "request")}.`, table(columns, sessions));
}

function path(pools) {
  const names = pools.map((pool) => pool ?? "failed");
  const step = (pool, index) => withAttributes(el(`i.${pool ? shade(pool) : "failed"}`), { title: names[index] });
  return withAttributes(el("span.path", pools.map(step)), { role: "img", "aria-label": names.join(", ") });
}

const cacheHits = (counts) => percent(counts.cached_tokens, counts.prompt_tokens);
const failures = ({ errors }) => (errors ? el("b.bad", whole(errors)) : "0");

// Each row is [name, counts]; the counts are undefined without traffic.
function trafficColumns(rows, total, barShade = () => "shade-none") {
  const cost = moneyLike(rows.map(([, counts]) => counts?.cost ?? 0));
  const column = (heading, cell) => [heading, ([name, counts]) => (counts ? cell(counts, name) : "–"), "number"];
  return [
    column("Turns", (counts) => whole(counts.calls)),
    column("Failed", failures),
    column("Cache hits", cacheHits),
    column("Mean time", (counts) => (counts.calls ? duration(counts.mean_latency_ms) : "–")),
    column("Spend", (counts, name) => [cost(counts.cost), bar(counts.cost / total.cost, barShade(name))]),
  ];
}

function pools(status, stats) {
  const names = new Set([...Object.keys(status.pools), ...Object.keys(stats?.pools ?? {})]);
  if (names.size === 0) return null;
  const rows = [...names].map((name) => [name, stats && own(stats.pools, name)]);
  const describe = (pool) => pool && el("p.note", `${pool.model}, quality ${pool.quality}`);
  const columns = [
    ["Pool", ([name]) => [chip(name), describe(own(status.pools, name))], "name"],
    ["Health", ([name]) => health(own(status.pools, name)), "wide"],
    ...(stats ? trafficColumns(rows, stats.total, shade) : []),
  ];
  return section("Pools", "Health is as the router that answered sees it.", table(columns, rows));
}

const RESTS = {
  key: "key refused",
  quota: "no credit left",
  model: "model unknown",
  rate_limit: "rate limited",
  overload: "overloaded",
};

function health(pool) {
  if (!pool) return el("span.note", "no longer available");
  const replica = ({ url, healthy, draining, resting }) => {
    const state = !healthy ? "down" : resting ? "resting" : draining ? "draining" : "up";
    const words = state === "resting" ? RESTS[resting] : state;
    return el("li", el(`span.state.${state}`, words), " ", el("span.note", new URL(url).host));
  };
  return [
    pool.cordoned && el("span.mark", "cordoned"),
    pool.replicas.length ? el("ul", pool.replicas.map(replica)) : el("span.state.down", "no replicas"),
  ];
}

function decisions(stats, status) {
  const rows = Object.entries(stats.decisions);
  if (rows.length === 0) return null;
  const describe = (rules) => rules && el("p.note", `${rules.selector}, ${rules.policy}`);
  const shares = (counts) =>
    Object.entries(counts.pools)
      .filter(([, pool]) => pool.calls)
      .map(([name, pool]) => el("span.share", chip(name), ` ${percent(pool.calls, counts.calls)}`));
  const against = (name) => el("p.note", "against ", el("span.unbroken", baselineOf(status, name) ?? "its strongest pool"));
  const columns = [
    ["Decision", ([name]) => [name, describe(own(status.decisions, name))], "name"],
    ["Share of turns", ([, counts]) => shares(counts), "wide"],
    ["Switches", ([, counts]) => whole(counts.switches), "number"],
    ...trafficColumns(rows, stats.total),
    ["Estimated saving", ([name, counts]) => [saving(counts), against(name)], "number"],
    FELL_SHORT,
  ];
  const note = `The baseline of a saving is ${stats.baseline}. A turn fell short if it got less quality than it preferred.`;
  return section("Decisions", note, table(columns, rows));
}

function shadows(stats) {
  const rows = Object.entries(stats.decisions).filter(([, counts]) => counts.shadow);
  if (rows.length === 0) return null;
  const versus = (heading, name, format) => [
    heading,
    ([, { shadow }]) => {
      const [theirs, served] = [shadow[name], shadow[`served_${name}`]];
      const show = format(shadow);
      const change = served ? ` (${theirs < served ? "−" : "+"}${percent(Math.abs(theirs - served), served)})` : "";
      return [show(theirs) + change, el("p.note", `served ${show(served)}`)];
    },
    "number",
  ];
  const columns = [
    ["Decision", ([name]) => name, "name"],
    ["Shadow policy", ([, { shadow }]) => shadow.policy],
    ["Turns sent elsewhere", ([, { shadow }]) => `${whole(shadow.different_turns)} of ${whole(shadow.turns)}`, "number"],
    versus("Switches", "switches", () => whole),
    versus("Spend", "cost", (shadow) => moneyLike([shadow.cost, shadow.served_cost])),
    versus("Mean quality shortfall", "shortfall", (shadow) => (sum) => (sum / (shadow.turns || 1)).toFixed(3)),
  ];
  return section("Shadow policies", "What each would have done with the same turns.", table(columns, rows));
}

function callers(stats) {
  const rows = Object.entries(stats.callers);
  if (rows.length === 0) return section("Callers", "Callers are told apart by their API keys, and no request had one.");
  const columns = [
    ["Caller", ([name]) => name, "name"],
    ...trafficColumns(rows, stats.total),
    ["Estimated saving", ([, counts]) => saving(counts), "number"],
    FELL_SHORT,
  ];
  return section("Callers", null, table(columns, rows));
}
