// Shows the view that the address names. Each is built when it is first shown.

import { graphsView } from "./graph/view.js";
import { flameView } from "./run/flame.js";
import { kernelsView } from "./run/kernels.js";
import { memoryView } from "./run/memory.js";
import { ranksView } from "./run/ranks.js";
import { verdictView } from "./run/verdict.js";
import { address, followAddress, go } from "./shared/address.js";
import { hasPart, parts } from "./shared/data.js";
import { byId, element, fill, note } from "./shared/parts.js";

/** `build` fills a view's element, and returns the function that makes it agree with the address. */
const VIEWS = [
  { id: "verdict", title: "Verdict", needs: "verdict", build: verdictView, followsRange: true },
  { id: "kernels", title: "Kernels", needs: "kernels", build: kernelsView },
  { id: "flame", title: "Flame graph", needs: "verdict", build: flameView },
  { id: "ranks", title: "Ranks", needs: "ranks", build: ranksView, followsRange: true },
  { id: "memory", title: "Memory", needs: "memory", build: memoryView },
  { id: "graphs", title: "Graphs", needs: "graphs", build: graphsView },
].filter(({ needs }) => hasPart(needs));

function showAbout() {
  const [{ command, gpus, simulated, host, started, version }] = parts("about");
  const withoutFolders = command.replace(/(^| )\/\S*\//g, "$1");
  document.title = `${withoutFolders.slice(0, 80)} · rocprof-rs`;
  fill(byId("command"), withoutFolders).title = command;
  fill(
    byId("device"),
    simulated ? `Simulated ${simulated}: times are not a real GPU's` : gpus.join(", "),
  ).classList.toggle("simulated", Boolean(simulated));
  const date = started > 0 ? ` at ${new Date(started).toISOString().slice(0, 16).replace("T", " ")} UTC` : "";
  fill(byId("about"), element("code", {}, command), ` ran on ${host}${date}. Written by rocprof-rs ${version}.`);
}

function buildView({ box, build, followsRange }) {
  const [show, range] = [build(box), parts("verdict")[0]?.range];
  if (range && !followsRange) box.prepend(note(`This view covers the whole run, and not only '${range}'.`));
  return show;
}

for (const view of VIEWS) {
  view.tab = element("a", { id: `tab-${view.id}`, href: `#view=${view.id}` }, view.title);
  view.tab.onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go({ view: view.id });
  };
  view.box = byId("views").appendChild(element("section.stack", { hidden: true, ariaLabel: view.title }));
}
fill(byId("tabs"), VIEWS.length > 1 && VIEWS.map(({ tab }) => tab));
showAbout();
followAddress(() => {
  const current = VIEWS.find(({ id }) => id === address.get("view")) ?? VIEWS[0];
  for (const { tab, box } of VIEWS) {
    box.hidden = box !== current.box;
    tab.ariaCurrent = box.hidden ? null : "page";
  }
  byId("tip").hidden = true;
  current.show ??= buildView(current);
  current.show();
});
