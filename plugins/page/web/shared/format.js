// Numbers as people read them.

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const BYTE_UNITS = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];
const RATE_UNITS = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
];

const unitOf = (value, units) => units.find(([size]) => value >= size * 0.9995) ?? units.at(-1);

function scaled(value, units) {
  const [size, unit] = unitOf(value, units);
  return `${Number((value / size).toPrecision(3))} ${unit}`;
}

export const timeUnit = (nanoseconds) => unitOf(nanoseconds, TIME_UNITS);
export const time = (nanoseconds) => scaled(nanoseconds, TIME_UNITS);
export const bytes = (count) => scaled(count, BYTE_UNITS);
export const rate = (perSecond, what) => `${scaled(perSecond, RATE_UNITS)}${what}/s`;
export const number = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100) || 0}%`);
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capitalised(text) + (text.endsWith(".") ? "" : ".");
