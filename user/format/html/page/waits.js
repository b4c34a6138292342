// What threads waited for and where, and who was to blame. Idle waits are kept apart, because most
// of a server's waiting is idleness.
/* global $, element, sentence, printable, formatCount, formatShare, data, frameTable, isInKernel,
   rows, about, isFrameShown, shortHash, view, go, formatWeight, gather, framesOfRow, backtrace,
   Table, numberColumn, nameColumn */
/* exported WaitTables */

const WAITS_SHOWN = 6;
const CULPRITS_SHOWN = 2;
// Less of a wait's time than this is not worth a remark.
const NOTEWORTHY_SHARE = 0.05;
const WAKERS_OPTION = about.isLive ? "\"wakers\": true in this job" : "--wakers";

const waitHash = ({ awaited, place }) => shortHash(`${awaited}\n${place}`);

// Every wait and wake-up goes through the same frames of the kernel, so those are left out.
function tellingFrames(ids) {
  const shown = ids.filter((id) => isFrameShown(frameTable[id], view.showsPlumbing));
  return shown.every(isInKernel) ? shown : shown.filter((id) => !isInKernel(id));
}

const culpritOf = (row) => data.waits.wakers[data.waits.culpritOfRow[row]];

function chiefCulprit(wait, weights) {
  const [chief] = gather(wait.rows, (row) => culpritOf(row) && culpritOf(row).summary, weights);
  if (!chief) return "";
  return (chief.weight < 0.9 * wait.weight ? `${formatShare(chief.weight, wait.weight)} ` : "") +
    printable(chief.key);
}

function describeCulprit({ weight, rows: [row] }, wait) {
  const { who, frames, isThread } = culpritOf(row), isHolder = wait.class === "lock" && isThread;
  const amount = `${formatWeight(weight)} (${formatShare(weight, wait.weight)}) of this waiting`;
  return element("div", "",
    element("p", "", element("b", "", printable(who)),
      isHolder && wait.isOfTasks ? " probably" : "",
      isHolder ? ` held it, and caused ${amount}` : ` ended ${amount}`,
      !frames.length ? "." : isHolder && !wait.isOfTasks ? ". It let go in:" : ", in:"),
    backtrace(tellingFrames(frames)));
}

function describeCulprits(wait, weights) {
  const culprits = gather(wait.rows,
    (row) => culpritOf(row) && culpritOf(row).who + tellingFrames(culpritOf(row).frames), weights);
  const unknown = wait.weight - culprits.reduce((sum, { weight }) => sum + weight, 0);
  const described = culprits.slice(0, CULPRITS_SHOWN).map((each) => describeCulprit(each, wait));
  const remark = data.waits.wakers.length < 2 ? `${WAKERS_OPTION} shows who ended each wait` :
    unknown >= NOTEWORTHY_SHARE * wait.weight && `${formatShare(unknown, wait.weight)} of it has ` +
      "no known cause: it timed out, was too brief to follow, or had not ended yet";
  return element("div", "", ...described, remark ? element("p", "faint", sentence(remark)) : "");
}

function describeWait(wait, weights) {
  const [usual] = gather(wait.rows, (row) => `${tellingFrames(framesOfRow(row))}.`, weights);
  return [
    element("div", "", element("p", "", element("b", "", printable(`Waiting for ${wait.awaited}`)),
      `, ${formatShare(usual.weight, wait.weight)} of it in:`),
    backtrace(tellingFrames(framesOfRow(usual.rows[0])))),
    describeCulprits(wait, weights),
  ];
}

class WaitTables {
  constructor() {
    const options = {
      limit: WAITS_SHOWN,
      isChosen: (wait) => wait === this.chosen,
      onChoose: (wait) => {
        go({ wait: wait === this.chosen ? "" : waitHash(wait) });
        $("wait").scrollIntoView({ block: "nearest" });
      },
    };
    this.busy = new Table($("waits"), options);
    this.idle = new Table($("idle-waits"), options);
  }

  // Until the reader chooses, the longest wait for a lock is open if its holder is known.
  show({ weights, counts }) {
    const waits = gather(rows.count.keys(), (row) => data.waits.ofRow[row], weights)
      .map((wait) => ({ ...wait, ...data.waits.all[wait.key] }));
    const busy = waits.filter((wait) => wait.class !== "idle");
    const idle = waits.filter((wait) => wait.class === "idle");
    // Tasks are only sampled, so their waits cannot be counted.
    const countOf = (wait) =>
      wait.isOfTasks ? 0 : wait.rows.reduce((sum, row) => sum + counts[row], 0);
    const columns = [
      numberColumn("Time", ({ weight }) => weight,
        ({ weight, isOfTasks }) => (isOfTasks ? "~" : "") + formatWeight(weight)),
      numberColumn("Waits", countOf, (wait) => wait.isOfTasks ? "" : formatCount(countOf(wait))),
      nameColumn("For", ({ awaited }) => printable(awaited), "key"),
      nameColumn("In", ({ place }) => printable(place)),
      ...data.waits.wakers.length < 2 ? [] :
        [nameColumn("Ended by", (wait) => chiefCulprit(wait, weights), "key")],
    ];
    this.chosen = waits.find((wait) => view.wait === null ?
      wait.class === "lock" && wait.rows.some(culpritOf) : waitHash(wait) === view.wait);
    $("waits-section").hidden = !waits.length;
    $("waits").hidden = !busy.length;
    $("idle").hidden = !idle.length;
    if (!busy.length || idle.includes(this.chosen)) $("idle").open = true;
    $("idle-time").textContent = formatWeight(idle.reduce((sum, { weight }) => sum + weight, 0));
    this.busy.show(columns, busy);
    this.idle.show(columns, idle);
    $("wait").replaceChildren(...this.chosen ? describeWait(this.chosen, weights) : []);
  }
}
