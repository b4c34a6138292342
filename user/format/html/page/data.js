// The report, and the part of it that the filters and the range of time select.
/* global $, printable, formatIn, plural */
/* exported report, health, comparison, groups, functions, frameTable, rows, about, dimensions,
   view, select, markFunction, formatValue, formatWeight, groupLabel */

const { report, health, comparison, stacks: tables } = JSON.parse($("data").textContent);
// A group is all the rows that have the same name and keys, whatever their stacks.
const groups = report.rows;
const SIDE_KEY = "[run]";

function entries(numbers, width, make) {
  return Array.from({ length: numbers.length / width },
    (_, index) => make(...numbers.slice(index * width, (index + 1) * width)));
}

// A kind is one entry of the legend: a language, or a sort of code. A made-up box has none.
const kinds = entries(tables.colours, 3, (legend, hue, saturation) =>
  legend ? { legend: tables.strings[legend], hue, saturation } : null);
const functions = entries(tables.functions, 4, (name, module, kind, script) => ({
  name: tables.strings[name],
  module: tables.strings[script || module],
  kind: kinds[kind],
}));
const frameTable = entries(tables.frames, 4, (owner, file, line, isInlined) =>
  ({ owner, file: tables.strings[file], line, isInlined }));

// The reader of what format/html/stacks.c packs.
class Bits {
  constructor(text) {
    this.text = text;
    this.at = this.pending = this.count = 0;
  }

  digit() {
    const code = this.text.charCodeAt(this.at++);
    return code - (code > 60 ? 36 : 35);
  }

  take(count) {
    if (count > 16) return this.take(16) + this.take(count - 16) * 65536;
    for (; this.count < count; this.count += 13)
      this.pending |= this.digit() + 91 * this.digit() << this.count;
    const value = this.pending & (1 << count) - 1;
    this.pending >>>= count;
    this.count -= count;
    return value;
  }

  number() {
    let value = 0;
    for (let scale = 1, piece = 8; piece & 8; scale *= 8) {
      piece = this.take(4);
      value += (piece & 7) * scale;
    }
    return value;
  }
}

// A row's frames lie in path, outermost first, from its start to that of the next row; and the same
// for its slices, as pairs of index and count.
function unpackRows() {
  const bits = new Bits($("packed").textContent), length = tables.rowCount;
  const start = new Uint32Array(length + 1), sliceStart = new Uint32Array(length + 1);
  const group = new Uint32Array(length), slices = [];
  const count = new Float64Array(length), sum = new Float64Array(length);
  const path = new Uint32Array(tables.pathLength);
  for (let row = 0, end = 0; row < length; row++) {
    const shared = bits.number(), added = bits.number(), before = start[row && row - 1];
    path.copyWithin(end, before, before + shared);
    end += shared;
    for (let i = 0; i < added; i++) path[end++] = bits.take(tables.frameBits);
    start[row + 1] = end;
    group[row] = bits.number();
    count[row] = bits.number();
    const stored = bits.number();
    sum[row] = stored ? stored - 1 : count[row] * (report.period || 0);
    for (let left = bits.number(), index = 0; left; left--)
      slices.push(index += bits.number(), bits.number());
    sliceStart[row + 1] = slices.length;
  }
  const side = Uint8Array.from(group,
    (index) => comparison && groups.length ? groups[index].keys[SIDE_KEY] : 1);
  const ownerOf = Uint32Array.from(frameTable, (frame) => frame.owner);
  return { length, start, path, ownerOf, group, side, count, sum, sliceStart, slices };
}

const rows = unpackRows();

const hasTrait = (name) => report.traits.includes(name);
const valueType = report.sample_types[report.value_index] || { unit: "count" };
const weightType = hasTrait("weighs_values") ? valueType : report.sample_types[report.count_index];

