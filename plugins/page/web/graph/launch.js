// One launch: where its time went, and its lanes over time.

import { time } from "../shared/format.js";
import { bold, budget, element, legend } from "../shared/parts.js";

export function launchAnswer(launch) {
  const { role, span, criticalPath, offPath, idle, work, latency } = launch;
  const subject = {
    typical: "A typical launch takes ",
    fastest: "The fastest launch took ",
    slow: `Launch ${launch.launch} took `,
  }[role];
  const shares = [
    { tone: "path", amount: criticalPath, words: "on the critical path" },
    { tone: "compute", amount: offPath, words: "in nodes that did not overlap it" },
    { tone: "dispatch_gap", amount: idle, words: "idle between nodes" },
  ].filter(({ amount }) => amount > 0);
  const ratio = (whole) => `${(work / Math.max(whole, 1)).toFixed(2)}×`;
  const figure = (name, ...value) => element("div", {}, element("dt", {}, name), element("dd", {}, ...value));
  return [
    element(
      "div",
      {},
      element(
        "h1",
        { id: "headline" },
        subject,
        bold(time(span)),
        ". Its edges allow ",
        bold(time(criticalPath), "critical"),
        ".",
      ),
      budget(shares, span || 1),
      legend(shares.map(({ tone, amount, words }) => [tone, bold(time(amount)), ` ${words}`])),
    ),
    element(
      "dl.figures",
      {},
      figure("Call to first node", time(latency)),
      figure("Parallelism", ratio(span), element("small", {}, ` of ${ratio(criticalPath)} possible`)),
    ),
  ];
}

/** First the critical path laid end to end, and then the queues. Runs that overlap in one get lanes of their own. */
export function launchLanes({ runs, critical, queues }) {
  const barOf = (run) => ({
    ...run,
    text: run.node.label || run.node.name,
    tone: critical.has(run.node) ? "path" : "compute",
  });
  const ideal = [];
  for (const run of [...critical.keys()].map((node) => runs.get(node)).filter(Boolean)) {
    const start = ideal.at(-1)?.end ?? 0;
    ideal.push({ ...barOf(run), start, ready: start, end: start + run.end - run.start, isIdeal: true });
  }
  const ofQueues = queues.map(() => []);
  for (const run of [...runs.values()].sort((a, b) => a.start - b.start)) {
    const lanes = ofQueues[run.queue];
    const free = lanes.find(({ bars }) => bars.at(-1).end - run.start <= (run.end - run.start) / 10);
    if (free) free.bars.push(barOf(run));
    else lanes.push({ name: lanes.length > 0 ? "" : queues[run.queue], bars: [barOf(run)] });
  }
  return [{ name: "edges allow", shaded: true, bars: ideal }, ...ofQueues.flat()];
}
