// The reader of what format/html/stacks.c packs.
/* exported unpackRows */

class Bits {
  constructor(text) {
    this.text = text;
    this.at = this.pending = this.count = 0;
  }

  digit() {
    const code = this.text.charCodeAt(this.at++);
    return code - (code > 60 ? 36 : 35);
  }

  take(count) {
    if (count > 16) return this.take(16) + this.take(count - 16) * 65536;
    for (; this.count < count; this.count += 13)
      this.pending |= this.digit() + 91 * this.digit() << this.count;
    const value = this.pending & (1 << count) - 1;
    this.pending >>>= count;
    this.count -= count;
    return value;
  }

  number() {
    let value = 0;
    for (let scale = 1, piece = 8; piece & 8; scale *= 8) {
      piece = this.take(4);
      value += (piece & 7) * scale;
    }
    return value;
  }
}

// Amounts over time. A row's lie in pairs, as index and amount, from its start to the next row's.
class Slices {
  constructor(rowCount) {
    this.start = new Uint32Array(rowCount + 1);
    this.pairs = [];
    this.lastIndex = -1;
  }

  read(bits, row) {
    for (let left = bits.number(), index = 0; left; left--) {
      this.pairs.push(index += bits.number(), bits.number());
      this.lastIndex = Math.max(this.lastIndex, index);
    }
    this.start[row + 1] = this.pairs.length;
  }

  has(row) {
    return this.start[row + 1] > this.start[row];
  }

  each(row, visit) {
    for (let at = this.start[row]; at < this.start[row + 1]; at += 2)
      visit(this.pairs[at], this.pairs[at + 1]);
  }
}

// A row's frames lie in stacks.path, outermost first, from its start to that of the next row.
function unpackRows(text, { rowCount: length, pathLength, frameBits }, period) {
  const bits = new Bits(text);
  const start = new Uint32Array(length + 1), path = new Uint32Array(pathLength);
  const group = new Uint32Array(length);
  const count = new Float64Array(length), sum = new Float64Array(length);
  const sliceCounts = new Slices(length), sliceSums = new Slices(length);
  for (let row = 0, end = 0; row < length; row++) {
    const shared = bits.number(), added = bits.number(), before = start[row && row - 1];
    path.copyWithin(end, before, before + shared);
    end += shared;
    for (let i = 0; i < added; i++) path[end++] = bits.take(frameBits);
    start[row + 1] = end;
    group[row] = bits.number();
    count[row] = bits.number();
    const stored = bits.number();
    sum[row] = stored ? stored - 1 : count[row] * period;
    sliceCounts.read(bits, row);
    sliceSums.read(bits, row);
  }
  return { length, stacks: { start, path }, group, count, sum, sliceCounts, sliceSums };
}