// What the report's declaration means for the page.
const about = {
  hasStacks: rows.path.length > 0,
  dividesByStack: ["profile", "locks"].includes(report.layout),
  listsThreads: ["threads", "deaths"].includes(report.layout),
  namesRows: report.layout !== "profile",
  hasWaits: hasTrait("waits"),
  isSampled: hasTrait("sampled"),
  hasRates: !hasTrait("instant") && !weightType.level,
  valueType,
  weightType,
  hasValues: groups.some((group) => group.value),
  keys: Object.keys(groups.length ? groups[0].keys : {}).filter((key) => key !== SIDE_KEY),
  noun: printable(report.noun || "event"),
};

const formatValue = (value) => formatIn(valueType.unit, value);

function groupLabel(group) {
  const keys = Object.entries(group.other ? {} : group.keys).filter(([key]) => key !== SIDE_KEY);
  return printable([group.name, ...keys.map(([key, value]) => `${key}=${value}`)].join("  "));
}

// A key (or with null, the name) to filter and split by, with its values, heaviest first.
function dimension(key) {
  const titles = { pid: "Process", tid: "Thread", comm: "Thread name", state: "State" };
  const valueOf = (group) => key === null || group.other ? group.name : group.keys[key];
  const labels = new Map();
  for (const group of groups) {
    const isNamed = ["pid", "tid"].includes(key) && group.keys.comm;
    if (!labels.has(valueOf(group)))
      labels.set(valueOf(group),
        printable(valueOf(group) + (isNamed ? ` ${group.keys.comm}` : "")));
  }
  const title = key === null ? "Name" : new Map(Object.entries(titles)).get(key) || printable(key);
  return { key, title, valueOf, labels };
}

// The names of a profile's rows say no more than their state.
const dimensions = [...about.namesRows ? [null] : [], ...about.keys]
  .map(dimension).filter(({ labels }) => labels.size > 1);

const marks = new Map();

// A made-up function, for a box that is no frame.
function markFunction(name) {
  if (!marks.has(name)) marks.set(name, functions.push({ name, module: "", kind: null }) - 1);
  return marks.get(name);
}

const view = {
  filters: new Map(), // from a dimension to its value
  range: null, // the first and last slice
  weighsSums: hasTrait("weighs_values") && about.hasValues,
  matches: null, // tests a name
};

function formatWeight(weight) {
  if (!view.weighsSums) return plural(weight, about.noun);
  return formatValue(weight) + (valueType.unit === "count" ? ` ${printable(valueType.name)}` : "");
}

// What each row and group counts and weighs in the view, and each slice whatever the range. Only
// counts are kept by time, so a row's sum is spread as they are.
function select() {
  const passes = groups.map((group) =>
    [...view.filters].every(([{ valueOf }, value]) => valueOf(group) === value));
  const [first, last] = view.range || [0, Infinity];
  const selection = {
    passes,
    weights: new Float64Array(rows.length),
    groupWeights: new Float64Array(groups.length),
    groupCounts: new Float64Array(groups.length),
    sliceWeights: [],
    total: 0,
    count: 0,
  };
  for (let row = 0; row < rows.length; row++) {
    if (!passes[rows.group[row]] || !rows.count[row]) continue;
    const each = view.weighsSums ? rows.sum[row] / rows.count[row] : 1;
    let count = view.range ? 0 : rows.count[row];
    for (let at = rows.sliceStart[row]; at < rows.sliceStart[row + 1]; at += 2) {
      const index = rows.slices[at];
      while (selection.sliceWeights.length <= index) selection.sliceWeights.push(0);
      selection.sliceWeights[index] += each * rows.slices[at + 1];
      if (view.range && index >= first && index <= last) count += rows.slices[at + 1];
    }
    selection.weights[row] = each * count;
    selection.groupWeights[rows.group[row]] += each * count;
    selection.groupCounts[rows.group[row]] += count;
    selection.total += each * count;
    selection.count += count;
  }
  return selection;
}
