// The drawing of a graph in one launch. Only what is in view is drawn, and less of each node as it gets smaller.

import { clamp, largest } from "../shared/data.js";
import { time } from "../shared/format.js";
import { font, Surface, writeCut } from "../shared/surface.js";
import { BOX, layOut } from "./layout.js";
import { durationIn, isWithin, nodeHeading } from "./model.js";

/** The least scale at which a box has room for two lines of text, and for one. */
const TEXT_SCALES = [0.6, 0.33];

export class Diagram {
  /** `onchoose(node, options)` hears of the user's choice; it comes back through `select`. */
  constructor(onchoose) {
    Object.assign(this, { onchoose, scale: 1, x: 0, y: 0, graph: null, launch: null, selected: null });
    this.surface = new Surface(this, "diagram", "The graph and its critical path");
  }

  load(graph, launch) {
    const isNew = graph !== this.graph;
    Object.assign(this, {
      graph,
      launch,
      longest: largest([...launch.runs.values()], ({ start, end }) => end - start) || 1,
    });
    if (isNew) this.surface.fit();
    this.surface.redraw();
  }

  select(node) {
    if (node && node !== this.selected) this.reveal(node);
    this.selected = node;
    this.surface.redraw();
  }

  fit() {
    const { width, canvas } = this.surface;
    // This leaves room on one screen for the answer above and the timeline below.
    const tallest = Math.max(innerHeight - 470, 250);
    this.graph.size ??= layOut(this.graph, width / tallest);
    const { size } = this.graph;
    // The edges that lead from one row to the next reach out at both sides.
    const widest = Math.min((width - 28) / (size.width + (size.rows.length > 1 ? 40 : 0)), 1.1);
    const height = Math.round(clamp(size.height * widest + 28, 170, tallest));
    canvas.style.height = `${height}px`;
    this.least = this.scale = Math.min(widest, (height - 20) / size.height);
    [this.x, this.y] = [(width - size.width * this.scale) / 2, (height - size.height * this.scale) / 2];
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
  }

