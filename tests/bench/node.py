"""Node's frames on each version: how true, how like V8's own profiler, and at what cost."""

import collections
import contextlib
import json
import time

from bench.measure import Tool, bar, table
from harness import TRACER, node
from harness.bpf import objects_of, timing_programs
from harness.node import VERSIONS, launch, script_frames, script_names
from harness.process import Target
from harness.tracer import Report, names

HZ = 99
DEEP_SECONDS = 4
HOTTEST = 10
# What lies outside square() in work.js's deep chain, from the innermost.
CHAIN = ["sumSquares", *(f"level{number}" for number in range(100, 0, -1)),
         "deep", "repeat", "main"]


def profile(folder, *arguments, **options):
    return Tool([TRACER, "--format", "json", *arguments], folder / "out", **options)


def report_of(tool):
    return Report(json.loads(tool.wait().text()))


def measure_deep(version, folder):
    """Returns the share of stacks that are whole and right, and that of time in BPF."""
    with contextlib.closing(launch(Target, version, "work.js", "deep", 3600)) as target, \
            timing_programs():
        target.send()
        tool = profile(folder, "-p", target.pid, "-F", HZ, "-d", f"{DEEP_SECONDS}s",
                       ready="tracer: tracing ")
        time.sleep(DEEP_SECONDS - 0.2)
        bpf_s = sum(int(info["run_time_ns"]) for info in objects_of(tool.process.pid, "prog")) / 1e9
        result = report_of(tool)

    def is_right(row):
        ours = [name for name in script_names(row) if name != "square"]
        ours = ours[:ours.index("main") + 1] if "main" in ours else []
        return row["complete"] and bool(ours) and \
            (ours == CHAIN[-len(ours):] or ours[-3:] == ["cpuSeconds", "repeat", "main"])

    return result.count(is_right) / result.count(lambda row: "node::Start" in str(names(row))), \
        bpf_s / (DEEP_SECONDS - 0.2)


def v8s_self_shares(path):
    """By function, among the samples in a script's functions."""
    taken = json.loads(path.read_text())
    frames = {entry["id"]: entry["callFrame"] for entry in taken["nodes"]}
    parents = {child: entry["id"] for entry in taken["nodes"]
               for child in entry.get("children", [])}
    counts = collections.Counter()
    for number in taken["samples"]:
        while number in parents and not frames[number]["url"]:
            number = parents[number]
        if frames[number]["url"]:
            counts[frames[number]["functionName"]] += 1
    return counts


def our_self_shares(result):
    counts = collections.Counter()
    for row in result.rows:
        if script_frames(row) and "[garbage collection]" not in names(row):
            name = script_names(row)[0]
            counts["" if name.startswith("(anonymous ") else name] += row["count"]
    return counts


def agreement(theirs, ours):
    """How much of the share that V8 gives its hottest functions we give the same ones. Their order
    says little, because dozens of the compiler's functions have about 1% each."""
    shares = [(count / theirs.total(), ours[name] / ours.total())
              for name, count in theirs.most_common(HOTTEST)]
    return sum(map(min, shares)) / sum(their_share for their_share, _ in shares)


def measure_compiler(version, folder):
    """Both profilers watch one run of the TypeScript compiler."""
    (folder / "a.ts").write_text("export const total: number = [1, 2].length;\n")
    result = report_of(profile(
        folder, "-F", 1999, "--", node.program(version), "--cpu-prof", "--cpu-prof-interval=500",
        "--cpu-prof-name=v8.cpuprofile", node.MODULES / "typescript/lib/tsc.js", "--noEmit",
        "--lib", "esnext,dom", "a.ts", cwd=folder, env=node.environment(version)))
    theirs, ours = v8s_self_shares(folder / "v8.cpuprofile"), our_self_shares(result)
    for counts in (theirs, ours):
        del counts[""]
    named = sum(row["count"] * len(script_frames(row)) for row in result.rows)
    unnamed = sum(row["count"] * names(row).count("[unknown JavaScript]") for row in result.rows)
    return result.completeness, named / (named + unnamed), agreement(theirs, ours)


def node_frames(folder):
    """a chain 100 frames deep at 99 Hz, and the TypeScript compiler beside node --cpu-prof"""
    runs = {version: (*measure_deep(version, folder), *measure_compiler(version, folder))
            for version in VERSIONS}
    table(["", "chain: right", "target's time in BPF", "tsc: whole", "frames named",
           f"agreement on V8's hottest {HOTTEST}"],
          [[version, *(f"{share:.2%}" for share in run)] for version, run in runs.items()])
    right, cost, whole, named, agreed = zip(*runs.values())
    bar(min(right + whole) >= 0.99,
        f"at least 99% of stacks whole and right: {min(right + whole):.2%}")
    bar(min(named) >= 0.995, f"at least 99.5% of script frames named: {min(named):.2%}")
    bar(min(agreed) >= 0.8, f"the hottest functions agree to 80%: {min(agreed):.2%}")
    bar(max(cost) < 0.01, f"under 1% of the target's time: {max(cost):.2%}")


BENCHMARKS = [node_frames]
