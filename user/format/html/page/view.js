// The view is all that the reader has chosen. It lives in the URL's fragment, so that it can be
// shared and reloaded. Controls only call go(), and are drawn from what view then holds.
/* global data, comparison, functions, about, dimensions, timeline, shortHash */
/* exported view, go, watchView, hashOf, chooseFunction, BASES */

const SPLIT_MAX_VALUES = 200;
const BASES = new Map([["second", "rates"], ["run", "totals"], ["share", "shares"]]);

const view = {};
let parameters = new URLSearchParams();
let onViewChange = null;
let lastGesture = null;

const hashOf = (owner) => shortHash(`${functions[owner].name}\n${functions[owner].module}`);

const usualSplit = !about.listsThreads && dimensions.find(({ key, labels }) =>
  labels.size > 1 && labels.size <= SPLIT_MAX_VALUES &&
  (key === null || key === (about.hasWaits ? "state" : "comm"))) || null;

// The id of the function that the URL names: -1 for none, and null if the report lacks it.
function findFunction(name, module) {
  if (name === null || !about.hasStacks) return -1;
  const owner = functions.findIndex((each) =>
    each.name === name && (module === null || each.module === module));
  return owner < 0 ? null : owner;
}

// A URL may come from another report or be typed, so what makes no sense here is ignored.
function readView() {
  const get = (name) => parameters.get(name);
  const flag = (name, usual) => parameters.has(name) ? get(name) === "1" : usual;
  return {
    filters: new Map(dimensions.filter(({ id }) => parameters.has(id))
      .map((each) => [each, get(each.id)])),
    range: timeline.parse(get("time")),
    weighsSums: about.hasValues && !comparison ? flag("sums", about.weighsSums) : about.weighsSums,
    showsPlumbing: about.hasPlumbing ? flag("native", data.showsPlumbing) : data.showsPlumbing,
    search: get("search") || "",
    chosen: findFunction(get("function"), get("module")),
    chosenName: get("function"),
    isInverted: flag("callers", false),
    split: !parameters.has("split") ? usualSplit :
      dimensions.find(({ id }) => id === get("split")) || null,
    zoom: get("zoom") ? get("zoom").split(".") : [], // the hash of each function on the way
    row: get("row"), // the hash of the label of the row whose histogram is shown
    wait: get("wait"), // the hash of the wait that is open; "" for none, and null for the usual
    stack: get("stack"), // the hash of the stack of held memory that is open
    side: comparison && get("side") === "0" ? 0 : 1,
    basis: comparison && data.bases.includes(get("per")) ? get("per") : (comparison || {}).per,
    refreshS: Number(get("refresh")) >= 1 ? Math.min(Number(get("refresh")), 3600) : 0,
    sortOf: (table) => get(`sort.${table}`),
  };
}

// hasChanged() tells whether any parameter whose name begins with one of its arguments has.
function enter(next, isFirst) {
  const before = parameters;
  const changed = [...before.keys(), ...next.keys()]
    .filter((name) => before.get(name) !== next.get(name));
  parameters = next;
  Object.assign(view, readView());
  onViewChange((...prefixes) =>
    isFirst || changed.some((name) => prefixes.some((prefix) => name.startsWith(prefix))));
}

// Sets parameters, or with null removes them. That is one step of the browser's history, unless it
// goes on with the last step's gesture, such as typing a word.
function go(changes, gesture = null) {
  const next = new URLSearchParams(parameters);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) next.delete(name);
    else next.set(name, value);
  }
  if (String(next) === String(parameters)) return;
  const url = location.href.split("#")[0] + (String(next) && `#${next}`);
  try {
    history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", url);
  } catch (error) {
    // Some sandboxed frames have no history, and the page works without it.
  }
  lastGesture = gesture;
  enter(next, false);
}

// owner may be -1, for none.
function chooseFunction(owner, more = {}) {
  const { name = null, module = null } = functions[owner] || {};
  const isShared = functions.some((other) => other.name === name && other.module !== module);
  go({ function: name, module: isShared ? module : null, zoom: null, ...more });
}

// Calls back at once, and then whenever the view changes.
function watchView(callback) {
  const inUrl = () => new URLSearchParams(location.hash.slice(1));
  onViewChange = callback;
  addEventListener("popstate", () => {
    lastGesture = null;
    enter(inUrl(), false);
  });
  enter(inUrl(), true);
}
