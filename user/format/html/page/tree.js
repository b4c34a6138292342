// The call tree. A node is a range of rows with a common prefix. It finds its children only when
// they are asked for, so the cost depends on what is on the screen.
/* global rows, groups, functions, markFunction */
/* exported Tree */

class Tree {
  // side is the run whose weights give the widths. split is a dimension for a first level, or null.
  constructor(weights, { isInverted, split, side }) {
    Object.assign(this, { weights, isInverted, side });
    this.splits = split &&
      groups.map((group) => markFunction(split.labels.get(split.valueOf(group))));
    this.order = new Uint32Array(rows.length).map((_, row) => row).filter((row) => weights[row]);
    this.spare = new Uint32Array(this.order.length);
    this.places = new Uint32Array(this.order.length);
    // For each function, and one more for the end of a stack: its child's number plus one.
    this.slots = new Uint32Array(functions.length + 1);
    this.root = this.node(null, -1);
    for (const row of this.order) this.root.sums[rows.side[row]] += weights[row];
    this.root.end = this.order.length;
  }

  node(parent, owner) {
    const depth = parent ? parent.depth + 1 : 0;
    return { parent, owner, depth, first: 0, end: 0, sums: [0, 0], self: 0, children: null };
  }

  weightOf(node) {
    return node.sums[this.side];
  }

  // The function of a row below a node of that depth, or -1.
  ownerAt(row, depth) {
    if (this.splits && !depth--) return this.splits[rows.group[row]];
    const start = rows.start[row], end = rows.start[row + 1];
    if (depth >= end - start) return -1;
    return rows.ownerOf[rows.path[this.isInverted ? end - 1 - depth : start + depth]];
  }

  // Heaviest first.
  childrenOf(parent) {
    if (parent.children) return parent.children;
    const { order, spare, places, slots, weights } = this, found = [];
    for (let i = parent.first; i < parent.end; i++) {
      const row = order[i], owner = this.ownerAt(row, parent.depth);
      if (!slots[owner + 1]) slots[owner + 1] = found.push(this.node(parent, owner));
      const child = found[places[i] = slots[owner + 1] - 1];
      child.sums[rows.side[row]] += weights[row];
      child.end++;
    }
    let next = parent.first;
    for (const child of found) {
      const size = child.end;
      child.first = child.end = next;
      next += size;
      slots[child.owner + 1] = 0;
      if (child.owner < 0) parent.self = this.weightOf(child);
    }
    for (let i = parent.first; i < parent.end; i++) spare[found[places[i]].end++] = order[i];
    order.set(spare.subarray(parent.first, parent.end), parent.first);
    parent.children = found.filter((child) => child.owner >= 0 && this.weightOf(child) > 0)
      .sort((a, b) => this.weightOf(b) - this.weightOf(a) || a.owner - b.owner);
    return parent.children;
  }

  // The node at the same path as one of another tree, as far as that path goes here.
  follow(other) {
    const owners = [];
    for (; other && other.parent; other = other.parent) owners.push(other.owner);
    let node = this.root;
    for (const owner of owners.reverse()) {
      const child = this.childrenOf(node).find((each) => each.owner === owner);
      if (!child) break;
      node = child;
    }
    return node;
  }

  // The weight of the stacks that hold one of the marked functions.
  weightWithin(isMarked) {
    let weight = 0;
    for (let row = 0; row < rows.length; row++) {
      if (!this.weights[row] || rows.side[row] !== this.side) continue;
      let isFound = this.splits && isMarked[this.splits[rows.group[row]]];
      for (let at = rows.start[row]; !isFound && at < rows.start[row + 1]; at++)
        isFound = isMarked[rows.ownerOf[rows.path[at]]];
      if (isFound) weight += this.weights[row];
    }
    return weight;
  }
}
