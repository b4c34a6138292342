// A dump or crashes: each thread's stack and facts, with equal stacks shown once. And deadlocks.
/* global $, element, printable, plural, report, groups, functions, frameTable, rows, kindColour,
   swatch */
/* exported showThreads, deadlockAlerts */

const MAX_STACKS = 500;
const OPEN_THREADS = 6;

function factText(group, name, value) {
  const isAddress = (group === "registers" || name === "address") && /^-?\d+$/.test(value);
  return printable(`${name.replace(/_/g, " ")} ` +
    (isAddress ? "0x" + BigInt.asUintN(64, BigInt(value)).toString(16) : value));
}

function describeThread(thread) {
  const { pid, tid, comm, ...otherKeys } = thread.keys;
  const facts = Object.entries({ ...thread, keys: otherKeys, value: null })
    .filter(([, members]) => members && typeof members === "object")
    .map(([group, members]) =>
      [group, Object.entries(members).map(([name, value]) => factText(group, name, value))]);
  const signal = report.layout === "deaths" ? `${thread.name} in ` : "";
  const line = element("p", "",
    element("b", "", printable(`${signal}${comm}, thread ${tid} of process ${pid}`)));
  const folded = [];
  for (const [group, texts] of facts) {
    if (group === "registers")
      folded.push(element("details", "", element("summary", "", "Registers"),
        element("div", "name", ...texts.map((text) => element("span", "", text)))));
    else if (texts.length)
      line.append(element("span", "", element("span", "faint",
        group === "keys" ? "" : `${printable(group)}: `), texts.join(", ")));
  }
  return element("div", "", line, ...folded);
}

function describeFrame(id) {
  const { owner, file, line, isInlined } = frameTable[id];
  const { name, module, kind } = functions[owner];
  const place = file ? file + (line ? `:${line}` : "") : module.split("/").pop();
  return element("li", "name", swatch(kindColour(kind)), name,
    element("span", "faint", place + (isInlined ? " (inlined)" : "")));
}

function describeStack({ path, threads }) {
  const described = threads.map(describeThread), rest = described.slice(OPEN_THREADS);
  const more = element("details", "",
    element("summary", "", `${plural(rest.length, "more thread")} with this stack`), ...rest);
  return element("div", "thread", ...described.slice(0, OPEN_THREADS), rest.length ? more : "",
    element("ol", { start: 0 }, ...Array.from(path, describeFrame).reverse()));
}

function showThreads({ weights }) {
  const stacks = new Map();
  const deadlocked = new Set((report.deadlocks || []).flatMap(({ tids }) => tids));
  const urgency = ({ threads }) => threads.some(({ keys }) => deadlocked.has(keys.tid));
  for (let row = 0; row < rows.length; row++) {
    const path = rows.path.subarray(rows.start[row], rows.start[row + 1]), key = path.join();
    if (!weights[row]) continue;
    if (!stacks.has(key)) stacks.set(key, { path, threads: [], place: rows.group[row] });
    stacks.get(key).threads.push(groups[rows.group[row]]);
  }
  const sorted = [...stacks.values()].sort((a, b) => urgency(b) - urgency(a) || a.place - b.place);
  $("threads").replaceChildren(...sorted.slice(0, MAX_STACKS).map(describeStack),
    sorted.length <= MAX_STACKS ? "" : element("p", "faint",
      `${plural(sorted.length - MAX_STACKS, "more stack")}; a filter shows them.`));
  $("threads-section").hidden = !sorted.length;
}

function deadlockAlerts() {
  return (report.deadlocks || []).map(({ pid, locks }) => element("p", "alert",
    element("b", "", `Deadlock in process ${pid}. `),
    locks.map(({ waiter, owner, kind = "lock", lock = "" }) =>
      printable(`Thread ${waiter} waits for thread ${owner} (${`${kind} ${lock}`.trim()}).`))
      .join(" ")));
}
