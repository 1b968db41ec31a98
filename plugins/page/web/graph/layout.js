// Places a graph's vertices in columns by depth, in near-linear time. A graph that is too long for one row
// wraps like text, and a column that is too tall is split into several.

import { largest } from "../shared/data.js";

export const BOX = { width: 120, height: 46, stepX: 142, stepY: 60, rowGap: 46 };

/** A long edge is led around nodes by a bend in each column that it crosses, up to this many in a graph. */
const MOST_BENDS = 3000;

/**
 * Gives each vertex an `x`, a `y` (of its middle) and a `row`, and each link its `points`.
 * @param {object} graph @param {number} aspect the view's width over its height
 * @returns {{width: number, height: number}}
 */
export function layOut(graph, aspect) {
  const layers = layersOf(graph);
  const { critical } = graph.timelines[0];
  const criticalLinks = graph.links.filter(({ from, to }) => critical.get(from) === to);
  arrange(layers, new Set([...critical.keys(), ...criticalLinks.flatMap(({ points }) => points)]));
  const tallest = Math.max(14, Math.ceil(Math.sqrt((graph.vertices.length * BOX.stepX) / BOX.stepY / aspect)));
  return wrap(
    layers.flatMap((layer) => splitTall(layer, tallest)),
    aspect,
  );
}

/** Layers of points: the vertices, and the bends of long edges. */
function layersOf(graph) {
  const order = graph.order.map((id) => graph.vertices[id]);
  for (const vertex of order)
    Object.assign(vertex, {
      depth: largest(vertex.before, ({ depth }) => depth + 1),
      left: [],
      right: [],
      room: BOX.stepY,
    });
  // A root belongs next to what it feeds, however late that is.
  for (const root of order.filter(({ before, after }) => !before.length && after.length)) {
    root.depth = root.after.reduce((least, { depth }) => Math.min(least, depth), Infinity) - 1;
  }
  const layers = Array.from({ length: largest(order, ({ depth }) => depth + 1) }, () => []);
  for (const vertex of order) layers[vertex.depth].push(vertex);

  let bends = MOST_BENDS;
  const length = ({ from, to }) => to.depth - from.depth;
  for (const link of [...graph.links].sort((a, b) => length(a) - length(b))) {
    bends -= length(link) - 1;
    link.points = [link.from];
    for (let depth = link.from.depth + 1; bends >= 0 && depth < link.to.depth; depth++) {
      const bend = { bend: true, left: [], right: [], room: 14 };
      layers[depth].push(bend);
      link.points.push(bend);
    }
    link.points.push(link.to);
    link.points.slice(1).forEach((point, index) => {
      point.left.push(link.points[index]);
      link.points[index].right.push(point);
    });
  }
  return layers;
}

/** Sweeps to and fro, moving each point towards its neighbours. The critical path stays on one line. */
function arrange(layers, straight) {
  for (const layer of layers) {
    for (const [index, point] of layer.entries())
      Object.assign(point, { y: 0, side: index % 2 ? index + 1 : -index - 1 });
  }
  for (let sweep = 0; sweep < 9; sweep++) {
    const forwards = sweep % 2 === 0;
    for (const layer of forwards ? layers : [...layers].reverse()) {
      for (const point of layer) {
        const neighbours = forwards ? point.left : point.right;
        const mean = neighbours.length ? neighbours.reduce((sum, { y }) => sum + y, 0) / neighbours.length : point.y;
        point.wish = straight.has(point) ? 0 : mean;
      }
      // Points with the same wish take turns at going above and below the critical path.
      const side = (point) => (straight.has(point) ? 0 : point.side);
      layer.sort((a, b) => a.wish - b.wish || side(a) - side(b));
      separate(layer, (point) => (straight.has(point) ? 1e6 : 1));
    }
  }
}

/** Puts a layer's points as near their wishes as their order and room allow, by pooling those that collide. */
function separate(layer, weight) {
  const pools = [];
  let offset = 0;
  layer.forEach((point, index) => {
    point.offset = offset += index ? (layer[index - 1].room + point.room) / 2 : 0;
    const pool = { first: index, weight: weight(point), sum: weight(point) * (point.wish - offset) };
    while (pools.length && pools.at(-1).sum / pools.at(-1).weight > pool.sum / pool.weight) {
      const above = pools.pop();
      Object.assign(pool, { first: above.first, weight: pool.weight + above.weight, sum: pool.sum + above.sum });
    }
    pools.push(pool);
  });
  pools.forEach((pool, index) => {
    for (const point of layer.slice(pool.first, pools[index + 1]?.first))
      point.y = pool.sum / pool.weight + point.offset;
  });
}

/** Makes columns of a layer. One that is spread over more than `tallest` nodes' height is packed around 0. */
function splitTall(layer, tallest) {
  const limit = tallest * BOX.stepY;
  if (!layer.length || (layer[0].y >= -limit && layer.at(-1).y <= limit && layer.at(-1).y - layer[0].y <= limit))
    return [layer];
  const total = layer.reduce((sum, { room }) => sum + room, 0);
  const height = total / Math.ceil(total / limit);
  const columns = [[]];
  let used = 0;
  for (const point of layer) {
    if (used >= height) [used, columns[columns.length]] = [0, []];
    point.y = used + point.room / 2 - height / 2;
    used += point.room;
    columns.at(-1).push(point);
  }
  return columns;
}

/** Breaks the columns into the number of rows that lets the whole be drawn largest. */
function wrap(columns, aspect) {
  const plan = (perRow) => {
    const rows = [];
    let height = 0;
    for (let first = 0; first < columns.length; first += perRow) {
      const held = columns.slice(first, first + perRow);
      const filled = held.filter((column) => column.length);
      const top = filled.reduce((least, column) => Math.min(least, column[0].y), Infinity);
      const bottom = filled.reduce((most, column) => Math.max(most, column.at(-1).y), -Infinity);
      rows.push({ columns: held, shift: height + BOX.height / 2 - top, top: height });
      height += Math.max(bottom - top, 0) + BOX.height + BOX.rowGap;
    }
    return { rows, width: (perRow - 1) * BOX.stepX + BOX.width, height: height - BOX.rowGap };
  };
  // One row reads best, so it is given a head start.
  const extent = ({ rows, width, height }) => Math.max(width / aspect, height) * (rows.length > 1 ? 1.25 : 1);
  let best = plan(columns.length);
  for (let rows = 2; rows <= columns.length / 6; rows = Math.ceil(rows * 1.15)) {
    const next = plan(Math.ceil(columns.length / rows));
    if (extent(next) < extent(best)) best = next;
  }
  for (const row of best.rows) {
    row.columns.forEach((column, index) => {
      for (const point of column)
        Object.assign(point, { x: index * BOX.stepX + BOX.width / 2, y: point.y + row.shift, row });
    });
  }
  return best;
}
