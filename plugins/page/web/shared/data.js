// The page's data, and helpers for its arrays.

/** The parts with this name. They are parsed only when a view asks for them. */
export const parts = (name) =>
  [...document.querySelectorAll(`script[data-part="${name}"]`)].map(({ textContent }) => JSON.parse(textContent));

export const hasPart = (name) => document.querySelector(`script[data-part="${name}"]`) !== null;

/** Cuts a flat array into rows. */
export const rowsOf = (flat, width) =>
  Array.from({ length: flat.length / width }, (_, row) => flat.slice(row * width, (row + 1) * width));

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** The item whose index the address gives, which anyone can edit. */
export const itemAt = (items, index) => (/^\d+$/.test(index ?? "") ? items[Number(index)] : undefined);
