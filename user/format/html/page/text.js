// Elements and amounts. Names come from the target, so they only ever become text nodes.
/* exported $, element, printable, formatCount, formatDuration, formatIn, formatShare, plural,
   sentence, formatRate, formatClock, formatDate, baseName, fillFigures, button, selector,
   cssColour, prepareCanvas, showTooltip, hideTooltip */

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

// From one of tracer's phrases, which begin in lower case and have no full stop.
const sentence = (phrase) =>
  printable(phrase).replace(/^[a-z]/, (letter) => letter.toUpperCase()).replace(/[^.]$/, "$&.");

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

function formatRate(rate) {
  if (rate && rate < 0.1) return rate.toPrecision(2);
  return rate < 99.95 ? rate.toFixed(1) : formatCount(rate);
}

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

// Times of day are in the reader's own zone.
const formatClock = (unixMs) => new Date(unixMs).toTimeString().slice(0, 8);

function formatDate(unixMs) {
  const parts = new Intl.DateTimeFormat("en",
    { year: "numeric", month: "2-digit", day: "2-digit", timeZoneName: "short" })
    .formatToParts(unixMs);
  const { year, month, day, timeZoneName } =
    Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  return `${year}-${month}-${day} ${formatClock(unixMs)} ${timeZoneName}`;
}

// A figure is a name, a text, and perhaps a remark that follows it in small print.
function fillFigures(list, figures) {
  list.replaceChildren(...figures.map(([name, text, remark]) => element("div", "",
    element("dt", "", name),
    element("dd", "", text, remark ? element("small", "faint", ` ${remark}`) : ""))));
}

function button(text, onClick, className = "") {
  const made = element("button", className, text);
  made.addEventListener("click", onClick);
  return made;
}

// A menu. choices maps each value, which is a string, to its label. show() selects a value, and
// adds it if the menu lacks it.
function selector(title, choices, onChoice) {
  const menu = element("select", { name: title, autocomplete: "off" },
    ...Array.from(choices, ([value, label]) => new Option(label, value)));
  const show = (value, label = value) => {
    menu.value = value;
    if (menu.selectedIndex < 0) menu.add(new Option(label, value, false, true));
  };
  menu.addEventListener("change", () => onChoice(menu.value));
  return Object.assign(element("label", "", title, menu), { show });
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
