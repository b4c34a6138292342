// One stack as a list, innermost frame first. The program's own frames stand out, and recursion is
// shown once, as in the text report.
/* global element, button, formatCount, plural, baseName, functions, frameTable, rows, isInKernel,
   kindColour, swatch, sourceText, sourceCaveat */
/* exported framesOfRow, backtrace */

const CYCLE_MAX_FRAMES = 16;
const CYCLE_MIN_REPEATS = 4;
// Of a longer list, only this many lines at each end are shown at first.
const END_LINES = 30;
const FRAMES_WITH_SOURCE = 3;

// Where standard libraries and other people's packages are installed.
const LIBRARY_FOLDERS = new RegExp(["^/usr/(local/)?(lib|lib64|share)/", "^/usr/local/\\w+/src/",
  "/lib/[a-z/]+\\d+\\.\\d+", "/(\\w+-packages|\\w+_modules|gems|vendor|pkg/mod|registry/src)/",
].join("|"));

const isOutsideLibraries = (frame) =>
  frame.isOwn && !LIBRARY_FOLDERS.test(frame.file || functions[frame.owner].module);
let isProgramInstalled;

// Libraries are not the program's own, unless the whole program is installed among them.
function isProgramsOwn(frame) {
  if (isProgramInstalled === undefined) isProgramInstalled = !frameTable.some(isOutsideLibraries);
  return isProgramInstalled ? frame.isOwn : isOutsideLibraries(frame);
}

const framesOfRow = (row) =>
  Array.from(rows.path.subarray(rows.start[row], rows.start[row + 1])).reverse();

// The cycle that begins at a frame: its length, and how often it comes again at once.
function cycleAt(ids, at) {
  for (let length = 1; length <= CYCLE_MAX_FRAMES; length++) {
    let same = 0;
    while (at + length + same < ids.length && ids[at + length + same] === ids[at + same]) same++;
    if (same >= CYCLE_MIN_REPEATS * length) return { length, repeats: Math.floor(same / length) };
  }
  return { length: 1, repeats: 0 };
}

function frameLine(frame, number, showsSource) {
  const { file, line, isInlined } = frame, { name, module, kind } = functions[frame.owner];
  const place = baseName(file || module) + (line ? `:${line}` : "") +
    (isInlined ? ", inlined" : "");
  return element("li", { className: isProgramsOwn(frame) ? "name own" : "name", value: number },
    swatch(kindColour(kind)), element("span", "", name), " ",
    element("span", { className: "faint where", title: file || module }, place),
    showsSource ? element("code", "", sourceText(frame)) : "");
}

const remarkLine = (...children) => element("li", "remark faint", ...children);

function foldedLines(ids, withSource) {
  const lines = [];
  for (let at = 0; at < ids.length;) {
    const { length, repeats } = cycleAt(ids, at), times = plural(repeats, "more time");
    for (let i = at; i < at + length; i++)
      lines.push(frameLine(frameTable[ids[i]], i, withSource.includes(ids[i])));
    if (repeats)
      lines.push(remarkLine(length > 1 ? `these ${length} frames, ${times}` : `and ${times}`));
    at += length * (repeats + 1);
  }
  return lines;
}

// Puts a button in the place of some lines.
function hideLines(lines, first, count, text) {
  const line = remarkLine(button(text, () => line.replaceWith(...hidden)));
  const hidden = lines.splice(first, count, line);
}

// omitted is how many frames the report lacks from the middle.
function backtrace(ids, { omitted = 0, foldsKernel = false } = {}) {
  const withSource = [...new Set(ids)]
    .filter((id) => isProgramsOwn(frameTable[id]) && sourceText(frameTable[id]))
    .slice(0, FRAMES_WITH_SOURCE);
  const caveat = sourceCaveat(withSource.map((id) => frameTable[id]));
  const lines = foldedLines(ids, withSource), middle = lines.length - 2 * END_LINES;
  const inKernel = ids.findIndex((id) => !isInKernel(id));
  if (middle > END_LINES) hideLines(lines, END_LINES, middle, plural(middle, "more line"));
  // Unless recursion has been folded among them, each of the kernel's frames is one line.
  if (foldsKernel && inKernel > 1 && (lines[inKernel] || {}).value === inKernel)
    hideLines(lines, 0, inKernel, `${inKernel} frames in the kernel`);
  return element("ol", "backtrace", ...lines,
    omitted ? remarkLine(`${formatCount(omitted)} frames are left out of the middle`) : "",
    caveat && remarkLine(caveat));
}
