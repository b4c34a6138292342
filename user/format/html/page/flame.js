// The flame graph. Its canvas is only as high as the part that is scrolled into view.
/* global $, element, selector, formatShare, cssColour, prepareCanvas, showTooltip, hideTooltip,
   comparison, functions, frameTable, about, dimensions, isFrameShown, view, go, chooseFunction,
   formatWeight, Tree, kindColour, changeColour, matchColour, swatch, changeBetween,
   describeChange */
/* exported FlameGraph */

const ROW_HEIGHT = 19;
const LEAST_WIDTH = 0.75;
const ROOT = { name: "all", module: "", kind: null };
const AMOUNT_NAMES = new Map([["nanoseconds", "time"], ["bytes", "size"]]);

// Not the root of all stacks, nor a box such as a thread's name.
const isFunction = ({ owner }) => Boolean((functions[owner] || ROOT).kind);

class FlameGraph {
  constructor() {
    this.canvas = $("flame");
    this.scroller = $("flame-scroller");
    this.addMenus();
    this.listen();
    $("flame-section").hidden = false;
  }

  addMenus() {
    const splits = dimensions.filter(({ labels }) => labels.size > 1);
    const amountName = AMOUNT_NAMES.get(about.valueType.unit);
    const add = (title, choices, onChoice, valueNow) => {
      this.menus.set(selector(title, choices, onChoice), valueNow);
    };
    this.menus = new Map();
    if (splits.length)
      add("Split by", [["", "nothing"], ...splits.map(({ id, title }) => [id, title])],
        (split) => go({ split, zoom: null }), () => view.split ? view.split.id : "");
    if (comparison)
      add("Widths of", [[0, "the base"], [1, "the new run"]], (side) => go({ side }),
        () => view.side);
    else if (!about.dividesByStack && amountName && about.hasValues)
      add("Widths by", [[0, "count"], [1, amountName]], (sums) => go({ sums }),
        () => Number(view.weighsSums));
    if (about.hasPlumbing)
      add("Runtime's frames", [[0, "hidden"], [1, "shown"]], (native) => go({ native, zoom: null }),
        () => Number(view.showsPlumbing));
    $("flame-options").append(...this.menus.keys());
  }

  listen() {
    const { canvas } = this;
    $("top-down").addEventListener("click", () => this.turn(false));
    $("callers").addEventListener("click", () => this.turn(true));
    $("zoom-reset").addEventListener("click", () => go({ zoom: null }));
    $("choose").addEventListener("click", () => this.chooseCurrent());
    this.scroller.addEventListener("scroll", () => this.draw());
    canvas.addEventListener("click", (event) => this.zoomTo(this.nodeAt(event) || this.zoomed));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("focus", () => this.draw());
    canvas.addEventListener("blur", () => this.draw());
    canvas.addEventListener("mouseleave", hideTooltip);
    canvas.addEventListener("mousemove", (event) => {
      const node = this.nodeAt(event);
      if (node) showTooltip(event, this.describe(node));
      else hideTooltip();
    });
  }

  // Whoever has zoomed in on a function and turns the graph around is asking about that function.
  turn(isInverted) {
    const callers = isInverted ? 1 : null, { zoomed } = this;
    if (isInverted === view.isInverted) return;
    if (zoomed.parent && isFunction(zoomed)) chooseFunction(zoomed.owner, { callers });
    else go({ callers, zoom: this.tree.splits && zoomed.parent ? view.zoom[0] : null });
  }

  chooseCurrent() {
    if (isFunction(this.current)) chooseFunction(this.current.owner);
  }

  zoomTo(node) {
    this.current = node;
    go({ zoom: this.tree.pathTo(node).join(".") || null });
    this.reveal();
  }

  build({ weights, sideTotals }) {
    const chosen = functions[view.chosen];
    this.tree = new Tree(weights, { ...view, chosen: chosen ? view.chosen : -1 });
    this.whole = sideTotals[view.side];
    for (const [menu, valueNow] of this.menus) menu.show(valueNow());
    $("top-down").setAttribute("aria-pressed", !view.isInverted);
    $("callers").setAttribute("aria-pressed", view.isInverted);
    $("flame-of").textContent =
      chosen ? `${view.isInverted ? "callers" : "callees"} of ${chosen.name}` : "";
  }

  // matches is the set of the functions that the search found, or null.
  show(matches) {
    const zoomed = this.tree.follow(view.zoom), hasMoved = zoomed !== this.zoomed;
    Object.assign(this, { matches, zoomed, colours: new Map() });
    if (hasMoved) this.current = zoomed;
    this.writeLegend();
    this.layOut();
    if (hasMoved) this.reveal();
  }

