// The answer in words: where a launch's time goes, what to change, and the selected node.

function showAnswer() {
  const { span, spanP99, criticalPath, offPath, idle, work, latency, launches } = state.graph;
  const bold = (text, className = "") => element("b", { className }, text);
  byId("headline").replaceChildren("A launch takes ", bold(time(span)), ". Its edges allow ", bold(time(criticalPath), "critical"), ".");
  const parts = [
    ["critical", criticalPath, "on the critical path"],
    ["slack", offPath, "in nodes that did not overlap it"],
    ["idle", idle, "idle between nodes"],
  ].filter(([, amount]) => amount > 0);
  byId("budget").replaceChildren(...parts.map(([className, amount]) => element("i", { className, style: `flex:${amount}` })));
  byId("budget").ariaLabel = "The parts of a launch's time";
  byId("budget-key").replaceChildren(...parts.map(([className, amount, what]) => element("span", {}, element("i", { className }), bold(time(amount)), ` ${what}`)));

  const ratio = (whole) => `${(work / Math.max(whole, 1)).toFixed(2)}×`;
  const figures = [
    ["Launches", launches.toLocaleString("en")],
    ["Call to first node", time(latency)],
    ["Span, p99", time(spanP99)],
    ["Parallelism", ratio(span), element("small", {}, ` of ${ratio(criticalPath)} possible`)],
  ];
  byId("figures").replaceChildren(...figures.map(([name, ...value]) => element("div", {}, element("dt", {}, name), element("dd", {}, ...value))));
}

/** A line of advice. @param {{name: string, amount: string, tone?: string, why: string, onclick: Function}} advice */
function adviceItem({ name, amount, tone = "", why, onclick }) {
  const parts = [element("b", {}, name), element("span", { className: `amount ${tone}` }, amount), element("small", {}, why)];
  return element("button", { className: "item", onclick, title: `${name}\n${why}` }, ...parts);
}

function showAdvice() {
  const { graph } = state;
  const named = (id) => `${id} · ${title(graph.nodes[id])}`;
  const brief = (id) => `${id} · ${graph.nodes[id].label || graph.nodes[id].name}`;
  const group = (id, heading, items) => items.length > 0 && element("div", { id }, element("h3", {}, heading), ...items);
  const targets = graph.targets.map((id) => graph.nodes[id]).map((node) => adviceItem({
    name: named(node.id),
    amount: `−${time(node.saving)}`,
    tone: "critical",
    why: `takes ${time(node.median)}, critical in ${percent(node.share)} of launches`,
    onclick: () => select(node),
  }));
  const needless = graph.needless.map(({ from, to, share, cost }) => adviceItem({
    name: named(to),
    amount: `+${time(cost)}`,
    tone: "needless",
    why: `in ${percent(share)} of launches, behind ${brief(from)}`,
    onclick: () => select(graph.nodes[to]),
  }));
  const delayed = graph.delayed.map((id) => graph.nodes[id]).map((node) => adviceItem({
    name: named(node.id),
    amount: `+${time(node.readyWait)}`,
    why: node.slack ? `with ${time(node.slack)} of slack` : "on the critical path",
    onclick: () => select(node),
  }));
  const outliers = graph.outliers.map(({ launch, span, node, excess, waited }) => adviceItem({
    name: `Launch ${launch}`,
    amount: time(span),
    why: `${waited ? "waited" : "ran"} ${time(excess)} longer: ${brief(node)}`,
    onclick() {
      showLaunch(graph.timelines.find((kept) => kept.launch === launch));
      select(graph.nodes[node]);
    },
  }));
  const groups = [
    group("targets", "Worth speeding up · saves at most", targets),
    group("kernels", "Critical path by kernel", kernelShares()),
    group("needless", "Serialised needlessly · costs", needless),
    group("delayed", "Waits although ready", delayed),
    group("outliers", "Span of each launch", graph.launches > 1 ? [element("canvas", { id: "spans" }), ...outliers] : []),
    ...graph.notes.map((note) => element("p", { className: "note" }, `${note}.`)),
  ];
  byId("advice").replaceChildren(...groups.filter(Boolean));
  drawSpans();
}

