"""Programs on runtimes that generate code or have stacks of their own, busy for a while."""

import subprocess
from pathlib import Path

from harness import conda, node
from harness.build import SOURCES, build

NAMES = ["julia", "node", "java", "erlang", "go"]


def julia():
    return conda.program("julia=1.12", "julia")


def command(name, seconds, folder):
    """seconds are of CPU time, but for Java. folder is for what it compiles. Julia starts on a line
    of input, or at its end. The Node is one that only its perf map can name."""
    if name == "julia":
        return [julia(), "--startup-file=no", SOURCES / "busy.jl", seconds]
    if name == "node":
        return [node.unknown_program(), SOURCES / "busy.js", seconds]
    if name == "java":
        subprocess.run(["javac", "-d", folder, SOURCES / "Busy.java"], check=True)
        return ["java", "-cp", folder, "Busy", seconds]
    if name == "erlang":
        subprocess.run(["erlc", "-o", folder, SOURCES / "busy.erl"], check=True)
        return ["erl", "-noshell", "-pa", folder, "-run", "busy", "main", int(seconds * 1000)]
    assert name == "go"
    return [build("crossings.go", "-ldflags=-s -w"), seconds]


def named_share(result):
    """Of the JIT frames in all samples; None if there are none."""
    counts = [(row["count"], bool(frame["function"]))
              for row in result.rows for frame in row["stack"] if frame["kind"] == "jit"]
    total = sum(count for count, _ in counts)
    return sum(count for count, is_named in counts if is_named) / total if total else None


def remove_maps(result):
    for pid in result.counts("pid"):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
