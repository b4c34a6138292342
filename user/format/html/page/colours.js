// The colours of frames, in both themes.
/* global element */
/* exported kindColour, changeColour, matchColour, swatch */

const isDark = () => document.documentElement.dataset.theme === "dark";
const hsl = (hue, saturation, lightness) => `hsl(${hue} ${saturation}% ${lightness}%)`;
const grey = () => isDark() ? hsl(220, 9, 29) : hsl(220, 10, 88);
const matchColour = () => isDark() ? hsl(318, 65, 45) : hsl(318, 90, 74);

// A name always gets the same shade of its kind's hue.
function kindColour(kind, name = "") {
  if (!kind) return grey();
  let hash = name ? 0 : 0x8080;
  for (let i = 0; i < name.length; i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 7;
  const hue = kind.hue + ((hash & 255) / 255 - 0.5) * 24, shade = (hash >> 8 & 255) / 255 * 7;
  const { saturation } = kind;
  return isDark() ? hsl(hue, saturation * 0.68, 30 + shade) : hsl(hue, saturation, 72 + shade);
}

function changeColour({ base, new: now, noise }) {
  if (noise) return grey();
  const size = Math.abs(now - base) / Math.max(now, base), hue = now > base ? 8 : 212;
  return isDark() ? hsl(hue, 30 + 38 * size, 30 + 14 * size) : hsl(hue, 82, 88 - 20 * size);
}

function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}
