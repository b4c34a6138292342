"""Uprobes: the cost of a hit, of starting and of stopping. All probes are on our own programs."""

import contextlib
import json
import re
import shutil
import statistics
import time

from bench.measure import bar, bpftrace, bpftraces, table, tracer
from harness.build import KEPT, build, library
from harness.process import Target
from harness.tracer import Report

ROUNDS = 9


def costs(command, tools, hits):
    """Nanoseconds a hit under each tool: the median of rounds. Tools take turns, against drift."""
    with contextlib.ExitStack() as stack:
        targets = {}
        for number, (name, start) in enumerate(tools.items()):
            # bpftrace's -p does not confine a probe, so each tool gets a file of its own.
            path = shutil.copy(command[0], f"{command[0]}-{number}")
            targets[name] = stack.enter_context(contextlib.closing(
                Target(path, *command[1:], hits)))
            if start:
                stack.callback(start(targets[name].pid, path).stop)
        times = {name: [] for name in tools}
        for _ in range(ROUNDS):
            for name, target in targets.items():
                target.send()
                times[name].append(float(target.expect("")))
    medians = {name: statistics.median(values) for name, values in times.items()}
    table(["", "ns", "least", "most"],
          [[name, *(f"{ns:.0f}" for ns in (medians[name], min(values), max(values)))]
           for name, values in times.items()])
    return medians


def each_bpftrace(folder, program, by_pid=False):
    """Rows for costs(). The program has PATH in place of its target's file."""
    def start(version):
        return lambda pid, path: bpftrace(folder, program.replace("PATH", str(path)),
                                          *["-p", pid] * by_pid, version=version)

    return {version: start(version) for version in bpftraces()}


def of_best_bpftrace(figures):
    return figures["tracer"] / min(figures[version] for version in bpftraces())


def usdt_cost(folder):
    """one hit of a USDT probe, with a histogram of its argument"""
    cost = costs([build("probes.c"), "rounds"], {
        "empty probe": lambda pid, path: bpftrace(folder, f"usdt:{path}:app:tick {{ }}", "-p", pid),
        "tracer": lambda pid, path: tracer(folder, "usdt", "-p", pid, "app:tick", "--hist", "arg0"),
        **each_bpftrace(folder, "usdt:PATH:app:tick { @ = hist(arg0) }", by_pid=True),
    }, 300000)
    bar(of_best_bpftrace(cost) <= 1, f"no more than either bpftrace: {of_best_bpftrace(cost):.2f}")
    bar(cost["tracer"] <= 1.15 * cost["empty probe"],
        f"within 15% of an empty probe: {cost['tracer'] / cost['empty probe']:.2f}")


def counted(mode, hits, start):
    with contextlib.closing(Target(build("probes.c"), mode, hits)) as target:
        tool = start(target.pid)
        target.finish()
        return tool.wait().text()


def usdt_exactness(folder):
    """5 million hits from 4 threads, and 100,000 distinct keys"""
    probe = f"usdt:{build('probes.c')}:app:tick"
    ours = [Report(json.loads(counted(mode, hits, lambda pid: tracer(
        folder, "usdt", "-p", pid, "app:tick", "--format", "json", *options))))
        for mode, hits, options in [("threads", 5000000, []), ("count", 100000, ["--by", "arg0"])]]
    theirs = [counted(mode, hits, lambda pid: bpftrace(folder, f"{probe} {action}", "-p", pid))
              for mode, hits, action in [("threads", 5000000, "{ @ = count() }"),
                                         ("count", 100000, "{ @[arg0] = count() }")]]
    table(["", "hits", "keys"], [["tracer", ours[0].count(), len(ours[1].rows)],
                                 ["bpftrace", re.search(r"@: (\d+)", theirs[0])[1],
                                  theirs[1].count("@[")]])
    bar(ours[0].count() == 5000000 and len(ours[1].rows) == 100000, "exact, with none lost")


