// The table of ops. Only the rows in sight exist, so its length costs nothing.

const ROW_HEIGHT = 26;
const SPARE_ROWS = 8;
const unlessZero = (text) => (value) => (value ? text(value) : "");
const onDevice = (value) => (op) => (op.call.kind === "device" ? value(op) : 0);

const COLUMNS = [
  { name: "#", value: (op) => op.index, style: "number.hint" },
  { name: "Op", value: (op) => op.call.op, style: "name" },
  { name: "Location", value: (op) => op.place, style: "place" },
  { name: "Result", value: (op) => op.call.results[0]?.type ?? "" },
  { name: "Strategy", value: (op) => op.call.strategy },
  { name: "Why", value: (op) => op.decision.verdict },
  {
    name: "Cores",
    value: onDevice((op) => op.call.cores),
    text: unlessZero(count),
    isAmount: true,
  },
  { name: "L1 in use", value: onDevice((op) => op.l1), text: unlessZero(sizeText), isAmount: true },
  { name: "DRAM moved", value: (op) => op.call.moved, text: unlessZero(sizeText), isAmount: true },
  { name: "Est. time", value: (op) => op.call.seconds, text: unlessZero(timeText), isAmount: true },
  { name: "Bound", value: (op) => (op.call.seconds ? op.call.bound : ""), isColoured: true },
];

class OpTable {
  constructor(choose) {
    this.choose = choose;
    this.table = byId("table");
    this.order = { column: COLUMNS[0], sign: 1 };
    this.collator = new Intl.Collator("en", { numeric: true });
    this.headings = COLUMNS.map((column) => this.heading(column));
    byId("headings").replaceChildren(...this.headings);
    byId("search").addEventListener("input", () => this.arrange());
    this.table.addEventListener("scroll", () => this.draw());
    this.table.addEventListener("keydown", (event) => this.move(event));
    addEventListener("resize", () => this.draw());
  }

  show(ops) {
    this.all = ops;
    this.arrange();
  }

  mark(op) {
    this.marked = op;
    const [{ table }, top] = [this, this.ops.indexOf(op) * ROW_HEIGHT];
    const lowest = top + 2 * ROW_HEIGHT - table.clientHeight;
    const isFar = Math.max(table.scrollTop - top, lowest - table.scrollTop) > ROW_HEIGHT;
    const nearest = Math.min(top, Math.max(table.scrollTop, lowest));
    const centred = ROW_HEIGHT * Math.round((top + lowest) / 2 / ROW_HEIGHT);
    if (top >= 0) table.scrollTop = isFar ? centred : nearest;
    this.draw();
  }

  heading(column) {
    const button = element(column.isAmount || column === COLUMNS[0] ? "button.number" : "button");
    button.append(column.name);
    button.role = "columnheader";
    button.addEventListener("click", () => {
      const first = column.isAmount ? -1 : 1;
      this.order = { column, sign: this.order.column === column ? -this.order.sign : first };
      this.arrange();
    });
    return button;
  }

  /** Keeps the ops that have every word of the search, and sorts them. */
  arrange() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const { column, sign } = this.order;
    const compare = (a, b) => (typeof a === "number" ? a - b : this.collator.compare(a, b));
    this.ops = this.all.filter((op) => words.every((word) => this.textOf(op).includes(word)));
    this.ops.sort((a, b) => sign * compare(column.value(a), column.value(b)));
    this.headings.forEach((heading, number) => {
      heading.ariaSort = COLUMNS[number] !== column ? null : sign > 0 ? "ascending" : "descending";
    });
    const seconds = timeText(sum(this.ops, (op) => op.call.seconds));
    const share = words.length ? ` of ${count(this.all.length)}` : "";
    byId("matches").textContent = `${count(this.ops.length)}${share} ops, ${seconds} estimated`;
    byId("rows").style.height = `${this.ops.length * ROW_HEIGHT}px`;
    this.table.scrollTop = 0;
    this.draw();
  }

  textOf(op) {
    op.words ??= COLUMNS.filter((column) => !column.isAmount)
      .map((column) => column.value(op))
      .join(" ")
      .toLowerCase();
    return op.words;
  }

  move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = step && this.ops[this.ops.indexOf(this.marked) + step];
    if (!next) return;
    event.preventDefault();
    this.choose(next);
  }

  draw() {
    const { scrollTop, clientHeight } = this.table;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const shown = this.ops.slice(first, (scrollTop + clientHeight) / ROW_HEIGHT + SPARE_ROWS);
    byId("rows").replaceChildren(...shown.map((op, number) => this.row(op, first + number)));
  }

  row(op, place) {
    const cells = COLUMNS.map(({ value, text = String, style = "", isAmount, isColoured }) => {
      const shown = text(value(op));
      const classes = isAmount ? "number" : isColoured && shown ? `dot.${shown}` : style;
      const cell = element(`div.${classes}`, element("bdi", shown));
      return Object.assign(cell, { role: "gridcell", title: shown });
    });
    const row = element(`div.row.on-${op.call.kind}`, cells);
    Object.assign(row, { role: "row", ariaSelected: String(op === this.marked) });
    row.style.top = `${place * ROW_HEIGHT}px`;
    row.addEventListener("click", () => this.choose(op));
    return row;
  }
}
