// Puts the page together. Its scripts share one scope; each lists what it takes and gives.
/* global $, hideTooltip, data, comparison, about, showPlumbing, timeline, view, go, watchView,
   chooseFunction, select, weightsOfSide, search, Filters, Freshness, Strip, FlameGraph,
   FunctionTable, ChosenFunction, RowTable, ChangeTables, WaitTables, Holdings, showThreads,
   showFigures, showHealth */

// The parameters of the view that the selection depends on.
const SELECTING = ["name", "key.", "time", "sums", "native", "per", "side"];

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const hasThreads = about.listsThreads && !comparison;
const filters = new Filters();
const freshness = about.isLive && new Freshness();
const strip = timeline.hasSlices && about.hasRates && new Strip();
const flame = about.hasStacks && new FlameGraph();
const chosenFunction = about.hasStacks && new ChosenFunction();
const functionTable = comparison ? new ChangeTables() :
  about.hasStacks && !hasThreads && new FunctionTable();
const rowTable = !comparison && !hasThreads && new RowTable();
const waitTables = data.waits && new WaitTables();
const holdings = data.holdings && new Holdings();
let selection, shownWeights, matches = null;

function showSelection() {
  selection = select();
  shownWeights = weightsOfSide(selection, view.side);
  filters.show(selection);
  showFigures(selection);
  if (strip) strip.show(selection.sliceWeights);
  if (hasThreads) showThreads(selection);
  if (functionTable) functionTable.build(selection);
}

// Does again only what depends on the parameters that changed, which matters in a large report.
function showView(hasChanged) {
  const dependsOn = (...names) => hasChanged(...SELECTING, ...names);
  if (hasChanged("native")) showPlumbing(view.showsPlumbing);
  if (dependsOn()) showSelection();
  const whole = selection.sideTotals[view.side];
  if (freshness) freshness.show();
  if (rowTable && dependsOn("row", "sort.")) rowTable.show(selection);
  if (waitTables && dependsOn("wait", "sort.")) waitTables.show(selection);
  if (holdings && dependsOn("stack", "sort.")) holdings.show(selection);
  if (flame && dependsOn("search")) matches = search(shownWeights, whole);
  if (flame && dependsOn("function", "module", "sort.")) chosenFunction.show(shownWeights, whole);
  if (flame && dependsOn("function", "module", "callers", "split")) flame.build(selection);
  if (flame) flame.show(matches);
  if (functionTable && dependsOn("function", "module", "search", "sort."))
    functionTable.show(matches);
}

function setTheme(wantsDark) {
  document.documentElement.dataset.theme = wantsDark ? "dark" : "light";
  if (selection) showView(() => true);
}

const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");

function stepOut() {
  const isSearching = document.activeElement === $("search");
  hideTooltip();
  if (view.zoom.length && !isSearching) go({ zoom: null });
  else if (view.chosen !== -1 && !isSearching) chooseFunction(-1);
  else go(view.search ? { search: null } : { time: null });
  $("search").blur();
}

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  const actions = isTyping ? { Escape: stepOut } : {
    "/": () => $("search").select(),
    "?": () => $("help").showModal(),
    "g": () => $("flame").focus(),
    "c": () => flame && flame.turn(!view.isInverted),
    "f": () => flame && flame.chooseCurrent(),
    "r": () => freshness && location.reload(),
    "t": toggleTheme,
    "Escape": stepOut,
  };
  const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey;
  if (!actions[event.key] || isTheBrowsers || $("help").open) return;
  event.preventDefault();
  actions[event.key]();
}

function onResize() {
  if (strip && strip.canvas.clientWidth) strip.draw();
  if (flame) flame.layOut();
}

setTheme(systemDark.matches);
showHealth();
watchView(showView);
addEventListener("resize", onResize);
addEventListener("keydown", onKey);
systemDark.addEventListener("change", (event) => setTheme(event.matches));
$("theme").addEventListener("click", toggleTheme);
$("help-button").addEventListener("click", () => $("help").showModal());
$("search").addEventListener("input", () => go({ search: $("search").value || null }, "typing"));
