// Reads the data, and keeps the views showing the same graph, launch and node.

const readData = (name) => [...document.querySelectorAll(`.${name}-data`)].map(({ textContent }) => JSON.parse(textContent));
const [about] = readData("process");
const graphs = readData("graph");

/** Selects a node, or none, and brings it into view everywhere but in the view that it was picked in. */
function select(node, source) {
  state.selected = node;
  for (const view of [diagram, timeline, table]) if (node && view !== source) view.reveal(node);
  diagram.surface.redraw();
  timeline.surface.redraw();
  table.draw();
  showDetails();
}

function showLaunch(launch) {
  state.launch = launch;
  byId("launches").replaceChildren(...state.graph.timelines.map((kept) => {
    const properties = { ariaPressed: kept === launch, onclick: () => showLaunch(kept), title: `Launch ${kept.launch}` };
    return element("button", properties, `${kept.role === "slow" ? `#${kept.launch}` : kept.role} · ${time(kept.span)}`);
  }));
  timeline.load();
  diagram.surface.redraw();
}

function showWarnings(warnings) {
  byId("warnings").replaceChildren(...warnings.map((warning) => element("p", {}, `${warning}.`)));
}

function showGraph(graph) {
  Object.assign(state, { graph: inflate(graph), selected: null });
  showWarnings([...about.warnings, ...graph.warnings]);
  byId("needless-key").hidden = graph.needless.length === 0;
  showLaunch(graph.timelines[0]);
  showAnswer();
  showDetails();
  showAdvice();
  table.load();
  diagram.surface.fit();
}

/** The arrow keys follow edges, along the critical path where there is a choice. @param {KeyboardEvent} event */
function followEdges(event) {
  if (event.key === "Escape") select(null);
  const side = { ArrowLeft: "before", ArrowRight: "after" }[event.key];
  if (!side || !state.selected || event.target.matches("input, select")) return;
  event.preventDefault();
  let next = state.selected;
  do next = next[side].find((vertex) => state.launch.critical.has(vertex)) ?? next[side][0];
  while (next?.endOf);
  if (next) select(next);
}

byId("command").textContent = byId("command").title = about.command;
byId("device").textContent = about.simulated ? `Simulated ${about.simulated}: times are not a real GPU's` : about.gpus.join(", ");
byId("device").classList.toggle("simulated", Boolean(about.simulated));
byId("nothing").hidden = graphs.length > 0;
byId("graphs").hidden = document.querySelector("main").hidden = graphs.length === 0;
showWarnings(about.warnings);
if (graphs.length > 0) {
  const describe = ({ id, columns, launches, span }) => `Graph ${id} · ${counted(columns.text.kind.length, "node")} · ${launches.toLocaleString("en")} × ${time(span)}`;
  byId("graphs").append(...graphs.map((graph) => element("option", {}, describe(graph))));
  const undrawn = about.launched - graphs.length;
  if (undrawn > 0) byId("graphs").append(element("option", { disabled: true }, `${undrawn} more are only in the CSV files`));
  byId("graphs").onchange = ({ target }) => showGraph(graphs[target.selectedIndex]);
  addEventListener("keydown", followEdges);
  addEventListener("resize", drawSpans);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawSpans);
  table.start();
  showGraph(graphs[0]);
}
