// The ways to a turn of a long session.

import { button, el, withAttributes } from "./dom.js";
import { whole } from "./format.js";
import { place } from "./place.js";

const KINDS = {
  switch: (turn) => turn.switched,
  failure: (turn) => turn.error || turn.failed_attempts.length > 0,
};

// The turn jumped to last, which the next jump folds again.
let reached = null;

function reveal(turn, draw) {
  if (reached) place.setUnfolded(reached, false);
  place.setUnfolded((reached = String(turn.number)), true);
  draw();
  const summary = document.querySelector(`[data-fold="${turn.number}"]`);
  summary.parentElement.scrollIntoView({ block: "start" });
  return summary;
}

export const jumpActions = {
  // The keyboard stays on the button, so that pressing it again goes on.
  next(kind, { data, draw }) {
    const found = data.timeline.turns.filter(KINDS[kind]);
    const current = Number([...place.unfolded()].at(-1) ?? 0);
    reveal(found.find((turn) => turn.number > current) ?? found[0], draw);
  },
  goTo({ number }, { data: { timeline }, draw }) {
    const turn = timeline.turns.find((each) => each.number >= number) ?? timeline.turns.at(-1);
    reveal(turn, draw).focus({ preventScroll: true });
  },
  latest: (_, context) => jumpActions.goTo({ number: Infinity }, context),
};

export function jumps(turns) {
  const next = (kind) => {
    const count = turns.filter(KINDS[kind]).length;
    return withAttributes(button("next", kind, `Next ${kind} (${whole(count)})`), count ? {} : { disabled: "" });
  };
  const range = { min: turns[0].number, max: turns.at(-1).number };
  const field = withAttributes(el("input"), { type: "number", name: "number", required: "", ...range });
  const form = withAttributes(el("form", el("label", "Turn", field), el("button", "Go"), button("latest", "", "Latest")), { "data-action": "goTo" });
  return el("div.toolbar.jumps", el("div.buttons", next("switch"), next("failure")), form);
}
