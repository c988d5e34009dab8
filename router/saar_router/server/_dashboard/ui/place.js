// Where the viewer is. The address holds the page and what is unfolded; the history, the scroll.

const SETTLE_MS = 200;

const parameters = () => new URLSearchParams(location.hash.slice(1));
const hashOf = (address) => `#${address}`.replace(/=(?=&|$)/g, "").replaceAll("%2C", ",");
const rememberScroll = (hash = location.hash) => history.replaceState({ scrollY }, "", hash || "#");

let parsed = { hash: null };
let settling = null;

export const place = {
  has: (name) => parameters().has(name),
  get: (name) => parameters().get(name) ?? "",

  // In the order in which they were opened.
  unfolded() {
    if (parsed.hash !== location.hash) {
      parsed = { hash: location.hash, names: new Set(place.get("open").split(",").filter(Boolean)) };
    }
    return parsed.names;
  },

  setUnfolded(name, isOpen) {
    const names = [...place.unfolded()].filter((other) => other !== name);
    rememberScroll(place.with({ open: (isOpen ? [...names, name] : names).join(",") }));
  },

  // This address with some parameters changed. An empty one is left out.
  with(changes) {
    const address = parameters();
    for (const [name, value] of Object.entries(changes)) value ? address.set(name, value) : address.delete(name);
    return hashOf(address);
  },

  // For a page that has just been drawn: back to where it was left, or to what a link points at.
  restore(container, scrolledTo) {
    const last = CSS.escape([...place.unfolded()].at(-1) ?? "");
    const summary = container.querySelector(`[data-fold="${last}"]`);
    summary?.focus({ preventScroll: true });
    if (scrolledTo === undefined && summary) summary.parentElement.scrollIntoView({ block: "nearest" });
    else scrollTo(0, scrolledTo ?? 0);
  },

  // Between two pages, the scroll belongs to neither.
  isSettled: false,
};

history.scrollRestoration = "manual";

addEventListener("scroll", () => {
  clearTimeout(settling);
  settling = setTimeout(() => place.isSettled && rememberScroll(), SETTLE_MS);
});

for (const leaving of ["click", "submit", "beforeunload"]) {
  addEventListener(leaving, () => place.isSettled && rememberScroll(), { capture: true });
}
