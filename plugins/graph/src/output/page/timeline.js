// One launch over time: a lane for each queue, and above them the critical path laid end to end.

const LANES = { left: 104, right: 14, top: 24, tallest: 26, room: 300 };

const timeline = {
  /** The times at the left and right edges. */
  from: 0,
  to: 1,

  /** Sorts the launch's runs into lanes. Runs that overlap in one queue get lanes of their own. */
  load() {
    const { launch } = state;
    const runOf = new Map(launch.runs.map((run) => [run.node, run]));
    let elapsed = 0;
    const ideal = [...launch.critical.keys()].filter((node) => runOf.has(node)).map((node) => {
      const { start, end } = runOf.get(node);
      return { node, start: elapsed, ready: elapsed, end: (elapsed += end - start), ideal: true };
    });
    const manyGpus = launch.runs.some(({ gpu }) => gpu !== launch.runs[0].gpu);
    this.lanes = [{ name: "edges allow", runs: ideal }];
    let ofQueue = [];
    for (const run of [...launch.runs].sort((a, b) => a.gpu - b.gpu || a.queue - b.queue || a.start - b.start)) {
      const name = `${manyGpus ? `GPU ${run.gpu} ` : ""}${run.queue < 2 ** 31 ? `queue ${run.queue}` : "copy engine"}`;
      if (ofQueue[0]?.name !== name) ofQueue = [];
      let lane = ofQueue.find(({ runs }) => runs.at(-1).end - run.start <= (run.end - run.start) / 10);
      if (!lane) {
        lane = { name: ofQueue.length ? "" : name, runs: [] };
        ofQueue.push(lane);
        this.lanes.push(lane);
      }
      lane.runs.push(run);
    }
    this.step = clamp(LANES.room / this.lanes.length, 2, LANES.tallest);
    this.surface.canvas.style.height = `${LANES.top + this.lanes.length * this.step + 8}px`;
    this.surface.fit();
  },

  get whole() { return Math.max(state.launch.span, state.launch.criticalPath, 1); },
  get perPixel() { return (this.to - this.from) / (this.surface.width - LANES.left - LANES.right); },

  xOf(moment) { return LANES.left + (moment - this.from) / this.perPixel; },

  show(from, length) {
    this.from = clamp(from, 0, this.whole - length);
    this.to = this.from + length;
  },

  fit() { this.show(0, this.whole); },

  pan(right) { this.show(this.from - right * this.perPixel, this.to - this.from); },

  zoom(factor, x) {
    const length = Math.min(Math.max((this.to - this.from) / factor, 100), this.whole);
    const fixed = this.from + (x - LANES.left) * this.perPixel;
    this.show(fixed - ((fixed - this.from) * length) / (this.to - this.from), length);
  },

  /** Brings a node's run into view, wide enough to see. */
  reveal(node) {
    const run = state.launch.runs.find((run) => run.node === node);
    if (!run || (run.end > this.from && run.start < this.to && run.end - run.start > 3 * this.perPixel)) return;
    const length = Math.min(Math.max((run.end - run.start) * 30, 100), this.to - this.from);
    this.show((run.start + run.end - length) / 2, length);
    this.surface.moved = true;
  },

  pick(x, y) {
    const runs = x < LANES.left ? [] : this.lanes[Math.floor((y - LANES.top) / this.step)]?.runs;
    const within = (reach) => runs?.find(({ start, end }) => x >= this.xOf(start) - reach && x <= this.xOf(end) + reach);
    const run = within(0) ?? within(2);
    if (!run) return null;
    const lines = [`${run.node.id} · ${title(run.node)}`, `ran ${time(run.end - run.start)} (median ${time(run.node.median)})`];
    if (!run.ideal) lines.push(`started at ${time(run.start)}, ${time(Math.max(run.start - run.ready, 0))} after it was ready`);
    return { node: run.node, lines };
  },

  draw(pen, colours) {
    const { width, height } = this.surface;
    Object.assign(pen, { fillStyle: colours.page, font: font(11) });
    pen.fillRect(0, LANES.top - 1, width, this.step);
    pen.fillStyle = colours.faint;
    this.lanes.forEach(({ name }, index) => this.step >= 11 && writeCut(pen, name, 14, LANES.top + (index + 0.45) * this.step, LANES.left - 18));
    pen.beginPath();
    pen.rect(LANES.left - 1, 0, width, height);
    pen.clip();
    this.drawAxis(pen, colours);
    this.lanes.forEach(({ runs }, index) => {
      const visible = runs.filter(({ ready, start, end }) => end >= this.from && Math.min(ready, start) <= this.to);
      for (const run of visible) this.drawRun(pen, colours, run, LANES.top + index * this.step);
    });
  },

  drawAxis(pen, colours) {
    const rough = 110 * this.perPixel;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, [1, 2, 5, 10].find((multiple) => multiple * power >= rough) * power);
    const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => this.to >= size) ?? [1, "ns"];
    for (let tick = Math.ceil(this.from / step) * step; tick <= this.to; tick += step) {
      pen.fillStyle = colours.line;
      pen.fillRect(this.xOf(tick), 5, 1, this.surface.height);
      pen.fillStyle = colours.faint;
      if (this.xOf(tick) < this.surface.width - 50) pen.fillText(`${tick / size} ${unit}`, this.xOf(tick) + 5, 12);
    }
  },

  drawRun(pen, colours, run, top) {
    const [left, right] = [Math.max(this.xOf(run.start), 0), Math.min(this.xOf(run.end), this.surface.width)];
    const roomy = this.step >= 14;
    const [y, height] = roomy ? [top + 2, this.step - 7] : [top, this.step - 1];
    const width = right - left > 4 ? right - left - 1 : Math.max(right - left, 0.6);
    if (roomy && run.start > run.ready) {
      const ready = Math.max(this.xOf(run.ready), 0);
      pen.fillStyle = colours.waiting;
      pen.fillRect(ready, y + height + 1, left - ready, 2);
    }
    pen.fillStyle = colours[state.launch.critical.has(run.node) ? "critical" : "slack"];
    pen.beginPath();
    pen.roundRect(left, y, width, height, width > 6 ? 3 : 0);
    pen.fill();
    if (run.node === state.selected) {
      Object.assign(pen, { strokeStyle: colours.text, lineWidth: 2 });
      pen.stroke();
    }
    if (roomy && width > 30) {
      Object.assign(pen, { fillStyle: colours["on-colour"], font: font(11, 500) });
      const x = Math.max(left, LANES.left) + 5;
      writeCut(pen, run.node.label || run.node.name, x, y + height / 2 + 0.5, right - x - 4);
    }
  },
};

timeline.surface = new Surface("timeline", timeline);
