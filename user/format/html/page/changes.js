// A comparison with a base: the tables of what grew and shrank. The arithmetic is that of
// report/compare.c, done again for whatever the reader selects.
/* global $, element, selector, formatRate, formatCount, formatIn, data, comparison, functions,
   rows, about, formatValue, groupLabel, view, go, BASES, weightsOfSide, tally, Table,
   numberColumn, nameColumn, functionColumn, moduleColumn, choosesFunctions */
/* exported changeBetween, describeChange, formatAmount, verdictText, ChangeTables */

const NOISE_SIGMAS = 3;
const RUN_NAMES = ["base", "new"];

// A measure is one run's length, its total weight, and what one of its samples weighs.
const weightMeasures = comparison && RUN_NAMES.map((name) => ({
  durationNs: comparison[name].duration_ns,
  total: comparison.total[name] / comparison[name].scale,
  sampleWeight: comparison[name].sample_weight,
}));
// Even where a row weighs the sum of its values, each event adds just one to its count.
const countMeasures = !comparison || !about.weighsSums ? weightMeasures :
  RUN_NAMES.map((name, side) =>
    ({ ...weightMeasures[side], total: Number(comparison[name].health.events), sampleWeight: 1 }));

// What turns a run's weights into amounts.
const scaleOf = ({ durationNs, total }, basis) =>
  ({ second: 1e9 / durationNs, run: 1, share: 100 / Math.max(total, 1) })[basis];

function changeBetween([baseWeight, newWeight], measures = weightMeasures) {
  const [baseScale, newScale] = measures.map((measure) => scaleOf(measure, view.basis));
  const pooled = (baseWeight + newWeight) / (1 / baseScale + 1 / newScale);
  const steps = measures[0].sampleWeight * baseScale + measures[1].sampleWeight * newScale;
  const change = { base: baseWeight * baseScale, new: newWeight * newScale };
  change.noise =
    !(Math.abs(change.new - change.base) - steps / 2 > NOISE_SIGMAS * Math.sqrt(pooled * steps));
  return change;
}

function formatAmount(amount, unit = about.weightType.unit) {
  const per = view.basis === "second" ? "/s" : "";
  if (view.basis === "share") return amount.toFixed(1) + "%";
  if (unit !== "count") return formatIn(unit, amount) + per;
  return (per ? formatRate(amount) : formatCount(amount)) + per;
}

function verdictText({ base, new: now, noise }) {
  // Scaling leaves equal amounts unequal in their last digits.
  if (Math.abs(now - base) <= 1e-12 * Math.abs(base)) return "0%";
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

// Real changes of self come first. Then those of totals, by how much more they changed than the
// whole did, which is near zero for main().
function functionChanges(selection) {
  const [before, after] = [0, 1].map((side) =>
    tally(weightsOfSide(selection, side), rows.ownerOf, functions.length));
  const whole = changeBetween(selection.sideTotals), ratio = whole.base && whole.new / whole.base;
  return after.filter(({ id, total }) => total || before[id].total).map((now) => {
    const [self, total] =
      ["self", "total"].map((name) => changeBetween([before[now.id][name], now[name]]));
    const rank = !self.noise ? 0 : total.noise ? 2 : 1;
    const size = Math.abs(rank === 1 ? total.new - ratio * total.base : self.new - self.base);
    return { id: now.id, self, total, rank, size };
  }).sort((a, b) => a.rank - b.rank || b.size - a.size);
}

function rowChanges() {
  const countsOf = (amounts) =>
    RUN_NAMES.map((name, side) => amounts[name] / scaleOf(countMeasures[side], comparison.per));
  return comparison.rows
    .filter((row) => [...view.filters].every(([{ valueOf }, value]) => valueOf(row) === value))
    .map((row) => ({ ...row, count: changeBetween(countsOf(row.count), countMeasures) }));
}

class ChangeTables {
  constructor() {
    this.menu = selector("Compare", data.bases.map((basis) => [basis, BASES.get(basis)]),
      (per) => go({ per }));
    this.rows = new Table($("row-changes"), {});
    this.functions = new Table($("functions"), choosesFunctions);
    $("figures").after(element("div", "controls", this.menu));
    $("functions-hint").textContent = "The largest real changes come first.";
    $("row-changes-section").hidden = !comparison.rows.length;
    $("functions-section").hidden = !about.hasStacks;
  }

  build(selection) {
    this.items = functionChanges(selection);
    this.menu.show(view.basis);
  }

  show(matches) {
    const figures = ["mean", "p50", "p99"]
      .filter((name) => comparison.rows.some((row) => row[name]));
    this.rows.show([nameColumn("Row", groupLabel),
      ...changeColumns("count", "count", (amount) => formatAmount(amount, "count")),
      ...figures.flatMap((name) => changeColumns(name, name, formatValue))], rowChanges());
    this.functions.show([...changeColumns("Self", "self", formatAmount),
      ...changeColumns("Total", "total", formatAmount), functionColumn, moduleColumn],
    this.items.filter(({ id }) => !matches || matches.has(id)));
  }
}
