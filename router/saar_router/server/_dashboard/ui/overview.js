// The first page: what is spent where, what is healthy, and what happened lately.

import { call } from "./api.js";
import { bar, el, own, section, table, timelineLink, withAttributes } from "./dom.js";
import { clock, counted, duration, moneyLike, percent, saving, shortShare, whole } from "./format.js";
import { routerProblems, stateMark, whoseView, whyAndSince } from "./health.js";
import { chip, shade } from "./pools.js";
import { tiles } from "./tiles.js";
import { marks } from "./turn.js";

const LISTED_REPLICAS = 3;
const FELL_SHORT = ["Fell short", ([, counts]) => shortShare(counts), "number"];

export const overviewPage = {
  title: "Overview",
  load: () => ({ stats: call("v1/stats"), recent: call("v1/routing/recent"), fleet: call("v1/fleet") }),
  render({ stats, recent, fleet }, status) {
    const top = [heading(status), routerProblems(fleet)];
    // Health needs no memory, and matters most when something is already wrong.
    if (!stats) return [top, pools(status, fleet)];
    if (stats.total.calls + stats.total.errors === 0) return [top, welcome(status), pools(status, fleet)];
    return [
      top,
      totals(stats, status),
      pools(status, fleet, stats),
      recent?.turns > 0 && [costliestTurns(recent), sessions(recent)],
      decisions(stats, status),
      shadows(stats),
      callers(stats),
    ];
  },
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

// Undefined where it depends on the caller.
function baselineOf(status, name) {
  const decision = own(status.decisions, name);
  return decision?.baseline_varies ? undefined : (decision?.baseline_pool ?? undefined);
}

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
  return section("Costliest turns", `Among the latest ${counted(turns, "request")}.`, table(columns, costliest_turns, (turn) => turn.id));
}

function sessions({ sessions, turns }) {
  if (sessions.length === 0) {
    return section("Recent sessions", "No recent request had a session id. Send one in x-session-id.");
  }
  const cost = moneyLike(sessions.map((session) => session.cost));
  const link = ({ session_id }) => timelineLink(session_id, el("bdi.id", session_id));
  const key = ({ caller, session_id }) => `${caller}:${session_id}`;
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
  return section("Recent sessions", `Counted over the latest ${counted(turns, "request")}.`, table(columns, sessions, key));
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

// The requests that have no pool, decision or caller get a row too, so that a table adds up.
function withTheRest(rows, stats, by) {
  const rest = stats?.without[by];
  return rest?.calls || rest?.errors || rest?.cost ? [...rows, ["", rest]] : rows;
}

function pools(status, fleet, stats) {
  const names = new Set([...Object.keys(status.pools), ...Object.keys(stats?.pools ?? {})]);
  if (names.size === 0) return null;
  const rows = withTheRest([...names].map((name) => [name, own(stats?.pools, name)]), stats, "pool");
  const describe = (pool) => pool && el("p.note", `${pool.model}, quality ${pool.quality}`);
  const state = (name) => health(own(fleet.pools, name), own(status.pools, name)?.cordoned);
  const columns = [
    ["Pool", ([name]) => [chip(name), describe(own(status.pools, name))], "name"],
    fleet && ["Health", ([name]) => name && state(name), "wide"],
    ...(stats ? trafficColumns(rows, stats.total, shade) : []),
  ];
  return section("Pools", fleet && whoseView(fleet), table(columns, rows));
}

function health(pool, isCordoned) {
  if (!pool) return el("span.note", "no longer available");
  const replica = (each) => el("li", stateMark(each.state), " ", el("span.note", each.name), whyAndSince(each));
  const unfit = pool.replicas.filter((each) => each.state !== "up");
  const isMany = pool.replicas.length - unfit.length > LISTED_REPLICAS;
  const up = el("li", stateMark("up"), " ", el("span.note", `${pool.replicas.length - unfit.length} replicas`));
  return [
    isCordoned && el("span.mark", "cordoned"),
    pool.replicas.length === 0 && [stateMark(pool.state), el("span.note", " no replicas")],
    el("ul", isMany ? [up, unfit.map(replica)] : pool.replicas.map(replica)),
  ];
}

function decisions(stats, status) {
  const rows = withTheRest(Object.entries(stats.decisions), stats, "decision");
  if (rows.length === 0) return null;
  const describe = (rules) => rules && el("p.note", `${rules.selector}, ${rules.policy}`);
  const shares = (counts) =>
    Object.entries(counts.pools ?? {})
      .filter(([, pool]) => pool.calls)
      .map(([name, pool]) => el("span.share", chip(name), ` ${percent(pool.calls, counts.calls)}`));
  const against = (name) => el("p.note", "against ", el("span.unbroken", baselineOf(status, name) ?? "the strongest allowed"));
  const unrouted = ["No decision", el("p.note", "pools called by name")];
  const columns = [
    ["Decision", ([name]) => (name ? [name, describe(own(status.decisions, name))] : unrouted), "name"],
    ["Share of turns", ([, counts]) => shares(counts), "wide"],
    ["Switches", ([, counts]) => whole(counts.switches), "number"],
    ...trafficColumns(rows, stats.total),
    ["Estimated saving", ([name, counts]) => (name ? [saving(counts), against(name)] : "–"), "number"],
    FELL_SHORT,
  ];
  const note =
    "A saving is against the decision's strongest pool that the caller may use, with its cache counted. " +
    "A turn fell short if it got less quality than it preferred.";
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
  const known = Object.entries(stats.callers);
  if (known.length === 0) return section("Callers", "Callers are told apart by their API keys, and no request had one.");
  const rows = withTheRest(known, stats, "caller");
  const columns = [
    ["Caller", ([name]) => name || "No key", "name"],
    ...trafficColumns(rows, stats.total),
    ["Estimated saving", ([, counts]) => saving(counts), "number"],
    FELL_SHORT,
  ];
  return section("Callers", null, table(columns, rows));
}
