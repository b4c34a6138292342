// A page that an agent serves: how old its data is, and refreshing it. The view is in the URL, so
// loading the page again keeps it.
/* global $, selector, formatClock, data, report, timeline, view, go */
/* exported Freshness */

const REFRESH_CHOICES = [["0", "off"], ["5", "5 s"], ["15", "15 s"], ["60", "1 min"]];
const STALE_S = 60;
// A refresh waits until the reader has paused for this long.
const PAUSE_MS = 2000;

function formatAge(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

class Freshness {
  constructor() {
    this.loadedMs = Date.now();
    this.touchedMs = 0;
    this.endUnixMs = timeline.startUnixMs + report.duration_ns / 1e6;
    this.menu = selector("Auto", REFRESH_CHOICES,
      (seconds) => go({ refresh: seconds === "0" ? null : seconds }));
    $("refresh").after(this.menu);
    $("refresh").addEventListener("click", () => location.reload());
    for (const type of ["pointerdown", "pointermove", "keydown", "wheel"])
      addEventListener(type, () => this.touchedMs = Date.now(), { passive: true });
    setInterval(() => this.tick(), 1000);
    $("live").hidden = false;
  }

  show() {
    this.menu.show(String(view.refreshS), `${view.refreshS} s`);
    this.showAge();
  }

  // The agent's clock may differ from the browser's, so each is compared only with itself.
  showAge() {
    const ageMs = Math.max(data.servedUnixMs - this.endUnixMs, 0) + Date.now() - this.loadedMs;
    $("age").textContent =
      `Data up to ${formatClock(this.endUnixMs)}, ${formatAge(ageMs / 1000)} ago`;
    $("age").className = ageMs > STALE_S * 1000 ? "stale" : "faint";
  }

  tick() {
    const isInUse = Date.now() < this.touchedMs + PAUSE_MS;
    const isDue = view.refreshS && Date.now() >= this.loadedMs + view.refreshS * 1000;
    if (isDue && !isInUse && !document.hidden && !this.isReloading) {
      this.isReloading = true;
      location.reload();
    }
    this.showAge();
  }
}
