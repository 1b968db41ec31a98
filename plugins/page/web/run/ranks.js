// The time of each process's GPU, side by side.

import { address, go } from "../shared/address.js";
import { itemAt, largest, parts, sum } from "../shared/data.js";
import { number, percent, time } from "../shared/format.js";
import { budget, card, element, fill, legend, note } from "../shared/parts.js";
import { Table } from "../shared/table.js";
import { causeRows } from "./causes.js";

export function ranksView(view) {
  const [{ gpus, count, late }] = parts("ranks");
  const longest = largest(gpus, ({ span }) => span);
  gpus.forEach((gpu, id) => {
    const inCollectives = sum(gpu.causes, ({ tone, amount }) => (tone === "collective" ? amount : 0));
    Object.assign(gpu, { id, inCollectives, idle: 1 - gpu.busy / (gpu.span || 1) });
  });
  const bar = ({ causes, span }) =>
    element("div", { style: `width:${(100 * span) / (longest || 1)}%` }, budget(causes, span));
  const columns = [
    {
      key: "id",
      heading: "GPU",
      text: true,
      width: 170,
      cell: ({ name, rank }) => [name, late.includes(rank) && element("b.critical", {}, " late")],
    },
    { key: "busy", heading: "Where its time went", text: true, cell: bar },
    { key: "span", heading: "Span", width: 80, cell: ({ span }) => time(span) },
    { key: "idle", heading: "Idle", width: 64, cell: ({ idle }) => percent(idle) },
    {
      key: "inCollectives",
      heading: "Collectives",
      hint: "Its time in collectives, which includes waiting for other ranks",
      width: 104,
      cell: ({ inCollectives }) => time(inCollectives),
    },
  ];
  const table = new Table({
    id: "ranks",
    label: "Ranks and GPUs",
    columns,
    sortKey: "id",
    descending: false,
    onchoose: (row, options) => go({ gpu: row?.id }, options),
  });
  const tones = new Map(
    gpus
      .flatMap(({ causes, span }) => causes.filter(({ amount }) => amount >= span / 100))
      .map(({ tone, words }) => [tone, words]),
  );
  const [busiest, idlest] = [largest(gpus, ({ idle }) => 1 - idle), 1 - largest(gpus, ({ idle }) => idle)].map(percent);
  const spread = busiest === idlest ? busiest : `${idlest} to ${busiest}`;
  const headline =
    late.length > 0
      ? `Rank ${late[0]} keeps the others waiting.`
      : `The ${number(count)} GPUs were busy for ${spread} of their time.`;
  const hasCollectives = gpus.some(({ inCollectives }) => inCollectives > 0);
  const lead =
    hasCollectives &&
    element("p.lead", {}, "A rank that spends long in collectives is waiting. The one that arrives last spends least.");
  const details = element("aside", { id: "rank" });
  fill(
    view,
    element("div", {}, element("h1", {}, headline), lead),
    element(
      "div.columns",
      { style: "align-items:start" },
      card(["Ranks and GPUs"], table.box, element("p.status", {}, legend([...tones]))),
      details,
    ),
    gpus.length < count &&
      note(`This page holds ${number(gpus.length)} of them. rocprof-rs explain --json has them all.`),
  );
  table.load(gpus);
  return () => {
    const gpu = itemAt(gpus, address.get("gpu")) ?? gpus.find(({ rank }) => rank === late[0]) ?? gpus[0];
    table.select(gpu);
    fill(details, card([gpu.name, note(gpu.product)], causeRows(gpu.causes, gpu.span, "rank")));
  };
}
