// The graphs. Every part shows the graph, launch and node that the address names.

import { address, go } from "../shared/address.js";
import { itemAt, parts } from "../shared/data.js";
import { counted, number, time } from "../shared/format.js";
import { Lanes } from "../shared/lanes.js";
import { card, element, fill, lacking, legend, note, searchBox, warning } from "../shared/parts.js";
import { keepDrawn } from "../shared/surface.js";
import { Table } from "../shared/table.js";
import { drawSpans, graphAdvice } from "./advice.js";
import { Diagram } from "./diagram.js";
import { launchAnswer, launchLanes } from "./launch.js";
import { durationIn, inflate, nodeHeading } from "./model.js";
import { findNodes, NODE_COLUMNS, nodeDetails } from "./nodes.js";

export function graphsView(view) {
  const [[{ isTraced, launched, warnings, elsewhere }], graphs] = [parts("graphs"), parts("graph")];
  const undrawn =
    launched > graphs.length &&
    `${counted(launched - graphs.length, "graph is", "graphs are")} not on this page; ${elsewhere}.`;
  if (graphs.length === 0) {
    const nothing = isTraced
      ? lacking(undrawn || "No graph launch was recorded.")
      : lacking("This capture does not describe graphs.", "--graph-trace");
    fill(view, warnings.map(warning), nothing);
    return () => {};
  }
  const panels = new GraphPanels(graphs, warnings);
  fill(view, panels.elements, undrawn && note(undrawn));
  return () => panels.show();
}

class GraphPanels {
  constructor(graphs, losses) {
    const onchoose = (node, options) => go({ node: node?.id }, options);
    const nameOf = ({ process, id, columns, launches }) =>
      `${process ? `${process}, graph` : "Graph"} ${id} · ${counted(columns.text.kind.length, "node")} · ${counted(launches, "launch", "launches")}`;
    Object.assign(this, {
      graphs,
      losses,
      choice: element(
        "select",
        { id: "graphs", ariaLabel: "Graph", autocomplete: "off" },
        graphs.map((graph) => element("option", {}, nameOf(graph))),
      ),
      launches: element("span.buttons", { id: "launches", role: "group", ariaLabel: "Launch" }),
      warnings: element("div.stack", { id: "warnings" }),
      answer: element("div.columns.answer"),
      key: element("span"),
      details: element("section.card.padded.stack", { id: "details" }),
      advice: element("section.card.padded.stack", { id: "advice" }),
      search: searchBox("find", "Find by name, label or number"),
      onlyCritical: element("input", { id: "only-critical", type: "checkbox", autocomplete: "off" }),
      count: element("span.note", { id: "shown", ariaLive: "polite" }),
      diagram: new Diagram(onchoose),
      table: new Table({ id: "nodes", label: "Nodes", columns: NODE_COLUMNS, sortKey: "saving", onchoose }),
      timeline: new Lanes({
        id: "timeline",
        label: "When each node ran",
        gutter: 104,
        describe: describeRun,
        onchoose: (bar, options) => onchoose(bar?.node, options),
      }),
    });
    const { choice, diagram, timeline, search, onlyCritical, table } = this;
    choice.onchange = () => go({ graph: graphs[choice.selectedIndex].key, launch: null, node: null, find: null });
    onlyCritical.onchange = () => go({ critical: onlyCritical.checked ? 1 : null });
    search.onkeydown = ({ key }) =>
      void (
        key === "Enter" &&
        go({ node: findNodes(table.rows.length > 0 ? this.graph.nodes : [], search.wanted())[0]?.id })
      );
    keepDrawn(this.advice, () => drawSpans(this.graph));
    const drawings = [
      card(["Graph", this.key, diagram.surface.buttons], diagram.surface.canvas),
      card(
        ["Timeline", legend([["waiting", "ready, not yet running"]]), timeline.surface.buttons],
        timeline.surface.canvas,
      ),
    ];
    this.elements = [
      element("div.key", { style: "align-items:center;color:var(--text)" }, choice, this.launches),
      this.warnings,
      this.answer,
      element(
        "div.columns",
        {},
        element("div.stack", {}, drawings),
        element("aside.stack", {}, this.details, this.advice),
      ),
      card(
        ["Nodes", search, element("label", {}, onlyCritical, " on this launch's critical path"), this.count],
        table.box,
      ),
    ];
  }

  show() {
    const graph = inflate(this.graphs.find(({ key }) => key === address.get("graph")) ?? this.graphs[0]);
    const launch = graph.timelines.find((kept) => String(kept.launch) === address.get("launch")) ?? graph.timelines[0];
    if (launch !== this.launch) this.load(graph, launch);
    this.choice.selectedIndex = this.graphs.indexOf(graph);
    this.onlyCritical.checked = address.has("critical");
    const filter = `${this.onlyCritical.checked} ${this.search.wanted()}`;
    if (filter !== this.filter) {
      this.filter = filter;
      this.table.load(
        findNodes(graph.nodes, this.search.wanted()).filter(
          (node) => !this.onlyCritical.checked || launch.critical.has(node),
        ),
      );
      fill(this.count, `${number(this.table.rows.length)} of ${counted(graph.nodes.length, "node")}`);
    }
    const node = itemAt(graph.nodes, address.get("node"));
    this.diagram.select(node);
    this.timeline.select(this.bars.get(node));
    this.table.select(node);
    fill(this.details, node && nodeDetails(node, launch)).hidden = !node;
  }

  load(graph, launch) {
    Object.assign(this, { graph, launch, filter: null });
    for (const node of graph.nodes) node.duration = durationIn(launch, node);
    const button = (kept) => {
      const properties = {
        id: `launch-${kept.launch}`,
        ariaPressed: kept === launch,
        title: `Launch ${kept.launch}`,
        onclick: () => go({ launch: kept.launch }),
      };
      return element(
        "button",
        properties,
        `${kept.role === "slow" ? `#${kept.launch}` : kept.role} · ${time(kept.span)}`,
      );
    };
    fill(this.launches, graph.timelines.map(button));
    const warnings = [...this.losses, ...graph.warnings];
    fill(this.warnings, warnings.map(warning)).hidden = warnings.length === 0;
    fill(this.answer, launchAnswer(launch));
    fill(
      this.key,
      legend([
        ["critical", "critical path"],
        ["slack", "has slack"],
        ...(graph.needless.length > 0 ? [["needless", "needless order"]] : []),
      ]),
    );
    fill(this.advice, graphAdvice(graph, launch));
    drawSpans(graph);
    this.diagram.load(graph, launch);
    const lanes = launchLanes(launch);
    this.bars = new Map(lanes.slice(1).flatMap(({ bars }) => bars.map((bar) => [bar.node, bar])));
    this.timeline.load(lanes, Math.max(launch.span, launch.criticalPath), 264);
  }
}

function describeRun({ node, start, end, ready, isIdeal }) {
  const started = !isIdeal && `started at ${time(start)}, ${time(Math.max(start - ready, 0))} after it was ready`;
  return [nodeHeading(node), `ran ${time(end - start)} (median ${time(node.median)})`, started];
}
