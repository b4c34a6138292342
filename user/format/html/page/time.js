// The report's time: its slices, and how a range of them reads and is spelled in the URL.
/* global formatDuration, formatClock, formatDate, report, rows, about */
/* exported timeline */

const DAY_NS = 86400e9;

class Timeline {
  constructor() {
    const { slice_ns: sliceNs, duration_ns: durationNs } = report;
    const lastIndex = Math.max(rows.sliceCounts.lastIndex, rows.sliceSums.lastIndex);
    this.sliceNs = sliceNs;
    this.lengthNs = lastIndex * sliceNs > durationNs ? (lastIndex + 1) * sliceNs : durationNs;
    // Less than half a slice is too short to give a rate, so it joins the slice before.
    this.sliceCount = Math.max(Math.round(this.lengthNs / sliceNs), 1);
    this.hasSlices = lastIndex >= 0 && this.sliceCount > 1;
    this.startUnixMs = Number(report.start_unix_ns) / 1e6;
    // A live report's start moves on, so its ranges are spelled in Unix time.
    this.originS = about.isLive ? this.startUnixMs / 1000 : 0;
  }

  clamp(slice) {
    return Math.max(0, Math.min(slice, this.sliceCount - 1));
  }

  startOf(slice) {
    return slice < this.sliceCount ? slice * this.sliceNs : this.lengthNs;
  }

  // A range is a first and a last slice, or null for the whole run.
  lengthOf(range) {
    if (!range) return Number(report.duration_ns);
    return this.startOf(range[1] + 1) - this.startOf(range[0]);
  }

  formatTime(ns) {
    const unixMs = this.startUnixMs + ns / 1e6;
    if (!about.isLive) return formatDuration(ns);
    // An agent holds crashes for weeks. This part of a date is its month, day, hour and minute.
    return this.lengthNs > DAY_NS ? formatDate(unixMs).slice(5, 16) : formatClock(unixMs);
  }

  formatRange([first, last]) {
    if (first > last) return "a time outside this report";
    return `${this.formatTime(this.startOf(first))} to ${this.formatTime(this.startOf(last + 1))}`;
  }

  // As "FROM-TO", in seconds.
  spell([first, last]) {
    return [first, last + 1]
      .map((slice) => Number((this.originS + this.startOf(slice) / 1e9).toFixed(3))).join("-");
  }

  // A range that the report does not reach ends before it begins, and so holds nothing.
  parse(text) {
    const [, ...bounds] = /^(\d+\.?\d*)-(\d+\.?\d*)$/.exec(text) || [];
    if (!bounds.length || !this.hasSlices || !about.hasRates) return null;
    const [from, to] = bounds.map((seconds) => (seconds - this.originS) * 1e9);
    if (to <= 0 || from >= this.lengthNs) return [0, -1];
    const first = this.clamp(Math.round(from / this.sliceNs));
    const last = to >= this.lengthNs - 1e6 ? Infinity : Math.round(to / this.sliceNs) - 1;
    return [first, Math.max(first, this.clamp(last))];
  }
}

const timeline = new Timeline();
