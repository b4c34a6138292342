"""Plays the compiler of tests/targets/jit.c, and tells of its code in each way that runtimes do."""

import struct
import time
from pathlib import Path

from harness import IS_ARM
from harness.build import build

CODE_BYTES = 24 if IS_ARM else 11


class Jit:
    """pid and map_path are for a target that the harness did not start itself."""

    def __init__(self, target, cleanup, pid=None, map_path=None):
        self.target, self.pid = target, pid or target.pid
        self.address, self.heap, self.descriptor = (int(word, 16)
                                                    for word in target.expect("").split())
        self.map = Path(map_path or f"/tmp/perf-{target.pid}.map")
        if not map_path:
            self.map.unlink(missing_ok=True)
            cleanup.callback(self.map.unlink, missing_ok=True)

    def tell(self, line):
        self.target.send(line)
        self.target.expect("ok")

    def run(self, ms=100, offset=0):
        self.tell(f"{ms} {offset}")

    def profile(self, trace, offset=0):
        tracer = trace("-p", self.pid, "-F", 999)
        self.run(offset=offset)
        return tracer.interrupt().wait()

    def append(self, text):
        with open(self.map, "ab") as file:
            file.write(text.encode(errors="surrogateescape"))

    def line(self, name):
        return f"{self.address:x} {CODE_BYTES:x} {name}\n"

    def write(self, address, data):
        with open(f"/proc/{self.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(address)
            memory.write(data)

    def store(self, data):
        address = self.heap
        self.heap += len(data) + -len(data) % 16
        self.write(address, data)
        return address

    def load(self, compiled, offset):
        """Places a Compiled function. Returns an entry for the debugger's list, not yet linked."""
        self.write(self.address + offset, compiled.section(".text"))
        image = compiled.placed_at(self.address + offset)
        return self.store(struct.pack("4Q", 0, 0, self.store(image), len(image)))

    def link(self, *entries):
        """Makes them the debugger's list, in this order."""
        for entry, following in zip(entries, entries[1:]):
            self.write(entry, struct.pack("Q", following))
            self.write(following + 8, struct.pack("Q", entry))
        self.write(self.descriptor, struct.pack("IIQQ", 1, 1, entries[0], entries[0]))


class Compiled:
    """The object file of tests/targets/generated.c, with its function under a name."""

    def __init__(self, name):
        self.bytes = Path(build("generated.c", "-c", "-g", f"-DNAME={name}")).read_bytes()
        table, count, names = struct.unpack_from("=Q12xHH", self.bytes, 40)
        self.headers = {}
        strings, = struct.unpack_from("Q", self.bytes, table + 64 * names + 24)
        for at in range(table, table + 64 * count, 64):
            start = strings + struct.unpack_from("I", self.bytes, at)[0]
            self.headers[self.bytes[start:self.bytes.index(0, start)].decode()] = at

    def section(self, name):
        offset, size = struct.unpack_from("QQ", self.bytes, self.headers[name] + 24)
        return self.bytes[offset:offset + size]

    def placed_at(self, address):
        image = bytearray(self.bytes)
        struct.pack_into("Q", image, self.headers[".text"] + 16, address)
        struct.pack_into("Q", image, self.headers[".eh_frame"] + 16, address + 4096)
        return image

    def rules_after_code(self):
        """Its .eh_frame as a jitdump has it: as if it lay right behind the code."""
        rules, size = bytearray(self.section(".eh_frame")), len(self.section(".text"))
        field = struct.unpack_from("I", rules)[0] + 12
        struct.pack_into("i", rules, field, -(size + -size % 8 + field))
        return bytes(rules) + bytes(4)


class Jitdump:
    def __init__(self, jit, folder):
        self.path = folder / f"jit-{jit.pid}.dump"
        self.path.write_bytes(struct.pack("6I2Q", 0x4a695444, 1, 40, 62, 0, jit.pid,
                                          time.monotonic_ns(), 0))
        jit.tell(f"map {self.path}")

    def record(self, kind, body):
        with open(self.path, "ab") as file:
            file.write(struct.pack("IIQ", kind, 16 + len(body), time.monotonic_ns()) + body)

    def load(self, name, address, size=CODE_BYTES):
        self.record(0, struct.pack("II4Q", 0, 0, address, address, size, 0) + name.encode() +
                    bytes(1 + size))

    def move(self, old, new, size):
        self.record(1, struct.pack("II5Q", 0, 0, new, old, new, size, 0))

    def lines(self, address, file, lines_by_offset):
        self.record(2, struct.pack("QQ", address, len(lines_by_offset)) + b"".join(
            struct.pack("QII", address + offset, line, 0) + file.encode() + b"\0"
            for offset, line in lines_by_offset.items()))

    def rules(self, eh_frame):
        header = b"\x01" + bytes(7)
        size = len(header + eh_frame)
        self.record(4, struct.pack("3Q", size, len(header), size) + header + eh_frame)


def jit_frames(result):
    return [frame for frame in result.frames if frame["kind"] == "jit"]


def jit_names(result):
    return {frame["function"] for frame in jit_frames(result)}
