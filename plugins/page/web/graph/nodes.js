// A graph's nodes: the columns of their table, how they are found, and all about one of them.

import { go } from "../shared/address.js";
import { counted, number, percent, time } from "../shared/format.js";
import { element, facts, meter } from "../shared/parts.js";
import { nodeTitle } from "./model.js";

const LINKS_SHOWN = 12;

const timeColumn = (key, heading, hint, width = 84) => ({
  key,
  heading,
  hint,
  width,
  cell: (node) => (node.ran && node[key] !== undefined ? time(node[key]) : "–"),
});

export const NODE_COLUMNS = [
  { key: "id", heading: "Node", width: 72, cell: (node) => String(node.id) },
  {
    key: "name",
    heading: "Name",
    text: true,
    cell: (node) => [
      node.name,
      node.unsure > 0 && " (unsure)",
      node.holder && element("small", {}, ` in ${node.holder.id}`),
    ],
  },
  { key: "label", heading: "Label", text: true, width: 140, cell: (node) => node.label },
  {
    key: "size",
    heading: "Size",
    hint: "Work-items, or bytes",
    width: 104,
    cell: (node) => (node.size ? number(node.size) : "–"),
  },
  timeColumn("duration", "This launch", "Its duration in the launch that is shown", 112),
  timeColumn("median", "Median", "Its duration"),
  timeColumn("p99", "p99", "Its duration in a slow launch"),
  timeColumn("slack", "Slack", "How much longer it could take before it is critical"),
  {
    key: "share",
    heading: "Critical",
    hint: "Launches in which it is on a critical path",
    width: 120,
    cell: (node) => [percent(node.share), meter(node.share, "path")],
  },
  timeColumn("saving", "Can save", "How much shorter the critical path would be if it took no time", 100),
  timeColumn("readyWait", "Ready wait", "From the end of its last dependency until it started", 108),
];

/** A number finds that node and its members, a name in quotes exactly that name, and other text any that holds it. */
export function findNodes(nodes, wanted) {
  const [, id] = wanted.match(/^#?(\d+)$/) ?? [];
  if (nodes[Number(id)]) return [nodes[Number(id)], ...nodes[Number(id)].members];
  const [, exact] = wanted.match(/^"(.*)"$/s) ?? [];
  if (exact !== undefined) return nodes.filter(({ name }) => name.toLowerCase() === exact);
  return nodes.filter((node) =>
    [node.name, node.fullName, node.label].some((text) => text.toLowerCase().includes(wanted)),
  );
}

export function nodeDetails(node, launch) {
  const link = (other) =>
    element("button.link", { onclick: () => go({ node: other.id }), title: nodeTitle(other) }, String(other.id));
  const links = (others) => [
    others.slice(0, LINKS_SHOWN).flatMap((other) => [link(other), element("wbr")]),
    others.length > LINKS_SHOWN && ` and ${others.length - LINKS_SHOWN} more`,
  ];
  const run = launch.runs.get(node);
  const section = (heading, rows) => element("div", {}, element("h3", {}, heading), facts(rows));
  const close = element("button.link", { onclick: () => go({ node: null }) }, "Close");
  return [
    element(
      "div",
      {},
      element(
        "div.item",
        {},
        element("h2", {}, `${node.id} · ${node.name}`),
        element("small", { style: "grid-column:2" }, close),
      ),
      node.fullName && element("code.full-name", {}, node.fullName),
    ),
    facts([
      node.label && ["Label", node.label],
      node.size &&
        (node.kind === "kernel"
          ? ["Grid", `${number(node.size)} in groups of ${node.workgroup}`]
          : ["Bytes", number(node.size)]),
      node.holder && ["In child graph", link(node.holder)],
      node.members.length && ["Holds", ...links(node.members)],
      node.before.length && ["After", ...links(node.before)],
      node.after.length && ["Before", ...links(node.after)],
    ]),
    run &&
      section("In this launch", [
        ["Duration", time(run.end - run.start)],
        ["Slack", time(run.slack)],
        ["Waited although ready", time(Math.max(run.start - run.ready, 0))],
      ]),
    section(node.ran ? `Median of ${counted(node.ran, "launch", "launches")}` : "Never timed", [
      node.ran && ["Duration", `${time(node.median)}, p99 ${time(node.p99)}`],
      ["Critical", `in ${percent(node.share)} of launches`],
      node.saving ? ["Can save", time(node.saving)] : ["Slack", time(node.slack)],
      node.ran && ["Waits for dependencies", time(node.dependencyWait)],
      node.ran && ["Waits although ready", time(node.readyWait)],
      node.unsure && ["Identity unsure", `in ${counted(node.unsure, "launch", "launches")}`],
    ]),
  ];
}
