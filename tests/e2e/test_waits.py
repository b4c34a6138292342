"""--mode offcpu and wall, against what the workload measures of itself."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import IN_VM
from harness.build import KEPT, build
from harness.formats import load
from harness.process import stop, wait_until, wait_until_asleep
from harness.tracer import FULL_RATE, follows, names, report, run

MS = 1e6


def traced(start, trace, mode, amount, *options, **target_options):
    target = start(build("waits.c"), mode, amount, **target_options)
    tracer = trace("-p", target.pid, *options)
    measured = [float(word) * MS for word in target.finish().split()]
    return tracer.wait(), measured


@pytest.mark.kernel
def test_each_long_wait_is_counted_with_its_length_and_whole_stack(start, trace):
    result, (long_ns, _) = traced(start, trace, "naps", 20, "--mode", "offcpu")
    asleep = [row for row in result.within("long_nap") if row["keys"]["state"] == "sleeping"]
    assert result["mode"] == "offcpu" and result.health["lost"] == 0
    assert sum(row["count"] for row in asleep) == 20
    assert 20 * 11 * MS < result.time_in("long_nap") <= long_ns
    assert 20 * 3 * MS < result.time_in("short_nap", "sleeping")
    for row in asleep:
        assert row["complete"] and not row.get("estimated")
        assert follows(["long_nap", "naps", "main"], names(row))
        assert any("nanosleep" in frame["function"] for frame in row["stack"]
                   if frame["kind"] == "kernel")
    assert "running" not in result.counts("state")


@pytest.mark.kernel
def test_waits_that_end_at_once_on_two_cpus_all_get_their_stacks(start, trace, tmp_path):
    target = start(build("waits.c"), "in-step", 700)
    tracer = trace("locks", "-p", target.pid, "--each", "--buffer-size", "64M",
                   "-o", tmp_path / "all.json")
    target.finish()
    events = tracer.lines()
    health = load(tmp_path / "all.json").health
    assert health["lost"] == 0
    # Only a wait whose end the kernel did not tell of can leave time without a stack.
    assert sum("stack" not in event for event in events) <= health.get("unseen_wait_ends", 0)
    # A wait can be over before the thread has left its CPU.
    assert sum(event["name"] == "mutex" for event in events) > 600


def test_brief_waits_are_sampled_by_their_length(start, trace):
    result, (longer_ns, brief_ns) = traced(start, trace, "blinks", 5000, "--mode", "wall",
                                           "-F", 1999)
    assert any(row.get("estimated") for row in result.within("blink"))
    share = result.time_in("longer_blink") / result.time_in("blinks")
    assert share == pytest.approx(longer_ns / (longer_ns + brief_ns), abs=0.06)
    assert result.time_in("blinks") == pytest.approx(longer_ns + brief_ns, rel=0.03)


def test_running_and_waiting_for_a_cpu_are_told_apart(start, trace):
    result, _ = traced(start, trace, "rivals", 300, "--mode", "wall", "-F", 499)
    # Time that a hypervisor takes away is running time to us, and not to the workload.
    assert 570 * MS < result.time_in("burner", "running") < 900 * MS
    assert result.time_in("burner", "runnable") > 500 * MS
    assert result.time_in("burner", "sleeping", "io") < 10 * MS


def test_waiting_for_io_is_told_from_sleep(start, trace):
    result, _ = traced(start, trace, "write", 30, "--mode", "offcpu", cwd=KEPT)
    assert result.count(lambda row: row["keys"]["state"] == "io" and
                        "write_through" in names(row)) >= 30


@pytest.mark.kernel
def test_wall_time_of_every_thread_adds_up_to_the_run(start, trace):
    target = start(build("waits.c"), "mixed")
    target.send()
    target.expect("started")
    result = report("-p", target.pid, "--mode", "wall", "--by", "tid", "-d", 3 if IN_VM else 1,
                    *FULL_RATE)
    tids = [int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")]
    assert sorted(result.counts("tid")) == sorted(tids) and len(tids) == 6
    for tid in tids:
        assert result.time_ns(lambda row: row["keys"]["tid"] == tid) == pytest.approx(
            result["duration_ns"], rel=0.02)
    # It was blocked before we came, and never woke.
    [row] = result.within("never_wakes")
    assert row["complete"] and row["count"] == 1 and row["keys"]["state"] == "sleeping"
    assert result.health["lost"] == 0
    assert result.time_ns(lambda row: "stack" not in row) < 0.1 * result.time_ns()


def test_each_interval_has_its_part_of_an_endless_wait(start, trace):
    target = start(build("waits.c"), "naps")
    wait_until_asleep(target.pid)
    intervals = trace("-p", target.pid, "--mode", "offcpu", "-i", "200ms", "-d", "600ms").lines()
    assert len(intervals) >= 2
    for interval in intervals:
        assert interval.time_in("main") == pytest.approx(interval["duration_ns"], abs=50 * MS)
    assert sum(interval.time_in("main") for interval in intervals) == pytest.approx(
        sum(interval["duration_ns"] for interval in intervals), rel=0.02)


def test_threads_of_a_command_are_followed_from_birth_to_death():
    result = report("--mode", "offcpu", "--where", 'state == "sleeping" && duration > 1ms', "--",
                    build("waits.c"), "brief-lives", 25, input="\n")
    assert result.samples_in("brief_life") == 25 and set(result.counts("state")) == {"sleeping"}


def test_only_the_cgroup_is_followed_with_those_that_join_it(start, trace, cgroup):
    inside = start(build("waits.c"), "naps", preexec_fn=cgroup.enter)
    outside, late = start(build("waits.c"), "naps"), start(build("waits.c"), "naps")
    tracer = trace("--cgroup", cgroup.path, "--mode", "offcpu", "-i", "100ms")
    (cgroup.path / "cgroup.procs").write_text(str(late.pid))
    outside.send()
    wait_until(lambda: f'"pid":{late.pid}' in os.pread(tracer.output.fileno(), 1 << 24, 0).decode(),
               "the newcomer")
    seen = {pid for interval in tracer.interrupt().lines() for pid in interval.counts("pid")}
    assert seen == {inside.pid, late.pid}


def test_a_stopped_process_is_shown_as_stopped(start):
    target = start(build("waits.c"), "naps")
    stop(target.process)
    assert report("-p", target.pid, "--mode", "wall", "-d", "50ms").counts("state") == {
        "stopped": 1}


def test_lost_stacks_keep_their_time(start, trace):
    target = start(build("waits.c"), "naps", 30)
    tracer = trace("-p", target.pid, "--mode", "wall", "--buffer-size", "16K")
    stop(tracer.process)
    target.send()
    wait_until(lambda: int(Path(f"/proc/{target.pid}/status").read_text().split(
        "voluntary_ctxt_switches:")[1].split()[0]) > 30, "some naps")
    os.kill(tracer.process.pid, signal.SIGCONT)
    measured_ns = sum(float(word) * MS for word in target.finish().split())
    result = tracer.wait()
    assert result.health["lost"] > 0 and "lost" in result.notes
    assert result.time_ns() >= measured_ns


def test_a_stack_larger_than_the_ring_is_lost_for_that_cause(start):
    target = start("sh", "-c", "f() { [ $1 = 0 ] && echo ready && read line || f $(($1 - 1)); }; "
                   "f 200")
    wait_until_asleep(target.pid)
    result = report("--mode", "offcpu", "-p", target.pid, "-d", "50ms", "--buffer-size", "16K")
    assert result.health["lost_by"] == {"stack_too_large": 1} and result.time_ns() > 0
    assert "lower --stack-size" in result.notes and "fell behind" not in result.notes


def test_each_lists_every_wait_and_folded_weighs_microseconds(start, trace, tmp_path):
    target = start(build("waits.c"), "blinks", 50)
    began_ns = time.time_ns()
    tracer = trace("-p", target.pid, "--mode", "offcpu", "--each", "-o", tmp_path / "a.folded")
    target.finish()
    events = [event for event in tracer.lines() if "longer_blink" in names(event)]
    asleep = [event for event in events if event["keys"]["state"] == "sleeping"]
    # A sleep can be over before the thread has left its CPU.
    assert 45 <= len(asleep) <= 50
    assert all(began_ns < int(event["time_unix_ns"]) < time.time_ns() for event in asleep)
    folded_us = sum(int(line.split()[-1]) for line in (tmp_path / "a.folded").read_text()
                    .splitlines() if "longer_blink" in line)
    assert folded_us == pytest.approx(sum(event["duration_ns"] for event in events) / 1e3, abs=3)


def test_text_shows_the_states_and_an_idle_cpu_profile_points_here(start):
    target = start(build("waits.c"), "naps")
    assert "--mode wall" in run("-p", target.pid, "-d", "200ms").stdout
    text = run("-p", target.pid, "--mode", "wall", "-d", "50ms").stdout
    assert follows(["100.0%", "sleeping", "main", "[sleeping]"], text.split())


@pytest.mark.parametrize("arguments, remedy", [
    (["--mode", "idle"], "cpu, offcpu or wall"),
    (["--mode", "wall", "--event", "page-faults"], "leave out --event"),
    (["--by", "state"], "profile has no state"),
])
def test_wrong_usage_names_the_remedy(arguments, remedy):
    result = run(*arguments, "--", "true")
    assert result.returncode == 2 and remedy in result.stderr
