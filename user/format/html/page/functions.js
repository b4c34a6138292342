// The table of functions.
/* global $, element, baseName, functions, rows, view, chooseFunction, tally, formatWeight,
   kindColour, swatch, Table, numberColumn, shareColumn, nameColumn */
/* exported FunctionTable, functionColumn, moduleColumn, choosesFunctions */

// The items of these have the id of a function.
const functionColumn = {
  title: "Function",
  value: ({ id }) => functions[id].name,
  cell: ({ id }) =>
    element("td", "name", swatch(kindColour(functions[id].kind)), functions[id].name),
};
const moduleColumn = {
  ...nameColumn("Module", ({ id }) => baseName(functions[id].module)),
  cell: ({ id }) => element("td", { className: "faint", title: functions[id].module },
    baseName(functions[id].module)),
};
const choosesFunctions = {
  isChosen: ({ id }) => id === view.chosen,
  onChoose: ({ id }) => {
    chooseFunction(id);
    $("chosen-section").scrollIntoView({ block: "nearest" });
  },
};

class FunctionTable {
  constructor() {
    this.table = new Table($("functions"), { sortBy: 0, ...choosesFunctions });
    $("functions-hint").textContent = "Choose one to see its callers, its callees and its lines.";
    $("functions-section").hidden = false;
  }

  build({ weights, total: whole }) {
    this.items = tally(weights, rows.ownerOf, functions.length)
      .filter(({ total }) => total).sort((a, b) => b.total - a.total);
    this.columns = [
      shareColumn("Self", ({ self }) => self, whole),
      shareColumn("Total", ({ total }) => total, whole),
      numberColumn("Self amount", ({ self }) => self, ({ self }) => formatWeight(self)),
      functionColumn,
      moduleColumn,
    ];
  }

  show(matches) {
    this.table.show(this.columns, this.items.filter(({ id }) => !matches || matches.has(id)));
  }
}
