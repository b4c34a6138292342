// What the run found and what it missed, in plain words.
/* global $, element, printable, sentence, formatCount, formatShare, formatDate, plural, report,
   health, comparison, about, timeline, deadlockAlerts */
/* exported showHealth */

const CUT_REASONS = new Map([
  ["stack_limit", "the stack was deeper than the part that is copied; --stack-size copies more"],
  ["jit_without_frame_pointer", "JIT code keeps no frame pointer"],
  ["no_unwind_rules", "the code does not say where its caller is"],
  ["frame_limit", "the stack had more frames than are read"],
  ["interpreter_frames", "some of an interpreter's frames were lost or could not be read"],
  ["kernel_stack", "the kernel's part of the stack had more frames than are read"],
  ["task_changed", "a task kept running while it was read"],
  ["unreadable_stack", "part of the stack could not be read"],
  ["missing_file", "a file was gone before it could be opened"],
  ["unmapped_address", "a return address was in no known code"],
  ["bad_unwind_rule", "the code's unwind rules gave an impossible caller"],
  ["32_bit_process", "only the innermost function of a 32-bit process is known"],
]);
const NOT_COUNTERS = ["events", "lost", "stacks", "stacks_complete", "incomplete", "notes",
  "target_overhead_percent"];
// More cut stacks than this are worth a warning at the top.
const ALERT_CUT_SHARE = 0.05;

function lossText({ events, lost }) {
  return `${plural(Number(lost), about.noun)} could not be kept, which is ` +
    `${formatShare(lost, Number(events) + Number(lost))} of all, so every figure is too low.`;
}

function cutText({ stacks, stacks_complete: complete }) {
  return `${formatShare(stacks - complete, stacks)} of stacks were cut short. They lack their ` +
    "outer callers, and are under [incomplete].";
}

function counterLines(run) {
  return Object.entries(run).filter(([name]) => !NOT_COUNTERS.includes(name))
    .flatMap(([name, value]) => typeof value !== "object" ? [[name, value]] :
      Object.entries(value).map(([member, count]) => [`${name} ${member}`, count]))
    .map(([name, count]) => element("div", "name", `${printable(name)}: ${formatCount(count)}`));
}

function describeHealth(run) {
  const texts = [`The report holds ${plural(Number(run.events), about.noun)}. ` +
    (run.lost ? lossText(run) : "None were lost.")];
  if (run.stacks)
    texts.push(run.stacks === run.stacks_complete ?
      "No stack is known to be cut short." : cutText(run));
  if ("target_overhead_percent" in run)
    texts.push(`Tracing took ${formatShare(run.target_overhead_percent, 100)} of the target's ` +
      "time.");
  for (const [reason, count] of Object.entries(run.incomplete))
    texts.push(sentence(`In ${plural(count, "stack")}, ` +
      (CUT_REASONS.get(reason) || `the reason is ${reason.replace(/_/g, " ")}`)));
  const counters = counterLines(run);
  return [
    ...texts.map((text) => element("p", "", text)),
    ...run.notes.map((note) => element("p", "", element("b", "", "Note: "),
      printable(note).replace(/[^.]$/, "$&."))),
    !counters.length ? "" : element("details", "", element("summary", "", "Counters"), ...counters),
  ];
}

function showHealth() {
  const alerts = [
    report.lead && !comparison ? sentence(report.lead) : !health.events && "Nothing was recorded.",
    health.lost && lossText(health),
    health.stacks_complete < (1 - ALERT_CUT_SHARE) * health.stacks && cutText(health),
  ].filter(Boolean).map((text) => element("p", "alert", text));
  $("title").textContent = document.title;
  $("subtitle").textContent = [
    timeline.startUnixMs && (about.isLive ? "Since " : "") + formatDate(timeline.startUnixMs),
    health.notes.length && `${plural(health.notes.length, "note")} under Health`,
  ].filter(Boolean).join(" \u00b7 ");
  $("alerts").replaceChildren(...comparison ? [] : deadlockAlerts(), ...alerts);
  $("health").replaceChildren(...!comparison ? describeHealth(health) : [
    element("p", "faint", "The new run"), ...describeHealth(health),
    element("p", "faint", "The base"), ...describeHealth(comparison.base.health)]);
}
