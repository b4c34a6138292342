// The table of groups. Choosing one shows its histogram.
/* global $, printable, formatCount, report, groups, about, dimensions, view, formatValue,
   formatWeight, groupLabel, Table, numberColumn, shareColumn, nameColumn, showHistogram */
/* exported RowTable */

function valueColumn(figure) {
  return numberColumn(figure, ({ group }) => Number((group.value || {})[figure] || 0),
    ({ group }) => group.value ? formatValue(group.value[figure]) : "null");
}

function errorsOf({ group }) {
  return Object.entries(group.errors || {}).sort((a, b) => b[1] - a[1])
    .map(([name, count]) => `${printable(name)} ${formatCount(count)}`).join(", ");
}

function keyColumns() {
  return about.keys.map((key) => nameColumn(printable(key),
    ({ group }) => group.other ? "[other]" : printable(group.keys[key]), ""));
}

function secondsInView() {
  const [first, last] = view.range || [0, Infinity];
  const end = Math.min((last + 1) * report.slice_ns, report.duration_ns);
  return (end - first * report.slice_ns) / 1e9;
}

function eventColumns() {
  const formatRate = (rate) => rate < 100 ? rate.toFixed(1) : formatCount(rate);
  return [
    nameColumn("Name", ({ group }) => printable(group.name) + (group.partial ? " (partial)" : "")),
    ...keyColumns(),
    ...groups.some(({ errors }) => errors) ? [nameColumn("Errors", errorsOf, "")] : [],
    numberColumn("count", ({ count }) => count, ({ count }) => formatCount(count)),
    ...report.duration_ns && about.hasRates ? [numberColumn("per second", ({ count }) => count,
      ({ count }) => formatRate(count / secondsInView()))] : [],
    ...(about.hasValues ? ["sum", "p50", "p90", "p99", "max"] : []).map(valueColumn),
  ];
}

class RowTable {
  constructor() {
    const weightOf = ({ weight }) => weight;
    this.hasHistogram = about.hasValues && !about.dividesByStack;
    this.table = new Table($("rows"), !about.dividesByStack ? eventColumns() : [
      shareColumn("Share", weightOf, () => this.total),
      numberColumn("Amount", weightOf, ({ weight }) => formatWeight(weight)),
      ...keyColumns(),
    ], { onOpen: this.hasHistogram && ((item) => this.choose(item)) });
    $("histogram-title").textContent =
      `Histogram of ${printable(about.valueType.name || "values")}`;
    $("histogram-all").addEventListener("click", () => this.draw());
    $("rows-title").textContent = about.dividesByStack ? "Breakdown" : "Rows";
    $("rows-section").hidden = !groups.length || about.dividesByStack && !dimensions.length;
    if (!about.dividesByStack) $("histogram-section").after($("rows-section"));
  }

  show({ groupCounts, groupWeights, total }) {
    this.total = total;
    this.items = groups.map((group, index) =>
      ({ group, count: groupCounts[index], weight: groupWeights[index] }))
      .filter(({ count }) => count).sort((a, b) => b.weight - a.weight);
    this.draw();
  }

  draw() {
    this.table.show(this.items);
    if (this.hasHistogram) this.choose(null);
  }

  choose(item) {
    const chosen = (item ? [item] : this.items).map(({ group }) => group);
    $("histogram-of").textContent =
      (chosen.length === 1 ? groupLabel(chosen[0]) : `all ${formatCount(chosen.length)} rows`) +
      (view.range ? " (values are of the whole run)" : "");
    $("histogram-all").hidden = !item;
    showHistogram(chosen);
    if (item) $("histogram-section").scrollIntoView({ block: "nearest" });
  }
}
