// A comparison with a base: the tables of what grew and shrank. The arithmetic is that of
// report/compare.c, done again for whatever the reader selects.
/* global $, element, selector, formatRate, formatCount, formatIn, data, comparison, functions,
   rows, about, formatValue, groupLabel, view, go, BASES, weightsOfSide, tally, Table,
   numberColumn, nameColumn, functionColumn, moduleColumn, choosesFunctions */
/* exported changeBetween, describeChange, formatAmount, verdictText, ChangeTables */

const NOISE_SIGMAS = 3;

// What turns the weights of the run "base" or "new" into amounts.
function scaleOf(name) {
  const run = comparison[name], weight = comparison.total[name] / run.scale;
  return { second: 1e9 / run.duration_ns, run: 1, share: 100 / Math.max(weight, 1) }[view.basis];
}

function changeBetween([baseWeight, newWeight]) {
  const [baseScale, newScale] = ["base", "new"].map(scaleOf);
  const pooled = (baseWeight + newWeight) / (1 / baseScale + 1 / newScale);
  const steps = comparison.base.sample_weight * baseScale + comparison.new.sample_weight * newScale;
  const change = { base: baseWeight * baseScale, new: newWeight * newScale };
  change.noise =
    !(Math.abs(change.new - change.base) - steps / 2 > NOISE_SIGMAS * Math.sqrt(pooled * steps));
  return change;
}

function formatAmount(amount) {
  const per = view.basis === "second" ? "/s" : "";
  if (view.basis === "share") return amount.toFixed(1) + "%";
  if (about.weightType.unit !== "count") return formatIn(about.weightType.unit, amount) + per;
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
  const weightsOf = (count) => ["base", "new"].map((run) => count[run] / comparison[run].scale);
  return comparison.rows
    .filter((row) => [...view.filters].every(([{ valueOf }, value]) => valueOf(row) === value))
    .map((row) => ({ ...row, count: changeBetween(weightsOf(row.count)) }));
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
    this.rows.show([nameColumn("Row", groupLabel), ...changeColumns("count", "count", formatAmount),
      ...figures.flatMap((name) => changeColumns(name, name, formatValue))], rowChanges());
    this.functions.show([...changeColumns("Self", "self", formatAmount),
      ...changeColumns("Total", "total", formatAmount), functionColumn, moduleColumn],
    this.items.filter(({ id }) => !matches || matches.has(id)));
  }
}
