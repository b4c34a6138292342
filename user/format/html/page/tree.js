// The call tree. A node is a range of rows with a common prefix. It finds its children only when
// they are asked for, so the cost depends on what is on the screen.
/* global rows, groups, functions, markFunction, hashOf */
/* exported Tree */

// Where each row's walk begins: at the outermost call of the chosen function, or with -1 for none,
// just outside the stack. It is NaN for a row without that function.
function originsOf(chosen, isInverted) {
  const { start, path, ownerOf } = rows;
  return new Float64Array(rows.length).map((_, row) => {
    if (chosen === -1) return isInverted ? start[row + 1] : start[row] - 1;
    for (let at = start[row]; at < start[row + 1]; at++)
      if (ownerOf[path[at]] === chosen) return at;
    return NaN;
  });
}

class Tree {
  // side is the run whose weights give the widths. split is a dimension for a first level, or null.
  // The root is the chosen function, with all its calls merged, or else all stacks.
  constructor(weights, { isInverted, split, side, chosen }) {
    Object.assign(this, { weights, isInverted, side, origins: originsOf(chosen, isInverted) });
    this.splits = split && chosen === -1 &&
      groups.map((group) => markFunction(split.labels.get(split.valueOf(group))));
    this.order = new Uint32Array(rows.length).map((_, row) => row)
      .filter((row) => weights[row] && !Number.isNaN(this.origins[row]));
    this.spare = new Uint32Array(this.order.length);
    this.places = new Uint32Array(this.order.length);
    // For each function, and one more for the end of a stack: its child's number plus one.
    this.slots = new Uint32Array(functions.length + 1);
    this.root = this.node(null, chosen);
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
    const at = this.origins[row] + (this.isInverted ? -depth - 1 : depth + 1);
    return at < rows.start[row] || at >= rows.start[row + 1] ? -1 : rows.ownerOf[rows.path[at]];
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

  // The hashes of the functions from below the root to a node.
  pathTo(node) {
    const hashes = [];
    for (; node.parent; node = node.parent) hashes.push(hashOf(node.owner));
    return hashes.reverse();
  }

  // The node at the end of such a path, as far as the path goes in this tree.
  follow(hashes) {
    let node = this.root;
    for (const hash of hashes) {
      const child = this.childrenOf(node).find(({ owner }) => hashOf(owner) === hash);
      if (!child) break;
      node = child;
    }
    return node;
  }
}
