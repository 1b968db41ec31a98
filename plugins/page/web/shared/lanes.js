// Bars in lanes, along an axis of time: a step, a graph's launch, or a flame graph.

import { clamp } from "./data.js";
import { timeUnit } from "./format.js";
import { bold, element, fill } from "./parts.js";
import { font, Surface, writeCut } from "./surface.js";

const LANE_MARGIN = 14;

/**
 * A lane has a `name`, `bars` in order of start, and may be `shaded`. A bar has `start`, `end`, `text` and `tone`, and
 * may have `ready` (since when it waited) and be `dimmed`.
 *
 * `describe(bar)` gives lines of text, and `onchoose(bar, options)` hears of the user's choice; it comes back through
 * `select`.
 */
export class Lanes {
  constructor({ id, label, hint, gutter = 0, hasAxis = true, describe, onchoose }) {
    Object.assign(this, { hint, describe, onchoose, lanes: [], selected: null, from: 0, to: 1, whole: 1 });
    [this.left, this.top] = [gutter || LANE_MARGIN, hasAxis ? 24 : 8];
    this.surface = new Surface(this, id, label);
    this.status = element("p.status", { id: `${id}-status`, ariaLive: "polite" }, hint);
  }

  /** Lanes get narrower than 22 pixels only to fit in `room`. */
  load(lanes, whole, room = Number.POSITIVE_INFINITY) {
    Object.assign(this, { lanes, whole: Math.max(whole, 1), step: clamp(room / lanes.length, 2, 22), selected: null });
    lanes.forEach(({ bars }, lane) => {
      for (const bar of bars) bar.lane = lane;
    });
    this.surface.canvas.style.height = `${this.top + lanes.length * this.step + 6}px`;
    this.fit();
    this.surface.fit();
  }

  /** A bar that is out of view is brought in, but the zoom is the user's alone. */
  select(bar) {
    this.selected = bar;
    if (bar && (bar.end < this.from || bar.start > this.to))
      this.show((bar.start + bar.end - (this.to - this.from)) / 2, this.to - this.from);
    const [first, ...rest] = bar ? this.describe(bar).filter(Boolean) : [];
    fill(this.status, bar ? [bold(first), ...rest.map((line) => ` · ${line}`)] : this.hint);
    this.surface.redraw();
  }

  get perPixel() {
    return (this.to - this.from) / Math.max(this.surface.width - this.left - LANE_MARGIN, 1);
  }

  xOf(moment) {
    return this.left + (moment - this.from) / this.perPixel;
  }

  show(from, wanted) {
    const length = Math.min(Math.max(wanted, 100), this.whole);
    this.from = clamp(from, 0, this.whole - length);
    this.to = this.from + length;
  }

  fit() {
    this.show(0, this.whole);
  }

  pan(right) {
    this.show(this.from - right * this.perPixel, this.to - this.from);
  }

  /** Without `x`, it zooms on the selected bar or the middle. */
  zoom(factor, x) {
    const middle = this.selected
      ? clamp((this.selected.start + this.selected.end) / 2, this.from, this.to)
      : (this.from + this.to) / 2;
    const fixed = x === undefined ? middle : this.from + (x - this.left) * this.perPixel;
    this.show(fixed - (fixed - this.from) / factor, (this.to - this.from) / factor);
  }

  zoomTo({ start, end }, margin = 0) {
    this.show(start - margin * (end - start), (1 + 2 * margin) * (end - start));
    this.surface.keep();
  }

  enter() {
    if (this.selected) this.zoomTo(this.selected, 0.25);
  }

  choose(bar) {
    this.onchoose(bar, { replace: false });
  }

  /** Sideways to the next bar; up or down to the longest one beside this, or else the nearest. */
  move(right, down) {
    const { selected, lanes } = this;
    let next = lanes.find(({ bars }) => bars.length > 0)?.bars[0];
    if (selected && right) next = lanes[selected.lane].bars[lanes[selected.lane].bars.indexOf(selected) + right];
    else if (selected) {
      let lane = selected.lane + down;
      while (lanes[lane]?.bars.length === 0) lane += down;
      const overlap = ({ start, end }) => Math.min(end, selected.end) - Math.max(start, selected.start);
      next = lanes[lane]?.bars.reduce((best, bar) => (overlap(bar) > overlap(best) ? bar : best));
    }
    if (!next) return;
    this.onchoose(next, { replace: true });
    // A flame graph can be taller than the window.
    const top = this.surface.canvas.getBoundingClientRect().top + this.top + next.lane * this.step;
    scrollBy(0, top - clamp(top, this.step, innerHeight - 2 * this.step));
  }

