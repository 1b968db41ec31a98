// A typical step over time: the program's ranges and calls, each stream's work, and why the GPU was idle.

import { address, go } from "../shared/address.js";
import { itemAt, rowsOf } from "../shared/data.js";
import { capitalised, time } from "../shared/format.js";
import { Lanes } from "../shared/lanes.js";
import { card, element, fill } from "../shared/parts.js";

export function stepCard(steps) {
  const lanes = new Lanes({
    id: "step",
    label: "A timeline of a typical step",
    hint: "Click a bar, or use the arrow keys. Drag to pan; double-click, or Ctrl and the wheel, to zoom.",
    gutter: 128,
    describe: ({ text, detail, start, end }) => [text, `${time(end - start)}, at ${time(start)}`, detail],
    onchoose: (bar, options) => go({ bar: bar?.id }, options),
  });
  const about = element("span.note");
  const choice = element(
    "select",
    { ariaLabel: "Process", autocomplete: "off", hidden: steps.length < 2 },
    steps.map(({ process }) => element("option", {}, process)),
  );
  choice.onchange = () => go({ process: choice.selectedIndex, bar: null });
  const made = card(["", about, choice, lanes.surface.buttons], lanes.surface.canvas, lanes.status);
  let [shown, bars] = [null, []];

  function load(step) {
    const { texts } = step;
    const barOf = ([start, length, tone, text, detail]) => ({
      start,
      end: start + length,
      tone: texts[tone],
      text: texts[text],
      detail: texts[detail],
    });
    const all = step.lanes.map(({ name, isSummary, bars }) => ({
      name,
      shaded: isSummary,
      bars: rowsOf(bars, 5).map(barOf),
    }));
    [shown, bars] = [step, all.flatMap((lane) => lane.bars)];
    bars.forEach((bar, id) => {
      bar.id = id;
    });
    fill(made.querySelector("h2"), capitalised(step.title));
    fill(about, `${time(step.length)} · ${step.about}`);
    lanes.load(all, step.length);
  }

  made.show = () => {
    const step = itemAt(steps, address.get("process")) ?? steps[0];
    if (step !== shown) load(step);
    choice.selectedIndex = steps.indexOf(step);
    lanes.select(itemAt(bars, address.get("bar")));
  };
  return made;
}
