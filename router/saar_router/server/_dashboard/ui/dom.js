// Builds elements. Strings only ever become text nodes, so data cannot become markup.

import { place } from "./place.js";

export const present = (items) => items.flat(Infinity).filter((item) => item || item === 0);

// `spec` is a tag with classes, such as "p.note". Children may be nested lists, or null or false.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  // A loop, since a session's turns can be more than a call takes arguments.
  for (const child of present(children)) element.append(child);
  return element;
}

export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// `key` lets `patch` find the element again among its siblings.
export const keyed = (element, key) => withAttributes(element, { "data-key": key });

export const link = (href, ...content) => withAttributes(el("a", content), { href });

export const timelineLink = (id, text) => link(`#${new URLSearchParams({ id })}`, text);

// A press calls the page's action of that name, with `value`.
export const button = (action, value, ...content) =>
  withAttributes(el("button", content), { type: "button", "data-action": action, value });

export function bar(share, classes) {
  return el("span.bar", spanning(el(`span.fill.${classes}`), 0, share));
}

// Places an element within its bar, between two shares.
export function spanning(element, from, to) {
  const [start, end] = [from, to].map((share) => 100 * Math.min(1, Math.max(0, share || 0)));
  Object.assign(element.style, { left: `${start}%`, width: `${end - start}%` });
  return element;
}

export function section(title, note, ...content) {
  return keyed(el("section.card", el("h2", title), note && el("p.note", note), content), title);
}

// The address remembers whether it is open. `content` is only called while it is.
export function fold(name, summary, content) {
  const details = keyed(el("details", withAttributes(summary, { "data-fold": name })), name);
  if (place.unfolded().has(String(name))) withAttributes(details, { open: "" }).append(...present([content()]));
  return details;
}

// A column is [heading, cell of a row, class]. The first one names the row.
export function table(columns, rows, keyOf = (row) => row[0]) {
  const shown = columns.filter(Boolean);
  const cell = (row) => ([heading, content, kind = "text"], index) =>
    withAttributes(el(`${index ? "td" : "th"}.${kind}`, el("div", content(row))), {
      "data-key": heading,
      "data-label": heading,
      ...(index === 0 && { scope: "row" }),
    });
  return el(
    "table",
    el("thead", el("tr", shown.map(([heading, , kind = "text"]) => el(`th.${kind}`, heading)))),
    el("tbody", rows.map((row) => keyed(el("tr", shown.map(cell(row))), keyOf(row)))),
  );
}

// A pool or a decision may be called "constructor".
export const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);
