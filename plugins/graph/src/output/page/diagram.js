// The drawing of the graph. Only what is in view is drawn, and less of each node as it gets smaller.

const diagram = {
  scale: 1,
  x: 0,
  y: 0,

  fit() {
    const { width, canvas } = this.surface;
    const tallest = Math.max(innerHeight - 440, 420);
    const size = (state.graph.size ??= layOut(state.graph, width / tallest));
    const wanted = size.height * Math.min((width - 44) / size.width, 1.25) + 40;
    canvas.style.minHeight = `${Math.round(clamp(wanted, 260, tallest))}px`;
    const { height } = this.surface;
    this.least = this.scale = Math.min((width - 44) / size.width, (height - 32) / size.height, 1.25);
    this.x = (width - size.width * this.scale) / 2;
    this.y = (height - size.height * this.scale) / 2;
  },

  pan(right, down) {
    this.x += right;
    this.y += down;
  },

  zoom(factor, x, y) {
    const change = clamp(this.scale * factor, this.least / 2, 3) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  },

  /** Brings a node into view at a size that can be read. */
  reveal(node) {
    const { width, height } = this.surface;
    const [x, y] = this.onScreen(node);
    if (this.scale >= 0.5 && x > 30 && x < width - 30 && y > 15 && y < height - 15) return;
    this.scale = Math.max(this.scale, 0.9);
    [this.x, this.y] = [width / 2 - node.x * this.scale, height / 2 - node.y * this.scale];
    this.surface.moved = true;
  },

  onScreen(point) {
    return [point.x * this.scale + this.x, point.y * this.scale + this.y];
  },

  pick(screenX, screenY) {
    const [x, y] = [(screenX - this.x) / this.scale, (screenY - this.y) / this.scale];
    const vertex = state.graph.vertices.find((box) => Math.abs(box.x - x) <= BOX.width / 2 && Math.abs(box.y - y) <= BOX.height / 2);
    const node = vertex?.endOf ?? vertex;
    const figures = node?.ran ? `${time(node.median)}, slack ${time(node.slack)}, critical in ${percent(node.share)}` : "not timed";
    return node && { node, lines: [`${node.id} · ${title(node)}`, figures] };
  },

  draw(pen, colours) {
    const { graph, launch, selected } = state;
    const margin = BOX.stepX;
    const [left, top] = [-this.x / this.scale - margin, -this.y / this.scale - margin];
    const [right, bottom] = [left + this.surface.width / this.scale + 2 * margin, top + this.surface.height / this.scale + 2 * margin];
    pen.translate(this.x, this.y);
    pen.scale(this.scale, this.scale);

    const stroke = (links, colour, width, leastPixels) => {
      Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: Math.max(width, leastPixels / this.scale) });
      for (const { points } of links) {
        if (!points.every(({ y }) => y < top) && !points.every(({ y }) => y > bottom)) this.drawLink(pen, points);
      }
    };
    const isCritical = ({ from, to }) => launch.critical.get(from) === to;
    pen.globalAlpha = graph.links.length > 2000 ? 0.45 : 1;
    stroke(graph.links.filter((link) => !isCritical(link)), colours.edge, 1.3, 0.4);
    pen.globalAlpha = 1;
    stroke(graph.links.filter(isCritical), colours.critical, 2.6, 1);
    stroke(graph.links.filter(({ from, to }) => from === selected || to === selected), colours.text, 2, 1.2);

    const longest = largest(graph.nodes, ({ median }) => median);
    for (const vertex of graph.vertices) {
      if (vertex.x > left && vertex.x < right && vertex.y > top && vertex.y < bottom) this.drawBox(pen, colours, vertex, longest);
    }
    for (const { from, to } of graph.needless) this.drawNeedless(pen, colours, graph.nodes[from], graph.nodes[to]);
    if (selected) {
      const gap = Math.max(4, 3 / this.scale);
      Object.assign(pen, { strokeStyle: colours.text, lineWidth: Math.max(2, 1.5 / this.scale) });
      pen.beginPath();
      pen.roundRect(selected.x - BOX.width / 2 - gap, selected.y - BOX.height / 2 - gap, BOX.width + 2 * gap, BOX.height + 2 * gap, 10);
      pen.stroke();
    }
  },

  drawLink(pen, points) {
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
        const corners = [[leaves + 18, from.y], [leaves + 18, lane], [arrives - 20, lane], [arrives - 20, to.y], [arrives, to.y]];
        corners.slice(1).forEach((next, corner) => pen.arcTo(...corners[corner], ...next, 9));
        pen.lineTo(arrives, to.y);
      }
      if (to.bend) pen.lineTo(to.x + half, to.y);
    });
    pen.stroke();
    if (this.scale > 0.3) arrowhead(pen, points.at(-1).x - half, points.at(-1).y, 0);
  },

  drawBox(pen, colours, vertex, longest) {
    const tone = state.launch.critical.has(vertex) ? "critical" : vertex.ran ? "slack" : "edge";
    const [x, y] = [vertex.x - BOX.width / 2, vertex.y - BOX.height / 2];
    if (this.scale < 0.3) {
      // Too small for text, so the depth of colour shows the duration.
      pen.fillStyle = colours[tone];
      pen.globalAlpha = tone === "critical" ? 1 : 0.35 + (0.65 * vertex.median) / (longest || 1);
      pen.fillRect(x, y, BOX.width, BOX.height);
      pen.globalAlpha = 1;
      return;
    }
    Object.assign(pen, { fillStyle: vertex.ran ? colours[`${tone}-soft`] : colours.card, strokeStyle: colours[tone], lineWidth: tone === "critical" ? 1.8 : 1 });
    pen.setLineDash(vertex.ran ? [] : [4, 3]);
    pen.beginPath();
    pen.roundRect(x, y, BOX.width, BOX.height, 7);
    pen.fill();
    pen.stroke();
    pen.setLineDash([]);
    if (vertex.ran) {
      pen.fillStyle = colours[tone];
      pen.fillRect(x + 8, y + BOX.height - 7, Math.max(2, ((BOX.width - 16) * vertex.median) / (longest || 1)), 3);
    }
    Object.assign(pen, { fillStyle: colours.text, font: font(12.5, 600), textAlign: "left" });
    writeCut(pen, vertex.label || vertex.name, x + 8, y + 13, BOX.width - 16);
    const amount = vertex.ran ? time(vertex.median) : vertex.enabled ? "" : "disabled";
    Object.assign(pen, { font: font(11.5, 500), textAlign: "right" });
    pen.fillText(amount, x + BOX.width - 8, y + 29);
    const room = BOX.width - 20 - pen.measureText(amount).width;
    Object.assign(pen, { fillStyle: colours.faint, font: font(11), textAlign: "left" });
    writeCut(pen, `${vertex.id}${vertex.unsure ? " unsure" : ""}${vertex.label ? ` ${vertex.name}` : ""}`, x + 8, y + 29, room);
  },

  /** A dashed arrow for an order that no edge asks for. */
  drawNeedless(pen, colours, from, to) {
    const down = to.y > from.y ? 1 : -1;
    const [startY, endY] = [from.y + (down * BOX.height) / 2, to.y - ((to.y === from.y ? 1 : down) * BOX.height) / 2];
    const [startX, endX] = [from.x + 30, to.x + (from.x === to.x ? 30 : -30)];
    const reach = to.y === from.y ? 30 : Math.abs(endY - startY) / 2;
    const arrives = to.y === from.y ? 1 : down;
    Object.assign(pen, { strokeStyle: colours.needless, fillStyle: colours.needless, lineWidth: Math.max(2, 1 / this.scale) });
    pen.setLineDash([5, 3]);
    pen.beginPath();
    pen.moveTo(startX, startY);
    pen.bezierCurveTo(startX, startY + down * reach, endX, endY - arrives * reach, endX, endY);
    pen.stroke();
    pen.setLineDash([]);
    arrowhead(pen, endX, endY, (arrives * Math.PI) / 2);
  },
};

/** @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} angle */
function arrowhead(pen, x, y, angle) {
  pen.beginPath();
  pen.moveTo(x, y);
  for (const side of [-0.5, 0.5]) pen.lineTo(x - 8 * Math.cos(angle + side), y - 8 * Math.sin(angle + side));
  pen.fill();
}

diagram.surface = new Surface("diagram", diagram);
