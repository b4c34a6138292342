"""Decoded system calls, beside strace."""

import contextlib
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from bench.measure import bar, table, tracer
from harness.process import Target, wait_until

TREE = "/usr/share"
ROUNDS = 5
# With -size, find asks about every file and not only about directories.
FIND = f"echo ready; read go; find {TREE} -size +1G; echo done; read end"


def timed_find(watch):
    """Seconds that find takes, in a shell that is watched from before it starts."""
    with contextlib.closing(Target("sh", "-c", FIND)) as shell, watch(shell.pid):
        began = time.monotonic()
        shell.send()
        shell.expect("done")
        return time.monotonic() - began


def decoded_each(folder):
    """find over a large tree, with every call decoded and written to a file."""
    runs, calls = [], {}

    @contextlib.contextmanager
    def ours(pid):
        tool = tracer(folder, "syscalls", "--each", "-p", pid, "-f")
        yield
        text = tool.stop().text()
        calls["tracer"] = len(re.findall(r"^[\d:.]{15}  find ", text, re.M))
        events, lost = re.search(r"Health: ([\d,]+) events, ([\d,]+) lost", text).groups()
        unlisted = int(events.replace(",", "")) - len(re.findall(r"^[\d:.]{15}  ", text, re.M))
        runs.append((int(lost.replace(",", "")) + unlisted, tool.cpu_s))

    @contextlib.contextmanager
    def strace(pid):
        log = folder / "strace.out"
        with subprocess.Popen(["strace", "-qf", "-o", log, "-p", str(pid)]) as process:
            wait_until(lambda: "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text(),
                       "strace")
            yield
            process.terminate()
        calls["strace"] = log.read_bytes().count(b"\n")
        os.remove(log)

    cases = {"alone": lambda pid: contextlib.nullcontext(), "tracer": ours, "strace": strace}
    times = {name: [] for name in cases}
    timed_find(cases["alone"])
    for turn in range(ROUNDS):
        for name, watch in cases.items():
            if name != "strace" or turn % 2 == 0:
                times[name].append(timed_find(watch))
    seconds = {name: statistics.median(values) for name, values in times.items()}
    added = {name: value - seconds["alone"] for name, value in seconds.items()}
    table(["", "lines", "seconds", "slowdown", "added ns a call"],
          [[name, calls.get(name, ""), f"{seconds[name]:.3f}",
            f"{seconds[name] / seconds['alone']:.2f}x",
            f"{added[name] / calls['tracer'] * 1e9:.0f}"] for name in cases])
    print(f"  tracer's own CPU: {min(cpu_s for _, cpu_s in runs) / calls['tracer'] * 1e9:.0f} ns "
          "a call")
    bar(added["tracer"] <= added["strace"] / 20,
        f"tracer adds 1/{added['strace'] / max(added['tracer'], 1e-9):.0f} of the time that "
        "strace -f adds; the bar is 1/20")
    lost = sum(count for count, _ in runs)
    bar(lost == 0, f"{lost} calls were lost or not listed in {ROUNDS} runs")


BENCHMARKS = [decoded_each]
