// A graph as linked objects.

import { rowsOf } from "../shared/data.js";

export const nodeTitle = (node) => (node.label && node.label !== node.name ? `${node.label}: ${node.name}` : node.name);
export const nodeHeading = (node) => `${node.id} · ${nodeTitle(node)}`;

/** Vertices are the graph's nodes, and then the ends of its child graphs. */
export function inflate(graph) {
  if (graph.nodes) return graph;
  const { texts, text, number } = graph.columns;
  graph.nodes = text.kind.map((_, id) => {
    const node = { id, members: [] };
    for (const key in text) node[key] = texts[text[key][id]];
    for (const key in number) node[key] = number[key][id];
    node.share = node.critical / Math.max(node.enabled, 1);
    return node;
  });
  for (const node of graph.nodes) {
    node.holder = graph.nodes[node.parent];
    node.holder?.members.push(node);
  }
  const ends = graph.childEnds.map((id) => ({
    ...graph.nodes[id],
    name: `end of ${id}`,
    label: "",
    endOf: graph.nodes[id],
  }));
  graph.vertices = [...graph.nodes, ...ends];
  for (const vertex of graph.vertices) Object.assign(vertex, { before: [], after: [] });
  graph.links = rowsOf(graph.edges, 2).map(([from, to]) => ({ from: graph.vertices[from], to: graph.vertices[to] }));
  for (const { from, to } of graph.links) {
    from.after.push(to);
    to.before.push(from);
  }
  for (const launch of graph.timelines) {
    const path = launch.path.map((id) => graph.vertices[id]);
    // Maps each vertex of the critical path to the next.
    launch.critical = new Map(path.map((vertex, index) => [vertex, path[index + 1]]));
    const runOf = ([id, start, length, waited, slack, queue]) => ({
      node: graph.nodes[id],
      start,
      end: start + length,
      ready: start - waited,
      slack,
      queue,
    });
    launch.runs = new Map(rowsOf(launch.runs, 6).map((row) => [graph.nodes[row[0]], runOf(row)]));
  }
  return graph;
}

/** A node's duration in one launch, if it was timed. */
export function durationIn(launch, node) {
  const run = launch.runs.get(node);
  return run && run.end - run.start;
}

/** Whether a vertex lies in the child graph `child`, at any depth. */
export function isWithin(vertex, child) {
  let holder = vertex.endOf ?? vertex.holder;
  while (holder && holder !== child) holder = holder.holder;
  return holder !== undefined;
}
