"""Inputs for node.c. The heap is laid out as Node 22's V8 does it."""

import struct

VERSION = bytes([12, 4])
HEAP_ADDRESS = 0x10000
POSITIONS = bytes([2, 20, 6, 8])
BYTECODE = bytes([6, 0, 0, 0, 6, 0, 0, 0, 0])
BASELINE_SIZES = bytes([17, 10, 19])
TYPES = {"string": 8, "cons": 9, "script": 167, "array": 174, "bytecode": 205, "code": 206,
         "stream": 210, "bytes": 212, "scope": 272, "shared": 274}
BASELINE, TURBOFAN = 10, 12


def v8_positions():
    return [version + bytes([len(POSITIONS)]) + POSITIONS + bytes([len(BYTECODE)]) + BYTECODE +
            BASELINE_SIZES for version in [VERSION, bytes([14, 6])]]


def v8_translations():
    safepoints = struct.pack("<4I", 6, 1, 1 | 1 << 1 | 1 << 4 | 1 << 7, 6) + bytes([9, 1, 61, 0, 0])
    basis = bytes([14, 0, 4, 4, 1, 24, 0, 0, 9, 38, 1, 37, 1, 6, 2, 0, 9])
    later = bytes([15, len(basis), 4, 4, 45 + 3, 1, 18, 2, 0, 9])
    return [bytes([13, 6, len(basis), len(safepoints)]) + safepoints + basis + later]


def smi(number):
    return number << 32


class Heap:
    def __init__(self):
        self.bytes = bytearray(32)

    def next_object(self):
        return HEAP_ADDRESS + len(self.bytes) + 1

    def put(self, *words, tail=b""):
        address = self.next_object()
        self.bytes += struct.pack(f"<{len(words)}Q", *words) + tail
        self.bytes += bytes(-len(self.bytes) % 32)
        return address

    def add(self, kind, *words, tail=b""):
        return self.put(self.put(0, TYPES[kind] << 32), *words, tail=tail)

    def sized(self, kind, contents):
        return self.add(kind, smi(len(contents)), tail=contents)


def heap_with(kind):
    heap = Heap()
    name = heap.add("cons", smi(5), heap.sized("string", b"pr"), heap.sized("string", b"ice"))
    script = heap.add("script", heap.sized("string", b"a\r\nfunction price() {\n}"),
                      heap.sized("string", b"file:///a%20b.mjs"), *[0] * 12)
    positions = heap.sized("bytes", POSITIONS)
    bytecode = heap.add("bytecode", smi(len(BYTECODE)), 0, positions, 0, 0, 0, 0, tail=BYTECODE)
    scope = heap.add("scope", smi(7 << 12), 0, 0, name, 0, name, smi(3))
    shared = heap.add("shared", bytecode, scope, 0, script, 0, smi(1))
    inlinings = heap.sized("bytes", struct.pack("<QQ", 20, 0))
    items = [0, 0, heap.add("array", smi(1), shared), 0, 0, 0, shared, inlinings, smi(56), smi(1),
             smi(1), 0, 0, 0, 0, 0, smi(9)]
    tables = [heap.add("array", smi(len(items)), *items), positions] if kind == TURBOFAN else \
        [bytecode, heap.sized("bytes", BASELINE_SIZES)]
    # A Map, the Code and another Map come before the stream.
    code = heap.add("code", *tables, 0, heap.next_object() + 128, 0, kind | 64 << 32)
    stream = heap.add("stream", code, 0, 0, tail=bytes(64))
    heap.bytes[:10] = VERSION + struct.pack("<II", shared, stream - 1 + 32 + 20)
    return bytes(heap.bytes.ljust(4096, b"\0"))


def v8_heap():
    return [heap_with(BASELINE), heap_with(TURBOFAN)]
