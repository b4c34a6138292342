// The table of groups. Choosing one shows its histogram.
/* global $, element, printable, formatCount, formatRate, report, groups, about, dimensions,
   formatValue, groupLabel, shortHash, timeline, view, go, formatWeight, Table, numberColumn,
   shareColumn, nameColumn, showHistogram */
/* exported RowTable */

// Values and errors are not kept by time, so a range cannot narrow them.
function ofWholeRun(column) {
  if (!view.range) return column;
  const cell = (item) => {
    const made = column.cell(item);
    made.classList.add("faint");
    return made;
  };
  return { ...column, cell, remark: "whole run" };
}

function valueColumn(figure) {
  return numberColumn(figure, ({ group }) => Number((group.value || {})[figure] || 0),
    ({ group }) => group.value ? formatValue(group.value[figure]) : "null");
}

const errorsOf = (group) => Object.entries(group.errors || {}).sort((a, b) => b[1] - a[1]);

const errorColumn = {
  ...numberColumn("Errors",
    ({ group }) => errorsOf(group).reduce((sum, [, count]) => sum + Number(count), 0)),
  cell: ({ group }) => element("td", "number errors",
    errorsOf(group).map(([name, count]) => `${printable(name)}\u00a0${formatCount(count)}`)
      .join(", ") + (view.range && group.errors ? ` of\u00a0${formatCount(group.count)}` : "")),
};

function keyColumns() {
  return about.keys.map((key) => nameColumn(printable(key),
    ({ group }) => group.other ? "[other]" : printable(group.keys[key]), "key"));
}

function eventColumns() {
  const seconds = timeline.lengthOf(view.range) / 1e9;
  return [
    nameColumn("Name", ({ group }) => printable(group.name) + (group.partial ? " (partial)" : "")),
    ...keyColumns(),
    numberColumn("count", ({ count }) => count, ({ count }) => formatCount(count)),
    ...report.duration_ns && about.hasRates ? [numberColumn("per second", ({ count }) => count,
      ({ count }) => formatRate(count / seconds))] : [],
    ...[...groups.some(({ errors }) => errors) ? [errorColumn] : [],
      ...(about.hasValues ? ["sum", "p50", "p90", "p99", "max"] : []).map(valueColumn),
    ].map(ofWholeRun),
  ];
}

function shareColumns(whole) {
  const weightOf = ({ weight }) => weight;
  return [
    shareColumn("Share", weightOf, whole),
    numberColumn("Amount", weightOf, ({ weight }) => formatWeight(weight)),
    ...keyColumns(),
  ];
}

const rowHash = ({ group }) => shortHash(groupLabel(group));

function chooseRow(item) {
  go({ row: view.row === rowHash(item) ? null : rowHash(item) });
  $("histogram-section").scrollIntoView({ block: "nearest" });
}

class RowTable {
  constructor() {
    this.hasHistogram = about.hasValues && !about.dividesByStack;
    this.table = new Table($("rows"), !this.hasHistogram ? {} :
      { onChoose: chooseRow, isChosen: (item) => rowHash(item) === view.row });
    $("histogram-title").textContent =
      `Histogram of ${printable(about.valueType.name || "values")}`;
    $("histogram-all").addEventListener("click", () => go({ row: null }));
    $("rows-title").textContent = about.dividesByStack ? "Breakdown" : "Rows";
    $("rows-section").hidden = !groups.length ||
      about.dividesByStack && dimensions.every(({ labels }) => labels.size < 2);
    if (!about.dividesByStack) $("histogram-section").after($("rows-section"));
  }

  show({ groupCounts, groupWeights, total }) {
    const items = groups.map((group, index) =>
      ({ group, count: groupCounts[index], weight: groupWeights[index] }))
      .filter(({ count, weight }) => count || weight).sort((a, b) => b.weight - a.weight);
    this.table.show(about.dividesByStack ? shareColumns(total) : eventColumns(), items);
    if (this.hasHistogram) this.showValues(items);
  }

  showValues(items) {
    const item = view.row && items.find((each) => rowHash(each) === view.row);
    const chosen = (item ? [item] : items).map(({ group }) => group);
    $("histogram-of").textContent =
      (chosen.length === 1 ? groupLabel(chosen[0]) : `all ${formatCount(chosen.length)} rows`) +
      (view.range ? " (values are of the whole run)" : "");
    $("histogram-all").hidden = !item;
    showHistogram(chosen);
  }
}
