"""tracer memory on a program that makes a million allocator calls a second, beside its peers."""

import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

from bench.measure import MB, Tool, bar, table, tracer
from harness.build import build
from harness.leaks import ask, fact
from harness.process import Target
from harness.tracer import Report, names

CALLS_PER_REQUEST = 43
CALLS_PER_SECOND = 1e6
SECONDS = 10


def program():
    """It has its own copy of glibc, so that no peer's probe can reach another process."""
    return build("leaks.c", "-g", "-static")


def serving(work, command=None, **options):
    return contextlib.closing(Target(*(command or [program()]), "small", 0, work, **options))


def measure(target, seconds):
    """Requests for each second of its CPU time, and the bytes leaked a second."""
    before, began = ask(target), time.monotonic()
    time.sleep(seconds)
    after, elapsed = ask(target), time.monotonic() - began
    return 1e6 * (after[0] - before[0]) / (after[2] - before[2]), (after[1] - before[1]) / elapsed


def choose_work():
    """How much it must compute for each buffer, to call its allocator as often as wanted."""
    work = 1000
    for _ in range(3):
        with serving(work) as target:
            work = int(work * measure(target, 0.3)[0] * CALLS_PER_REQUEST / CALLS_PER_SECOND)
    return work


def under_tracer(folder, target, seconds, *options):
    tool = tracer(folder, "memory", "-p", target.pid, "--format", "json", *options)
    speed, leak_rate = measure(target, seconds)
    return speed, leak_rate, tool.stop(), Report(json.loads(tool.text()))


def under_heaptrack(folder, work):
    """It must start the program, and preloads itself, so that one is not static."""
    with serving(work, ["heaptrack", "-o", folder / "heap", build("leaks.c", "-g")],
                 skips_lines=True, stderr=subprocess.DEVNULL) as target:
        speed = measure(target, 3)[0]
        target.process.stdin.close()
        target.process.wait()
    return speed


def memory_leak(folder):
    """finding a leak among a million allocator calls a second"""
    work = choose_work()
    with serving(work) as target:
        before = measure(target, 4)[0]
        speed, leak_rate, tool, result = under_tracer(folder, target, SECONDS)
        alone = (before + measure(target, 4)[0]) / 2
    top = result.rows[0]
    error = fact(top, "bytes_per_second") / leak_rate - 1
    table(["", "calls a second", "throughput lost"],
          [[name, f"{each * CALLS_PER_REQUEST:,.0f}", f"{1 - each / alone:.1%}"] for name, each in
           [("alone", alone), ("tracer", speed), ("heaptrack", under_heaptrack(folder, work))]])
    bar(names(top)[0] == "leak_small", f"within {SECONDS} s the leak is the top row")
    bar(abs(error) <= 0.25, f"its rate is within 25% of the truth: {error:+.1%}")
    bar(speed >= 0.95 * alone, f"the target loses at most 5%: {1 - speed / alone:.1%}; by tracer's "
                               f"own count, {result.health['target_overhead_percent']:.1f}%")
    bar(tool.peak_mb < 64, f"under 64 MB: {tool.peak_mb:.1f}, with {tool.cpu_s:.2f} s of CPU")


def resident_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024 / MB


def memory_stays_flat(folder):
    """tracer's own heap, after 5 s of that leak and after 50 s"""
    with serving(choose_work()) as target:
        tool = tracer(folder, "memory", "-p", target.pid)
        time.sleep(5)
        early = resident_mb(tool.process.pid)
        time.sleep(45)
        late = resident_mb(tool.process.pid)
        tool.stop()
    bar(late <= early + 2 and tool.peak_mb < 64,
        f"flat, and under 64 MB: {early:.1f} MB, then {late:.1f}; {tool.peak_mb:.1f} in all")


def kernel_headers(folder):
    """BCC compiles against a kernel's headers. For uprobes any kernel's will do, and Debian's come
    in two parts."""
    common = sorted(Path("/usr/src").glob("linux-headers-*-common"))[-1]
    (merged := folder / "headers").mkdir()
    for part in common, Path(str(common).replace("-common", "-amd64")):
        subprocess.run(["cp", "-rsn", f"{part}/include", f"{part}/arch", merged], check=True)
    return merged


def under_memleak(folder, target, seconds):
    """It prints its first list once it has attached."""
    tool = Tool(["sh", "-c", 'exec "$@" >&2', "sh", "memleak-bpfcc", "-p", target.pid, "-O",
                 program(), "-T", 1, 2], folder / "memleak.out", ready="outstanding allocations",
                env={**os.environ, "BCC_KERNEL_SOURCE": kernel_headers(folder),
                     "PYTHONUNBUFFERED": "1"})
    return measure(target, seconds)[0], tool.stop()


def memory_beside_memleak(folder):
    """the same leak under BCC's memleak, which traps every call"""
    with serving(choose_work()) as target:
        alone = measure(target, 2)[0]
        ours, _, tool, _ = under_tracer(folder, target, 5)
        exact, _, exact_tool, _ = under_tracer(folder, target, 5, "--max-overhead", "0")
        theirs, peer = under_memleak(folder, target, 5)
    runs = [("tracer", ours, tool), ("--max-overhead 0", exact, exact_tool),
            ("memleak", theirs, peer)]
    table(["", "throughput lost", "us for a malloc and its free", "MB"],
          [[name, f"{1 - speed / alone:.1%}",
            f"{2e6 * (1 / speed - 1 / alone) / CALLS_PER_REQUEST:.1f}", f"{each.peak_mb:.0f}"]
           for name, speed, each in runs])


BENCHMARKS = [memory_leak, memory_stays_flat, memory_beside_memleak]