def usdt_start(folder):
    """time to be ready, and peak memory with BPF maps; medians of 9"""
    probe = f"usdt:{build('probes.c')}:app:tick {{ @ = hist(arg0) }}"
    with contextlib.closing(Target(build("probes.c"), "count")) as target:
        runs = [{"tracer": tracer(folder, "usdt", "-p", target.pid, "app:tick", "--hist",
                                  "arg0").stop(),
                 **{version: bpftrace(folder, probe, "-p", target.pid, version=version).stop()
                    for version in bpftraces()}} for _ in range(ROUNDS)]
    ready, memory = ({name: statistics.median(getattr(run[name], figure) for run in runs)
                      for name in runs[0]} for figure in ("ready_s", "peak_mb"))
    table(["", "ready ms", "peak MB"],
          [[name, f"{ready[name] * 1e3:.0f}", f"{memory[name]:.1f}"] for name in ready])
    bar(of_best_bpftrace(ready) <= 1,
        f"ready no later than either bpftrace: {of_best_bpftrace(ready):.2f}")
    bar(of_best_bpftrace(memory) <= 1 / 3,
        f"a third of either's memory at most: {of_best_bpftrace(memory):.2f}")


def usdt_late_library(folder):
    """from the mapping of a library to its probes being in place; 9 runs"""
    gaps = []
    for _ in range(ROUNDS):
        with contextlib.closing(Target(build("plugin_host.c"))) as target:
            tool = tracer(folder, "usdt", "-p", target.pid, "julia:test", "--format", "json")
            time.sleep(0.2)
            target.send(f"load {library('probe_library.c')}\nrun 1")
            target.finish()
            gaps.append(json.loads(tool.wait().text())["health"]["longest_attach_gap_ns"] / 1e6)
    bar(max(gaps) <= 20,
        f"within 20 ms: median {statistics.median(gaps):.1f}, most {max(gaps):.1f}")


def ours_on(folder, function, *options):
    return lambda pid, path: tracer(folder, "func", "-p", pid, f"{path}:{function}",
                                    "--max-overhead", 0, *options)


def func_timed(folder):
    """one timed call of a function that is safe for the trampoline"""
    program = """uprobe:PATH:framed { @start[tid] = nsecs }
        uretprobe:PATH:framed /@start[tid]/
        { @ = hist(nsecs - @start[tid]); delete(@start[tid]) }"""
    cost = costs([build("calls.c"), "framed-rounds"], {
        "tracer": ours_on(folder, "framed"),
        **each_bpftrace(folder, program),
        "tracer --returns sites": ours_on(folder, "framed", "--returns", "sites"),
    }, 60000)
    bar(of_best_bpftrace(cost) <= 1, f"no more than either bpftrace: {of_best_bpftrace(cost):.2f}")


def func_counted(folder):
    """one counted call of a function whose first instruction the kernel single-steps"""
    cost = costs([build("calls.c"), "add-rounds"], {
        "tracer": ours_on(folder, "add", "--count"),
        **each_bpftrace(folder, "uprobe:PATH:add { @ = count() }"),
    }, 60000)
    bar(of_best_bpftrace(cost) <= 1 / 3,
        f"at least 3 times cheaper than either: {1 / of_best_bpftrace(cost):.1f} times")


def many_functions(count):
    source = KEPT / f"many{count}.c"
    source.write_text("\n".join([
        '#include "target.h"', "volatile long sink;",
        *(f"KEEP static void f_{i}(void) {{ sink += {i}; }}" for i in range(count)),
        'int main(void) { say_and_wait("ready");', *(f"f_{i}();" for i in range(count)), "}"]))
    return build(source, "-O1")


def func_bulk(folder):
    """attaching and detaching many timed functions, each of which is called once"""
    rows = []
    for count, limit_s in [(1000, 1), (10000, 3)]:
        with contextlib.closing(Target(many_functions(count))) as target:
            tool = tracer(folder, "func", "-p", target.pid, "f_*", "--format", "json")
            target.finish()
            is_exact = list(Report(json.loads(tool.wait().text())).counts().values()) == [1] * count
        total_s = tool.ready_s + tool.exit_s
        rows.append([f"tracer, {count}", f"{tool.ready_s:.2f}", f"{tool.exit_s:.2f}"])
        bar(total_s < limit_s and is_exact, f"{count} exactly, in under {limit_s} s: {total_s:.2f}")
    peer = bpftrace(folder, f"uprobe:{many_functions(1000)}:f_10* {{ @[probe] = count() }}").stop()
    table(["", "attach s", "detach s"],
          [*rows, ["bpftrace, 11", f"{peer.ready_s:.2f}", f"{peer.exit_s:.2f}"]])


BENCHMARKS = [usdt_cost, usdt_exactness, usdt_start, usdt_late_library, func_timed, func_counted,
              func_bulk]
