// Held memory: how it has grown over the run, and the stacks that hold it.
/* global $, element, formatCount, formatIn, plural, data, functions, frameTable, rows, about,
   timeline, shortHash, view, go, gather, framesOfRow, backtrace, Table, numberColumn,
   nameColumn */
/* exported Holdings */

const HOLDINGS_SHOWN = 10;
const LABEL_MAX_FRAMES = 3;

const formatBytes = (bytes) => formatIn("bytes", bytes);
const nameOfFrame = (id) => functions[frameTable[id].owner].name;

// What some rows hold together. curve has that after each of several equal parts of the run.
function holdingOf(rowIds) {
  const holding = { blocks: 0, growing: 0, steady: 0, rate: 0, error: 0, curve: [] };
  for (const row of rowIds) {
    const [growing, steady, rate, error, ...curve] = data.holdings[row];
    for (const [name, amount] of Object.entries({ growing, steady, rate, error }))
      holding[name] += amount;
    holding.blocks += rows.count[row];
    holding.curve = curve.map((bytes, part) => bytes + (holding.curve[part] || 0));
  }
  return holding;
}

function holdingOfStack({ weight, rows: rowIds }) {
  const holding = holdingOf(rowIds), frames = framesOfRow(rowIds[0]);
  const places = frames.map((id) => `${nameOfFrame(id)}:${frameTable[id].line}`);
  return { ...holding, weight, frames, hash: shortHash(places.join()),
    isGrowing: 2 * holding.growing >= weight, isSteady: 2 * holding.steady >= weight };
}

// label gives what to write in a bar's column.
function curveBars(curve, className, label = () => []) {
  const highest = Math.max(...curve, 1);
  return element("div", className, ...curve.map((bytes, part) => {
    const bar = element("i", { title: formatBytes(bytes) });
    bar.style.height = bytes ? `max(1px, ${100 * bytes / highest}%)` : 0;
    return element("span", "", bar, ...label(bytes, part));
  }));
}

const trendColumn = {
  ...numberColumn("Trend", ({ isGrowing, rate }) => isGrowing ? rate : 0),
  cell: ({ isGrowing, isSteady, rate }) => element("td", isGrowing ? "number grew" : "number faint",
    isGrowing ? `+${formatBytes(rate)}/s` : isSteady ? "steady" : ""),
};

function holdingColumns(hasErrors) {
  const errorOf = ({ error, weight }) => 100 * error / weight;
  return [
    numberColumn("Held", ({ weight }) => weight, ({ weight }) => formatBytes(weight)),
    ...!hasErrors ? [] :
      [numberColumn("Error", errorOf, (each) => `\u00b1${errorOf(each).toFixed(0)}%`)],
    numberColumn("Blocks", ({ blocks }) => blocks, ({ blocks }) => formatCount(blocks)),
    numberColumn("History", ({ curve }) => curve.at(-1) - curve[0],
      ({ curve }) => curveBars(curve, "curve small")),
    trendColumn,
    nameColumn("Allocated by",
      ({ frames }) => frames.slice(0, LABEL_MAX_FRAMES).map(nameOfFrame).join(" < ")),
  ];
}

function describeHolding({ weight, blocks, isGrowing, rate, frames }) {
  return [
    element("p", "", element("b", "", `${formatBytes(weight)} in ${plural(blocks, "block")}`),
      isGrowing ? element("span", "grew", `, growing by ${formatBytes(rate)} a second`) : ""),
    backtrace(frames),
  ];
}

class Holdings {
  constructor() {
    this.table = new Table($("holdings"), {
      limit: HOLDINGS_SHOWN,
      isChosen: (holding) => holding === this.chosen,
      onChoose: ({ hash }) => {
        go({ stack: hash });
        $("holding").scrollIntoView({ block: "nearest" });
      },
    });
    $("holdings-section").hidden = false;
  }

  // Until the reader chooses, the largest stack that grows is open.
  show({ weights }) {
    const stacks = gather(rows.count.keys(), (row) => `${framesOfRow(row)}.`, weights);
    const holdings = stacks.map(holdingOfStack);
    const { curve } = holdingOf(stacks.flatMap((each) => each.rows));
    // An agent's curve spans its job's life, which is longer than the report.
    const timeOf = (part) => about.isLive ? `${part + 1}/${curve.length} of the run` :
      timeline.formatTime((part + 1) * timeline.lengthNs / curve.length);
    this.chosen = holdings.find(({ hash }) => hash === view.stack) ||
      holdings.find(({ isGrowing }) => isGrowing) || holdings[0];
    $("held-curve").replaceChildren(curveBars(curve, "curve", (bytes, part) =>
      [element("small", "", formatBytes(bytes)), element("small", "faint", timeOf(part))]));
    this.table.show(holdingColumns(holdings.some(({ error }) => error)), holdings);
    $("holding").replaceChildren(...this.chosen ? describeHolding(this.chosen) : []);
  }
}
