// A canvas that stays sharp, follows the theme, and turns the pointer and the keys into pans, zooms and picks.

import { clamp } from "./data.js";
import { element, showTip } from "./parts.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Its `view` has `draw`, `fit`, `pan`, `zoom`, `pick` (what is at a point), `describe` (lines about that), `choose`
 * (select it, or nothing) and `move` (the selection, by an arrow key), and may have `enter`.
 */
export class Surface {
  constructor(view, id, label) {
    const canvas = element("canvas", {
      id,
      tabIndex: 0,
      role: "application",
      ariaLabel: `${label}. The arrow keys select, + and - zoom, and 0 shows all.`,
    });
    Object.assign(this, { view, canvas, pending: false, moved: false });
    const button = (text, ariaLabel, onclick) => element("button", { ariaLabel, title: ariaLabel, onclick }, text);
    this.buttons = element(
      "span.buttons",
      {},
      button("−", "Zoom out", () => this.zoom(1 / 1.6)),
      button("+", "Zoom in", () => this.zoom(1.6)),
      button("Fit", "Show all", () => this.reset()),
    );
    canvas.ondblclick = (event) => this.zoom(2.5, event);
    canvas.onwheel = (event) => {
      // The bare wheel goes on scrolling the page. A pinch arrives as Ctrl and the wheel.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), event);
    };
    canvas.onkeydown = (event) => this.followKey(event);
    this.followPointer();
    keepDrawn(canvas, () => (this.moved ? this.redraw() : this.fit()));
  }

  get width() {
    return this.canvas.clientWidth;
  }

  get height() {
    return this.canvas.clientHeight;
  }

  followKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { view } = this;
    const arrow = ARROWS[event.key];
    const others = {
      "+": () => this.zoom(1.6),
      "=": () => this.zoom(1.6),
      "-": () => this.zoom(1 / 1.6),
      0: () => this.reset(),
      Enter: () => view.enter?.(),
      Escape: () => view.choose(null),
    };
    if (arrow && event.shiftKey) this.pan(-80 * arrow[0], -80 * arrow[1]);
    else if (arrow) view.move(...arrow);
    else if (Object.hasOwn(others, event.key)) others[event.key]();
    else return;
    event.preventDefault();
  }

  followPointer() {
    const { canvas, view } = this;
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { x: event.clientX, y: event.clientY, distance: 0 };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const picked = drag ? null : view.pick(event.offsetX, event.offsetY);
      showTip(event, picked && view.describe(picked));
      canvas.style.cursor = picked ? "pointer" : "grab";
      if (!drag) return;
      const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(right, down) };
      this.pan(right, down);
    };
    canvas.onpointerup = (event) => {
      if (drag?.distance < 4) view.choose(view.pick(event.offsetX, event.offsetY) ?? null);
      drag = null;
    };
    canvas.onpointercancel = canvas.onpointerleave = (event) => {
      drag = null;
      showTip(event);
    };
  }

  pan(right, down) {
    this.view.pan(right, down);
    this.keep();
  }

  zoom(factor, { offsetX, offsetY } = {}) {
    this.view.zoom(factor, offsetX, offsetY);
    this.keep();
  }

  /** Draws a view that the user has chosen, and that a change of size must therefore leave alone. */
  keep() {
    this.moved = true;
    this.redraw();
  }

  reset() {
    this.fit();
    this.view.onreset?.();
  }

  fit() {
    this.moved = false;
    if (this.width > 0) this.view.fit();
    this.redraw();
  }

  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      if (this.width > 0) this.view.draw(...startDrawing(this.canvas));
    });
  }
}

/** Calls `draw` whenever the canvas's size or the theme changes. */
export function keepDrawn(canvas, draw) {
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

/** Clears a canvas, and gives its context, in CSS pixels, and a function from a tone to the theme's colour. */
export function startDrawing(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { textBaseline: "middle", font: font() });
  const [style, colours] = [getComputedStyle(canvas), {}];
  return [pen, (tone) => (colours[tone] ??= style.getPropertyValue(`--${tone}`))];
}

/** Text on a canvas has this one size, however far its view is zoomed out. */
export const font = (weight = 400) => `${weight} 11.5px Inter, system-ui, sans-serif`;

/** Writes as much of `text` as fits in `width`. */
export function writeCut(pen, text, x, y, width) {
  let length = Math.min(text.length, Math.floor(width / 4));
  const cut = () => (length < text.length ? `${text.slice(0, length)}…` : text);
  while (length > 1) {
    const full = pen.measureText(cut()).width;
    if (full <= width) break;
    length = Math.min(length - 1, Math.ceil((length * width) / full));
  }
  if (length > 2 || length === text.length) pen.fillText(cut(), x, y);
}
