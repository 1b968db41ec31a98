// Time by cause, as a list whose rows open to show their places.

import { address, go } from "../shared/address.js";
import { sum } from "../shared/data.js";
import { capitalised, percent, time } from "../shared/format.js";
import { element, swatch } from "../shared/parts.js";

const CAUSES_SHOWN = 4;

/** `causes` have a `tone`, `words`, an `amount` and `places`. The address says which is open. */
export function causeRows(causes, whole, id) {
  const figures = (tag, amount) => [
    element(tag, {}, time(amount)),
    element(tag === "span" ? "b" : tag, {}, percent(amount / whole)),
  ];
  const row = ({ tone, words, amount, places }) => {
    const isOpen = address.get("cause") === tone;
    // A place with a small part of the time would pass for the whole.
    const shown = isOpen
      ? places
      : places.slice(0, 1).filter((place) => place.amount * 3 >= amount && amount >= whole / 50);
    const lines = shown.flatMap((place) => [element("small", {}, place.text), ...figures("small", place.amount)]);
    const properties = {
      id: `${id}-${tone}`,
      ariaExpanded: isOpen,
      onclick: () => go({ cause: isOpen ? null : tone }),
    };
    const unknown = isOpen && places.length === 0 && element("small", {}, "No range or source line is known.");
    return element(
      "button.cause",
      properties,
      element("span", {}, swatch(tone), capitalised(words)),
      figures("span", amount),
      lines,
      unknown,
    );
  };
  const sorted = causes.filter(({ amount }) => amount > 0).sort((a, b) => b.amount - a.amount);
  const shown = address.has("causes") ? sorted : sorted.slice(0, CAUSES_SHOWN);
  const rest = sorted.slice(shown.length);
  const properties = { id: `${id}-rest`, onclick: () => go({ causes: "all" }) };
  const words = element("small", {}, element("span.link", {}, `${rest.length} more`));
  const amount = sum(rest, (cause) => cause.amount);
  return [...shown.map(row), rest.length > 0 && element("button.cause", properties, words, figures("small", amount))];
}
