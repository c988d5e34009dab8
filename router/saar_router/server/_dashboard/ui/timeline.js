// One session, turn by turn.

import { call, withQuery } from "./api.js";
import { bar, el, fold, keyed, section, withAttributes } from "./dom.js";
import { clock, moneyLike, percent, score, whole } from "./format.js";
import { jumpActions, jumps } from "./jumps.js";
import { chip, shade } from "./pools.js";
import { tiles } from "./tiles.js";
import { details, gainAgainstPrice, marks, shadowDifference } from "./turn.js";

const HEADINGS = ["Turn", "Pool", "Why", "Demand", "Gain against price", "Cached", "Cost"];

// `id` is a session's, or the replay id of the turn to explain first.
export const timelinePage = (id) => ({
  title: "Session",
  load: () => ({ timeline: call(withQuery("v1/routing/timeline", { id })) }),
  actions: jumpActions,
  render({ timeline }) {
    const { turns } = timeline;
    const asked = turns.find((turn) => turn.id === id);
    const costliest = turns.reduce((most, turn) => (turn.cost >= most.cost ? turn : most));
    const callers = [...new Set(turns.map((turn) => turn.caller))].filter(Boolean);
    const originOf = (turn) => turn.chosen_at && turns[turn.chosen_at - turns[0].number];
    const context = { originOf, asked, costliest, callers, cost: moneyLike([costliest.cost]) };
    return [
      el("h1", timeline.session_id ? ["Session ", el("bdi.id", timeline.session_id)] : "A turn without a session"),
      callers.length > 0 && el("p.note", `Caller: ${callers.join(", ")}`),
      !timeline.complete && el("p.note", `Some turns are missing: they expired, or the session is too long. The totals cover the ${whole(turns.length)} shown.`),
      answer(asked ?? costliest, context),
      totals(timeline),
      section(
        "Turns",
        null,
        turns.length > 1 && jumps(turns),
        withAttributes(el("div.turn.headings", HEADINGS.map((text) => el("span", text))), { "aria-hidden": true }),
        el("ol.turns", turns.map((turn) => row(turn, context))),
        timeline.running && el("p.note", "A further turn is still running."),
      ),
    ];
  },
});

function answer(turn, { originOf, asked, costliest }) {
  const which = asked || !costliest.cost ? `turn ${turn.number}` : `turn ${turn.number}, the costliest,`;
  const origin = originOf(turn);
  return el(
    `section.card.answer.${shade(turn.pool)}`,
    el("h2", turn.pool ? [`Why did ${which} go to `, chip(turn.pool), "?"] : `Why did ${which} fail?`),
    el("p", marks(turn), turn.why),
    origin && el("p", el("b", `Turn ${origin.number} chose ${origin.pool}. `), origin.why),
  );
}

function totals(timeline) {
  const { turns } = timeline;
  const served = turns.filter((turn) => !turn.error);
  const sum = (name) => turns.reduce((total, turn) => total + turn[name], 0);
  const counts = {
    ...timeline,
    calls: served.length,
    errors: turns.length - served.length,
    locked_turns: served.filter((turn) => turn.locked).length,
    prompt_tokens: sum("prompt_tokens"),
    cached_tokens: sum("cached_tokens"),
  };
  return tiles(counts, timeline.baseline_pools);
}

function whyUnpriced({ locked, lookahead }) {
  if (locked) return "no price lifts a lock";
  return lookahead && !lookahead.learning ? "by Lookahead's plan" : "not priced";
}

function row(turn, { originOf, asked, costliest, callers, cost }) {
  const origin = originOf(turn);
  const figure = (name, ...content) => el("div.figure-cell", el("span.label", `${name} `), content);
  const summary = el(
    "summary.turn",
    el("div.when", el("b", turn.number), " ", el("span.note", clock(turn.time))),
    el(
      "div.where",
      chip(turn.pool),
      marks(turn),
      callers.length > 1 && el("p.note", `caller ${turn.caller}`),
      turn.agent_id && el("p.note", "agent ", el("bdi", turn.agent_id)),
    ),
    el(
      "div.why",
      el("p", turn.why),
      el("p.note", el("code", turn.reason), origin && ` · pool chosen at turn ${origin.number}`, turn.fell_short && " · fell short"),
      shadowDifference(turn),
    ),
    figure("Demand", score(turn.demand)),
    turn.switch_price
      ? el("div.weighing", gainAgainstPrice(turn))
      : el("div.unpriced.note", whyUnpriced(turn)),
    figure("Cached", percent(turn.cached_tokens, turn.prompt_tokens)),
    figure("Cost", cost(turn.cost), bar(turn.cost / costliest.cost, shade(turn.pool))),
  );
  const unfolded = () => details(turn, ...(origin ? [[`Turn ${origin.number}`, [origin.why]]] : []));
  return keyed(el(turn === asked ? "li.asked" : "li", fold(turn.number, summary, unfolded)), turn.id);
}
