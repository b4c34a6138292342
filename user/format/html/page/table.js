// A table that sorts, and makes elements only for the lines that it shows.
/* global element, formatCount, formatShare */
/* exported Table, numberColumn, shareColumn, nameColumn */

const collator = new Intl.Collator("en", { numeric: true });

// A column has a title, the value that it sorts by, and an item's cell.
function numberColumn(title, value, format) {
  return { title, value, isNumber: true, cell: (item) => element("td", "number", format(item)) };
}

function shareColumn(title, value, whole) {
  const cell = (item) => {
    const made = element("td", "number share", formatShare(value(item), whole()));
    made.style.setProperty("--share", `${100 * value(item) / whole()}%`);
    return made;
  };
  return { title, value, isNumber: true, cell };
}

function nameColumn(title, value, className = "name") {
  return { title, value, cell: (item) => element("td", className, value(item)) };
}

class Table {
  // sortBy is a column's index, or -1 for the order given. onOpen may return what to show below a
  // line that is chosen.
  constructor(container, columns, { sortBy = -1, limit = 15, onOpen = null }) {
    Object.assign(this, { container, columns, sortBy, limit, onOpen, isAscending: false });
    container.className = "table";
  }

  show(items) {
    const column = this.columns[this.sortBy], sign = this.isAscending ? 1 : -1;
    const compare = column && column.isNumber ? (a, b) => a - b : collator.compare;
    const sorted = !column ? items :
      [...items].sort((a, b) => sign * compare(column.value(a), column.value(b)));
    const more = element("button", {}, `Show more of ${formatCount(items.length)}`);
    more.addEventListener("click", () => {
      this.limit *= 4;
      this.show(items);
    });
    more.hidden = items.length <= this.limit;
    this.container.replaceChildren(element("table", "",
      element("thead", "", element("tr", "",
        ...this.columns.map((_, index) => this.heading(index, items)))),
      element("tbody", "", ...sorted.slice(0, this.limit).map((item) => this.line(item)))), more);
  }

  heading(index, items) {
    const { title, isNumber } = this.columns[index], button = element("button", {}, title);
    const made = element("th", isNumber ? "number" : "", button);
    if (index === this.sortBy)
      made.setAttribute("aria-sort", this.isAscending ? "ascending" : "descending");
    button.addEventListener("click", () => {
      this.isAscending = index === this.sortBy ? !this.isAscending : !isNumber;
      this.sortBy = index;
      this.show(items);
      this.container.querySelectorAll("th button")[index].focus();
    });
    return made;
  }

  line(item) {
    const made = element("tr", "", ...this.columns.map(({ cell }) => cell(item)));
    if (!this.onOpen) return made;
    made.tabIndex = 0;
    made.addEventListener("click", () => this.toggle(made, item));
    made.addEventListener("keydown", ({ key }) => key === "Enter" && this.toggle(made, item));
    return made;
  }

  toggle(line, item) {
    const wasOpen = line.classList.contains("open");
    this.container.querySelectorAll(".inside").forEach((inside) => inside.remove());
    this.container.querySelectorAll(".open").forEach((other) => other.classList.remove("open"));
    line.classList.toggle("open", !wasOpen);
    const content = this.onOpen(wasOpen ? null : item);
    if (content)
      line.after(element("tr", "inside", element("td", { colSpan: this.columns.length }, content)));
  }
}
