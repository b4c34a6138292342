"""Goroutines and asyncio tasks that are on no thread: how long it takes to read many."""

import contextlib
import json
import time

from bench.measure import bar, table, tracer
from harness.build import build
from harness.interpreters import script
from harness.process import Target, wait_until_asleep
from harness.tasks import STRIPPED

SAMPLING_S = 3


def dump_costs(folder, target):
    """Whole runs of tracer, from its start to its exit. Returns the slowest and the largest."""
    runs = []
    for name in ("dump.txt", "dump.tracer", "dump.json"):
        began = time.monotonic()
        tool = tracer(folder, "dump", "-p", target.pid, "-o", folder / name).wait()
        runs.append((name, time.monotonic() - began, tool.cpu_s, tool.peak_mb))
    with open(folder / "dump.json") as lines:
        listed = sum(line.startswith('{"pid":') for line in lines)
    table(["", "s", "CPU s", "MB"],
          [[name, f"{seconds:.2f}", f"{cpu_s:.2f}", f"{mb:.0f}"]
           for name, seconds, cpu_s, mb in runs])
    return listed, max(run[1] for run in runs), max(run[3] for run in runs)


def sampling_costs(folder, target):
    costs = {}
    for flags in ([], ["--tasks"]):
        tool = tracer(folder, "--mode", "wall", *flags, "-p", target.pid, "-d", f"{SAMPLING_S}s",
                      "--format", "json").wait()
        costs[bool(flags)] = tool.cpu_s
    parked_ns = sum(row["value"]["sum"] for row in json.loads(tool.text())["rows"]
                    if row["keys"]["state"] == "parked")
    print(f"  --mode wall --tasks estimates {parked_ns / SAMPLING_S / 1e9:,.0f} tasks, and adds "
          f"{100 * (costs[True] - costs[False]) / SAMPLING_S:.1f}% of a CPU to tracer")


def many_goroutines(folder):
    """A dump of 100,000 parked goroutines in a stripped program."""
    with contextlib.closing(Target(build("parked.go", STRIPPED), "many", 100_000)) as target:
        wait_until_asleep(target.pid)
        listed, seconds, mb = dump_costs(folder, target)
        sampling_costs(folder, target)
    bar(listed >= 100_000 and seconds < 2 and mb < 100,
        f"{listed:,} goroutines are dumped in under 2 s and 100 MB, in each format")


def many_asyncio_tasks(folder):
    """A dump of 10,000 asyncio tasks."""
    command = script("python-3.11", "parked_tasks", "many", 10_000)
    with contextlib.closing(Target(*command)) as target:
        wait_until_asleep(target.pid)
        listed, seconds, _ = dump_costs(folder, target)
        sampling_costs(folder, target)
    bar(listed >= 10_000 and seconds < 1,
        f"{listed:,} tasks are dumped in under 1 s, in each format")


BENCHMARKS = [many_goroutines, many_asyncio_tasks]
