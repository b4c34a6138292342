// The table of functions, and a function's hot lines.
/* global $, element, functions, frameTable, rows, view, formatWeight, kindColour, swatch, Table,
   numberColumn, shareColumn, nameColumn */
/* exported FunctionTable, functionColumn, moduleColumn */

const functionColumn = {
  title: "Function",
  value: ({ name }) => name,
  cell: ({ name, kind }) =>
    element("td", "name", kind === undefined ? "" : swatch(kindColour(kind)), name),
};
const moduleColumn = nameColumn("Module", ({ module }) => module.split("/").pop(), "faint");

// Weights by an id below idCount that each frame has, or -1. A stack counts once for each id.
function tally(weights, idOfFrame, idCount) {
  const self = new Float64Array(idCount), total = new Float64Array(idCount);
  const lastRow = new Int32Array(idCount).fill(-1), { start, path } = rows;
  for (let row = 0; row < rows.length; row++) {
    const weight = weights[row], end = start[row + 1];
    for (let at = start[row]; weight && at < end; at++) {
      const id = idOfFrame[path[at]];
      if (id < 0) continue;
      if (at === end - 1) self[id] += weight;
      if (lastRow[id] !== row) total[id] += weight;
      lastRow[id] = row;
    }
  }
  return Array.from(total, (_, id) => ({ id, self: self[id], total: total[id] }))
    .filter((item) => item.total).sort((a, b) => b.total - a.total);
}

class FunctionTable {
  constructor() {
    const whole = () => this.selection.total;
    this.shares = [shareColumn("Self", ({ self }) => self, whole),
      shareColumn("Total", ({ total }) => total, whole)];
    this.table = new Table($("functions"), [
      ...this.shares,
      numberColumn("Self amount", ({ self }) => self, ({ self }) => formatWeight(self)),
      functionColumn,
      moduleColumn,
    ], { sortBy: 0, onOpen: (item) => item && this.linesOf(item.id) });
    $("functions-hint").textContent = "Choose one to see its source lines.";
    $("functions-section").hidden = false;
  }

  show(selection) {
    this.selection = selection;
    this.items = tally(selection.weights, rows.ownerOf, functions.length)
      .map((item) => Object.assign(item, functions[item.id]));
    this.draw();
  }

  draw() {
    this.table.show(this.items.filter(({ name }) => !view.matches || view.matches(name)));
  }

  linesOf(owner) {
    const ids = new Map();
    const idOfFrame = Int32Array.from(frameTable, (frame) => {
      if (frame.owner !== owner) return -1;
      const place = frame.file ? `${frame.file}:${frame.line || "?"}` : "unknown";
      if (!ids.has(place)) ids.set(place, ids.size);
      return ids.get(place);
    });
    const places = [...ids.keys()], inside = element("div", "");
    if (places.every((place) => place === "unknown"))
      return element("p", "faint", "No source lines are known for it. They need debug " +
        `information for ${functions[owner].module || "its file"} while tracing.`);
    new Table(inside, [...this.shares, nameColumn("Line", ({ id }) => places[id])],
      { sortBy: 0, limit: 8 }).show(tally(this.selection.weights, idOfFrame, ids.size));
    return inside;
  }
}
