// The search: which functions it matches, and how much of the selection is in them.
/* global $, button, formatShare, plural, baseName, functions, frameTable, rows, about, view,
   go */
/* exported search */

// Brackets alone do not make a regular expression, as in [garbage collection] or operator[].
const PATTERN_SIGNS = /[|^$\\]|[.\])][*+?]/;

function patternOf(source) {
  try {
    const pattern = new RegExp(source, "i");
    return (text) => pattern.test(text);
  } catch (error) {
    return null;
  }
}

// Marks frames. A file goes by its last part, unless a path was typed. A short word is in many
// files' names, so a word is looked for there only if it has a dot or names no function.
function framesMatching(test, typed) {
  const isNamed = functions.map(({ name }) => test(name));
  const byName = Uint8Array.from(frameTable, ({ owner }) => isNamed[owner]);
  if (byName.includes(1) && !/[./]\w/.test(typed)) return byName;
  const known = new Map([["", false]]);
  const testFile = (path) => {
    if (!known.has(path)) known.set(path, test(typed.includes("/") ? path : baseName(path)));
    return known.get(path);
  };
  return Uint8Array.from(frameTable, ({ owner, file }, id) =>
    byName[id] || testFile(file) || testFile(functions[owner].module));
}

// Text is taken as it stands wherever it can be. Between slashes it is always a regular expression.
function findFrames(typed) {
  const plain = typed.toLowerCase(), [, forced] = /^\/(.+)\/$/.exec(typed) || [];
  const literal = framesMatching((text) => text.toLowerCase().includes(plain), typed);
  if (literal.includes(1) || !forced && !PATTERN_SIGNS.test(typed)) return { frames: literal };
  const test = patternOf(forced || typed);
  if (!test) return { frames: literal, hint: "not a valid regular expression" };
  // Such as "read|", on the way to "read|write".
  if (test("")) return { frames: literal, hint: "as a regular expression, it matches anything" };
  return { frames: framesMatching(test, forced || typed), hint: "as a regular expression" };
}

// The weight of the stacks that have a marked frame, and the functions of those frames.
function weighMatches(frames, { start, path }, weights) {
  const isSeen = new Uint8Array(frames.length);
  let weight = 0;
  for (let row = 0; row < rows.length; row++) {
    let isFound = 0;
    if (!weights[row]) continue;
    for (let at = start[row], end = start[row + 1]; at < end; at++)
      if (frames[path[at]]) isFound = isSeen[path[at]] = 1;
    if (isFound) weight += weights[row];
  }
  return { weight, owners: new Set(rows.ownerOf.filter((_, frame) => isSeen[frame])) };
}

// Shows the search's figures. Returns the set of functions that match, or null without a search.
function search(weights, whole) {
  const typed = view.search.trim();
  if ($("search").value !== view.search) $("search").value = view.search;
  $("matched").textContent = $("search-hint").textContent = "";
  $("found").hidden = !typed;
  if (!typed) return null;
  const { frames, hint = "" } = findFrames(typed), shown = weighMatches(frames, rows, weights);
  const plumbing = frames.map((isFound, id) => isFound && Boolean(frameTable[id].isPlumbing));
  const hasHidden = !view.showsPlumbing && plumbing.includes(1);
  const hidden = hasHidden && weighMatches(plumbing, rows.stacks, weights).weight;
  const texts = [
    (shown.weight || !hidden) &&
      `${formatShare(shown.weight, whole)} matched, in ${plural(shown.owners.size, "function")}`,
    hidden && `${formatShare(hidden, whole)} in a runtime's own frames, which are hidden`,
    hasHidden && !about.hasPlumbing && "a runtime's own frames match; --native compares those too",
    hint,
  ].filter(Boolean);
  $("matched").textContent = texts[0];
  $("search-hint").append(texts.slice(1).join("; "),
    ...hidden ? [" ", button("Show them", () => go({ native: 1, zoom: null }))] : []);
  return shown.owners;
}
