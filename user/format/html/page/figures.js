// The figures at the top. They follow the selection, or else say that they are of the whole run.
/* global $, printable, formatCount, formatDuration, formatIn, fillFigures, report, health,
   comparison, groups, rows, about, timeline, view, changeBetween, formatAmount, verdictText */
/* exported showFigures */

function comparisonFigures({ sideTotals, isNarrowed }) {
  const total = changeBetween(sideTotals);
  const describeRun = ({ target, duration_ns: ns }) =>
    [printable(target), ns && formatDuration(ns)];
  return [
    ["Base", ...describeRun(comparison.base)],
    ["New", ...describeRun(comparison.new)],
    ...view.basis === "share" && !isNarrowed ? [] : [
      [isNarrowed ? "Selected" : "In all",
        `${formatAmount(total.base)} \u2192 ${formatAmount(total.new)}`],
      ["Change", verdictText(total)]],
  ];
}

function amountFigures({ total, isNarrowed }) {
  const { name, unit } = about.weightType, lengthNs = timeline.lengthOf(view.range);
  if (!about.dividesByStack || unit === "count" || !view.weighsSums) return [];
  const whole = rows.sum.reduce((sum, each) => sum + each, 0);
  const amount = [formatIn(unit, total), isNarrowed && `of ${formatIn(unit, whole)}`];
  if (unit !== "nanoseconds") return [[printable(name), ...amount]];
  // On average, where samples were skipped to keep the overhead low.
  const hz = health.skipped_samples && whole ? 1e9 * health.events / whole : 1e9 / report.period;
  return [
    [about.hasWaits ? "Time of all threads" : "Time", ...amount],
    ...lengthNs && about.isSampled && report.period ? [["CPUs busy", (total / lengthNs).toFixed(2)],
      ["Sampled at", `${Math.round(hz)} Hz`]] : [],
  ];
}

function taskFigures({ taskCount, isNarrowed }) {
  const all = groups.reduce((sum, group) => sum + (group.counts_tasks ? group.count : 0), 0);
  return !all || !about.listsThreads ? [] :
    [["Tasks on no thread", formatCount(taskCount), isNarrowed && `of ${formatCount(all)}`]];
}

function runFigures(selection) {
  const { count, isNarrowed } = selection, scope = isNarrowed && "in the whole run";
  const title = `${about.noun[0].toUpperCase()}${about.noun.slice(1)}s`;
  // Rounded down, so that 100% means all.
  const wholeStacks = `${Math.floor(1000 * health.stacks_complete / health.stacks) / 10}%`;
  return [
    isNarrowed ? [title, formatCount(count), `of ${formatCount(health.events)}`] :
      [title, formatCount(health.events)],
    ...taskFigures(selection),
    ...amountFigures(selection),
    ...health.stacks ? [["Whole stacks", wholeStacks, scope]] : [],
    ["Lost", formatCount(health.lost), scope],
  ];
}

function showFigures(selection) {
  fillFigures($("figures"), (comparison ? comparisonFigures : runFigures)(selection));
}
