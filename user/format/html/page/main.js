// Puts the page together. Its scripts share one scope; each lists what it takes and gives.
/* global $, selector, hideTooltip, report, comparison, about, dimensions, view, select, FlameGraph,
   Strip, FunctionTable, RowTable, ChangeTables, showThreads, showSummary */

const MENU_MAX_VALUES = 1000;
const systemDark = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.dataset.theme = systemDark.matches ? "dark" : "light";

let selection = select();
const hasThreads = about.listsThreads && !comparison;
const sliceCount =
  Math.max(Math.ceil(report.duration_ns / report.slice_ns), selection.sliceWeights.length);
const strip = selection.sliceWeights.length > 0 && sliceCount > 1 && about.hasRates &&
  new Strip(sliceCount, (range) => update({ range }));
const flame = about.hasStacks && new FlameGraph((weighsSums) => update({ weighsSums }));
const functionTable = comparison ? new ChangeTables() :
  about.hasStacks && !hasThreads && new FunctionTable();
const rowTable = !comparison && !hasThreads && new RowTable();

function showSelection() {
  if (strip) strip.show(selection.sliceWeights);
  if (hasThreads) showThreads(selection);
  if (rowTable) rowTable.show(selection);
  if (comparison) functionTable.draw();
  else if (functionTable) functionTable.show(selection);
  if (flame) flame.show(selection.weights);
}

function update(changes) {
  Object.assign(view, changes);
  selection = select();
  showSelection();
}

function addFilter(dimension) {
  const values = [...dimension.labels.keys()].slice(0, MENU_MAX_VALUES);
  const labels = ["all", ...values.map((value) => dimension.labels.get(value))];
  $("filters").append(selector(dimension.title, labels, 0, (index) => {
    if (index) view.filters.set(dimension, values[index - 1]);
    else view.filters.delete(dimension);
    update({});
  }));
}

// Names often have brackets, so the text is matched literally, and also as a regular expression.
function matcher(text) {
  const plain = text.toLowerCase();
  let pattern = null;
  try {
    pattern = new RegExp(text, "i");
  } catch (error) {
    pattern = /(?!)/;
  }
  return (name) => name.toLowerCase().includes(plain) || pattern.test(name);
}

function search(text) {
  $("search").value = text;
  view.matches = text ? matcher(text) : null;
  flame.markMatches();
  flame.draw();
  if (functionTable) functionTable.draw();
}

function setTheme(wantsDark) {
  document.documentElement.dataset.theme = wantsDark ? "dark" : "light";
  showSelection();
}

const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");

function stepBack() {
  hideTooltip();
  if (flame && document.activeElement !== $("search") && flame.zoomOut()) return;
  if (view.matches) search("");
  else if (view.range) update({ range: null });
  $("search").blur();
}

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  const actions = isTyping ? { Escape: stepBack } : {
    "/": () => $("search").select(),
    "?": () => $("help").showModal(),
    "g": () => $("flame").focus(),
    "c": () => flame && flame.change({ isInverted: !flame.options.isInverted }),
    "t": toggleTheme,
    "Escape": stepBack,
  };
  const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey;
  if (!actions[event.key] || isTheBrowsers || $("help").open) return;
  event.preventDefault();
  actions[event.key]();
}

function onResize() {
  if (strip) strip.draw();
  if (flame) flame.layOut();
}

showSummary();
if (flame || !comparison) dimensions.forEach(addFilter);
showSelection();
addEventListener("resize", onResize);
addEventListener("keydown", onKey);
systemDark.addEventListener("change", ({ matches }) => setTheme(matches));
$("theme").addEventListener("click", toggleTheme);
$("help-button").addEventListener("click", () => $("help").showModal());
$("search").addEventListener("input", () => search($("search").value));
