// Shows the page that the address names, keeps it current, and asks for a key when one is needed.

import { apiKey, call } from "./api.js";
import { el, repaint } from "./dom.js";
import { clock } from "./format.js";
import { overviewPage } from "./overview.js";
import { rankPools } from "./pools.js";
import { timelinePage } from "./timeline.js";
import { trialPage } from "./trial.js";

const REFRESH_MS = 5000;
// A long session is megabytes of work for the router, so it is fetched less often.
const CHARACTERS_PER_MS = 100;

const [content, problemLine, search, live, signIn, signOut] = "page problem search live sign-in sign-out"
  .split(" ")
  .map((id) => document.getElementById(id));

// One for each page opened, so that a late answer cannot land on the next page.
let visit = null;

function addressedPage() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.get("id")) return timelinePage(address.get("id"));
  return address.has("try") ? trialPage : overviewPage;
}

function open() {
  const page = addressedPage();
  visit = { page, shown: null, shownAt: null, loading: false };
  document.title = `${page.title} · SAAR`;
  document.getElementById("to-overview").ariaCurrent = page === overviewPage ? "page" : null;
  document.getElementById("to-trial").ariaCurrent = page === trialPage ? "page" : null;
  trialPage.form.hidden = signIn.hidden = true;
  signOut.hidden = !apiKey.get();
  report(null);
  repaint(content, el("p.note", "Loading…"));
  refresh(visit);
}

async function refresh(current) {
  if (current.loading) return;
  current.loading = true;
  const [status, data] = await Promise.allSettled([call("v1/routing/status"), current.page.load()]);
  current.loading = false;
  if (current !== visit) return;
  const problem = status.reason ?? data.reason;
  if (problem?.status === 401) return askForKey();
  if (status.value) rankPools(status.value.pools);
  if (problem) showProblem(problem, status.value);
  else show(data.value, status.value);
}

function show(data, status) {
  const { page } = visit;
  const fingerprint = JSON.stringify([data, status]);
  report(null);
  if (page.form) page.form.hidden = false;
  if (fingerprint !== visit.shown) repaint(content, page.render(data, status));
  Object.assign(visit, { shown: fingerprint, shownAt: Date.now() });
}

function showProblem(problem, status) {
  const { page } = visit;
  if (status && page.renderWithoutData) {
    repaint(content, page.renderWithoutData(status));
    visit.shown = null;
  } else if (!visit.shown) {
    repaint(content, el("h1", page.title));
  }
  report(problem.message + (visit.shown ? ` This page is as of ${clock(visit.shownAt)}.` : ""));
}

function report(message) {
  problemLine.hidden = !message;
  // Writing the same words again would make a screen reader repeat them.
  if (problemLine.textContent !== (message ?? "")) problemLine.textContent = message;
}

function askForKey() {
  report(apiKey.get() && "The router does not accept that key.");
  apiKey.forget();
  repaint(content);
  signOut.hidden = trialPage.form.hidden = true;
  signIn.hidden = false;
  signIn.elements.key.focus();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  apiKey.set(signIn.elements.key.value.trim());
  signIn.reset();
  open();
  document.querySelector("main").focus();
});

signOut.addEventListener("click", () => {
  apiKey.forget();
  trialPage.form.reset();
  open();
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

addEventListener("hashchange", () => {
  open();
  document.querySelector("main").focus({ preventScroll: true });
});

setInterval(() => {
  // Painting would drop the text that somebody is about to copy.
  const isWatching = live.checked && !document.hidden && getSelection().isCollapsed;
  const isDue = Date.now() - visit.shownAt >= (visit.shown?.length ?? 0) / CHARACTERS_PER_MS;
  if (isWatching && isDue && signIn.hidden) refresh(visit);
}, REFRESH_MS);

open();
