// Activity over time, on which a range is selected.
/* global $, element, formatDuration, cssColour, prepareCanvas, showTooltip, hideTooltip, report,
   about, view, formatWeight */
/* exported Strip */

const AXIS_HEIGHT = 17;
const TICK_LEAST_WIDTH = 90;

class Strip {
  constructor(sliceCount, onRange) {
    const canvas = this.canvas = $("strip");
    Object.assign(this, { sliceCount, onRange, anchor: 0, head: -1 });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.anchor = this.head = this.sliceAt(event);
      this.draw(this.dragged());
    });
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    canvas.addEventListener("pointerup", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) onRange(this.dragged());
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    $("range-clear").addEventListener("click", () => onRange(null));
    $("strip-section").hidden = false;
  }

  clamp(slice) {
    return Math.max(0, Math.min(slice, this.sliceCount - 1));
  }

  sliceAt({ offsetX }) {
    return this.clamp(Math.floor(offsetX / this.canvas.clientWidth * this.sliceCount));
  }

  dragged() {
    return [Math.min(this.anchor, this.head), Math.max(this.anchor, this.head)];
  }

  rangeText([first, last]) {
    return `${formatDuration(first * report.slice_ns)} to ` +
      formatDuration(Math.min((last + 1) * report.slice_ns, report.duration_ns));
  }

  onMove(event) {
    const slice = this.sliceAt(event);
    showTooltip(event, [element("b", "", formatWeight(this.weights[slice] || 0)),
      element("span", "faint", this.rangeText([slice, slice]))]);
    if (!this.canvas.hasPointerCapture(event.pointerId)) return;
    this.head = slice;
    this.draw(this.dragged());
  }

  onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.head = this.clamp(this.head + step);
    if (!event.shiftKey || !view.range) this.anchor = this.head;
    this.onRange(this.dragged());
  }

  show(weights) {
    this.weights = weights;
    this.draw();
  }

  draw(range = view.range) {
    const context = prepareCanvas(this.canvas), [first, last] = range || [0, Infinity];
    const width = this.canvas.clientWidth / this.sliceCount, largest = Math.max(...this.weights);
    const bottom = this.canvas.clientHeight - AXIS_HEIGHT;
    const [bar, muted, shade] = ["--bar", "--muted", "--bar-faint"].map(cssColour);
    context.fillStyle = shade;
    if (range) context.fillRect(first * width, 0, (last - first + 1) * width, bottom);
    this.weights.forEach((weight, slice) => {
      const height = weight && Math.max((bottom - 4) * weight / largest, 1);
      context.fillStyle = slice >= first && slice <= last ? bar : muted;
      context.fillRect(slice * width, bottom - height, width - (width > 4), height);
    });
    this.drawAxis(context, bottom, width / report.slice_ns);
    $("range").textContent = (range ? this.rangeText(range) : "Drag to select a range of time.") +
      (about.hasWaits ? " (A wait counts where it ended.)" : "");
    $("range-clear").hidden = !range;
  }

  drawAxis(context, y, pixelsPerNs) {
    const least = TICK_LEAST_WIDTH / pixelsPerNs, power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const [line, ink] = ["--muted", "--faint"].map(cssColour);
    context.fillStyle = line;
    context.fillRect(0, y, this.canvas.clientWidth, 1);
    context.fillStyle = ink;
    for (let ns = 0; ns * pixelsPerNs < this.canvas.clientWidth - 60; ns += step) {
      context.fillRect(Math.floor(ns * pixelsPerNs), y, 1, 5);
      context.fillText(formatDuration(ns), ns * pixelsPerNs + 4, y + 14);
    }
  }
}
