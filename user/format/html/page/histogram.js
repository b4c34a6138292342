// The histogram of some groups' values. Its axis is the report's buckets, so it is logarithmic.
/* global $, element, formatCount, formatShare, plural, fillFigures, showTooltip, hideTooltip,
   about, formatValue */
/* exported showHistogram */

const MAX_BARS = 120;
const LEAST_BARS = 12;
const MAX_TICKS = 8;

// Exact below 32, then 16 to a power of two, and mirrored for negatives.
function bucketOf(value) {
  if (value < 0) return -bucketOf(-value);
  const shift = value < 32 ? 0 : Math.floor(Math.log2(value)) - 4;
  return shift * 16 + Math.floor(value / 2 ** shift);
}

function bucketLow(index) {
  if (index < 0) return 1 - bucketLow(1 - index);
  return index < 32 ? index : (16 + index % 16) * 2 ** (Math.floor(index / 16) - 1);
}

function mergeValues(values) {
  const counts = new Map(), merged = { count: 0, sum: 0, min: values[0].min, max: values[0].max };
  for (const { sum, min, max, buckets } of values) {
    merged.sum = values.length > 1 ? merged.sum + Number(sum) : sum;
    if (Number(min) < Number(merged.min)) merged.min = min;
    if (Number(max) > Number(merged.max)) merged.max = max;
    for (const { lo, hi, count } of buckets) {
      // The bound nearer to zero is round, and so exact as a number.
      const index = bucketOf(Number(lo < 0 ? hi : lo));
      counts.set(index, (counts.get(index) || 0) + Number(count));
      merged.count += Number(count);
    }
  }
  merged.buckets = [...counts].sort((a, b) => a[0] - b[0]);
  return merged;
}

function percentile({ buckets, count, min, max }, percent) {
  let seen = 0;
  const [index] = buckets.find((bucket) => (seen += bucket[1]) * 100 >= count * percent);
  const middle = Math.trunc((bucketLow(index) + bucketLow(index + 1) - 1) / 2);
  return { index, name: `p${percent}`, value: Math.max(min, Math.min(max, middle)) };
}

function placed(made, style) {
  Object.assign(made.style, style);
  return made;
}

function makeBar({ count, low, high }, largest, total) {
  const column = element("div", "column", placed(element("div", ""),
    { height: count ? `max(2px, ${100 * count / largest}%)` : 0 }));
  column.addEventListener("mouseleave", hideTooltip);
  column.addEventListener("mousemove", (event) => showTooltip(event, [
    element("b", "", formatValue(low) + (high > low ? ` to ${formatValue(high)}` : "")),
    element("span", "", `${plural(count, about.noun)}, ${formatShare(count, total)}`)]));
  return column;
}

function drawHistogram(merged, percentiles) {
  const first = merged.buckets[0][0], span = merged.buckets.at(-1)[0] - first + 1;
  const perBar = Math.ceil(span / MAX_BARS);
  const bars = Array.from({ length: Math.ceil(span / perBar) }, (_, bar) => ({
    count: 0,
    low: bucketLow(first + bar * perBar),
    high: bucketLow(first + (bar + 1) * perBar) - 1,
  }));
  for (const [index, count] of merged.buckets)
    bars[Math.floor((index - first) / perBar)].count += count;
  const width = 100 / Math.max(bars.length, LEAST_BARS);
  const largest = Math.max(...bars.map(({ count }) => count));
  const marks = percentiles.map(({ index, name }) =>
    ({ name, left: (index - first + 0.5) / perBar * width }))
    .filter(({ left }, i, all) => !i || left - all[i - 1].left > 2.5);
  $("histogram").replaceChildren(
    ...bars.map((bar) => placed(makeBar(bar, largest, merged.count), { width: `${width}%` })),
    ...marks.map(({ name, left }) =>
      placed(element("div", "mark", element("span", "", name)), { left: `${left}%` })));
  $("histogram-axis").replaceChildren(...bars.flatMap(({ low }, bar) =>
    bar % Math.ceil(bars.length / MAX_TICKS) ? [] :
      [placed(element("span", "", formatValue(low)), { left: `${bar * width}%` })]));
}

function showHistogram(chosen) {
  const values = chosen.map(({ value }) => value).filter(Boolean);
  $("histogram-section").hidden = !values.length;
  if (!values.length) return;
  const merged = mergeValues(values);
  const percentiles = [50, 90, 99].map((percent) => percentile(merged, percent));
  const figures = [["sum", merged.sum], ["mean", merged.sum / merged.count], ["min", merged.min],
    ...percentiles.map(({ name, value }) => [name, value]), ["max", merged.max]];
  fillFigures($("percentiles"), [["count", formatCount(merged.count)],
    ...figures.map(([name, value]) => [name, formatValue(value)])]);
  drawHistogram(merged, percentiles);
}
