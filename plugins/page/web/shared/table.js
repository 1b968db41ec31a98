// A sortable table that works by keyboard. Only the rows in view exist, so its cost does not grow with their number.

import { clamp } from "./data.js";
import { element, fill } from "./parts.js";

const ROW_HEIGHT = 28;

/**
 * A column has a `key` of its rows to sort by, a `heading` and a `cell(row)`, and may have a `hint` and a `width`, or
 * be `text`. A row has an `id`. `onchoose(row, options)` hears of the user's choice; it comes back through `select`.
 */
export class Table {
  constructor({ id, label, columns, sortKey, descending = true, onchoose }) {
    Object.assign(this, { id, columns, sortKey, descending, onchoose, rows: [], selected: null });
    this.headings = columns.map(({ key, heading, hint = "", width, text }) => {
      const onclick = () => this.sortBy(key, this.sortKey === key ? !this.descending : !text && key !== "id");
      const properties = { title: hint, style: width ? `width:${width}px` : "" };
      return element(
        text ? "th.text" : "th",
        properties,
        element("button", { id: `${id}-by-${key}`, onclick }, heading),
      );
    });
    this.body = element("tbody");
    const table = element(
      "table",
      { role: "presentation" },
      element("thead", {}, element("tr", { role: "row" }, this.headings)),
      this.body,
    );
    this.box = element(
      "div.rows",
      { id, tabIndex: 0, role: "grid", ariaLabel: label, onscroll: () => this.draw() },
      table,
    );
    this.box.onkeydown = (event) => this.followKey(event);
  }

  load(rows) {
    this.rows = [...rows];
    this.sortBy(this.sortKey, this.descending);
  }

  sortBy(key, descending) {
    Object.assign(this, { sortKey: key, descending });
    const order = (a, b) => (typeof a === "string" ? a.localeCompare(b) : (a ?? -1) - (b ?? -1));
    this.rows.sort((a, b) => (descending ? -1 : 1) * order(a[key], b[key]) || a.id - b.id);
    this.columns.forEach((column, index) => {
      this.headings[index].ariaSort = column.key === key ? (descending ? "descending" : "ascending") : null;
    });
    Object.assign(this.box, { scrollTop: 0, ariaRowCount: this.rows.length + 1 });
    this.draw();
  }

  select(row) {
    if (row === this.selected) return;
    this.selected = row;
    const [{ box }, top] = [this, this.rows.indexOf(row) * ROW_HEIGHT];
    if (top >= 0) box.scrollTop = clamp(box.scrollTop, top + 2 * ROW_HEIGHT - box.clientHeight, top);
    this.draw();
  }

  followKey(event) {
    if (!this.onchoose || event.ctrlKey || event.metaKey || event.altKey) return;
    const [page, all] = [Math.floor(this.box.clientHeight / ROW_HEIGHT) - 1, this.rows.length];
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: all, Home: -all }[event.key];
    if (event.key === "Escape") this.onchoose(null, { replace: false });
    if (!step || all === 0) return;
    event.preventDefault();
    this.onchoose(this.rows[clamp(this.rows.indexOf(this.selected) + step, 0, all - 1)], { replace: true });
  }

  draw() {
    const first = Math.max(Math.floor(this.box.scrollTop / ROW_HEIGHT) - 4, 0);
    const shown = this.rows.slice(first, first + Math.ceil(Math.max(innerHeight, screen.height) / ROW_HEIGHT) + 4);
    const spacer = (rows) => rows > 0 && element("tr", { style: `height:${rows * ROW_HEIGHT}px` });
    const rows = shown.map((row, index) => {
      const cells = this.columns.map(({ text, cell }) => {
        const made = element(text ? "td.text" : "td", { role: "gridcell" }, cell(row));
        return Object.assign(made, { title: text ? made.textContent.slice(0, 500) : "" });
      });
      const choice = this.onchoose && {
        ariaSelected: row === this.selected,
        onclick: () => this.onchoose(row, { replace: false }),
      };
      return element(
        "tr",
        { id: `${this.id}-${row.id}`, role: "row", ariaRowIndex: first + index + 2, ...choice },
        cells,
      );
    });
    fill(this.body, spacer(first), rows, spacer(this.rows.length - first - shown.length));
    this.box.setAttribute("aria-activedescendant", this.selected ? `${this.id}-${this.selected.id}` : "");
  }
}
