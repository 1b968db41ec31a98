// The first view: why the run took this long, what to change, and what that would gain.

import { address, go } from "../shared/address.js";
import { parts } from "../shared/data.js";
import { percent, time } from "../shared/format.js";
import { bold, budget, card, element, fill, listItem, note, warning } from "../shared/parts.js";
import { causeRows } from "./causes.js";
import { stepCard } from "./step.js";

const RULE_TITLES = {
  host_bound: "Don't keep the GPU waiting",
  launch_bound: "Launch less often",
  frequent_sync: "Wait less often",
  pageable_copy: "Pin the memory of copies",
  allocation_in_loop: "Allocate once",
  late_rank: "Get a late rank there on time",
  slow_kernel: "Speed up a kernel",
};

/** With no more than these at first, the step still starts on the first screen. */
const FINDINGS_SHOWN = 2;

export function verdictView(view) {
  const [verdict] = parts("verdict");
  const { headline, lead, span, causes, gpus, findings, notes } = verdict;
  if (gpus === 0) {
    fill(view, element("h1", {}, headline), notes.map(warning));
    return () => {};
  }
  const [list, steps] = [element("div", { id: "causes", style: "padding:4px 0" }), parts("step")];
  const step = steps.length > 0 && stepCard(steps);
  const advice = findings.length > 0 ? findingsCard(verdict) : healthyCard(verdict);
  const answer = [element("h1", { id: "verdict-headline" }, headline), element("p.lead", {}, lead)];
  const spent = card(["Where the time went", gpus > 1 && note(`Mean of ${gpus} GPUs`)], list);
  fill(
    view,
    element("div", {}, answer, budget(causes, span, "large")),
    element("div.columns.even", {}, advice, spent),
    step,
    notes.map(warning),
  );
  return () => {
    fill(list, causeRows(causes, span, "cause"));
    advice.show?.();
    step.show?.();
  };
}

function findingsCard({ findings, wall }) {
  const [list, more] = [element("ol", { id: "findings" }), element("button.link", { id: "all-findings" })];
  more.onclick = () => go({ findings: address.has("findings") ? null : "all" });
  const aside = findings.length > 1 && note("Each saving is for that change alone");
  const made = card(["What to change", aside, findings.length > FINDINGS_SHOWN && element("small", {}, more)], list);
  made.show = () => {
    const shown = address.has("findings") ? findings : findings.slice(0, FINDINGS_SHOWN);
    fill(
      list,
      shown.map((finding) => findingItem(finding, wall)),
    );
    fill(more, address.has("findings") ? "Show fewer" : `Show all ${findings.length}`);
  };
  return made;
}

function findingItem({ rule, saving, place, file, rank, text, remedy }, wall) {
  const gain = [element("span.amount.good", {}, `−${percent(saving / wall)}`), element("small", {}, time(saving))];
  const where = [place, rank !== null && `on rank ${rank}`].filter(Boolean).join(" ");
  const title = [bold(RULE_TITLES[rule] ?? rule), where && element("code", { title: file ?? "" }, where)];
  const lines = [element("p", {}, title), element("p.evidence", {}, text), element("p", {}, remedy)];
  return element("li.finding", {}, element("div", {}, gain), element("div", {}, lines));
}

function healthyCard({ advice, kernels }) {
  const entry = ({ name, amount, share }) => listItem({ name, amount: `${time(amount)} · ${percent(share)}` });
  const top =
    kernels.length > 0 &&
    element("div", {}, element("h3", {}, "The kernels that the run waits for longest"), kernels.map(entry));
  return card(["What to change"], element("div.padded.stack", { id: "findings" }, element("p", {}, advice), top));
}
