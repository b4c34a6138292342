// One stack as a list, innermost frame first. The program's own frames stand out, and recursion is
// shown once, as in the text report.
/* global element, button, formatCount, plural, baseName, functions, frameTable, rows, kindColour,
   swatch, sourceText, sourceCaveat */
/* exported framesOfRow, backtrace */

const CYCLE_MAX_FRAMES = 16;
const CYCLE_MIN_REPEATS = 4;
// Of a longer list, only this many lines at each end are shown at first.
const END_LINES = 30;
const FRAMES_WITH_SOURCE = 3;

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
  const { file, line, isInlined, isOwn } = frame, { name, module, kind } = functions[frame.owner];
  const place = baseName(file || module) + (line ? `:${line}` : "") +
    (isInlined ? ", inlined" : "");
  return element("li", { className: isOwn ? "name own" : "name", value: number },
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

// omitted is how many frames the report lacks from the middle.
function backtrace(ids, omitted = 0) {
  const withSource = [...new Set(ids)]
    .filter((id) => frameTable[id].isOwn && sourceText(frameTable[id]))
    .slice(0, FRAMES_WITH_SOURCE);
  const caveat = sourceCaveat(withSource.map((id) => frameTable[id]));
  const lines = foldedLines(ids, withSource);
  if (lines.length > 3 * END_LINES) {
    const more = remarkLine(button(`Show ${plural(lines.length - 2 * END_LINES, "more line")}`,
      () => more.replaceWith(...middle)));
    const middle = lines.splice(END_LINES, lines.length - 2 * END_LINES, more);
  }
  return element("ol", "backtrace", ...lines,
    omitted ? remarkLine(`${formatCount(omitted)} frames are left out of the middle`) : "",
    caveat && remarkLine(caveat));
}
