// The state of pools, replicas and the routers themselves, from /v1/fleet.

import { el, keyed } from "./dom.js";
import { clock } from "./format.js";

export const stateMark = (state) => el(`span.state.${state}`, state);

export const whyAndSince = ({ cause, since }) =>
  (cause || since) && el("p.note", [since && `Since ${clock(since)}`, cause].filter(Boolean).join(": "));

export const routerProblems = (fleet) => fleet?.problems.map((problem) => keyed(el("p.problem", problem), problem));

export function whoseView({ shared, routers }) {
  if (!shared) return "As this router process sees it.";
  return routers > 1 ? `Over all routers; ${routers} processes report.` : "Over all routers; the others report nothing.";
}
