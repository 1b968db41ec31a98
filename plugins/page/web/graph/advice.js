// What to change in a graph.

import { go } from "../shared/address.js";
import { clamp, largest, rowsOf } from "../shared/data.js";
import { counted, percent, sentence, time } from "../shared/format.js";
import { byId, element, listItem, note, showTip } from "../shared/parts.js";
import { startDrawing } from "../shared/surface.js";
import { durationIn, nodeHeading } from "./model.js";

export function graphAdvice(graph, launch) {
  const group = (id, heading, items) => items.length > 0 && element("div", { id }, element("h3", {}, heading), items);
  const about = (kind, node, figures) =>
    listItem({ id: `${kind}-${node.id}`, name: nodeHeading(node), onclick: () => go({ node: node.id }), ...figures });
  const nodes = (ids) => ids.map((id) => graph.nodes[id]);
  const targets = nodes(graph.targets).map((node) => {
    return about("target", node, {
      amount: `−${time(node.saving)}`,
      tone: "good",
      why: `takes ${time(node.median)}, critical in ${percent(node.share)} of launches`,
    });
  });
  const needless = graph.needless.map(({ from, to, share, cost }) => {
    return about(`needless-${from}`, graph.nodes[to], {
      amount: `+${time(cost)}`,
      tone: "needless",
      why: `in ${percent(share)} of launches, behind ${nodeHeading(graph.nodes[from])}`,
    });
  });
  const delayed = nodes(graph.delayed).map((node) => {
    return about("delayed", node, {
      amount: `+${time(node.readyWait)}`,
      why: node.slack ? `with ${time(node.slack)} of slack` : "on the critical path",
    });
  });
  const outliers = graph.outliers.map(({ launch, span, node, why }) => {
    return listItem({
      id: `outlier-${launch}`,
      name: `Launch ${launch}`,
      amount: time(span),
      why,
      onclick: () => go({ launch, node }),
    });
  });
  const spans = element("canvas", {
    id: "spans",
    role: "img",
    ariaLabel: `The span of each launch. The p99 is ${time(graph.spanP99)}.`,
  });
  return [
    graph.launchBound &&
      element(
        "div",
        { id: "launch-bound" },
        element("h2", {}, "Launch-bound"),
        element("p", {}, sentence(graph.launchBound)),
      ),
    group("targets", "Worth speeding up · median saving", targets),
    group("path-kernels", "This launch's critical path, by kernel", kernelShares(launch)),
    group("needless", "Serialised needlessly · mean cost", needless),
    group("delayed", "Waits although ready · median", delayed),
    group(
      "outliers",
      `Span of each launch · p99 ${time(graph.spanP99)}`,
      graph.launches > 1 ? [spans, ...outliers] : [],
    ),
    ...graph.notes.map((text) => note(sentence(text))),
  ];
}

/** In a large graph no one node matters, but a kernel that many nodes run does. */
function kernelShares(launch) {
  const path = [...launch.critical.keys()].filter((node) => launch.runs.has(node));
  const kernels = new Map();
  for (const node of path) {
    const { nodes, amount } = kernels.get(node.name) ?? { nodes: 0, amount: 0 };
    kernels.set(node.name, { nodes: nodes + 1, amount: amount + durationIn(launch, node) });
  }
  if (path.length < 30 || kernels.size === path.length) return [];
  return [...kernels]
    .sort((a, b) => b[1].amount - a[1].amount)
    .slice(0, 3)
    .map(([name, { nodes, amount }], index) => {
      const onclick = () => {
        go({ find: `"${name}"`, critical: 1 });
        byId("nodes").focus();
      };
      return listItem({
        id: `path-kernel-${index}`,
        name,
        amount: percent(amount / (launch.criticalPath || 1)),
        why: `${time(amount)} in ${counted(nodes, "node")}`,
        onclick,
      });
    });
}

/** A bar for each launch, or for the slowest of those that share one. The lower part is its critical path. */
export function drawSpans(graph) {
  const canvas = byId("spans");
  if (!canvas?.clientWidth) return;
  const [[pen, colour], bars] = [startDrawing(canvas), rowsOf(graph.spans, 3)];
  // One very slow launch, such as the first, must not flatten the rest.
  const scale =
    canvas.clientHeight /
    Math.min(
      largest(bars, ([, span]) => span),
      3 * graph.span,
    );
  const step = Math.min(canvas.clientWidth / bars.length, 20);
  bars.forEach(([, span, criticalPath], index) => {
    for (const [tone, amount] of [
      ["dispatch_gap", span],
      ["path", criticalPath],
    ]) {
      pen.fillStyle = colour(tone);
      pen.fillRect(index * step, canvas.clientHeight, step * 0.72, -amount * scale);
    }
  });
  canvas.onpointerleave = (event) => showTip(event);
  canvas.onpointermove = (event) => {
    const [launch, span, criticalPath] = bars[clamp(Math.floor(event.offsetX / step), 0, bars.length - 1)];
    showTip(event, [`Launch ${launch}`, `${time(span)}, critical path ${time(criticalPath)}`]);
  };
}
