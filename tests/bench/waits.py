"""System calls, waits and dumps: what they cost the target, and what they cost bystanders."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.measure import bar, bpftrace, table, tracer
from harness import IN_VM, TOP, TRACER
from harness.bpf import empty_programs
from harness.build import build
from harness.process import Target, wait_until, wait_until_asleep

ROUNDS = 9
SCHEDULER = ["sched_switch", "sched_wakeup"]
SYSCALLS = ["sys_enter", "sys_exit"]


@contextlib.contextmanager
def running(tool):
    yield
    tool.stop()


def costs(mode, cases, rounds=ROUNDS):
    """Nanoseconds an operation in each case: the median of rounds. Cases take turns, against drift.

    A case is a number of operations, and a context manager that is made for the target's pid.
    """
    times = {name: [] for name in cases}
    for _ in range(rounds):
        for name, (amount, watch) in cases.items():
            with contextlib.closing(Target(build("waits.c"), mode, amount)) as target, \
                    watch(target.pid):
                target.send()
                times[name].append(float(target.expect("")))
    medians = {name: statistics.median(values) for name, values in times.items()}
    table(["", "ns", "added", "least", "most"],
          [[name, *(f"{ns:.0f}" for ns in (medians[name], medians[name] - medians["alone"],
                                           min(values), max(values)))]
           for name, values in times.items()])
    return medians


def added(cost, name):
    return cost[name] - cost["alone"]


def alone(pid):
    return contextlib.nullcontext()


@contextlib.contextmanager
def watching(folder, *arguments, pid=None):
    """Traces pid, or else a process that does nothing. Nothing may be lost."""
    with contextlib.closing(Target(build("waits.c"), "naps")) as idle:
        pids = f"{idle.pid},{pid}" if pid else idle.pid
        tool = tracer(folder, *arguments, "-p", pids, "--format", "json")
        yield
        assert json.loads(tool.stop().text())["health"]["lost"] == 0


@contextlib.contextmanager
def strace(pid):
    with subprocess.Popen(["strace", "-qc", "-o", os.devnull, "-p", str(pid)]):
        wait_until(lambda: "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text(), "strace")
        yield


def bar_for_bystanders(cost):
    ratio = cost["bystander"] / cost["empty programs"]
    bar(ratio <= 1.3, f"a bystander takes at most 1.3 of its time under empty programs: "
        f"{ratio:.2f} (of what they add: "
        f"{added(cost, 'bystander') / added(cost, 'empty programs'):.2f})")


def syscall_cost(folder):
    """getppid() in a loop, counted with a histogram of its duration"""
    calls = 2000000
    cost = costs("timed-calls", {
        "alone": (calls, alone),
        "empty programs": (calls, lambda pid: empty_programs(*SYSCALLS)),
        "bystander": (calls, lambda pid: watching(folder, "syscalls")),
        "tracer": (calls, lambda pid: watching(folder, "syscalls", pid=pid)),
        "strace -c": (calls // 200, strace),
    })
    ratio = added(cost, "strace -c") / added(cost, "tracer")
    bar(ratio > 50, f"adds under a fiftieth of what strace -c adds: 1/{ratio:.0f}")
    bar_for_bystanders(cost)


def syscall_cost_in_guest(folder):
    """the same beside bpftrace, which needs tracefs; emulated, so only the ratio means anything"""
    if not IN_VM:
        build("waits.c")
        subprocess.run([TOP / "tools" / "vm-run.sh", "6.1", "env", f"TRACER={TRACER}",
                        "PYTHONPATH=tests", sys.executable, "-m", "bench",
                        "syscall_cost_in_guest"], check=True)
        return
    subprocess.run(["mount", "-t", "debugfs", "debug", "/sys/kernel/debug"], check=True)
    program = """
        tracepoint:raw_syscalls:sys_enter /pid == %d/ { @start[tid] = nsecs; }
        tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
            @time[args->id] = hist(nsecs - @start[tid]);
            if (args->ret < 0) { @errors[args->id, args->ret] = count(); }
            delete(@start[tid]);
        }"""
    cost = costs("timed-calls", {
        "alone": (100000, alone),
        "tracer": (100000, lambda pid: watching(folder, "syscalls", pid=pid)),
        "bpftrace": (100000, lambda pid: running(bpftrace(folder, program % pid))),
    }, rounds=3)
    ratio = added(cost, "tracer") / added(cost, "bpftrace")
    bar(ratio <= 1, f"adds no more than bpftrace: {ratio:.2f}")


def offcpu_cost(folder):
    """a round trip of two threads through pipes on one CPU, which is two context switches"""
    trips = 100000
    cost = costs("ping-pong", {
        "alone": (trips, alone),
        "empty programs": (trips, lambda pid: empty_programs(*SCHEDULER)),
        "bystander": (trips, lambda pid: watching(folder, "--mode", "offcpu")),
        "tracer": (trips, lambda pid: watching(folder, "--mode", "offcpu", pid=pid)),
    })
    ratio = cost["tracer"] / cost["empty programs"]
    bar(ratio <= 2, f"takes at most twice its time under empty programs, with nothing lost: "
        f"{ratio:.2f} (of what they add: "
        f"{added(cost, 'tracer') / added(cost, 'empty programs'):.2f})")
    bar_for_bystanders(cost)


def wakers_cost(folder):
    """the same round trip, with the stacks of the threads that end the waits"""
    trips = 100000
    cost = costs("ping-pong", {
        "alone": (trips, alone),
        "offcpu": (trips, lambda pid: watching(folder, "--mode", "offcpu", pid=pid)),
        "--wakers": (trips, lambda pid: watching(folder, "--mode", "offcpu", "--wakers", pid=pid)),
    })
    ratio = added(cost, "--wakers") / added(cost, "offcpu")
    bar(ratio <= 2, f"--wakers at most doubles what --mode offcpu adds: {ratio:.2f}")


def dump_time(folder):
    """the stacks of 1,000 blocked threads, from start to exit"""
    with contextlib.closing(Target(build("hangs.cpp", "-g"), "crowd", 1000)) as target:
        target.send()
        target.expect("hung")
        commands = {"tracer": [TRACER, "dump", "-p", str(target.pid)],
                    "gdb": ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p",
                            str(target.pid), "-ex", "thread apply all bt"]}
        times = {name: [] for name in commands}
        for _ in range(3):
            for name, command in commands.items():
                wait_until_asleep(target.pid)
                began = time.monotonic()
                result = subprocess.run(command, capture_output=True, text=True, check=True)
                times[name].append(time.monotonic() - began)
                assert "wait_for_work" in result.stdout
    ours, theirs = (statistics.median(times[name]) for name in commands)
    table(["", "s"], [["tracer", f"{ours:.3f}"], ["gdb", f"{theirs:.3f}"]])
    bar(ours < 0.5, f"under 0.5 s: {ours:.2f}")
    bar(ours < theirs / 10, f"under a tenth of gdb's time: {ours / theirs:.3f}")


BENCHMARKS = [syscall_cost, syscall_cost_in_guest, offcpu_cost, wakers_cost, dump_time]
