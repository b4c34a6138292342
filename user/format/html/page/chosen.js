// The chosen function: who calls it, what it calls, and its hot lines, from all its stacks.
/* global $, element, printable, formatShare, baseName, health, comparison, functions, frameTable,
   rows, about, view, chooseFunction, tally, formatWeight, sourceText, sourceCaveat, Table,
   shareColumn, nameColumn, functionColumn, choosesFunctions */
/* exported ChosenFunction */

const NEIGHBOURS_SHOWN = 6;
const LINES_SHOWN = 8;

// The weight of each function that is next to the owner: with step -1 its callers, and with 1 its
// callees. A stack counts once for each.
function neighboursOf(owner, step, weights) {
  const { start, path, ownerOf } = rows, found = new Map();
  for (let row = 0; row < rows.length; row++) {
    for (let at = start[row]; weights[row] && at < start[row + 1]; at++) {
      const next = at + step;
      if (ownerOf[path[at]] !== owner || next < start[row] || next >= start[row + 1]) continue;
      const id = ownerOf[path[next]];
      if (!found.has(id)) found.set(id, { id, total: 0 });
      if (found.get(id).lastRow !== row) found.get(id).total += weights[row];
      found.get(id).lastRow = row;
    }
  }
  return [...found.values()];
}

function linesOf(owner, weights) {
  const ids = new Map(), frames = [];
  const idOfFrame = Int32Array.from(frameTable, (frame) => {
    const place = `${frame.file}:${frame.line}`;
    if (frame.owner === owner && !ids.has(place)) ids.set(place, frames.push(frame) - 1);
    return frame.owner === owner ? ids.get(place) : -1;
  });
  return tally(weights, idOfFrame, frames.length).filter(({ total }) => total)
    .map((item) => ({ ...frames[item.id], ...item })).sort((a, b) => b.total - a.total);
}

function whyNoLines({ module, kind }) {
  if (health.lines_not_read)
    return "This job does not read source lines; set \"lines\": true in its config.";
  if (!kind || kind.legend !== "native") return "No source lines are known for it.";
  return "No source lines are known for it. They need debug information for " +
    `${module || "its file"} while tracing.`;
}

const placeColumn = {
  ...nameColumn("Line", ({ file, line }) => `${file}:${line}`),
  cell: ({ file, line }) => element("td", { className: "place", title: file },
    file ? `${baseName(file)}:${line || "?"}` : "unknown"),
};

class ChosenFunction {
  constructor() {
    const options = { sortBy: 0, limit: NEIGHBOURS_SHOWN, ...choosesFunctions };
    this.callers = new Table($("called-by"), options);
    this.callees = new Table($("calls"), options);
    this.lines = new Table($("lines"), { sortBy: 0, limit: LINES_SHOWN });
    $("chosen-clear").addEventListener("click", () => chooseFunction(-1));
  }

  show(weights, whole) {
    $("chosen-section").hidden = view.chosen === -1;
    if (view.chosen === -1) return;
    const [figures] = tally(weights,
      Int32Array.from(rows.ownerOf, (owner) => owner === view.chosen ? 0 : -1), 1);
    const { module = "" } = functions[view.chosen] || {};
    const run = comparison ? ` of ${view.side ? "the new run" : "the base"}` : "";
    $("chosen-name").textContent = printable(view.chosenName);
    $("chosen-module").textContent = module;
    $("chosen-figures").textContent = !figures.total ? "It is in none of the selected stacks." :
      `${formatShare(figures.total, whole)}${run}, ${formatWeight(figures.total)}; ` +
      `self ${formatShare(figures.self, whole)}`;
    $("chosen-parts").hidden = !figures.total;
    if (!figures.total) return;
    const columns = (title) =>
      [shareColumn("Total", ({ total }) => total, whole), { ...functionColumn, title }];
    this.callers.show(columns("Called by"), neighboursOf(view.chosen, -1, weights));
    this.callees.show(columns("Calls"), neighboursOf(view.chosen, 1, weights));
    this.showLines(linesOf(view.chosen, weights), whole);
  }

  // A comparison keeps no lines.
  showLines(lines, whole) {
    const hasLines = lines.some(({ line }) => line), hasText = lines.some(sourceText);
    const remark = !hasLines ? whyNoLines(functions[view.chosen]) : hasText ? sourceCaveat(lines) :
      about.isLive ? "The agent serves no source text." : "";
    $("lines").hidden = !hasLines;
    $("lines-remark").textContent = comparison ? "" : remark;
    this.lines.show([
      shareColumn("Self", ({ self }) => self, whole),
      shareColumn("Total", ({ total }) => total, whole),
      placeColumn,
      ...hasText ? [nameColumn("Source", sourceText)] : [],
    ], lines);
  }
}
