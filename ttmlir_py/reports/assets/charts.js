// L1 by address, DRAM in use and estimated time, over the ops in order.

const GUTTER = 74;
const LANES = {
  l1: { top: 8, height: 150 },
  dram: { top: 176, height: 40 },
  time: { top: 234, height: 44 },
};
const PLOT_HEIGHT = 298;
const LEAST_DRAG = 5;

/** The place among `ops`, which are in order, of the first whose index is at least `index`. */
function placeOf(ops, index) {
  let [low, high] = [0, ops.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ops[middle].index < index) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Timeline {
  constructor(system, choose) {
    this.system = system;
    this.plot = byId("plot");
    this.canvas = this.plot.querySelector("canvas");
    this.canvas.style.height = `${PLOT_HEIGHT}px`;
    this.listen(choose);
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  show(ops, tensors) {
    Object.assign(this, { all: ops, tensors });
    this.zoom(ops);
  }

  zoom(ops) {
    this.ops = ops;
    this.draw();
  }

  mark(op) {
    this.marked = op;
    const place = op ? placeOf(this.ops, op.index) : -1;
    const cursor = byId("cursor");
    cursor.hidden = !op || this.ops[place] !== op;
    Object.assign(cursor.style, { left: `${this.x(place)}px`, width: `${this.step}px` });
  }

  get step() {
    return (this.width - GUTTER) / Math.max(this.ops.length, 1);
  }

  x(place) {
    return GUTTER + place * this.step;
  }

  listen(choose) {
    const span = byId("span");
    const offset = (event) => event.clientX - this.plot.getBoundingClientRect().left;
    const place = (x) =>
      Math.max(0, Math.min(this.ops.length - 1, Math.floor((x - GUTTER) / this.step)));
    const extent = (event) => [start, offset(event)].sort((a, b) => a - b);
    let start = null;
    this.plot.addEventListener("pointerdown", (event) => (start = offset(event)));
    this.plot.addEventListener("dblclick", () => this.zoom(this.all));
    addEventListener("pointermove", (event) => {
      if (start === null) return;
      const [left, right] = extent(event);
      span.hidden = right - left < LEAST_DRAG;
      Object.assign(span.style, { left: `${left}px`, width: `${right - left}px` });
    });
    addEventListener("pointerup", (event) => {
      if (start === null) return;
      const [left, right] = extent(event);
      [start, span.hidden] = [null, true];
      if (right - left < LEAST_DRAG) choose(this.ops[place(left)]);
      else this.zoom(this.ops.slice(place(left), place(right) + 1));
    });
  }

  draw() {
    this.width = this.plot.clientWidth;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = PLOT_HEIGHT * devicePixelRatio;
    this.pen = this.canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.style = getComputedStyle(this.plot);
    this.pen.textBaseline = "middle";
    this.drawL1();
    this.drawDram();
    this.drawTime();
    this.drawIndices();
    this.mark(this.marked);
  }

  use(colour) {
    this.pen.fillStyle = this.style.getPropertyValue(`--${colour}`);
  }

  /** Draws a lane's frame. Gives a function that fills a range of it, over some ops. */
  lane({ top, height }, name, most, text, limit = false) {
    const { pen } = this;
    this.use("line");
    pen.fillRect(GUTTER, top + height, this.width, 1);
    this.use(limit ? "bad" : "line");
    for (let x = GUTTER; x < this.width; x += 7) pen.fillRect(x, top - 1, 4, 1);
    pen.textAlign = "right";
    pen.font = `11px ${this.style.fontFamily}`;
    this.use(limit ? "bad" : "faint");
    pen.fillText(text, GUTTER - 8, top + 1);
    pen.font = `600 11px ${this.style.fontFamily}`;
    this.use("text");
    pen.fillText(name, GUTTER - 8, top + height / 2 + 4);
    const scale = height / (most || 1);
    return (place, length, address, size) => {
      if (!size || length <= 0) return;
      // Whole pixels, and at least one: a peak must show even among ten thousand ops.
      const [left, right] = [place, place + length].map((at) => Math.round(this.x(at)));
      const [gap, tall] = [this.step > 5 ? 1 : 0, Math.max(size * scale, 1)];
      pen.fillRect(
        left,
        top + height - address * scale - tall,
        Math.max(right - left - gap, 1),
        tall,
      );
    };
  }

  drawL1() {
    const {
      ops,
      system: { l1Size, l1Base, l1Small },
    } = this;
    const fill = this.lane(LANES.l1, "L1", l1Size, sizeText(l1Size), true);
    this.use("reserved");
    fill(0, ops.length, 0, l1Base);
    fill(0, ops.length, l1Size - l1Small, l1Small);
    this.use("tensor");
    this.tensors.forEach(({ first, last, address, size }, number) => {
      const place = placeOf(ops, first);
      this.pen.globalAlpha = [1, 0.62, 0.8][number % 3];
      fill(place, placeOf(ops, last + 1) - place, address, size);
    });
    this.pen.globalAlpha = 1;
    this.use("scratch");
    ops.forEach((op, place) => op.scratch.forEach((block) => fill(place, 1, ...block)));
    this.use("buffers");
    ops.forEach((op, place) => fill(place, 1, l1Base, op.call.buffers));
  }

  drawDram() {
    const used = peak(this.ops, (op) => op.dram);
    // Against a limit that is far away, every program would be a flat line.
    const isNear = used > this.system.dramSize / 8;
    const most = isNear ? this.system.dramSize : used;
    const fill = this.lane(LANES.dram, "DRAM", most, sizeText(most), isNear);
    this.use("dram");
    this.ops.forEach((op, place) => fill(place, 1, 0, op.dram));
  }

  drawTime() {
    const most = peak(this.ops, (op) => op.call.seconds);
    const fill = this.lane(LANES.time, "est. time", most, timeText(most));
    for (const bound of new Set(this.ops.map((op) => op.call.bound))) {
      this.use("faint");
      this.use(bound);
      this.ops.forEach(
        ({ call }, place) => call.bound === bound && fill(place, 1, 0, call.seconds),
      );
    }
  }

  drawIndices() {
    const every = Math.ceil(110 / this.step);
    this.use("faint");
    this.pen.font = `11px ${this.style.fontFamily}`;
    this.pen.textAlign = "left";
    for (
      let place = 0;
      place < this.ops.length && this.x(place) < this.width - 40;
      place += every
    ) {
      this.pen.fillText(`#${this.ops[place].index}`, this.x(place), PLOT_HEIGHT - 9);
    }
  }
}
