// Shows the page that the address names, keeps it current, and asks for a key when one is needed.
//
// A page has a `title`, `load(status)`, which gives a promise for each part of its data, and
// `render(data, status)`. A part that could not be loaded is missing from `data`.

import { apiKey, call } from "./api.js";
import { el } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { clock } from "./format.js";
import { reportPause, reportProblem } from "./notices.js";
import { outcomesPage } from "./outcomes.js";
import { overviewPage } from "./overview.js";
import { patch } from "./patch.js";
import { place } from "./place.js";
import { rankPools } from "./pools.js";
import { spendPage } from "./spend.js";
import { timelinePage } from "./timeline.js";
import { trialPage } from "./trial.js";

const REFRESH_MS = 5000;
// A long session is megabytes of work for the router, so it is fetched less often.
const CHARACTERS_PER_MS = 100;
const PAGES = { fleet: fleetPage, spend: spendPage, outcomes: outcomesPage, try: trialPage };

const [content, search, live, signIn, signOut] = "page search live sign-in sign-out"
  .split(" ")
  .map((id) => document.getElementById(id));
const main = document.querySelector("main");

// One for each address opened, so that a late answer cannot land on the next page.
let visit = null;

function open({ anew = false } = {}) {
  const name = Object.keys(PAGES).find(place.has) ?? "";
  const page = place.get("id") ? timelinePage(place.get("id")) : (PAGES[name] ?? overviewPage);
  // Another period of the same page takes the old one's place, and the keyboard stays where it is.
  const stays = !anew && page === visit?.page && place.isSettled;
  visit = { page, data: {}, scrolledTo: history.state?.scrollY, shown: "", loadedAt: 0, wholeAt: 0 };
  document.title = `${page.title} · SAAR`;
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = !place.get("id") && link.hash.slice(1) === name ? "page" : null;
  }
  signOut.hidden = !apiKey.get();
  reportProblem(null);
  if (!stays) {
    place.isSettled = false;
    trialPage.form.hidden = signIn.hidden = true;
    content.replaceChildren(el("p.note", "Loading…"));
  }
  refresh(visit);
  return stays;
}

async function refresh(current) {
  if (current.loading) return;
  current.loading = true;
  const problems = [];
  const settled = (promise) => promise.catch((problem) => void problems.push(problem));
  const status = await settled(call("v1/routing/status"));
  const parts = Object.entries(status ? current.page.load(status) : {});
  const loaded = await Promise.all(parts.map(async ([name, part]) => [name, await settled(part)]));
  current.loading = false;
  if (current !== visit) return;
  const refusal = problems.find((problem) => problem.status === 401);
  if (refusal) return askForKey(refusal);
  Object.assign(visit.data, Object.fromEntries(loaded.filter(([, part]) => part)));
  visit.status = status ?? visit.status;
  if (problems.length) showProblem(problems[0], status);
  else show();
}

function show() {
  visit.loadedAt = visit.wholeAt = Date.now();
  reportProblem(null);
  draw();
}

function showProblem(problem, status) {
  const isRunning = problem.code === "turn_running";
  const isOutdated = !isRunning && visit.wholeAt > 0;
  const age = isOutdated ? ` ${status ? "Some of this" : "This"} page is as of ${clock(visit.wholeAt)}.` : "";
  reportProblem(!isRunning && problem.message + age);
  if (Object.keys(visit.data).length) return draw();
  const note = isRunning ? `${problem.message} This page will then show it.` : "There is nothing to show for now.";
  if (!isOutdated) patch(content, el("h1", visit.page.title), el("p.card", note));
}

function draw() {
  const { page, data, status } = visit;
  const fingerprint = JSON.stringify([data, status, location.hash]);
  if (fingerprint === visit.shown) return;
  visit.shown = fingerprint;
  rankPools(status.pools);
  if (page.form) page.form.hidden = false;
  patch(content, page.render(data, status));
  if (!place.isSettled) place.restore(content, visit.scrolledTo);
  place.isSettled = true;
}

function askForKey({ code, message }) {
  reportProblem(apiKey.get() && (code === "invalid_api_key" ? "The router does not accept that key." : message));
  apiKey.forget();
  place.isSettled = false;
  content.replaceChildren();
  signOut.hidden = trialPage.form.hidden = true;
  signIn.hidden = false;
  signIn.elements.key.focus();
}

async function act(action, value) {
  try {
    await visit.page.actions[action](value, { data: visit.data, draw });
  } catch (problem) {
    reportProblem(problem.message);
  }
}

content.addEventListener("click", (event) => {
  const summary = event.target.closest("[data-fold]");
  const button = event.target.closest("button[data-action]");
  if (button) act(button.dataset.action, button.value);
  if (!summary || !visit.shown) return;
  event.preventDefault();
  place.setUnfolded(summary.dataset.fold, !summary.parentElement.open);
  draw();
});

content.addEventListener("submit", (event) => {
  event.preventDefault();
  act(event.target.dataset.action, Object.fromEntries(new FormData(event.target)));
});

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  apiKey.set(signIn.elements.key.value.trim());
  signIn.reset();
  open({ anew: true });
  main.focus();
});

signOut.addEventListener("click", () => {
  apiKey.forget();
  trialPage.form.reset();
  open({ anew: true });
});

search.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = new URLSearchParams({ id: search.elements.wanted.value.trim() });
  search.reset();
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.elements.wanted.focus();
  }
});

addEventListener("hashchange", () => open() || main.focus({ preventScroll: true }));

function pause() {
  if (!live.checked) return "Updates are paused. Tick Live to go on.";
  // A change could take away the text that somebody is about to copy.
  const selection = getSelection();
  const isSelecting = !selection.isCollapsed && selection.containsNode(content, true);
  return isSelecting ? "Updates are paused while text is selected." : null;
}

document.addEventListener("selectionchange", () => reportPause(pause()));
live.addEventListener("change", () => reportPause(pause()));

setInterval(() => {
  const wait = Math.max(visit.page.refreshMs ?? 0, visit.shown.length / CHARACTERS_PER_MS);
  reportPause(pause());
  if (Date.now() - visit.loadedAt >= wait && !pause() && !document.hidden && signIn.hidden) refresh(visit);
}, REFRESH_MS);

open();
