// The elements that views are made of.

import { address, go } from "./address.js";
import { percent, sentence, time } from "./format.js";

export const byId = (id) => document.getElementById(id);

const present = (children) =>
  children.flat().filter((child) => child !== false && child !== null && child !== undefined && child !== "");

/** Makes an element from `tag.class.class`. Children that are strings become text, never markup. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes.filter(Boolean));
  return fill(made, ...children);
}

/** Replaces an element's children. If that removes the focus, it goes to the new child with the same id. */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...present(children));
  if (focused) byId(focused)?.focus({ preventScroll: true });
  return parent;
}

export const bold = (text, tone = "") => element(`b.${tone}`, {}, text);
export const note = (text) => element("p.note", {}, text);
export const warning = (text) => element("p.warning", {}, sentence(text));
export const swatch = (tone) => element("i.swatch", { style: `background:var(--${tone})` });
export const meter = (share, tone) =>
  element("span.meter", {}, element("i", { style: `width:${Math.min(share, 1) * 100}%;background:var(--${tone})` }));

/** `entries` are a tone and its words. */
export const legend = (entries) =>
  element(
    "span.key",
    {},
    entries.map(([tone, ...words]) => element("span", {}, swatch(tone), ...words)),
  );

/** `heading` is a title, and then what stands beside it. */
export const card = ([title, ...tools], ...body) =>
  element("section.card", {}, element("div.bar", {}, element("h2", {}, title), ...tools), ...body);

/** What a view says when the capture lacks what it shows. */
export const lacking = (why, flag) =>
  element("p.card.empty", {}, why, flag && [" Record with ", element("code", {}, flag), " to see it."]);

/** `rows` are a name and its value. Those that are not arrays are left out. */
export function facts(rows) {
  const cells = rows
    .filter(Array.isArray)
    .flatMap(([name, ...value]) => [element("dt", {}, name), element("dd", {}, ...value)]);
  return element("dl.facts", {}, cells);
}

/** A bar of `shares`, each with its `tone`, `words` and `amount` of time. */
export function budget(shares, whole, size = "") {
  const describe = ({ words, amount }) => `${percent(amount / whole)} ${words} (${time(amount)})`;
  const piece = (share) => {
    const properties = {
      style: `flex:${share.amount / whole};background:var(--${share.tone})`,
      title: describe(share),
    };
    return element("span", properties, bold(percent(share.amount / whole)), element("span", {}, ` ${share.words}`));
  };
  const shown = shares.filter(({ amount }) => amount > whole / 1000);
  return element(`div.budget.${size}`, { role: "img", ariaLabel: shown.map(describe).join(", ") }, shown.map(piece));
}

/** A line with a figure on the right and a reason below. With `onclick`, it is a button. */
export function listItem({ id = "", name, amount, tone = "", why, onclick }) {
  const cells = [bold(name), element(`span.amount.${tone}`, {}, amount), why && element("small", {}, why)];
  return element(onclick ? "button.item" : "div.item", { id, onclick, title: name }, cells);
}

/** A search box whose text lives in the address under `key`. Its `wanted()` gives that text, in lower case. */
export function searchBox(key, placeholder) {
  const box = element("input", { type: "search", id: key, placeholder, ariaLabel: placeholder, autocomplete: "off" });
  box.oninput = () => go({ [key]: box.value }, { replace: true });
  box.wanted = () => {
    if (box.value !== (address.get(key) ?? "")) box.value = address.get(key) ?? "";
    return box.value.trim().toLowerCase();
  };
  return box;
}

/** Shows lines of text by the pointer, or hides them. */
export function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  fill(
    tip,
    present(lines).map((line, index) => element("div", {}, index ? line.slice(0, 300) : bold(line.slice(0, 300)))),
  );
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}
