// A dump or crashes, in sentences. Threads or tasks that have the same stack are shown together,
// and those that matter most come first. And deadlocks.
/* global $, element, sentence, printable, plural, formatDate, data, report, groups, rows,
   spellKeys, processName, framesOfRow, backtrace */
/* exported showThreads, deadlockAlerts */

const MAX_STACKS = 500;
const OPEN_THREADS = 6;
// In the order in which they are shown, with the words of their badges.
const ROLES = new Map([["deadlocked", "deadlocked"], ["dead", ""],
  ["holder", "holds a lock that others wait for"], ["waiter", "waits for a lock"], ["busy", ""],
  ["idle", "idle"]]);

const deadlocked = new Set((report.deadlocks || []).flatMap(({ tids }) => tids));
const deathUnixMs = ({ signal = {} }) => Number(signal.time_unix_ns || 0) / 1e6;

function registerList(registers) {
  const hex = (value) =>
    /^-?\d+$/.test(value) ? "0x" + BigInt.asUintN(64, BigInt(value)).toString(16) : value;
  return element("details", "", element("summary", "", "Registers"),
    element("div", "name registers", ...Object.entries(registers).map(([name, value]) =>
      element("span", "", printable(`${name} ${hex(value)}`)))));
}

function describeThread({ group, phrases }) {
  const { keys, thread = {}, signal = {}, registers } = group;
  const { pid, tid, comm, state, ...chosenKeys } = keys;
  const texts = [...phrases, ...signal.core_dumped ? ["its core was dumped"] : []];
  const process = processName(group) === comm ? "" : ` (${processName(group)})`;
  return element("div", "",
    element("p", "", element("b", "", printable(thread.name || comm)),
      printable(`, thread ${tid} of process ${pid}${process}${state || texts.length ? ". " : ""}`),
      texts.map(sentence).join(" "), " ",
      element("span", "faint", printable(spellKeys(chosenKeys).join(", ")))),
    registers ? registerList(registers) : "");
}

function stackHeading({ role, threads }) {
  const [{ group }] = threads, { syscall } = group.wait || {};
  if (role !== "dead")
    return `${plural(threads.length, "thread")} ${group.keys.state || ""}` +
      (syscall ? ` in ${syscall}` : "");
  const when = deathUnixMs(group) ? ` at ${formatDate(deathUnixMs(group))}` : "";
  return threads.length > 1 ? `${group.name}, ${threads.length} times${when && `, last${when}`}` :
    group.name + when;
}

function stackBlock(role, heading, badge, ...parts) {
  return element("div", `thread ${role}`,
    element("h3", "", printable(heading), " ", element("span", "badge", badge)), ...parts);
}

function describeTasks({ role, row, phrases: [heading, ...phrases] }) {
  // The heading already says what they have to do with a lock, and how surely.
  return stackBlock(role, heading, ["holder", "waiter"].includes(role) ? "" : ROLES.get(role),
    element("p", "", phrases.map(sentence).join(" ")), backtrace(framesOfRow(row)));
}

function describeStack(stack) {
  const { role, frames, threads } = stack, { omitted = {} } = threads[0].group;
  const rest = threads.slice(OPEN_THREADS);
  const describe = (each) => {
    const made = describeThread(each), unixMs = deathUnixMs(each.group);
    if (unixMs && threads.length > 1) made.firstChild.prepend(`${formatDate(unixMs)}: `);
    return made;
  };
  const more = element("details", "",
    element("summary", "", `${plural(rest.length, "more thread")} with this stack`));
  more.addEventListener("toggle", () => more.append(...rest.map(describe)), { once: true });
  return stackBlock(role, stackHeading(stack), ROLES.get(role),
    ...threads.slice(0, OPEN_THREADS).map(describe), rest.length ? more : "",
    !frames.length ? element("p", "faint", "No stack was seen.") :
      backtrace(frames, { omitted: omitted.frames, foldsKernel: role !== "busy" }));
}

// Each has a role, frames and threads. The latest death comes first.
function stacksOfThreads(weights) {
  const stacks = new Map();
  const byTime = (a, b) => deathUnixMs(b.group) - deathUnixMs(a.group) ||
    a.group.keys.tid - b.group.keys.tid;
  for (let row = 0; row < rows.length; row++) {
    if (!weights[row] || groups[rows.group[row]].counts_tasks) continue;
    const group = groups[rows.group[row]], frames = framesOfRow(row);
    const role = deadlocked.has(group.keys.tid) ? "deadlocked" : data.threads[row].role;
    const key = [role, group.name, group.keys.state, frames].join();
    if (!stacks.has(key)) stacks.set(key, { role, frames, threads: [] });
    stacks.get(key).threads.push({ group, phrases: data.threads[row].phrases });
  }
  for (const { threads } of stacks.values()) threads.sort(byTime);
  return [...stacks.values()].sort((a, b) => byTime(a.threads[0], b.threads[0]));
}

function showThreads({ weights }) {
  const order = [...ROLES.keys()], tasks = (data.tasks || []).filter(({ row }) => weights[row]);
  const stacks = [...tasks, ...stacksOfThreads(weights)]
    .sort((a, b) => order.indexOf(a.role) - order.indexOf(b.role));
  const remarks = [
    stacks.length > MAX_STACKS &&
      `${plural(stacks.length - MAX_STACKS, "more stack")}; a filter shows them.`,
    data.unlistedTaskGroups &&
      `${plural(data.unlistedTaskGroups, "more group")} of tasks; see the flame graph.`,
  ].filter(Boolean);
  $("threads-title").textContent =
    report.layout === "deaths" ? "Crashes" : data.tasks ? "Threads and tasks" : "Threads";
  $("threads").replaceChildren(
    ...stacks.slice(0, MAX_STACKS)
      .map((each) => (each.threads ? describeStack : describeTasks)(each)),
    ...remarks.map((text) => element("p", "faint", text)));
  $("threads-section").hidden = !stacks.length;
}

function deadlockAlerts() {
  const describeLink = ({ waiter, owner, kind, lock }) => lock ?
    `thread ${waiter} waits for ${kind} ${lock}, which thread ${owner} holds` :
    `thread ${waiter} waits for thread ${owner} to end`;
  return (report.deadlocks || []).map(({ pid, locks }) => element("p", "alert",
    element("b", "", `Deadlock in process ${pid}. `),
    locks.map(describeLink).map(sentence).join(" ")));
}