/** In a large graph no one node matters, but a kernel that many nodes run does. */
function kernelShares() {
  const kernels = new Map();
  const critical = state.graph.nodes.filter((node) => node.ran && node.share > 0);
  for (const { name, median, share } of critical) {
    const sum = kernels.get(name) ?? { name, nodes: 0, amount: 0 };
    kernels.set(name, { name, nodes: sum.nodes + 1, amount: sum.amount + median * share });
  }
  if (critical.length < 30 || kernels.size === critical.length) return [];
  const total = critical.reduce((sum, { median, share }) => sum + median * share, 0);
  return [...kernels.values()].sort((a, b) => b.amount - a.amount).slice(0, 3).map(({ name, nodes, amount }) => adviceItem({
    name,
    amount: percent(amount / (total || 1)),
    why: `${time(amount)} in ${counted(nodes, "node")}`,
    onclick() {
      byId("search").value = name;
      table.load();
      byId("table").scrollIntoView({ block: "nearest" });
    },
  }));
}

/** A bar for each launch, or for the slowest of those that share one. The red part is its critical path. */
function drawSpans() {
  const canvas = byId("spans");
  if (!canvas) return;
  const [pen, colours] = startDrawing(canvas);
  const launches = rowsOf(state.graph.sampled, 3);
  const perBar = Math.ceil(launches.length / (canvas.clientWidth / 3));
  const bars = rowsOf([...launches, ...Array((perBar - (launches.length % perBar)) % perBar).fill([0, 0, 0])], perBar)
    .map((shared) => shared.reduce((slowest, launch) => (launch[1] > slowest[1] ? launch : slowest)));
  // One very slow launch, such as the first, must not flatten the rest.
  const scale = canvas.clientHeight / Math.min(largest(bars, ([, span]) => span), 3 * state.graph.span);
  const step = canvas.clientWidth / bars.length;
  bars.forEach(([, span, criticalPath], index) => {
    for (const [colour, amount] of [[colours.edge, span], [colours.critical, criticalPath]]) {
      pen.fillStyle = colour;
      pen.fillRect(index * step, canvas.clientHeight, step * 0.72, -amount * scale);
    }
  });
  canvas.onpointerleave = (event) => showTip(event);
  canvas.onpointermove = (event) => {
    const [launch, span, criticalPath] = bars[clamp(Math.floor(event.offsetX / step), 0, bars.length - 1)];
    showTip(event, [`Launch ${launch}`, `${time(span)}, critical path ${time(criticalPath)}`]);
  };
}

function showDetails() {
  const node = state.selected;
  byId("details").hidden = !node;
  if (!node) return;
  const link = (other) => element("button", { onclick: () => select(other.endOf ?? other), title: title(other) }, String(other.id));
  const links = (others) => [...others.slice(0, 8).map(link), others.length > 8 && ` and ${others.length - 8} more`];
  const size = node.size.toLocaleString("en");
  const facts = [
    node.label && ["Label", node.label],
    node.size && (node.kind === "kernel" ? ["Grid", `${size} in groups of ${node.workgroup}`] : ["Bytes", size]),
    ["Duration", node.ran ? `${time(node.median)}, p99 ${time(node.p99)}` : "not timed"],
    ["Critical", `in ${percent(node.share)} of launches`],
    node.saving ? ["Can save", time(node.saving)] : ["Slack", time(node.slack)],
    node.ran && ["Waits for dependencies", time(node.dependencyWait)],
    node.ran && ["Waits although ready", time(node.readyWait)],
    node.unsure && ["Identity unsure", `in ${counted(node.unsure, "launch", "launches")}`],
    node.parent !== null && ["In child graph", link(state.graph.nodes[node.parent])],
    node.before.length && ["After", ...links(node.before)],
    node.after.length && ["Before", ...links(node.after)],
  ];
  byId("details").replaceChildren(
    element("h2", {}, `${node.id} · ${node.name}`, element("button", { onclick: () => select(null), ariaLabel: "Close" }, "✕")),
    element("code", {}, node.fullName),
    element("dl", {}, ...facts.filter(Boolean).flatMap(([name, ...value]) => [element("dt", {}, name), element("dd", {}, ...value)])),
  );
}
