// The text of source lines, which format/html/excerpts.c has read.
/* global data */
/* exported sourceText, sourceCaveat */

const excerpts = new Map((data.sources || []).map((each) => [each.file, each]));

// "" if the page does not have it.
function sourceText({ file, line }) {
  return excerpts.has(file) && excerpts.get(file).lines[line] || "";
}

// What the reader should know about the text of some frames, or "".
function sourceCaveat(frames) {
  const newer = frames.find(({ file }) => excerpts.has(file) && excerpts.get(file).isNewer);
  return !newer ? "" :
    `${newer.file} was changed after the program started, so this may not be the text that ran.`;
}
