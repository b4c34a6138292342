// A table that sorts, and makes elements only for the lines that it shows.
/* global element, button, formatCount, formatShare, view, go */
/* exported Table, numberColumn, shareColumn, nameColumn */

const collator = new Intl.Collator("en", { numeric: true });

// A column has a title, the value that it sorts by, an item's cell, and perhaps a remark.
function numberColumn(title, value, format) {
  return { title, value, isNumber: true, cell: (item) => element("td", "number", format(item)) };
}

function shareColumn(title, value, whole) {
  const cell = (item) => {
    const made = element("td", "number share", formatShare(value(item), whole));
    made.style.setProperty("--share", `${100 * value(item) / whole}%`);
    return made;
  };
  return { title, value, isNumber: true, cell };
}

function nameColumn(title, value, className = "name") {
  return { title, value, cell: (item) => element("td", className, value(item)) };
}

class Table {
  // The order that the reader chooses is kept in the view, under the container's id. Until then it
  // is that of the column at sortBy, or with -1 the order given. With onChoose, lines can be
  // chosen, and isChosen marks one.
  constructor(container, { sortBy = -1, limit = 15, onChoose = null, isChosen = () => false }) {
    Object.assign(this, { container, sortBy, limit, onChoose, isChosen });
    container.classList.add("table");
    addEventListener("resize", () => this.fit());
  }

  // In the view, an order is a column's title, after "-" if it descends.
  order() {
    const [, sign, title] = /^(-?)(.*)$/s.exec(view.sortOf(this.container.id) || "");
    const column = title && this.columns.find((each) => each.title === title);
    return column ? { column, isAscending: !sign } : { column: this.columns[this.sortBy] };
  }

  show(columns, items) {
    Object.assign(this, { columns, items });
    const order = this.order(), { column } = order, sign = order.isAscending ? 1 : -1;
    const compare = column && column.isNumber ? (a, b) => a - b : collator.compare;
    const sorted = !column ? items :
      [...items].sort((a, b) => sign * compare(column.value(a), column.value(b)));
    const more = button(`Show more of ${formatCount(items.length)}`, () => {
      this.limit *= 4;
      this.show(columns, items);
    });
    const focused = this.controls().indexOf(document.activeElement);
    more.hidden = items.length <= this.limit;
    this.container.replaceChildren(element("table", "",
      element("thead", "", element("tr", "", ...columns.map((each) => this.heading(each, order)))),
      element("tbody", "", ...sorted.slice(0, this.limit).map((item) => this.line(item)))), more);
    this.fit();
    if (this.controls()[focused]) this.controls()[focused].focus({ preventScroll: true });
  }

  controls() {
    return [...this.container.querySelectorAll("button, tr[tabindex]")];
  }

  // A table that is too wide for the window becomes a list, in which each cell has its title.
  fit() {
    const { container } = this;
    container.classList.remove("stacked");
    container.classList.toggle("stacked", container.scrollWidth > container.clientWidth);
  }

  heading(column, order) {
    const { title, isNumber, remark } = column, isSorted = column === order.column;
    const willAscend = isSorted ? !order.isAscending : !isNumber;
    const made = element("th", isNumber ? "number" : "", button(title,
      () => go({ [`sort.${this.container.id}`]: (willAscend ? "" : "-") + title })),
    remark ? element("small", "faint", remark) : "");
    if (isSorted) made.setAttribute("aria-sort", order.isAscending ? "ascending" : "descending");
    return made;
  }

  line(item) {
    const made = element("tr", this.isChosen(item) ? "chosen" : "");
    for (const { title, remark, cell } of this.columns)
      made.appendChild(cell(item)).dataset.title = remark ? `${title} (${remark})` : title;
    if (!this.onChoose) return made;
    made.tabIndex = 0;
    made.addEventListener("click", () => this.onChoose(item));
    made.addEventListener("keydown", ({ key }) => key === "Enter" && this.onChoose(item));
    return made;
  }
}
