// The flame graph. Its canvas is only as high as the part that is scrolled into view.
/* global $, element, selector, formatShare, plural, cssColour, prepareCanvas, showTooltip,
   hideTooltip, comparison, functions, about, dimensions, view, formatWeight, Tree, kindColour,
   changeColour, matchColour, swatch, changeBetween, describeChange */
/* exported FlameGraph */

const ROW_HEIGHT = 19;
const LEAST_WIDTH = 0.75;
const ROOT = { name: "all", module: "", kind: null };
const SPLIT_MAX_VALUES = 200;

class FlameGraph {
  constructor(onReweigh) {
    const first = dimensions.find(({ key, labels }) => labels.size <= SPLIT_MAX_VALUES &&
      (key === null || key === (about.hasWaits ? "state" : "comm")));
    this.options = { isInverted: false, split: !about.listsThreads && first || null, side: 1 };
    this.canvas = $("flame");
    this.scroller = $("flame-scroller");
    this.addOptions(onReweigh);
    this.listen();
    $("flame-section").hidden = false;
  }

  addOptions(onReweigh) {
    const add = (...menu) => $("flame-options").append(selector(...menu));
    const amountName = new Map([["nanoseconds", "time"], ["bytes", "size"]]).get(
      about.valueType.unit);
    if (dimensions.length)
      add("Split by", ["nothing", ...dimensions.map(({ title }) => title)],
        dimensions.indexOf(this.options.split) + 1,
        (index) => this.change({ split: dimensions[index - 1] || null }));
    if (comparison)
      add("Widths of", ["the base", "the new run"], 1, (side) => this.change({ side }));
    else if (!about.dividesByStack && amountName && about.hasValues)
      add("Widths by", ["count", amountName], Number(view.weighsSums),
        (index) => onReweigh(index === 1));
  }

  listen() {
    const { canvas } = this;
    $("top-down").addEventListener("click", () => this.change({ isInverted: false }));
    $("callers").addEventListener("click", () => this.change({ isInverted: true }));
    $("zoom-reset").addEventListener("click", () => this.zoomOut());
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

  change(options) {
    Object.assign(this.options, options);
    $("top-down").setAttribute("aria-pressed", !this.options.isInverted);
    $("callers").setAttribute("aria-pressed", this.options.isInverted);
    if (!("side" in options)) this.zoomed = null;
    this.show(this.tree.weights);
  }

  show(weights) {
    this.tree = new Tree(weights, this.options);
    this.colours = new Map();
    this.zoomed = this.current = this.tree.follow(this.zoomed);
    this.markMatches();
    this.writeLegend();
    this.layOut();
  }

  markMatches() {
    const { tree } = this;
    this.isMatched = view.matches && Uint8Array.from(functions, ({ name }) => view.matches(name));
    $("matched").textContent = !this.isMatched ? "" :
      `${formatShare(tree.weightWithin(this.isMatched), tree.weightOf(tree.root))} matched, in ` +
      plural(this.isMatched.reduce((sum, each) => sum + each, 0), "function");
  }

  zoomTo(node) {
    this.zoomed = this.current = node;
    this.layOut();
    this.reveal();
  }

  // Whether there was a zoom to undo.
  zoomOut() {
    const wasZoomed = this.zoomed !== this.tree.root;
    this.zoomTo(this.tree.root);
    return wasZoomed;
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
    if (this.isMatched && this.isMatched[node.owner]) return matchColour();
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
      const isAside = this.isMatched ? !this.isMatched[node.owner] : node.depth < this.zoomed.depth;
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
  }

  writeLegend() {
    const kinds = new Set(functions.map(({ kind }) => kind));
    const legend = comparison ?
      [["grew", changeColour({ base: 1, new: 4 })], ["shrank", changeColour({ base: 4, new: 1 })],
        ["within noise", changeColour({ noise: true })]] :
      [...kinds].filter(Boolean).map((kind) => [kind.legend, kindColour(kind)]);
    $("legend").replaceChildren(...legend.map(([name, colour]) =>
      element("span", "", swatch(colour), name)));
  }

  describe(node) {
    const { tree } = this, { name, module } = functions[node.owner] || ROOT;
    const weight = tree.weightOf(node), whole = tree.weightOf(tree.root);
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
  }
}
