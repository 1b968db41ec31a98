// The sortable table of nodes. Only the rows in view exist, so its cost does not grow with the graph.

const ROW_HEIGHT = 28;
const ROWS_IN_VIEW = 28;

/** @param {string} key @param {string} heading @param {string} hint @param {number} [width] */
const timeColumn = (key, heading, hint, width = 92) => ({ key, heading, hint, width, cell: (node) => [node.ran ? time(node[key]) : "–"] });

const COLUMNS = [
  { key: "id", heading: "Node", width: 68, cell: (node) => [String(node.id)] },
  { key: "name", heading: "Name", text: true, cell: (node) => [node.name, node.unsure > 0 && " (unsure)"] },
  { key: "label", heading: "Label", text: true, cell: (node) => [node.label] },
  { key: "size", heading: "Size", hint: "Work-items, or bytes", width: 104, cell: (node) => [node.size ? node.size.toLocaleString("en") : "–"] },
  { key: "ran", heading: "Launches", hint: "Launches in which it was timed", width: 92, cell: (node) => [node.ran.toLocaleString("en")] },
  timeColumn("median", "Median", "Its duration"),
  timeColumn("p99", "p99", "Its duration in a slow launch"),
  timeColumn("slack", "Slack", "How much longer it could take before it is critical"),
  { key: "share", heading: "Critical", hint: "Launches in which it is on a critical path", width: 112, cell: (node) => [percent(node.share), meter(node.share, "critical")] },
  timeColumn("saving", "Can save", "How much shorter the critical path would be if it took no time"),
  timeColumn("dependencyWait", "Dependency wait", "From the launch's start until its last dependency ended", 140),
  timeColumn("readyWait", "Ready wait", "From then until it started", 104),
];

const table = {
  sortKey: "saving",
  descending: true,
  rows: [],

  start() {
    const headings = COLUMNS.map(({ key, heading, hint = "", width, text }) => {
      const onclick = () => {
        this.descending = this.sortKey === key ? !this.descending : !text && key !== "id";
        this.sortKey = key;
        this.load();
      };
      const properties = { className: text ? "text" : "", title: hint, style: width ? `width:${width}px` : "" };
      return element("th", properties, element("button", { id: `sort-${key}`, onclick }, heading));
    });
    document.querySelector("thead tr").append(...headings);
    byId("search").oninput = byId("only-critical").onchange = () => this.load();
    byId("table").onscroll = () => this.draw();
  },

  load() {
    const { nodes } = state.graph;
    const wanted = byId("search").value.trim().toLowerCase();
    const matches = (node) => [node.name, node.fullName, node.label].some((text) => text.toLowerCase().includes(wanted));
    const onlyCritical = byId("only-critical").checked;
    const [key, sign] = [this.sortKey, this.descending ? -1 : 1];
    this.rows = nodes.filter((node) => (!onlyCritical || node.critical > 0) && matches(node));
    this.rows.sort((a, b) => sign * (typeof a[key] === "string" ? a[key].localeCompare(b[key]) : a[key] - b[key]));
    for (const column of COLUMNS) {
      byId(`sort-${column.key}`).parentNode.ariaSort = column.key !== key ? null : this.descending ? "descending" : "ascending";
    }
    byId("shown").textContent = `${this.rows.length.toLocaleString("en")} of ${counted(nodes.length, "node")}`;
    byId("table").scrollTop = 0;
    this.draw();
  },

  reveal(node) {
    const [box, top] = [byId("table"), this.rows.indexOf(node) * ROW_HEIGHT];
    if (top >= 0 && (top < box.scrollTop || top > box.scrollTop + box.clientHeight - 2 * ROW_HEIGHT)) box.scrollTop = top - box.clientHeight / 2;
  },

  draw() {
    const first = Math.max(Math.floor(byId("table").scrollTop / ROW_HEIGHT) - 4, 0);
    const shown = this.rows.slice(first, first + ROWS_IN_VIEW);
    const spacer = (rows) => element("tr", { style: `height:${rows * ROW_HEIGHT}px` });
    const rows = shown.map((node) => {
      const cells = COLUMNS.map(({ text, cell }) => element("td", { className: text ? "text" : "" }, ...cell(node)));
      const onclick = () => select(node, this);
      const row = element("tr", { onclick, title: node.fullName.slice(0, 500), ariaSelected: node === state.selected }, ...cells);
      row.dataset.node = node.id;
      return row;
    });
    document.querySelector("tbody").replaceChildren(spacer(first), ...rows, spacer(this.rows.length - first - shown.length));
  },
};
