// The box that tries a prompt against /v1/decision.

import { call } from "./api.js";
import { el, withAttributes } from "./dom.js";
import { patch } from "./patch.js";
import { chip, shade } from "./pools.js";
import { details, gainAgainstPrice, marks } from "./turn.js";

const form = document.getElementById("trial");
const result = document.getElementById("trial-result");
const { prompt, model, session, demand } = form.elements;

export const trialPage = {
  title: "Try a prompt",
  form,
  load: () => ({}),
  render(_, status) {
    const names = [...status.models, ...Object.keys(status.pools)];
    patch(document.getElementById("models"), names.map((value) => withAttributes(el("option"), { value })));
    model.defaultValue = names.includes("auto") ? "auto" : (names[0] ?? "");
    return [];
  },
};

// A header is bytes, and the router reads them as UTF-8.
const asHeader = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");

function route() {
  return call("v1/decision?explain=true", {
    method: "POST",
    headers: {
      "content-type": "application/json",
      ...(session.value.trim() && { "x-session-id": asHeader(session.value.trim()) }),
      ...(demand.value && { "x-saar-demand": demand.value }),
    },
    body: JSON.stringify({ model: model.value.trim(), messages: [{ role: "user", content: prompt.value }] }),
  });
}

function unknownSession({ session_id, previous_pool, memory_degraded }) {
  if (!session_id || previous_pool) return null;
  const why = memory_degraded ? "Redis is out of reach" : "it is mistyped, has expired or is another caller's";
  return el("p.caution", "The session ", el("bdi.id", session_id), ` is unknown: ${why}. So this is routed as a new one.`);
}

function outcome(turn) {
  return el(
    `section.answer.${shade(turn.pool)}`,
    el("h2", "It would go to ", chip(turn.pool)),
    unknownSession(turn),
    el("p", marks(turn), turn.why),
    gainAgainstPrice(turn),
    details(turn),
  );
}

let latest = null;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const mine = (latest = route().then(outcome, (problem) => el("p.problem", problem.message)));
  const content = await mine;
  if (mine === latest) patch(result, content);
});

form.addEventListener("reset", () => patch(result));

prompt.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
