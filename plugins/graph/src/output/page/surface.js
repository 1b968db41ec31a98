// A canvas that stays sharp, follows the theme, and turns pointer input into pans, zooms and picks.

class Surface {
  /**
   * @param {string} id of the canvas; its buttons are `<id>-in`, `<id>-out` and `<id>-fit`
   * @param {{draw: Function, fit: Function, pan: Function, zoom: Function, pick: Function}} view
   */
  constructor(id, view) {
    Object.assign(this, { view, canvas: byId(id), pending: false, moved: false });
    const { canvas } = this;
    const change = (act) => (event) => {
      act(event);
      this.moved = true;
      this.redraw();
    };
    const zoom = (factor, { offsetX = this.width / 2, offsetY = this.height / 2 } = {}) => view.zoom(factor, offsetX, offsetY);
    byId(`${id}-in`).onclick = change(() => zoom(1.6));
    byId(`${id}-out`).onclick = change(() => zoom(1 / 1.6));
    byId(`${id}-fit`).onclick = () => this.fit();
    canvas.ondblclick = change((event) => zoom(2.5, event));
    canvas.onwheel = (event) => {
      // The bare wheel goes on scrolling the page. A pinch arrives as Ctrl and the wheel.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      change(() => zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), event))();
    };
    this.followPointer(change);
    new ResizeObserver(() => (this.moved ? this.redraw() : this.fit())).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }

  followPointer(change) {
    const { canvas, view } = this;
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { x: event.clientX, y: event.clientY, distance: 0 };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const picked = drag ? null : view.pick(event.offsetX, event.offsetY);
      showTip(event, picked?.lines);
      canvas.style.cursor = picked ? "pointer" : "";
      if (!drag) return;
      const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = { x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(right, down) };
      change(() => view.pan(right, down))();
    };
    canvas.onpointerup = (event) => {
      if (drag?.distance < 4) select(view.pick(event.offsetX, event.offsetY)?.node ?? null, view);
      drag = null;
    };
    canvas.onpointercancel = canvas.onpointerleave = (event) => {
      drag = null;
      showTip(event);
    };
  }

  fit() {
    if (!state.graph) return;
    this.moved = false;
    this.view.fit();
    this.redraw();
  }

  redraw() {
    if (this.pending || !state.graph) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.view.draw(...startDrawing(this.canvas));
    });
  }
}

/** Clears a canvas, and gives its context, in CSS pixels, and the theme's colours. @param {HTMLCanvasElement} canvas */
function startDrawing(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  const style = getComputedStyle(canvas);
  const names = ["card", "page", "text", "faint", "line", "edge", "critical", "critical-soft", "slack", "slack-soft", "needless", "waiting", "on-colour"];
  return [pen, Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]))];
}

/** @type {(size: number, weight?: number) => string} */
const font = (size, weight = 400) => `${weight} ${size}px Inter, system-ui, sans-serif`;

/** Writes as much of `text` as fits in `width`. @param {CanvasRenderingContext2D} pen */
function writeCut(pen, text, x, y, width) {
  let length = Math.min(text.length, Math.floor(width / 4));
  const cut = () => (length < text.length ? `${text.slice(0, length)}…` : text);
  for (let full; length > 1 && (full = pen.measureText(cut()).width) > width; ) length = Math.min(length - 1, Math.ceil((length * width) / full));
  if (length > 2 || length === text.length) pen.fillText(cut(), x, y);
}
