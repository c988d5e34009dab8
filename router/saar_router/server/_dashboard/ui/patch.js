// Changes what is shown in place, so that scroll, focus and typed text stay as they are.

import { el } from "./dom.js";

export function patch(container, ...content) {
  patchChildren(container, el("div", content));
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(shown, fresh) {
  const before = [...shown.childNodes];
  const spare = Map.groupBy(before, identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(identity(node))?.shift();
    if (match) patchNode(match, node);
    return match ?? node;
  });
  const focused = before.find((node) => node.contains(document.activeElement));
  for (const node of [...spare.values()].flat()) {
    // A row that has dropped off its list stays for as long as the keyboard is in it.
    if (node === focused && node.matches("tr, li")) wanted.splice(before.indexOf(node), 0, node);
    else node.remove();
  }
  let next = shown.firstChild;
  for (const node of wanted) {
    // Moving an element takes its focus away, so the others move around it.
    if (node === next || node === focused) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

function patchNode(shown, fresh) {
  if (shown.follow) return shown.follow(fresh);
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) === value) continue;
    // The security policy refuses the attribute, but not the object.
    if (name === "style") shown.style.cssText = value;
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}
