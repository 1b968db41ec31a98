// The data, what is selected, and small helpers for the views.

/** What every view shows: a graph, one of its kept launches, and perhaps a node. */
const state = { graph: null, launch: null, selected: null };

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);

/**
 * Makes an element. Children that are strings become text, never markup.
 * @param {string} tag @param {object} properties @param {...(Node|string|false)} children
 */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false));
  return made;
}

/** @param {number} nanoseconds */
function time(nanoseconds) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => nanoseconds >= size * 0.9995) ?? [1, "ns"];
  return `${Number((nanoseconds / size).toPrecision(3))} ${unit}`;
}

/** @type {(share: number) => string} */
const percent = (share) => `${Math.round(share * 100)}%`;

/** @type {(number: number, one: string, many?: string) => string} */
const counted = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @template T @param {T[]} items @param {(item: T) => number} value */
const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);

/** Cuts a flat array into rows. @param {number[]} flat @param {number} width */
const rowsOf = (flat, width) => Array.from({ length: flat.length / width }, (_, row) => flat.slice(row * width, (row + 1) * width));

/** @param {number} share @param {string} className */
const meter = (share, className) => element("span", { className: "meter" }, element("i", { className, style: `width:${share * 100}%` }));

/** @param {object} node */
const title = (node) => (node.label && node.label !== node.name ? `${node.label}: ${node.name}` : node.name);

/** Turns a graph's columns into linked objects. Vertices are its nodes, then the ends of its child graphs. */
function inflate(graph) {
  if (graph.nodes) return graph;
  const { texts, text, number } = graph.columns;
  graph.nodes = text.kind.map((_, id) => {
    const node = { id };
    for (const key in text) node[key] = texts[text[key][id]];
    for (const key in number) node[key] = number[key][id];
    node.share = node.critical / Math.max(node.enabled, 1);
    return node;
  });
  const ends = graph.childEnds.map((id) => ({ ...graph.nodes[id], name: "end", endOf: graph.nodes[id] }));
  graph.vertices = [...graph.nodes, ...ends];
  for (const vertex of graph.vertices) Object.assign(vertex, { before: [], after: [] });
  graph.links = rowsOf(graph.edges, 2).map(([from, to]) => ({ from: graph.vertices[from], to: graph.vertices[to] }));
  for (const { from, to } of graph.links) {
    from.after.push(to);
    to.before.push(from);
  }
  const seen = new Set();
  graph.timelines = graph.timelines.filter(({ launch }) => !seen.has(launch) && seen.add(launch));
  for (const launch of graph.timelines) {
    const path = launch.path.map((id) => graph.vertices[id]);
    // Maps each vertex of the critical path to the next.
    launch.critical = new Map(path.map((vertex, index) => [vertex, path[index + 1]]));
    launch.runs = rowsOf(launch.runs, 6).map(([id, start, end, ready, gpu, queue]) => ({ node: graph.nodes[id], start, end, ready, gpu, queue }));
  }
  return graph;
}

/** Shows lines of text by the pointer, or hides them. @param {PointerEvent} event @param {string[]} [lines] */
function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map((line, index) => element("div", {}, index ? line : element("b", {}, line.slice(0, 200)))));
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}
