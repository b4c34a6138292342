"""Targets of a size that could overrun a table, and a machine that changes under a run."""

import os
import shutil
from pathlib import Path

import pytest

from harness import IN_VM
from harness.build import build
from harness.process import wait_until_asleep
from harness.tracer import FULL_RATE, follows, names, report

THREADS = 10_000


@pytest.fixture
def storm(tmp_path):
    return shutil.copy(build("storm.c"), tmp_path)


def test_fork_and_exec_storm_is_counted_and_named(storm, start, trace, cgroup):
    target = start(storm, "execs", 2000, preexec_fn=cgroup.enter)
    tracers = [trace("usdt", "storm:mark", "--stack", "--by", "pid", "-p", target.pid, "-f",
                     "--buffer-size", "64M"),
               trace("syscalls", "umask", "--by", "pid", "--cgroup", cgroup.path)]
    target.finish()
    stacks, calls = (tracer.interrupt().wait() for tracer in tracers)
    assert stacks.count() == 2000 and stacks.counts("pid") == calls.counts("pid")
    assert stacks.health["lost"] == calls.health["lost"] == 0
    named = stacks.count(lambda row: row["complete"] and names(row)[:2] == ["mark", "main"])
    assert named == 2000 or "changed faster than tracer could follow" in stacks.notes


def test_10000_threads_are_all_dumped_timed_and_counted(storm, start, trace):
    target = start(storm, "threads", THREADS)
    target.send()
    target.expect("parked")
    wait_until_asleep(target.pid)
    tids = set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid}

    def parked(result):
        return sorted(row["keys"]["tid"] for row in result.within("parked") if row["complete"])

    assert parked(report("dump", "-p", target.pid)) == sorted(tids)
    assert parked(report("--mode", "wall", "--by", "tid", "-d", "100ms",
                         "-p", target.pid)) == sorted(tids)
    calls = trace("func", "storm:mark", "--by", "tid", "-p", target.pid)
    target.finish()
    assert calls.wait().counts("tid") == dict.fromkeys(tids, 1)


def test_50000_distinct_stacks_stay_apart(storm, start, trace, tmp_path):
    target = start(storm, "stacks", 50_000)
    tracer = trace("usdt", "storm:mark", "--stack", "--stack-size", "1K", "--buffer-size", "128M",
                   "-p", target.pid, "--format", "folded", as_json=False)
    target.finish()
    spelled = {}
    for line in tracer.text().splitlines():
        stack, count = line.rsplit(" ", 1)
        bits = "".join(str(int(name == "one")) for name in stack.split(";")
                       if name in ("zero", "one"))
        spelled[int(bits[::-1], 2)] = int(count)
    assert spelled == dict.fromkeys(range(50_000), 1)


@pytest.mark.kernel
@pytest.mark.skipif(not IN_VM, reason="takes a CPU offline, which only a guest may: make test-vm")
def test_cpu_that_comes_back_is_watched_again(storm, start, trace, cgroup, cleanup):
    def on_cpu(cpu, *command):
        start("taskset", "-c", cpu, *command, preexec_fn=cgroup.enter).finish()

    switch = Path("/sys/devices/system/cpu/cpu1/online")
    cleanup.callback(switch.write_text, "1")
    profile = trace("--cgroup", cgroup.path, "--by", "cpu", "-v", *FULL_RATE)
    marks = trace("usdt", f"{storm}:storm:mark", "--cgroup", cgroup.path, "--by", "cpu")
    on_cpu(1, storm, "stacks", 100)
    switch.write_text("0")
    on_cpu(0, storm, "stacks", 20)
    switch.write_text("1")
    profile.expect("now watching 2 CPUs")
    on_cpu(1, storm, "stacks", 3)
    on_cpu(1, build("stacks.c"), "chain", 500)
    assert marks.interrupt().wait().counts("cpu") == {0: 20, 1: 103}
    result = profile.interrupt().wait()
    assert "came online" in result.notes
    for row in result.within("leaf"):
        assert row["keys"]["cpu"] == 1 and follows(["leaf", "middle", "outer", "main"], names(row))
