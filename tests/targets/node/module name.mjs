// An ES module is named by a URL, in which the space in this file's name is escaped.
export function viaModule(mark) {
  return mark();
}