  // levels has the boxes of each depth, from left to right.
  layOut() {
    const { tree, zoomed } = this, width = this.canvas.clientWidth;
    const scale = width / tree.weightOf(zoomed);
    this.levels = [];
    for (let node = zoomed; node; node = node.parent)
      this.levels[node.depth] = [{ node, x: 0, width }];
    for (let level = this.levels[zoomed.depth]; level.length;) {
      const below = [];
      for (const box of level) {
        let { x } = box;
        for (const node of tree.childrenOf(box.node)) {
          const size = tree.weightOf(node) * scale;
          if (size < LEAST_WIDTH) break;
          below.push({ node, x, width: size });
          x += size;
        }
      }
      if (below.length) this.levels.push(below);
      level = below;
    }
    $("flame-space").style.height = this.levels.length * ROW_HEIGHT + "px";
    this.canvas.style.height = 0;
    this.canvas.style.height = this.scroller.clientHeight + "px";
    $("zoom-reset").hidden = zoomed === tree.root;
    this.draw();
  }

  colourOf(node) {
    const { kind, name } = functions[node.owner] || ROOT;
    if (this.matches && this.matches.has(node.owner)) return matchColour();
    if (comparison) return changeColour(changeBetween(node.sums));
    if (!this.colours.has(node.owner)) this.colours.set(node.owner, kindColour(kind, name));
    return this.colours.get(node.owner);
  }

  draw() {
    const context = prepareCanvas(this.canvas), top = this.scroller.scrollTop;
    const ink = cssColour("--text"), letter = context.measureText("m").width;
    const first = Math.floor(top / ROW_HEIGHT), count = this.canvas.clientHeight / ROW_HEIGHT + 2;
    for (const { node, x, width } of this.levels.slice(first, first + count).flat()) {
      const y = node.depth * ROW_HEIGHT - top, room = Math.floor((width - 7) / letter);
      const isAside =
        this.matches ? !this.matches.has(node.owner) : node.depth < this.zoomed.depth;
      const { name } = functions[node.owner] || ROOT;
      context.globalAlpha = isAside ? 0.5 : 1;
      context.fillStyle = this.colourOf(node);
      context.fillRect(x, y, width > 3 ? width - 1 : width * 0.8, ROW_HEIGHT - 1);
      if (room < 3 && node !== this.current) continue;
      context.globalAlpha = isAside ? 0.75 : 1;
      context.fillStyle = context.strokeStyle = ink;
      if (room >= 3)
        context.fillText(name.length > room ? name.slice(0, room - 1) + "\u2026" : name,
          x + 4, y + 13, width - 6);
      if (node === this.current && document.activeElement === this.canvas)
        context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
    }
    $("detail").replaceChildren(...this.describe(this.current));
    $("choose").hidden = !isFunction(this.current) || this.current.owner === view.chosen;
  }

  writeLegend() {
    const kinds = new Set(frameTable.filter((frame) => isFrameShown(frame, view.showsPlumbing))
      .map(({ owner }) => functions[owner].kind));
    const legend = comparison ?
      [["grew", changeColour({ base: 1, new: 4 })], ["shrank", changeColour({ base: 4, new: 1 })],
        ["within noise", changeColour({ noise: true })]] :
      [...kinds].filter(Boolean).map((kind) => [kind.legend, kindColour(kind)]);
    $("legend").replaceChildren(...legend.map(([name, colour]) =>
      element("span", "", swatch(colour), name)));
  }

  describe(node) {
    const { tree, whole } = this, { name, module } = functions[node.owner] || ROOT;
    const weight = tree.weightOf(node);
    const self = node.self && !tree.isInverted ? `; self ${formatShare(node.self, whole)}` : "";
    return [
      element("b", "name", name),
      element("span", "", `${formatShare(weight, whole)}, ${formatWeight(weight)}${self}`),
      ...comparison ? [describeChange(changeBetween(node.sums))] : [],
      element("span", "faint", module),
    ];
  }

  nodeAt({ offsetX, offsetY }) {
    const level = this.levels[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    const box = level.find(({ x, width }) => offsetX >= x && offsetX < x + width);
    return box && box.node;
  }

  reveal() {
    const { scroller } = this, y = this.current.depth * ROW_HEIGHT;
    scroller.scrollTop =
      Math.min(Math.max(scroller.scrollTop, y + 3 * ROW_HEIGHT - scroller.clientHeight), y);
    this.draw();
  }

  onKey(event) {
    const { current } = this;
    const nodesAt = (depth) => (this.levels[depth] || []).map(({ node }) => node);
    const level = nodesAt(current.depth), place = level.indexOf(current);
    const moves = {
      ArrowUp: current.parent,
      ArrowDown: nodesAt(current.depth + 1).find((node) => node.parent === current),
      ArrowLeft: level[place - 1],
      ArrowRight: level[place + 1],
      Home: this.tree.root,
      Enter: current,
    };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.current = moves[event.key] || current;
    if (event.key === "Enter") this.zoomTo(current);
    else this.reveal();
    $("flame-cursor").style.top = `${this.current.depth * ROW_HEIGHT}px`;
    $("flame-cursor").scrollIntoView({ block: "nearest" });
  }
}
