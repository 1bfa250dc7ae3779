// Joins the parts: a function and a phase are shown, and one op is chosen.

const { system, functions } = JSON.parse(byId("data").textContent);
const timeline = new Timeline(system, choose);
const opTable = new OpTable(choose);
let program;

function choose(op) {
  timeline.mark(op);
  opTable.mark(op);
  showDetail(op, program, system);
}

function figure(name, value, note, ...rest) {
  const amount = element("p", element("strong", value), element("span.hint", note));
  return element("div.card.figure", element("h2", name), amount, ...rest);
}

function timeFigure(ops) {
  const total = sum(ops, (op) => op.call.seconds);
  const bounds = [...new Set(ops.map((op) => op.call.bound))]
    .map((kind) => ({ kind, size: sum(ops, ({ call }) => (call.bound === kind) * call.seconds) }))
    .filter((bound) => bound.size)
    .sort((a, b) => b.size - a.size);
  bounds.forEach((bound, n) => (bound.address = sum(bounds.slice(0, n), (each) => each.size)));
  const shares = bounds.map(({ kind, size }) =>
    element(`li.${kind}`, `${kind} ${shareText(size, total)}`),
  );
  const legend = element("ul.legend", shares);
  return figure(
    "Estimated time",
    timeText(total),
    "a run; not measured",
    meter(bounds, total),
    legend,
  );
}

function memoryFigure(name, kind, used, limit, scope) {
  const note = element("p.hint", `${shareText(used, limit)} of ${scope}`);
  return figure(
    name,
    sizeText(used),
    `of ${sizeText(limit)}`,
    meter([{ kind, size: used }], limit),
    note,
  );
}

function opsFigure(ops) {
  const of = (kind) => ops.filter((op) => op.call.kind === kind).length;
  const host = element(of("host") ? "p.bad" : "p.hint", `${count(of("host"))} on the host`);
  const rest = element(
    "p.hint",
    `views: ${count(of("view"))}, transfers: ${count(of("transfer"))}`,
  );
  return figure("Ops in a run", count(of("device")), "on the device", host, rest);
}

function showPhase(phases, shown) {
  const buttons = phases.map((phase) => {
    const button = element("button", `${phase.name} (${count(phase.ops.length)})`);
    button.ariaPressed = String(phase === shown);
    button.addEventListener("click", () => showPhase(phases, phase));
    return button;
  });
  byId("phases").replaceChildren(...buttons);
  timeline.show(shown.ops, program.tensors);
  opTable.show(shown.ops);
  const fullest = peak(shown.ops, (op) => op.l1);
  choose(shown.ops.find((op) => op.l1 === fullest));
}

function showFunction({ ops, calls, decisions, tensors }) {
  const resolved = (op, index) => ({
    ...op,
    index,
    call: calls[op.call],
    decision: decisions[op.decision],
  });
  program = { ops: ops.map(resolved), tensors };
  const everyRun = { name: "Every run", ops: program.ops.filter((op) => !op.once) };
  const once = { name: "Once", ops: program.ops.filter((op) => op.once) };
  byId("figures").replaceChildren(
    timeFigure(everyRun.ops),
    memoryFigure(
      "Peak L1",
      "tensor",
      peak(ops, (op) => op.l1),
      system.l1Size - system.l1Base,
      "a core's usable L1",
    ),
    memoryFigure(
      "Peak DRAM",
      "dram",
      peak(ops, (op) => op.dram),
      system.dramSize,
      "a chip, weights included",
    ),
    opsFigure(everyRun.ops),
  );
  showPhase(once.ops.length ? [everyRun, once] : [everyRun], everyRun);
}

const picker = byId("function");
picker.append(...functions.map(({ name }) => element("option", `@${name}`)));
picker.disabled = functions.length === 1;
picker.addEventListener("change", () => showFunction(functions[picker.selectedIndex]));
byId("system").textContent =
  `on ${system.name}: ${system.arch}, ${system.grid.y}x${system.grid.x} cores`;
showFunction(functions[0]);
