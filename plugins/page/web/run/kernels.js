// Every kernel's times, and what limits the chosen one.

import { address, go } from "../shared/address.js";
import { itemAt, parts } from "../shared/data.js";
import { bytes, counted, number, percent, rate, sentence, time } from "../shared/format.js";
import { card, element, facts, fill, lacking, meter, note, searchBox } from "../shared/parts.js";
import { Table } from "../shared/table.js";

const KERNEL_COLUMNS = [
  { key: "short", heading: "Kernel", text: true, cell: (kernel) => kernel.short },
  {
    key: "share",
    heading: "Share",
    hint: "Of all kernels' time",
    width: 120,
    cell: ({ share }) => [percent(share), meter(share, "compute")],
  },
  { key: "total", heading: "Total", width: 80, cell: ({ total }) => time(total) },
  { key: "calls", heading: "Calls", width: 92, cell: ({ calls }) => number(calls) },
  { key: "median", heading: "Median", width: 88, cell: ({ median }) => time(median) },
];

const LIMIT_COLUMNS = [
  {
    key: "occupancy",
    heading: "Occupancy",
    hint: "The share of the GPU's threads that it can use",
    width: 110,
    cell: ({ occupancy }) => (occupancy === undefined ? "–" : percent(occupancy)),
  },
  { key: "limit", heading: "Limited by", text: true, width: 128, cell: ({ limit }) => limit },
];

export function kernelsView(view) {
  const [{ kernels, count, total }] = parts("kernels");
  if (count === 0) {
    fill(view, lacking("No kernel was recorded."));
    return () => {};
  }
  kernels.forEach((kernel, id) => {
    const [first] = kernel.limits;
    Object.assign(kernel, {
      id,
      share: kernel.total / (total || 1),
      occupancy: first && first.occupancy.percent / 100,
      limit: first?.summary.split(", ")[0] ?? "",
    });
  });
  const table = new Table({
    id: "kernels",
    label: "Kernels",
    columns: kernels.some(({ limits }) => limits.length > 0)
      ? [...KERNEL_COLUMNS.slice(0, -1), ...LIMIT_COLUMNS]
      : KERNEL_COLUMNS,
    sortKey: "total",
    onchoose: (row, options) => go({ kernel: row?.id }, options),
  });
  const search = searchBox("name", "Filter by name");
  const shown = element("span.note", { ariaLive: "polite" });
  const details = element("aside.card.padded.stack", { id: "kernel" });
  fill(
    view,
    element("h1", {}, kernelsHeadline(kernels, count, total)),
    element("div.columns", { style: "align-items:start" }, card(["Kernels", search, shown], table.box), details),
    kernels.length < count &&
      note(`This page holds the ${number(kernels.length)} that took longest. rocprof-rs report lists them all.`),
  );
  let filter = null;
  return () => {
    if (filter !== search.wanted()) {
      filter = search.wanted();
      table.load(kernels.filter(({ name }) => name.toLowerCase().includes(filter)));
      fill(shown, `${number(table.rows.length)} of ${number(count)}`);
    }
    const kernel = itemAt(kernels, address.get("kernel")) ?? table.rows[0];
    table.select(kernel);
    fill(details, kernel ? kernelDetails(kernel) : note("No kernel has that in its name."));
  };
}

function kernelsHeadline(kernels, count, total) {
  let [leading, share] = [0, 0];
  while (leading < kernels.length && share < 0.8) share += kernels[leading++].share;
  const all = `${counted(count, "kernel")} ran for ${time(total)}.`;
  return leading < count
    ? `${all} The top ${leading === 1 ? "one" : number(leading)} took ${percent(share)} of that.`
    : all;
}

function kernelDetails({ short, name, calls, mean, median, p99, min, max, limits, counters }) {
  const times = facts([
    ["Calls", number(calls)],
    ["Mean and median", `${time(mean)}, ${time(median)}`],
    ["Shortest, p99, longest", [min, p99, max].map(time).join(", ")],
  ]);
  const readings = Object.entries(counters).map(([counter, value]) => [counter, number(value)]);
  return [
    element("div", {}, element("h2", {}, short), name !== short && element("code.full-name", {}, name)),
    times,
    ...limits.map((limit) => limitDetails(limit, calls)),
    readings.length > 0 && element("div", {}, element("h3", {}, "Counters, mean of its launches"), facts(readings)),
    limits.length > 0 &&
      !limits[0].roofline &&
      note("On AMD GPUs, --pmc roofline says whether memory or arithmetic bounds it."),
  ];
}

function limitDetails({ calls, workgroup_size, occupancy, roofline, evidence, remedy, speed_up }, allCalls) {
  const gauge = (share, text = "") => [`${text}${percent(share / 100)}`, meter(share / 100, "compute")];
  const hasRates = Boolean(roofline?.bound);
  const rows = [
    ["Threads, registers each", `${number(workgroup_size)}, ${occupancy.registers}`],
    ["Occupancy", ...gauge(occupancy.percent)],
    hasRates && ["Bandwidth", ...gauge(roofline.memory_percent, `${rate(roofline.bytes_per_second, "B")}, `)],
    hasRates && ["Arithmetic", ...gauge(roofline.compute_percent, `${rate(roofline.operations_per_second, "FLOP")}, `)],
    roofline && ["Moves", bytes(roofline.bytes)],
    roofline?.bytes > 0 && ["Operations per byte", number(roofline.operations / roofline.bytes)],
  ];
  const gain =
    speed_up >= 1.1 &&
    element("p.good", {}, `${remedy}: it could be up to ${number(Number(speed_up.toPrecision(2)))} times as fast.`);
  const heading = calls < allCalls ? `Its limit in ${counted(calls, "launch", "launches")}` : "Its limit";
  return element(
    "div",
    {},
    element("h3", {}, heading),
    facts(rows),
    element("p", { style: "margin-top:4px" }, sentence(evidence)),
    gain,
  );
}
