// A comparison with a base: the tables of what grew and shrank.
/* global $, element, printable, formatCount, formatIn, comparison, about, view, formatValue,
   groupLabel, Table, numberColumn, nameColumn, functionColumn, moduleColumn */
/* exported changeBetween, describeChange, formatAmount, verdictText, ChangeTables */

const NOISE_SIGMAS = 3;

// For the weights of a box, by the rule of comparison_change() in report/compare.c.
function changeBetween([baseWeight, newWeight]) {
  const { base, new: now } = comparison;
  const pooled = (baseWeight + newWeight) / (1 / base.scale + 1 / now.scale);
  const steps = base.sample_weight * base.scale + now.sample_weight * now.scale;
  const change = { base: baseWeight * base.scale, new: newWeight * now.scale };
  change.noise =
    !(Math.abs(change.new - change.base) - steps / 2 > NOISE_SIGMAS * Math.sqrt(pooled * steps));
  return change;
}

function formatAmount(amount) {
  const per = comparison.per === "second" ? "/s" : "";
  if (comparison.per === "share") return amount.toFixed(1) + "%";
  if (about.weightType.unit !== "count") return formatIn(about.weightType.unit, amount) + per;
  return (per && amount < 100 ? amount.toFixed(1) : formatCount(amount)) + per;
}

function verdictText({ base, new: now, noise }) {
  if (now === base) return "0%";
  const percent = 100 * (now - base) / Math.abs(base);
  const text = `${percent > 0 ? "+" : ""}${percent.toFixed(Math.abs(percent) < 99.95 ? 1 : 0)}%`;
  return (!base ? "new" : !now ? "gone" : text) + (noise ? " (noise)" : "");
}

function verdict(change) {
  return element("span", change.noise ? "faint" : change.new > change.base ? "grew" : "shrank",
    verdictText(change));
}

function describeChange(change) {
  return element("span", "", `${formatAmount(change.base)} \u2192 ${formatAmount(change.new)}, `,
    verdict(change));
}

function changeColumns(title, member, format) {
  const column = (suffix, value, text) => numberColumn(`${title} ${suffix}`,
    (item) => item[member] ? value(item[member]) : 0,
    (item) => item[member] ? text(item[member]) : "");
  return [column("base", ({ base }) => base, ({ base }) => format(base)),
    column("new", (change) => change.new, (change) => format(change.new)),
    column("change", (change) => change.new - change.base, verdict)];
}

class ChangeTables {
  constructor() {
    const figures = ["mean", "p50", "p99"]
      .filter((name) => comparison.rows.some((row) => row[name]));
    new Table($("row-changes"), [nameColumn("Row", groupLabel),
      ...changeColumns("count", "count", formatAmount),
      ...figures.flatMap((name) => changeColumns(name, name, formatValue))], {})
      .show(comparison.rows);
    this.items = comparison.functions.map((item) =>
      ({ ...item, name: printable(item.function), module: printable(item.module) }));
    this.table = new Table($("functions"), [...changeColumns("Self", "self", formatAmount),
      ...changeColumns("Total", "total", formatAmount), functionColumn, moduleColumn], {});
    $("functions-hint").textContent = "Of both whole runs; the largest real changes come first.";
    $("row-changes-section").hidden = !comparison.rows.length;
    $("functions-section").hidden = !this.items.length;
  }

  draw() {
    this.table.show(this.items.filter(({ name }) => !view.matches || view.matches(name)));
  }
}
