// Builds elements. Strings only ever become text nodes, so data cannot become markup.

// `spec` is a tag with classes, such as "p.note". Children may be nested lists, or null or false.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// `key` lets `repaint` find the element again.
export const keyed = (element, key) => withAttributes(element, { "data-key": key });

export function timelineLink(id, text, key = id) {
  return keyed(withAttributes(el("a", text), { href: `#${new URLSearchParams({ id })}` }), key);
}

export function bar(share, classes) {
  const fill = el(`span.fill.${classes}`);
  fill.style.width = `${100 * Math.min(1, Math.max(0, share || 0))}%`;
  return el("span.bar", fill);
}

export function section(title, note, ...content) {
  return el("section.card", el("h2", title), note && el("p.note", note), content);
}

// A column is [heading, cell of a row, class]. The first one names the row.
export function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const cell = (row) => ([heading, content, kind = "text"], index) =>
    withAttributes(el(`${index ? "td" : "th"}.${kind}`, el("div", content(row))), {
      "data-label": heading,
      ...(index === 0 && { scope: "row" }),
    });
  return el(
    "table",
    el("thead", el("tr", shown.map(([heading, , kind = "text"]) => el(`th.${kind}`, heading)))),
    el("tbody", rows.map((row) => el("tr", shown.map(cell(row))))),
  );
}

// Replaces the content, but keeps the keyboard's place and whatever was unfolded.
export function repaint(container, ...content) {
  const focused = document.activeElement.dataset.key;
  const unfolded = container.querySelectorAll("details[open] > summary");
  const unfoldedKeys = new Set([...unfolded].map((summary) => summary.dataset.key));
  container.replaceChildren(...present(content));
  for (const element of container.querySelectorAll("[data-key]")) {
    if (unfoldedKeys.has(element.dataset.key)) element.parentElement.open = true;
    if (element.dataset.key === focused) element.focus({ preventScroll: true });
  }
}

const present = (items) => items.flat(Infinity).filter((item) => item || item === 0);
