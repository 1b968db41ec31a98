// GPU time by the code that launched it: callers above, and at the bottom the kernels and copies.

import { address, go } from "../shared/address.js";
import { itemAt, parts, rowsOf } from "../shared/data.js";
import { percent, time } from "../shared/format.js";
import { Lanes } from "../shared/lanes.js";
import { card, element, fill, lacking, legend, searchBox } from "../shared/parts.js";

/** By a frame's kind. */
const FRAME_TONES = { own: "host_code", library: "range", kernel: "compute" };

const NOT_YOUR_THREAD = {
  kind: "library",
  text: "Libraries alone",
  detail: "None of your code was on the stack, as on the thread of PyTorch's backward pass",
};

export function flameView(view) {
  const [flame] = parts("flame");
  if (!flame) {
    fill(view, lacking("This capture does not say which code launched each kernel.", "--launch-stacks"));
    return () => {};
  }
  const frames = rowsOf(flame.frames, 5).map(([parent, kind, text, detail, own]) => ({
    parent,
    kind: flame.texts[kind],
    text: flame.texts[text],
    detail: flame.texts[detail],
    own,
  }));
  const has = (kind) => frames.some((frame) => frame.kind === kind);
  const lanes = new Lanes({
    id: "flame",
    label: "A flame graph of GPU time by launching code",
    hint: "A bar is as wide as the GPU time that it launched. Click one to zoom in, or use the arrow keys and Enter.",
    hasAxis: false,
    describe: ({ text, detail, start, end }) => [
      text,
      `${time(end - start)}, ${percent((end - start) / lanes.whole)}`,
      detail !== text && detail,
    ],
    onchoose: (bar, options) => go(options.replace ? { frame: bar.id } : { frame: bar?.id, zoom: bar?.id }, options),
  });
  lanes.enter = () => go({ zoom: lanes.selected?.id });
  lanes.onreset = () => go({ zoom: null });
  const search = searchBox("function", "Highlight functions and kernels");
  const toggle = element("input", {
    id: "libraries",
    type: "checkbox",
    autocomplete: "off",
    onchange: () => go({ libraries: toggle.checked ? 1 : null, frame: null, zoom: null }),
  });
  const canHide = has("own") && has("library");
  const kinds = [
    ["own", "your code"],
    ["library", "libraries"],
    ["kernel", "kernels and copies"],
  ];
  const key = legend(kinds.filter(([kind]) => has(kind)).map(([kind, words]) => [FRAME_TONES[kind], words]));
  const tools = [search, canHide && element("label", {}, toggle, " show libraries"), key, lanes.surface.buttons];
  fill(
    view,
    element("h1", {}, "Which code launched the GPU's work"),
    card(["Flame graph", ...tools], lanes.status, lanes.surface.canvas),
  );
  lanes.status.style = "border-top:0;min-height:47px;padding-bottom:0";

  let [bars, hasLibraries, zoomed] = [[], null, undefined];
  return () => {
    toggle.checked = address.has("libraries") || !canHide;
    if (hasLibraries !== toggle.checked) {
      [hasLibraries, zoomed] = [toggle.checked, undefined];
      const rows = flameRows(frames, hasLibraries);
      bars = rows.flatMap((row) => row.bars);
      bars.forEach((bar, id) => {
        bar.id = id;
      });
      lanes.load(rows, bars[0].end);
    }
    const [wanted, zoom] = [search.wanted(), itemAt(bars, address.get("zoom"))];
    for (const bar of bars) bar.dimmed = wanted !== "" && !`${bar.text}\n${bar.detail}`.toLowerCase().includes(wanted);
    if (zoom !== zoomed) lanes.zoomTo(zoom ?? bars[0]);
    zoomed = zoom;
    lanes.select(itemAt(bars, address.get("frame")));
  };
}

/** A frame comes after its parent. Leaving out libraries makes siblings of equal frames, which are then joined. */
function flameRows(frames, hasLibraries) {
  const root = { text: "All GPU work", detail: "", tone: "range", total: 0, children: new Map() };
  const nodes = [];
  for (const { parent, kind, text, detail, own } of frames) {
    let node = nodes[parent] ?? root;
    if (!hasLibraries && kind === "kernel" && node === root) node = childOf(root, NOT_YOUR_THREAD);
    if (hasLibraries || kind !== "library") node = childOf(node, { kind, text, detail });
    nodes.push(node);
    for (let holder = own > 0 ? node : null; holder; holder = holder.above) holder.total += own;
  }
  const rows = [];
  for (let bars = [Object.assign(root, { start: 0, end: root.total })]; bars.length > 0; ) {
    rows.push({ bars });
    bars = bars.flatMap(({ start, children }) => {
      let end = start;
      return [...children.values()]
        .sort((a, b) => b.total - a.total)
        .map((child) => {
          end += child.total;
          return Object.assign(child, { start: end - child.total, end });
        });
    });
  }
  return rows;
}

function childOf(node, { kind, text, detail }) {
  const key = `${kind}\n${text}\n${detail}`;
  if (!node.children.has(key)) {
    node.children.set(key, { text, detail, tone: FRAME_TONES[kind], total: 0, above: node, children: new Map() });
  }
  return node.children.get(key);
}