  zoom(factor, x = this.surface.width / 2, y = this.surface.height / 2) {
    const change = clamp(this.scale * factor, this.least / 2, 2) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  /** Brings a node into view at a size that can be read. */
  reveal(node) {
    const { width, height } = this.surface;
    const [x, y] = this.onScreen(node);
    if (this.scale >= TEXT_SCALES[1] && x > 30 && x < width - 30 && y > 10 && y < height - 10) return;
    this.scale = Math.max(this.scale, 0.9);
    [this.x, this.y] = [width / 2 - node.x * this.scale, height / 2 - node.y * this.scale];
    this.surface.keep();
  }

  onScreen(point) {
    return [point.x * this.scale + this.x, point.y * this.scale + this.y];
  }

  pick(screenX, screenY) {
    const [x, y] = [(screenX - this.x) / this.scale, (screenY - this.y) / this.scale];
    const vertex = this.graph.vertices.find(
      (box) => Math.abs(box.x - x) <= BOX.width / 2 && Math.abs(box.y - y) <= BOX.height / 2,
    );
    return vertex?.endOf ?? vertex;
  }

  describe(node) {
    const run = this.launch.runs.get(node);
    return [
      nodeHeading(node),
      run ? `${time(run.end - run.start)} in this launch, with ${time(run.slack)} of slack` : "not timed",
    ];
  }

  choose(node) {
    this.onchoose(node, { replace: false });
  }

  /** Sideways along an edge, the critical one where there is a choice; up and down within the column. */
  move(right, down) {
    const { selected, launch, graph } = this;
    let next = selected ?? launch.critical.keys().next().value ?? graph.nodes[0];
    if (selected && down) {
      const column = graph.nodes.filter(({ x, y }) => x === selected.x && (y - selected.y) * down > 0);
      next = column.sort((a, b) => (a.y - b.y) * down)[0];
    } else if (selected) {
      const side = right > 0 ? "after" : "before";
      do next = next[side].find((vertex) => launch.critical.has(vertex)) ?? next[side][0];
      while (next?.endOf);
    }
    if (next) this.onchoose(next.endOf ?? next, { replace: true });
  }

  /** The critical path is drawn last, on a clear margin, so that nothing hides it. */
  draw(pen, colour) {
    const { graph, launch, selected, scale } = this;
    const { width, height } = this.surface;
    const inView = graph.vertices.filter((vertex) => {
      const [x, y] = this.onScreen(vertex);
      return (
        Math.abs(x - width / 2) < width / 2 + BOX.width * scale &&
        Math.abs(y - height / 2) < height / 2 + BOX.height * scale
      );
    });
    const isCritical = ({ from, to }) => launch.critical.get(from) === to;
    const [others, critical] = [graph.links.filter((link) => !isCritical(link)), graph.links.filter(isCritical)];
    this.drawLinks(pen, others, colour("edge"), Math.max(1.2 * scale, 0.5), { fades: true });
    this.drawLinks(
      pen,
      others.filter(({ from, to }) => from === selected || to === selected),
      colour("accent"),
      Math.max(1.6 * scale, 1),
      { fades: true },
    );
    for (const vertex of inView) if (!launch.critical.has(vertex)) this.drawBox(pen, colour, vertex);
    this.drawLinks(pen, critical, colour("card"), Math.max(7 * scale, 3), { isMargin: true });
    this.drawLinks(pen, critical, colour("critical"), Math.max(2.6 * scale, 1.4));
    for (const vertex of inView) if (launch.critical.has(vertex)) this.drawBox(pen, colour, vertex);
    for (const { from, to } of graph.needless) this.drawNeedless(pen, colour, graph.nodes[from], graph.nodes[to]);
    if (!selected) return;
    const members = selected.members.length > 0 ? inView.filter((vertex) => isWithin(vertex, selected)) : [];
    for (const vertex of [selected, ...members]) {
      const [x, y, boxWidth, boxHeight] = this.boxOf(vertex);
      Object.assign(pen, { strokeStyle: colour("text"), lineWidth: vertex === selected ? 2 : 1.2 });
      pen.setLineDash(vertex === selected ? [] : [4, 3]);
      pen.beginPath();
      pen.roundRect(x - 3, y - 3, boxWidth + 6, boxHeight + 6, 9 * scale);
      pen.stroke();
    }
  }

  boxOf({ x, y }) {
    return [
      ...this.onScreen({ x: x - BOX.width / 2, y: y - BOX.height / 2 }),
      BOX.width * this.scale,
      BOX.height * this.scale,
    ];
  }

  /** With `fades`, the edges of a wide fan are fainter, since together they would be solid. */
  drawLinks(pen, links, style, pixels, { fades = false, isMargin = false } = {}) {
    const [top, bottom] = [-this.y / this.scale - BOX.stepY, (this.surface.height - this.y) / this.scale + BOX.stepY];
    pen.save();
    pen.translate(this.x, this.y);
    pen.scale(this.scale, this.scale);
    Object.assign(pen, { strokeStyle: style, fillStyle: style, lineWidth: pixels / this.scale });
    for (const { from, to, points } of links) {
      if (points.every(({ y }) => y < top) || points.every(({ y }) => y > bottom)) continue;
      pen.globalAlpha = fades ? clamp(10 / Math.max(from.after.length, to.before.length), 0.1, 1) : 1;
      traceLink(pen, points);
      if (this.scale > 0.3 && !isMargin) arrowhead(pen, points.at(-1).x - BOX.width / 2, points.at(-1).y, 0);
    }
    pen.restore();
  }

  drawBox(pen, colour, vertex) {
    const duration = durationIn(this.launch, vertex);
    const isTimed = duration !== undefined;
    const tone = this.launch.critical.has(vertex) ? "critical" : isTimed ? "slack" : "edge";
    const [x, y, width, height] = this.boxOf(vertex);
    if (this.scale < TEXT_SCALES[1]) {
      // Too small for text, so the depth of colour shows the duration.
      const least = tone === "critical" ? 0.55 : 0.4;
      Object.assign(pen, {
        fillStyle: colour(tone),
        globalAlpha: least + ((1 - least) * (duration ?? 0)) / this.longest,
      });
      pen.fillRect(x, y, Math.max(width, 1), Math.max(height, 1));
      pen.globalAlpha = 1;
      return;
    }
    Object.assign(pen, {
      fillStyle: colour(isTimed ? `${tone}-soft` : "card"),
      strokeStyle: colour(tone),
      lineWidth: tone === "critical" ? 1.5 : 1,
    });
    pen.setLineDash(isTimed ? [] : [4, 3]);
    pen.beginPath();
    pen.roundRect(x, y, width, height, 7 * this.scale);
    pen.fill();
    pen.stroke();
    pen.setLineDash([]);
    const margin = clamp(7 * this.scale, 3, 10);
    const [left, room, middle] = [x + margin, width - 2 * margin, y + height / 2];
    const hasTwoLines = this.scale >= TEXT_SCALES[0];
    Object.assign(pen, { fillStyle: colour("text"), font: font(this.scale < 0.9 ? 400 : 600), textAlign: "left" });
    writeCut(pen, vertex.label || vertex.name, left, hasTwoLines ? middle - 6.5 : middle + 0.5, room);
    if (!hasTwoLines) return;
    const untimed =
      vertex.members.length > 0 && !vertex.endOf ? `holds ${vertex.members.length}` : vertex.enabled ? "" : "disabled";
    const amount = isTimed ? time(duration) : untimed;
    Object.assign(pen, { font: font(), textAlign: "right" });
    pen.fillText(amount, left + room, middle + 7);
    const [id, spare] = [
      vertex.endOf ? "" : `${vertex.id}${vertex.unsure ? "?" : ""}`,
      room - pen.measureText(amount).width - 3,
    ];
    const whole = vertex.holder && !vertex.endOf ? `${id} in ${vertex.holder.id}` : id;
    Object.assign(pen, { fillStyle: colour("faint"), textAlign: "left" });
    pen.fillText([whole, id].find((text) => pen.measureText(text).width <= spare) ?? "", left, middle + 7);
    if (isTimed && height >= 40)
      Object.assign(pen, { fillStyle: colour(tone) }).fillRect(
        left,
        y + height - 6,
        Math.max(2, (room * duration) / this.longest),
        2,
      );
  }

  /** A dashed arrow for an order that no edge asks for. */
  drawNeedless(pen, colour, from, to) {
    const down = to.y > from.y ? 1 : -1;
    const arrives = to.y === from.y ? 1 : down;
    const [startX, startY] = this.onScreen({ x: from.x + 30, y: from.y + (down * BOX.height) / 2 });
    const [endX, endY] = this.onScreen({
      x: to.x + (from.x === to.x ? 30 : -30),
      y: to.y - (arrives * BOX.height) / 2,
    });
    const reach = to.y === from.y ? 30 * this.scale : Math.abs(endY - startY) / 2;
    Object.assign(pen, { strokeStyle: colour("needless"), fillStyle: colour("needless"), lineWidth: 1.8 });
    pen.setLineDash([5, 3]);
    pen.beginPath();
    pen.moveTo(startX, startY);
    pen.bezierCurveTo(startX, startY + down * reach, endX, endY - arrives * reach, endX, endY);
    pen.stroke();
    pen.setLineDash([]);
    arrowhead(pen, endX, endY, (arrives * Math.PI) / 2);
  }
}

function traceLink(pen, points) {
  const half = BOX.width / 2;
  pen.beginPath();
  pen.moveTo(points[0].x + half, points[0].y);
  points.slice(1).forEach((to, index) => {
    const from = points[index];
    const [leaves, arrives] = [from.x + half, to.x - half];
    if (from.row === to.row) {
      const middle = (leaves + arrives) / 2;
      pen.bezierCurveTo(middle, from.y, middle, to.y, arrives, to.y);
    } else {
      // Back to the start of a later row, through the gap above it.
      const lane = to.row.top - BOX.rowGap / 2;
      const corners = [
        [leaves + 18, from.y],
        [leaves + 18, lane],
        [arrives - 20, lane],
        [arrives - 20, to.y],
        [arrives, to.y],
      ];
      for (let corner = 1; corner < corners.length; corner++) pen.arcTo(...corners[corner - 1], ...corners[corner], 9);
      pen.lineTo(arrives, to.y);
    }
    if (to.bend) pen.lineTo(to.x + half, to.y);
  });
  pen.stroke();
}

function arrowhead(pen, x, y, angle) {
  pen.beginPath();
  pen.moveTo(x, y);
  for (const side of [-0.5, 0.5]) pen.lineTo(x - 8 * Math.cos(angle + side), y - 8 * Math.sin(angle + side));
  pen.fill();
}