  pick(x, y) {
    const bars = x < this.left ? [] : this.lanes[Math.floor((y - this.top) / this.step)]?.bars;
    const [moment, perPixel] = [this.from + (x - this.left) * this.perPixel, this.perPixel];
    const within = (reach) => bars?.find(({ start, end }) => moment >= start - reach && moment <= end + reach);
    return within(0) ?? within(2 * perPixel);
  }

  draw(pen, colour) {
    const { width, height } = this.surface;
    this.lanes.forEach(({ name, shaded }, index) => {
      const top = this.top + index * this.step;
      pen.fillStyle = colour("page");
      if (shaded) pen.fillRect(0, top - 1, width, this.step);
      pen.fillStyle = colour("faint");
      if (name && this.step >= 12)
        writeCut(pen, name, LANE_MARGIN, top + this.step / 2 - 1, this.left - LANE_MARGIN - 4);
    });
    pen.beginPath();
    pen.rect(this.left - 1, 0, width - this.left - LANE_MARGIN + 2, height);
    pen.clip();
    if (this.top > 8) this.drawAxis(pen, colour);
    pen.font = font(500);
    const [perPixel, { from, to }] = [this.perPixel, this];
    const place = ({ start, end, lane }) => {
      const [left, right] = [Math.max(start, from), Math.min(end, to)].map(
        (moment) => this.left + (moment - from) / perPixel,
      );
      return [
        left,
        this.top + lane * this.step,
        right - left > 4 ? right - left - 1 : Math.max(right - left, 0.7),
        this.step - (this.step < 12 ? 1 : 3),
      ];
    };
    for (const { bars } of this.lanes) {
      for (const bar of bars)
        if (bar.end >= from && Math.min(bar.start, bar.ready ?? bar.start) <= to)
          this.drawBar(pen, colour, bar, place(bar));
    }
    if (this.selected && this.selected.end >= from && this.selected.start <= to) {
      const [x, y, barWidth, barHeight] = place(this.selected);
      Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 2 });
      pen.strokeRect(x - 1, y, barWidth + 2, barHeight);
    }
  }

  drawAxis(pen, colour) {
    const rough = 100 * this.perPixel;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(1, [1, 2, 5, 10].find((multiple) => multiple * power >= rough) * power);
    const [size, unit] = timeUnit(this.to);
    for (let tick = Math.ceil(this.from / step) * step; tick <= this.to; tick += step) {
      const x = this.xOf(tick);
      pen.fillStyle = colour("line");
      pen.fillRect(x, 5, 1, this.surface.height);
      pen.fillStyle = colour("faint");
      const text = `${tick / size} ${unit}`;
      if (x + 5 + pen.measureText(text).width < this.surface.width - LANE_MARGIN) pen.fillText(text, x + 5, 12);
    }
  }

  drawBar(pen, colour, bar, [x, y, width, height]) {
    if (bar.ready < bar.start && height > 10) {
      const ready = Math.max(this.xOf(bar.ready), 0);
      pen.fillStyle = colour("waiting");
      pen.fillRect(ready, y + height, x - ready, 2);
    }
    Object.assign(pen, { fillStyle: colour(bar.tone), globalAlpha: bar.dimmed ? 0.25 : 1 });
    if (width > 6) {
      pen.beginPath();
      pen.roundRect(x, y, width, height, 3);
      pen.fill();
    } else pen.fillRect(x, y, width, height);
    Object.assign(pen, { fillStyle: colour(bar.dimmed ? "faint" : "ink"), globalAlpha: 1 });
    if (height >= 13 && width > 34) writeCut(pen, bar.text, x + 5, y + height / 2 + 0.5, width - 9);
  }
}
