// The chosen op: why it is made this way, what lies in L1 meanwhile, and where it runs.

const MOST_LISTED_BLOCKS = 24;
const tableOf = (style, rows) => element(`table.${style}`, rows);
const hexadecimal = (address) => `0x${address.toString(16).padStart(6, "0")}`;
const chipsText = (used, all) => (all > 1 ? `on ${used} of ${all} chips` : "on one chip");

function showDetail(op, program, system) {
  if (!op) return byId("detail").replaceChildren(element("p.hint", "The function has no ops."));
  const { call, decision } = op;
  const sections = [
    element("h2", `ttnn.${call.op} `, element("span.hint", `#${op.index}`)),
    element("p.mono.hint", op.location || "no location"),
    element("h3", "Strategy"),
    element("p", decision.text),
    waysTable(op),
    call.blocks.length > 0 && element("p.hint", `Tiles in each block: ${blocksText(call.blocks)}`),
    element("h3", "L1 of the fullest core"),
    ...l1Map(op, program, system),
    ...(call.kind === "device" ? [element("h3", "Cores and chips"), placement(call, system)] : []),
    element("h3", "Tensors"),
    tableOf("", [...tensorRows("in", call.operands), ...tensorRows("out", call.results)]),
    call.attributes.length > 0 && element("h3", "Attributes"),
    ...call.attributes.map(([name, text]) =>
      element("p.mono", element("span.hint", name), ` ${text}`),
    ),
  ];
  byId("detail").replaceChildren(...sections.filter(Boolean));
}

/** "8 × 3, 4" for 8, 8, 8, 4. */
function blocksText(blocks) {
  const runs = [];
  for (const tiles of blocks) {
    if (runs.at(-1)?.tiles === tiles) runs.at(-1).times += 1;
    else runs.push({ tiles, times: 1 });
  }
  return runs.map(({ tiles, times }) => (times > 1 ? `${tiles} × ${times}` : tiles)).join(", ");
}

function waysTable({ decision: { chosen, others }, room }) {
  const ways = chosen ? [chosen, ...others] : others;
  const rows = ways.map((way) => {
    const isTooLarge = way.l1_bytes > room;
    const objection = way.refusal || (isTooLarge ? `only ${sizeText(room)} of L1 is free` : "");
    const figures = [count(way.cores), sizeText(way.l1_bytes), timeText(way.seconds)];
    const name = element(
      "td",
      element(way === chosen ? "div.name" : "div", way.strategy || "default"),
      way.forms && element("div.hint", way.forms),
      objection && element("div.bad", objection),
    );
    const cells = figures.map((text) => element("td.number", way.seconds ? text : ""));
    return element(way === chosen ? "tr.won" : "tr", name, cells);
  });
  const headings = ["cores", "L1 needed", "est. time"].map((name) => element("th.number", name));
  return (
    ways.length > 0 && tableOf("ways", [element("tr", element("th", "way"), headings), ...rows])
  );
}

function l1Map(op, { ops, tensors }, { l1Size, l1Base, l1Small }) {
  const maker = ({ isArgument, first }) =>
    isArgument ? "an argument" : first === op.index ? "result" : `${ops[first].call.op} #${first}`;
  const live = tensors.filter(({ first, last }) => first <= op.index && op.index <= last);
  const blocks = [
    { kind: "reserved", name: "reserved", address: 0, size: l1Base },
    { kind: "buffers", name: "circular buffers", address: l1Base, size: op.call.buffers },
    ...op.scratch.map(([address, size]) => ({ kind: "scratch", name: "scratch", address, size })),
    ...live.map((each) => ({ ...each, kind: "tensor", name: each.type, note: maker(each) })),
    { kind: "reserved", name: "L1-small", address: l1Size - l1Small, size: l1Small },
  ].filter((block) => block.size);
  blocks.sort((a, b) => a.address - b.address);
  const row = (address, name, size) =>
    element("tr", element("td.mono.hint", address), name, element("td.number", sizeText(size)));
  const rows = blocks.slice(0, MOST_LISTED_BLOCKS).map(({ kind, name, note, address, size }) => {
    const label = element(`td.dot.${kind}`, name, note && element("span.hint", ` ${note}`));
    return row(hexadecimal(address), label, size);
  });
  const rest = blocks.slice(MOST_LISTED_BLOCKS);
  if (rest.length)
    rows.push(
      row(
        "",
        element("td", `${rest.length} more`),
        sum(rest, (b) => b.size),
      ),
    );
  rows.push(row("", element("td.hint", "free"), l1Size - sum(blocks, (block) => block.size)));
  return [meter(blocks, l1Size), tableOf("blocks", rows)];
}

function placement({ cores, coreRanges }, { grid, mesh, neighbours }) {
  const isBusy = (number) => {
    const [x, y] = [number % grid.x, Math.floor(number / grid.x)];
    const holds = ({ x0, y0, x1, y1 }) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
    return coreRanges.length ? coreRanges.some(holds) : number < cores;
  };
  const dots = Array.from({ length: grid.x * grid.y }, (_, n) =>
    element(isBusy(n) ? "i.busy" : "i"),
  );
  const chips = mesh.flat().map((chip) => {
    const title = `chip ${chip}, linked to ${neighbours[chip].join(", ") || "no other"}`;
    return Object.assign(element("span", String(chip)), { title });
  });
  const inColumns = (selector, columns, children) => {
    const made = element(selector, children);
    made.style.gridTemplateColumns = `repeat(${columns}, auto)`;
    return made;
  };
  const words = element(
    "div",
    element("p", `${cores} of ${dots.length} cores, ${chipsText(chips.length, neighbours.length)}`),
    element("p.hint", coreRanges.length ? "Drawn where its shards lie." : "Drawn in row order."),
    inColumns("div.chips", mesh[0].length, chips),
  );
  return element("div.placement", inColumns("div.cores", grid.x, dots), words);
}

function tensorRows(side, tensors) {
  return tensors.map(({ type, form }) =>
    element("tr", element("td.hint", side), element("td", type), element("td.hint", form)),
  );
}
