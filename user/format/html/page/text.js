// Elements and amounts. Names come from the target, so they only ever become text nodes.
/* exported $, element, printable, formatCount, formatDuration, formatIn, formatShare, plural,
   fillFigures, selector, cssColour, prepareCanvas, showTooltip, hideTooltip */

const $ = (id) => document.getElementById(id);

// properties may be just a class name.
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  made.append(...children);
  return made;
}

// Controls, and the marks that reorder text, are spelled as in the other formats.
function printable(value) {
  return String(value).replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) =>
    Array.from(new TextEncoder().encode(character),
      (byte) => "\\x" + byte.toString(16).padStart(2, "0")).join(""));
}

// Beyond 2^53, a string has all its digits and a number does not.
function formatCount(amount) {
  const isRough = typeof amount === "number" && Math.abs(amount) > 2 ** 53;
  if (isRough) return amount.toPrecision(4);
  return String(typeof amount === "string" ? amount : Math.round(amount))
    .replace(/\B(?=(\d{3})+$)/g, ",");
}

// To three significant digits, in the largest unit that fits. Each is step times the one before.
function formatScaled(amount, step, units) {
  let size = Math.abs(amount), unit = 0;
  for (; size >= step - 0.5 && unit < units.length - 1; unit++) size /= step;
  const decimals = unit ? (size < 99.95) + (size < 9.995) : 0;
  return size ? `${amount < 0 ? "-" : ""}${size.toFixed(decimals)} ${units[unit]}` : "0";
}

const formatDuration = (ns) => formatScaled(ns, 1000, ["ns", "\u00b5s", "ms", "s"]);

// An amount in the unit of a sample type.
function formatIn(unit, amount) {
  if (unit === "nanoseconds") return formatDuration(Number(amount));
  if (unit === "bytes")
    return formatScaled(Number(amount), 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return unit === "billionths" ? String(Math.round(amount) / 1e9) : formatCount(amount);
}

function formatShare(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : percent.toFixed(1) + "%";
}

const plural = (count, noun) =>
  `${formatCount(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;

function fillFigures(list, figures) {
  list.replaceChildren(...figures.map(([name, text]) =>
    element("div", "", element("dt", "", name), element("dd", "", text))));
}

// A menu. onChoice gets the index of a label.
function selector(title, labels, chosen, onChoice) {
  const menu = element("select", { name: title }, ...labels.map((label) => new Option(label)));
  menu.selectedIndex = chosen;
  menu.addEventListener("change", () => onChoice(menu.selectedIndex));
  return element("label", "", title, menu);
}

const cssColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

// Clears it, and gives a context that draws in CSS pixels.
function prepareCanvas(canvas) {
  const context = canvas.getContext("2d");
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11.5px " + cssColour("--mono");
  return context;
}

function showTooltip(event, parts) {
  const tooltip = $("tooltip");
  tooltip.replaceChildren(...parts);
  Object.assign(tooltip.style, { left: 0, top: 0 });
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const isLow = event.clientY + height + 24 > innerHeight;
  tooltip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 20)) + "px";
  tooltip.style.top = event.clientY + (isLow ? -height - 10 : 18) + "px";
}

function hideTooltip() {
  $("tooltip").hidden = true;
}
