// The report: its functions, its rows, and what its declaration means for the page.
/* global $, printable, formatIn, unpackRows */
/* exported data, report, health, comparison, groups, functions, frameTable, rows, about,
   dimensions, isFrameShown, showPlumbing, markFunction, formatValue, spellKeys, groupLabel,
   processName, isInKernel, shortHash */

const data = JSON.parse($("data").textContent);
const { report, health, comparison, stacks: tables } = data;
// A group is all the rows that have the same name and keys, whatever their stacks.
const groups = report.rows;
const SIDE_KEY = "[run]";
const NAME_MAX_LENGTH = 80;
// As enum page_frame_flag in format/html/stacks.c.
const FRAME_FLAGS = { isInlined: 1, isPlumbing: 2, standsInForPlumbing: 4, isOwn: 8 };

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
const frameTable = entries(tables.frames, 4, (owner, file, line, flags) => ({
  owner,
  file: tables.strings[file],
  line,
  isInlined: flags & FRAME_FLAGS.isInlined,
  isPlumbing: flags & FRAME_FLAGS.isPlumbing,
  standsInForPlumbing: flags & FRAME_FLAGS.standsInForPlumbing,
  isOwn: flags & FRAME_FLAGS.isOwn,
}));

// rows.stacks has every frame. rows.start and rows.path have those that are shown.
const rows = unpackRows($("packed").textContent, tables, report.period || 0);
rows.ownerOf = Uint32Array.from(frameTable, (frame) => frame.owner);
rows.side = Uint8Array.from(rows.group,
  (index) => comparison && groups.length ? groups[index].keys[SIDE_KEY] : 1);

const isInKernel = (id) => (functions[frameTable[id].owner].kind || {}).legend === "kernel";
const isFrameShown = (frame, showsPlumbing) =>
  showsPlumbing ? !frame.standsInForPlumbing : !frame.isPlumbing;

// Plumbing is a runtime's own native frames.
function showPlumbing(isWanted) {
  const isShown = Uint8Array.from(frameTable, (frame) => isFrameShown(frame, isWanted));
  const { start, path } = rows.stacks;
  Object.assign(rows, rows.stacks);
  if (!isShown.includes(0)) return;
  Object.assign(rows, { start: new Uint32Array(start.length), path: new Uint32Array(path.length) });
  for (let row = 0, end = 0; row < rows.length; row++) {
    for (let at = start[row]; at < start[row + 1]; at++)
      if (isShown[path[at]]) rows.path[end++] = path[at];
    rows.start[row + 1] = end;
  }
}

const hasTrait = (name) => report.traits.includes(name);
const valueType = report.sample_types[report.value_index] || { unit: "count" };
const weightType = hasTrait("weighs_values") ? valueType : report.sample_types[report.count_index];
const hasValues = groups.some((group) => group.value);

const about = {
  hasStacks: rows.stacks.start[rows.length] > 0,
  // A comparison is made either with a runtime's own frames or without them.
  hasPlumbing: !comparison && frameTable.some(({ isPlumbing }) => isPlumbing),
  dividesByStack: ["profile", "locks"].includes(report.layout),
  listsThreads: ["threads", "deaths"].includes(report.layout),
  namesRows: report.layout !== "profile",
  hasWaits: hasTrait("waits"),
  isSampled: hasTrait("sampled"),
  hasRates: !hasTrait("instant") && !weightType.level,
  // An agent serves the page, and has newer data whenever it is loaded again.
  isLive: "servedUnixMs" in data,
  valueType,
  weightType,
  hasValues,
  weighsSums: hasTrait("weighs_values") && hasValues,
  keys: Object.keys(groups.length ? groups[0].keys : {}).filter((key) => key !== SIDE_KEY),
  noun: printable(report.noun || "event"),
};

const formatValue = (value) => formatIn(valueType.unit, value);

// Each as KEY=VALUE. Outside a container, the key "container" says nothing.
const spellKeys = (keys) => Object.entries(keys)
  .filter(([key, value]) => key !== SIDE_KEY && (key !== "container" || value !== ""))
  .map(([key, value]) => `${key}=${value}`);

const groupLabel = ({ name, keys, other }) =>
  printable([name, ...other ? [] : spellKeys(keys)].join("  "));

// Its command line without the program's folder, or else its name.
const processName = ({ keys, process = {} }) =>
  String(process.cmdline || process.name || keys.comm || "").replace(/^\.*\/(\S*\/)?/, "");

// What to call the process or thread that a key's value stands for, or "".
function nameBehind(key, group) {
  if (key === "pid") return processName(group).slice(0, NAME_MAX_LENGTH);
  return key === "tid" && group.keys.comm || "";
}

// A key (or with null, the name) to filter and split by, with its values, heaviest first. Its id
// is its name in the URL.
function dimension(key) {
  const titles = { pid: "Process", tid: "Thread", comm: "Thread name", state: "State" };
  const valueOf = (group) => String(key === null || group.other ? group.name : group.keys[key]);
  const labels = new Map();
  for (const group of groups) {
    const name = group.other || group.keys[key] === null ? "" : nameBehind(key, group);
    if (!labels.has(valueOf(group)))
      labels.set(valueOf(group), printable(valueOf(group) + (name && ` ${name}`)));
  }
  const title = key === null ? "Name" : new Map(Object.entries(titles)).get(key) || printable(key);
  return { key, id: key === null ? "name" : `key.${key}`, title, valueOf, labels };
}

// The names of a profile's rows say no more than their state.
const dimensions = [...about.namesRows ? [null] : [], ...about.keys].map(dimension);

const marks = new Map();

// A made-up function, for a box that is no frame.
function markFunction(name) {
  if (!marks.has(name)) marks.set(name, functions.push({ name, module: "", kind: null }) - 1);
  return marks.get(name);
}

// Names a function or a row in the URL. Unlike an index, it means the same after a refresh.
function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}
