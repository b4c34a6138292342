// Activity over time, on which a range is selected. A bar's height is a rate, so that it does not
// depend on the length of its slice.
/* global $, element, formatRate, cssColour, prepareCanvas, showTooltip, hideTooltip, health,
   rows, about, timeline, view, go, formatWeight */
/* exported Strip */

const AXIS_HEIGHT = 17;
const TICK_LEAST_WIDTH = 100;
const CLOCK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

function formatActivity(perSecond) {
  if (!view.weighsSums) return `${formatRate(perSecond)} ${about.noun}s a second`;
  if (about.valueType.unit !== "nanoseconds" || !about.dividesByStack)
    return `${formatWeight(perSecond)} a second`;
  return `${(perSecond / 1e9).toFixed(2)} ${about.hasWaits ? "threads" : "CPUs busy"}`;
}

// The times of the axis's ticks, at least leastNs apart: round times of day, or else round offsets.
function ticksOf(leastNs) {
  const power = 10 ** Math.floor(Math.log10(leastNs)), ticks = [];
  const steps = about.isLive ? CLOCK_STEPS_S.map((seconds) => seconds * 1e9) :
    [1, 2, 5, 10].map((factor) => factor * power);
  const step = steps.find((each) => each >= leastNs) ||
    Math.ceil(leastNs / steps.at(-1)) * steps.at(-1);
  // The extra microsecond keeps a rounding error from naming the second before.
  const first = about.isLive ? step - timeline.startUnixMs % (step / 1e6) * 1e6 + 1000 : 0;
  for (let ns = first; ns < timeline.lengthNs; ns += step) ticks.push(ns);
  return ticks;
}

function rangeCaveat() {
  const weighAlike = about.isSampled && !health.skipped_samples;
  if (!view.weighsSums || weighAlike || rows.sliceSums.lastIndex >= 0) return "";
  return about.hasWaits ? " (Estimated: this report has only the times at which waits ended.)" :
    " (Estimated: sums are spread over time as counts are.)";
}

class Strip {
  constructor() {
    const canvas = this.canvas = $("strip");
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.anchor = this.head = this.sliceAt(event);
      this.draw(this.dragged());
    });
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    canvas.addEventListener("pointerup", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) go({ time: timeline.spell(this.dragged()) });
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    $("range-clear").addEventListener("click", () => go({ time: null }));
    $("strip-section").hidden = false;
  }

  sliceAt({ offsetX }) {
    const ns = offsetX / this.canvas.clientWidth * timeline.lengthNs;
    return timeline.clamp(Math.floor(ns / timeline.sliceNs));
  }

  dragged() {
    return [Math.min(this.anchor, this.head), Math.max(this.anchor, this.head)];
  }

  onMove(event) {
    const slice = this.sliceAt(event);
    const amount = `${formatWeight(this.weights[slice])}, ${timeline.formatRange([slice, slice])}`;
    showTooltip(event,
      [element("b", "", formatActivity(this.rates[slice])), element("span", "faint", amount)]);
    if (!this.canvas.hasPointerCapture(event.pointerId)) return;
    this.head = slice;
    this.draw(this.dragged());
  }

  onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.head = timeline.clamp(this.head + step);
    if (!event.shiftKey || !view.range) this.anchor = this.head;
    go({ time: timeline.spell(this.dragged()) }, "strip keys");
  }

  show(weights) {
    if (String(view.range) !== String(this.dragged()))
      [this.anchor, this.head] = view.range || [0, -1];
    this.weights = weights;
    this.rates = weights.map((weight, slice) => weight * 1e9 / timeline.lengthOf([slice, slice]));
    this.peak = Math.max(...this.rates);
    $("peak").textContent = `Highest: ${formatActivity(this.peak)}`;
    this.draw();
  }

  draw(range = view.range) {
    const context = prepareCanvas(this.canvas), [first, last] = range || [0, Infinity];
    const pixelsPerNs = this.canvas.clientWidth / timeline.lengthNs;
    const xOf = (slice) => timeline.startOf(slice) * pixelsPerNs, gap = Number(xOf(1) > 4);
    const bottom = this.canvas.clientHeight - AXIS_HEIGHT;
    const [bar, muted, shade] = ["--bar", "--muted", "--bar-faint"].map(cssColour);
    context.fillStyle = shade;
    if (range) context.fillRect(xOf(first), 0, xOf(last + 1) - xOf(first), bottom);
    this.rates.forEach((rate, slice) => {
      const height = rate && Math.max((bottom - 4) * rate / this.peak, 1);
      // On whole pixels, or the seams between narrow bars would look like a pattern in the data.
      const x = Math.round(xOf(slice)), width = Math.max(Math.round(xOf(slice + 1)) - x - gap, 1);
      context.fillStyle = slice >= first && slice <= last ? bar : muted;
      context.fillRect(x, bottom - height, width, height);
    });
    this.drawAxis(context, bottom, pixelsPerNs);
    $("range").textContent =
      range ? timeline.formatRange(range) + rangeCaveat() : "Drag to select a range of time.";
    $("range-clear").hidden = !range;
  }

  drawAxis(context, y, pixelsPerNs) {
    const [line, ink] = ["--muted", "--faint"].map(cssColour);
    context.fillStyle = line;
    context.fillRect(0, y, this.canvas.clientWidth, 1);
    context.fillStyle = ink;
    for (const ns of ticksOf(TICK_LEAST_WIDTH / pixelsPerNs)) {
      if (ns * pixelsPerNs > this.canvas.clientWidth - 60) break;
      context.fillRect(Math.floor(ns * pixelsPerNs), y, 1, 5);
      context.fillText(timeline.formatTime(ns), ns * pixelsPerNs + 4, y + 14);
    }
  }
}
