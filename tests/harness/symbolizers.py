"""Asks tracer and llvm-symbolizer about the same addresses of a file."""

import json
import os
import random
import re
import subprocess

from harness import TRACER, runtimes
from harness.build import build

COUNT = 10_000


def large_cpp():
    """Julia's code generator: 37 MB of DWARF 5 from gcc, most of it LLVM's templates."""
    return (runtimes.julia().parents[1] / "lib/julia/libjulia-codegen.so").resolve()


def large_rust():
    """All of Rust's standard library and its test runner, as the compiler ships them."""
    return build("words.rs", "--test", "-g", "-Clink-dead-code")


class Question:
    """Seeded random addresses in the functions of a file. debug is its debug file, if any."""

    def __init__(self, path, debug=None):
        self.path, self.debug = path, debug or path
        listing = subprocess.check_output(["nm", "-S", "--defined-only", self.debug], text=True)
        symbols = [(int(start, 16), int(size, 16), name) for start, size, name
                   in re.findall(r"^(\w+) (\w+) [tTwW] ([^@\n]+)", listing, re.M)]
        self.starts = {}
        for start, _, name in symbols:
            self.starts.setdefault(name, set()).add(start)
        ranges = sorted({(start, size) for start, size, _ in symbols})
        chance, self.addresses = random.Random(1), set()
        while len(self.addresses) < COUNT:
            self.addresses |= {start + chance.randrange(size) for start, size in chance.choices(
                ranges, [size for _, size in ranges], k=COUNT - len(self.addresses))}
        self.addresses = chance.sample(sorted(self.addresses), COUNT)
        segments = subprocess.check_output(["readelf", "-lW", path], text=True)
        offset, vaddr = re.search(r"LOAD +(\w+) (\w+).* R E", segments).groups()
        self.offsets = [address - int(vaddr, 16) + int(offset, 16) for address in self.addresses]

    def for_tracer(self, *flags):
        """A command and its input."""
        return ([TRACER, "list", self.path, "--at", "-", *flags, "--debug-dir",
                 os.path.dirname(self.debug)], "".join(f"{at:#x}\n" for at in self.offsets))

    def for_llvm(self, *flags):
        return (["llvm-symbolizer", f"--obj={self.debug}", "--inlines", *flags],
                "".join(f"{at:#x}\n" for at in self.addresses))

    def is_same(self, ours, theirs):
        """Of two frames. Aliases name one function. Where a unit's own folder is relative,
        llvm-symbolizer 14 puts it twice before the files in it."""
        (symbol, file, line), (their_symbol, their_file, their_line) = ours, theirs
        is_alias = self.starts.get(symbol, set()) & self.starts.get(their_symbol, set())
        return line == their_line and (symbol == their_symbol or bool(is_alias)) and \
            their_file in (file, file and os.path.join(os.path.dirname(file), file))

    def disagreements(self):
        """Where the two differ in any frame's symbol, file or line."""
        def ask(command, text):
            return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True,
                                  check=True).stdout

        def frame(symbol, file, line):
            return symbol or None, os.path.normpath(file) if line else None, line

        result = json.loads(ask(*self.for_tracer("--format=json")))
        rows = {row["name"]: row for row in result["rows"]}
        answers = ask(*self.for_llvm("--no-demangle", "--output-style=JSON")).splitlines()
        assert len(rows) == len(answers) == COUNT
        found = []
        for offset, answer in zip(self.offsets, answers):
            ours = [frame(each.get("symbol", each["function"]), each.get("file"),
                          each.get("line", 0)) for each in rows[f"{offset:#x}"]["stack"]]
            theirs = [frame(each["FunctionName"], each["FileName"], each["Line"])
                      for each in json.loads(answer)["Symbol"]]
            if len(ours) != len(theirs) or not all(map(self.is_same, ours, theirs)):
                found.append((hex(offset), ours, theirs))
        return found
