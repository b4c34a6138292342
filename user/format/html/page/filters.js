// The filters, and what the page says when they leave nothing.
/* global $, selector, printable, dimensions, timeline, view, go */
/* exported Filters */

const MENU_MAX_VALUES = 1000;

// A value in a menu follows "=", so that an empty value differs from "all".
function filterMenu({ id, title, labels }) {
  const values = [...labels].slice(0, MENU_MAX_VALUES).map(([value, text]) => [`=${value}`, text]);
  return selector(title, [["", "all"], ...values],
    (choice) => go({ [id]: choice ? choice.slice(1) : null }));
}

const labelOf = ({ labels }, value) => labels.get(value) || printable(value);

class Filters {
  constructor() {
    const clear = () => go(Object.fromEntries(
      ["time", ...dimensions.map(({ id }) => id)].map((name) => [name, null])));
    this.menus = new Map(dimensions.map((each) => [each, filterMenu(each)]));
    $("filters").prepend(...this.menus.values());
    $("filters-clear").addEventListener("click", clear);
    $("empty-clear").addEventListener("click", clear);
  }

  show({ isNarrowed, count, total }) {
    for (const [each, menu] of this.menus) {
      const value = view.filters.get(each);
      menu.hidden = each.labels.size < 2 && value === undefined;
      menu.show(value === undefined ? "" : `=${value}`, labelOf(each, value));
    }
    const choices = [
      ...Array.from(view.filters, ([each, value]) => `${each.title} ${labelOf(each, value)}`),
      ...view.range ? [timeline.formatRange(view.range)] : [],
    ];
    $("filters").hidden = [...this.menus.values()].every(({ hidden }) => hidden);
    $("filters-clear").hidden = !isNarrowed;
    $("empty").hidden = Boolean(!isNarrowed || count || total);
    $("empty-reason").textContent = `Nothing is in this selection: ${choices.join(", ")}.`;
    document.body.classList.toggle("is-empty", !$("empty").hidden);
  }
}
