// Elements and figures. Text only ever enters the page as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const peak = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const rounded = (number) => Number(number.toPrecision(3));

/** An element from "tag.class.class", with children that are elements or strings. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.className = classes.join(" ");
  made.append(...children.flat().filter(Boolean));
  return made;
}

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB"];
  while (bytes >= 1000 && units.length > 1) {
    bytes /= 1024;
    units.shift();
  }
  return `${rounded(bytes)} ${units[0]}`;
}

function timeText(seconds) {
  if (seconds >= 0.999) return `${seconds.toFixed(2)} s`;
  return seconds >= 999e-6 ? `${rounded(seconds * 1e3)} ms` : `${rounded(seconds * 1e6)} µs`;
}

function shareText(part, whole) {
  const percent = (100 * part) / whole;
  return `${percent < 1 ? Number(percent.toPrecision(1)) : Math.round(percent)}%`;
}

/** A bar of `total` units, in which each part has a `kind`, an `address` and a `size`. */
function meter(parts, total) {
  const segments = parts.map(({ kind, address = 0, size, name = "" }) => {
    const segment = element(`div.${kind}`);
    segment.style.left = `${(100 * address) / total}%`;
    segment.style.width = `${(100 * size) / total}%`;
    segment.title = name;
    return segment;
  });
  return element("div.meter", segments);
}
