"""System calls, against strace and against counts that the workload knows."""

import re
import subprocess

import pytest

from harness import IS_ARM
from harness.build import build
from harness.postgres import Postgres
from harness.tracer import follows, in_own_pid_namespace, names, report, run, skip_if_preempted


def traced(start, trace, mode, amount, *options):
    target = start(build("waits.c"), mode, amount)
    tracer = trace("syscalls", "-p", target.pid, *options)
    target.finish()
    return tracer


@pytest.mark.parametrize("command", [["ls", "-lR", "/usr/include/linux"],
                                     ["/usr/bin/python3", "-Ic", "import json, decimal"]])
def test_counts_and_errors_equal_straces(command, tmp_path):
    # With the same kind of standard streams, for programs ask about those.
    subprocess.run(["strace", "-fc", "-U", "name,calls,errors", "-o", tmp_path / "counts",
                    *command], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    theirs = {name: (int(calls), int(errors or 0)) for name, calls, errors in re.findall(
        r"^(\w+) +(\d+) *(\d*)$", (tmp_path / "counts").read_text(), re.M)}
    ours = {row["name"]: (row["count"], sum(row.get("errors", {}).values()))
            for row in report("syscalls", "--", *command).rows}
    # Tracing begins inside the first exec, and the heap's start is random.
    for name in ("total", "execve", "brk"):
        theirs.pop(name)
        ours.pop(name, None)
    assert ours == theirs and len(ours) > 10


@pytest.mark.kernel
def test_counts_errors_and_latencies_are_exact(start, trace):
    result = traced(start, trace, "calls", 5000).wait()
    rows = {row["name"]: row for row in result.rows}
    assert 30000 - result.health["lost"] <= rows["getppid"]["count"] <= 30000
    skip_if_preempted(result)
    assert rows["getppid"]["count"] == 30000 and "errors" not in rows["getppid"]
    assert rows["openat"]["errors"] == {"ENOENT": 100, "EISDIR": 50}
    assert rows["syscall_999"]["errors"] == {"ENOSYS": 1}
    assert rows["clock_nanosleep"]["count"] == 5 and rows["clock_nanosleep"]["value"]["min"] >= 12e6
    assert result.health["lost"] == 0 and result["unit"] == "ns"


def test_rates_by_thread_add_up_over_intervals(start, trace):
    totals = {}
    for interval in traced(start, trace, "calls", 200000, "getppid", "--by", "tid", "-i",
                           "50ms").lines():
        for tid, count in interval.counts("tid").items():
            totals[tid] = totals.get(tid, 0) + count
    assert sorted(totals.values()) == [200000, 400000, 600000]


@pytest.mark.kernel
@pytest.mark.skipif(IS_ARM, reason="a 64-bit process makes no 32-bit calls on arm64")
def test_32_bit_calls_are_named_from_their_own_table(start, trace):
    if subprocess.run([build("waits.c"), "calls-32", "1"], input=b"\n",
                      stdout=subprocess.DEVNULL).returncode:
        pytest.skip("this kernel has no 32-bit system calls")
    counts = traced(start, trace, "calls-32", 70, "--where", "arg0 == 7").wait().counts()
    assert counts.get("getpid", 0) >= 70 and "writev" not in counts


def test_where_by_and_stack(start, trace):
    result = traced(start, trace, "calls", 1, "open*", "--where", "errno == ENOENT", "--by",
                    "str(arg1),retval", "--stack").wait()
    [row] = result.rows
    assert row["keys"] == {"str(arg1)": "/no/such/file", "retval": -2} and row["count"] == 100
    assert row["complete"] and follows(["fail_to_open", "calls", "main"], names(row))


def test_each_shows_arguments_and_results(start, trace):
    events = traced(start, trace, "calls", 1, "--each", "--where", "errno == EISDIR").lines()
    assert len(events) == 50
    assert {(event["name"], event["args"][2], len(event["args"]), event["retval"], event["errno"])
            for event in events} == {("openat", 1, 6, -21, 21)}


def test_errors_survive_recording_and_merging(start, trace, tmp_path):
    traced(start, trace, "calls", 1, "-o", tmp_path / "a.tracer", "-o", tmp_path / "a.json").wait()
    merged = report("report", tmp_path / "a.tracer", tmp_path / "a.json")
    assert [row["errors"] for row in merged.rows if row["name"] == "openat"] == [
        {"ENOENT": 200, "EISDIR": 100}]
    assert "100 ENOENT, 50 EISDIR" in run("report", tmp_path / "a.tracer").stdout


def test_all_leaves_tracer_itself_out():
    result = in_own_pid_namespace("""if True:
        import json, os
        from harness.tracer import Tracer
        tracer = Tracer("syscalls", "-a", "--by", "pid")
        for _ in range(77): os.getppid()
        print(json.dumps(tracer.interrupt().wait()))""")
    assert set(result.counts("pid")) == {1} and result.counts()["getppid"] == 77


def test_a_misspelled_name_gets_a_suggestion():
    result = run("syscalls", "opnat", "--", "true")
    assert result.returncode == 2 and "did you mean openat?" in result.stderr


def test_postgresql_under_pgbench(start, trace, open_dir):
    server = Postgres(start, open_dir)
    assert server.client("pgbench", "-i", "-I", "dtGp").returncode == 0
    target = ["-p", server.pid, "-f"]
    calls, waits = trace("syscalls", *target), trace("--mode", "offcpu", *target)
    locks = trace("locks", *target)
    assert "processed: 400/400" in server.client("pgbench", "-n", "-c", 4, "-t", 100).stdout
    calls, waits, locks = (each.interrupt().wait() for each in (calls, waits, locks))
    # Each transaction is seven statements, and each of those gets one answer.
    assert 7 * 400 <= calls.counts()["sendto"] <= 7 * 400 + 50
    assert calls.counts()["fdatasync"] > 0
    assert waits.time_in("XLogFlush", "io") > 0 and waits.time_in("ProcSleep", "sleeping") > 0
    assert waits.completeness > 0.99 and locks["deadlocks"] == []
    threads = report("dump", *target)
    assert {"CheckpointerMain", "WalWriterMain", "PostmasterMain"} <= {
        name for row in threads.rows for name in names(row)}
