// Memory in use over time, what was never freed, and the copies.

import { largest, parts, rowsOf } from "../shared/data.js";
import { bytes, capitalised, counted, number, rate, time } from "../shared/format.js";
import { card, element, fill, listItem, note, showTip } from "../shared/parts.js";
import { keepDrawn, startDrawing } from "../shared/surface.js";
import { Table } from "../shared/table.js";

const COPY_COLUMNS = [
  { key: "what", heading: "Transfer", text: true, width: 250, cell: ({ what }) => capitalised(what) },
  { key: "place", heading: "From", text: true, cell: ({ place }) => place },
  { key: "calls", heading: "Calls", width: 96, cell: ({ calls }) => number(calls) },
  { key: "size", heading: "Size", width: 96, cell: ({ size }) => (size ? bytes(size) : "–") },
  { key: "total", heading: "Time", width: 96, cell: ({ total }) => time(total) },
  { key: "speed", heading: "Rate", width: 104, cell: ({ speed }) => (speed ? rate(speed, "B") : "–") },
];

export function memoryView(view) {
  const [{ isTraced, devices, held, copies, copyTime }] = parts("memory");
  const table = new Table({ id: "copies", label: "Copies and fills", columns: COPY_COLUMNS, sortKey: "total" });
  const moved = `Copies and fills took ${time(copyTime)}.`;
  const peak = `Device memory in use peaked at ${bytes(largest(devices, (device) => device.peak))}.`;
  const headline = [devices.length > 0 && peak, copies.length > 0 && moved].filter(Boolean).join(" ");
  const unfreed = held.map(({ place, size, count }) =>
    listItem({ name: place, amount: bytes(size), why: counted(count, "allocation") }),
  );
  const charts = element(
    "div.stack",
    {},
    devices.map((device) => card([device.name, note(`Peak: ${bytes(device.peak)}`)], memoryChart(device))),
  );
  const leaks = card(
    ["Never freed"],
    element("div.padded", { id: "unfreed" }, unfreed.length > 0 ? unfreed : note("All that was allocated was freed.")),
  );
  fill(
    view,
    element("h1", {}, headline || "No copy or fill was recorded."),
    devices.length > 0 && element("div.columns", { style: "align-items:start" }, charts, leaks),
    copies.length > 0 && card(["Copies and fills"], table.box),
    devices.length === 0 &&
      (isTraced
        ? note("No device memory was allocated.")
        : note("This capture does not say how much memory was in use. On AMD GPUs, --memory-trace records that.")),
  );
  table.load(copies.map((copy, id) => ({ ...copy, id, speed: copy.total && (copy.size / copy.total) * 1e9 })));
  return () => {};
}

/** Each point is a time, the most in use from then until the next point, and what was in use at the end of that. */
function memoryChart({ name, peak, length, points: flat }) {
  const [points, left] = [rowsOf(flat, 3), 76];
  const canvas = element("canvas", {
    style: "height:190px",
    role: "img",
    ariaLabel: `Memory in use on ${name}, which peaks at ${bytes(peak)}`,
  });
  const perPixel = () => (length || 1) / (canvas.clientWidth - left - 14);
  keepDrawn(canvas, () => {
    if (canvas.clientWidth === 0) return;
    const [pen, colour] = startDrawing(canvas);
    const [xOf, yOf] = [(moment) => left + moment / perPixel(), (size) => 164 - (148 * size) / (peak || 1)];
    for (const size of [0, peak / 2, peak]) {
      Object.assign(pen, { fillStyle: colour("faint"), textAlign: "right" }).fillText(bytes(size), left - 8, yOf(size));
      Object.assign(pen, { fillStyle: colour("line") }).fillRect(left, yOf(size), xOf(length) - left, 1);
    }
    ["left", "center", "right"].forEach((textAlign, half) => {
      Object.assign(pen, { fillStyle: colour("faint"), textAlign }).fillText(
        time((length * half) / 2),
        xOf((length * half) / 2),
        178,
      );
    });
    pen.fillStyle = colour("compute");
    points.forEach(([moment, most, last], index) => {
      const [x, next] = [Math.floor(xOf(moment)), Math.ceil(xOf(points[index + 1]?.[0] ?? length))];
      pen.fillRect(x, yOf(most), 1, yOf(0) - yOf(most));
      pen.fillRect(x, yOf(last), next - x, yOf(0) - yOf(last));
    });
  });
  canvas.onpointerleave = (event) => showTip(event);
  canvas.onpointermove = (event) => {
    const moment = Math.max(event.offsetX - left, 0) * perPixel();
    showTip(event, [
      bytes(points.findLast(([start]) => start <= moment)?.[2] ?? 0),
      `at ${time(Math.min(moment, length))}`,
    ]);
  };
  return canvas;
}
