// The part of the report that the filters and the range of time select, and its weights.
/* global printable, plural, groups, rows, about, timeline, view, formatValue */
/* exported select, weightsOfSide, tally, gather, formatWeight */

function formatWeight(weight) {
  const { name, unit } = about.valueType;
  if (!view.weighsSums) return plural(weight, about.noun);
  return formatValue(weight) + (unit === "count" ? ` ${printable(name)}` : "");
}

// Reports of earlier releases say only where waits ended, so each is taken to be of mean length.
function eachGuessedCover(row, visit) {
  const { sliceNs } = timeline, meanNs = rows.sum[row] / rows.count[row];
  rows.sliceCounts.each(row, (index, count) => {
    const end = timeline.startOf(timeline.clamp(index) + 1), start = Math.max(end - meanNs, 0);
    for (let at = timeline.clamp(Math.floor(start / sliceNs)); timeline.startOf(at) < end; at++) {
      const covered = timeline.startOf(at + 1) - Math.max(start, timeline.startOf(at));
      visit(at, count * meanNs * covered / (end - start));
    }
  });
}

// Only waits keep their sums by time. Any other sum is spread as its row's count is.
function eachSliceWeight(row, visit) {
  if (view.weighsSums && rows.sliceSums.has(row)) return rows.sliceSums.each(row, visit);
  if (view.weighsSums && about.hasWaits && timeline.hasSlices) return eachGuessedCover(row, visit);
  const each = view.weighsSums ? rows.sum[row] / rows.count[row] : 1;
  return rows.sliceCounts.each(row, (index, count) => visit(index, each * count));
}

// What each row and group counts and weighs in the view, and each slice whatever the range.
function select() {
  const passes = groups.map((group) =>
    [...view.filters].every(([{ valueOf }, value]) => valueOf(group) === value));
  const isInRange = (index) => view.range &&
    timeline.clamp(index) >= view.range[0] && timeline.clamp(index) <= view.range[1];
  const selection = {
    isNarrowed: Boolean(view.filters.size || view.range),
    weights: new Float64Array(rows.length),
    counts: new Float64Array(rows.length),
    groupWeights: new Float64Array(groups.length),
    groupCounts: new Float64Array(groups.length),
    sliceWeights: new Float64Array(timeline.sliceCount),
    sideTotals: [0, 0],
    count: 0,
    taskCount: 0,
  };
  for (let row = 0; row < rows.length; row++) {
    if (!passes[rows.group[row]] || !rows.count[row]) continue;
    let count = view.range ? 0 : rows.count[row];
    let weight = view.range ? 0 : (view.weighsSums ? rows.sum : rows.count)[row];
    if (view.range) rows.sliceCounts.each(row, (index, part) => count += isInRange(index) && part);
    eachSliceWeight(row, (index, part) => {
      selection.sliceWeights[timeline.clamp(index)] += part;
      if (isInRange(index)) weight += part;
    });
    selection.weights[row] = weight;
    selection.counts[row] = count;
    selection.groupWeights[rows.group[row]] += weight;
    selection.groupCounts[rows.group[row]] += count;
    selection.sideTotals[rows.side[row]] += weight;
    selection[groups[rows.group[row]].counts_tasks ? "taskCount" : "count"] += count;
  }
  selection.total = selection.sideTotals[0] + selection.sideTotals[1];
  return selection;
}

// In a comparison, the weights of one of its runs.
const weightsOfSide = ({ weights }, side) =>
  weights.map((weight, row) => rows.side[row] === side ? weight : 0);

// Self and total weights by an id below idCount. idOfFrame gives each frame's, or -1. A stack
// counts once for each id. The result is by id.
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
  return Array.from(total, (_, id) => ({ id, self: self[id], total: total[id] }));
}

// Puts rows together by a key, heaviest first. Rows without a key are left out.
function gather(rowIds, keyOf, weights) {
  const found = new Map();
  for (const row of rowIds) {
    const key = weights[row] && keyOf(row);
    if (!key) continue;
    if (!found.has(key)) found.set(key, { key, weight: 0, rows: [] });
    found.get(key).weight += weights[row];
    found.get(key).rows.push(row);
  }
  return [...found.values()].sort((a, b) => b.weight - a.weight);
}
