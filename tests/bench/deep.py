"""What a deep stack costs its target, as the target feels it: in gaps of its own CPU clock."""

import contextlib
import json
import re
import statistics

from bench.measure import bar, table, tracer
from harness.interpreters import language, script, script_names
from harness.process import Target
from harness.tracer import Report

VERSIONS = ["python-3.11", "ruby-3.1"]
ROUNDS = 3
SECONDS = 3


def taken_percent(target, seconds):
    target.send(seconds)
    used_ns, taken_ns = map(int, target.expect(" ").split())
    return 100 * taken_ns / used_ns


def share_right(result, version, depth):
    name = "f{0}" if language(version) == "python" else "Step{0}#f{0}"
    wanted = [name.format(i) for i in reversed(range(depth))]
    return result.count(lambda row: row["complete"] and wanted == [
        each for each in script_names(row) if re.search(r"\bf\d+$", each)]) / result.count()


def measure(version, depth, options, folder):
    """Timer ticks and the hypervisor leave gaps too, so those of an untraced run are taken off."""
    with contextlib.closing(Target(*script(version, "deep", depth))) as target:
        untraced = taken_percent(target, 1)
        tool = tracer(folder, "-p", target.pid, *options, "--format", "json")
        traced = [taken_percent(target, SECONDS) for _ in range(ROUNDS)]
        result = Report(json.loads(tool.stop().text()))
        untraced = min(untraced, taken_percent(target, 1))
    return {"felt": [percent - untraced for percent in traced], "untraced": untraced,
            "told": result.health["target_overhead_percent"],
            "hz": 1e9 * result.count() / result.time_ns(),
            "right": share_right(result, version, depth)}


def compare(depth, options, most_percent, folder):
    runs = {version: measure(version, depth, options, folder) for version in VERSIONS}
    table(["", "felt, mean", "least", "most", "untraced", "in health", "Hz", "stacks right"],
          [[version, *(f"{percent:.2f}%" for percent in (
              statistics.mean(run["felt"]), min(run["felt"]), max(run["felt"]), run["untraced"],
              run["told"])), f"{run['hz']:.0f}", f"{run['right']:.2%}"]
           for version, run in runs.items()])
    most = max(statistics.mean(run["felt"]) for run in runs.values())
    bar(most <= most_percent, f"at most {most_percent}% of the target's time: {most:.2f}%")
    bar(all(run["right"] == 1 for run in runs.values()), "every stack right")


def deep_200(folder):
    """a chain of 200 distinct functions at 99 Hz; 3 rounds of 3 s, from the first sample on"""
    compare(200, ["-F", 99], 1.5, folder)


def deep_1000(folder):
    """a chain of 1,000 distinct functions at the default rate; 3 rounds of 3 s"""
    compare(1000, [], 2.5, folder)


BENCHMARKS = [deep_200, deep_1000]
