"""Deaths by signal, and faults that are survived."""

import json
import os
import signal
import subprocess

import pytest

from harness import IN_VM, IS_ARM, TIMEOUT
from harness.build import build
from harness.process import wait_until_asleep
from harness.tracer import Report, follows, names, run, with_json


def crash(*command, status, **options):
    result = run(*with_json(["crash", "--", *command]), input="\n", **options)
    assert result.returncode == status, result.stderr
    return Report(json.loads(result.stdout))


def death(mode, last_signal):
    [row] = crash(build("deaths.c"), mode, status=128 + last_signal).rows
    assert row["complete"] and row["signal"]["died_of"] == last_signal.name
    return row


@pytest.mark.architecture
@pytest.mark.parametrize("mode, last_signal, comm", [
    ("fault", signal.SIGSEGV, "deaths"),
    ("fault-in-thread", signal.SIGSEGV, "worker"),
    ("raised-later", signal.SIGSEGV, "deaths"),
    ("raised-at-once", signal.SIGSEGV, "deaths"),
    pytest.param("aborted-in-handler", signal.SIGABRT, "deaths", marks=pytest.mark.kernel),
    ("killed-from-handler", signal.SIGABRT, "worker"),
])
def test_the_first_fault_is_reported_whatever_a_handler_does(mode, last_signal, comm):
    row = death(mode, last_signal)
    assert (row["name"], row["keys"]["comm"]) == ("SIGSEGV", comm)
    assert names(row)[:2] == ["touch", "fault"]
    assert (row["signal"]["code"], row["signal"]["address"]) == ("SEGV_MAPERR", 0x1234)
    assert "sender_pid" not in row["signal"] and "cause" not in row["signal"]
    address, mark = ("x0", "x10") if IS_ARM else ("rax", "r10")
    assert (row["registers"][address], int(row["registers"][mark])) == (0x1234, 0x5ca1ab1e0ddba11)


@pytest.mark.parametrize("mode", ["abort", "survive-then-abort"])
def test_an_abort_is_not_blamed_on_faults_that_were_survived(mode):
    row = death(mode, signal.SIGABRT)
    assert row["name"] == "SIGABRT" and row["signal"]["sender_pid"] == row["keys"]["pid"]
    assert follows(["give_up", "main"], names(row)) and "touch" not in names(row)


@pytest.mark.architecture
@pytest.mark.parametrize("mode, last_signal, root", [
    ("overflow", signal.SIGSEGV, "main"), ("overflow-in-thread", signal.SIGSEGV, "in_thread"),
    ("overflow-with-handler", signal.SIGABRT, "main")])
def test_a_stack_overflow_shows_both_ends(mode, last_signal, root):
    row = death(mode, last_signal)
    assert row["signal"]["cause"] == "stack_overflow" and row["omitted"]["frames"] > 50000
    assert names(row)[0] == "descend" and follows(["descend", "overflow", root], names(row))


@pytest.mark.architecture
@pytest.mark.parametrize("mode, number", [
    ("linger", signal.SIGTERM), pytest.param("linger", signal.SIGKILL, marks=pytest.mark.kernel),
    ("linger", signal.SIGQUIT), ("linger-with-handler", signal.SIGTERM)])
def test_the_sender_is_named(mode, number, start, trace):
    target, bystander = start(build("deaths.c"), mode), start(build("deaths.c"), "fault")
    tracer = trace("crash", "-p", target.pid)
    bystander.send()
    bystander.process.wait(TIMEOUT)
    target.send()
    target.expect("lingering")
    wait_until_asleep(target.pid)
    os.kill(target.pid, number)
    [row] = tracer.wait().rows
    assert row["name"] == number.name and row["keys"]["pid"] == target.pid
    assert (row["signal"]["sender_pid"], row["signal"]["sender_uid"]) == (os.getpid(), 0)
    assert row["complete"] and follows(["linger", "main"], names(row))
    assert "raise_again" not in names(row)


def test_one_death_of_many_threads_is_one_row(start, trace):
    target = start(build("hangs.cpp", "-g"), "crowd", 200)
    tracer = trace("crash", "-p", target.pid)
    target.send()
    target.expect("hung")
    target.process.kill()
    [row] = tracer.wait().rows
    assert row["keys"]["tid"] == target.pid and row["count"] == 1


def test_every_death_in_a_tree_keeps_its_names():
    result = crash("sh", "-c", f"for i in $(seq 40); do {build('deaths.c')} fault; done; exit 0",
                   status=0)
    assert len(result.counts("pid")) == 40 and result.samples_in("touch") == 40


@pytest.mark.kernel
@pytest.mark.skipif(not IN_VM, reason="runs out of memory, which only a guest may: make test-vm")
def test_the_oom_killer_is_named(start, trace, cgroup):
    (cgroup.path.parent / "cgroup.subtree_control").write_text("+memory")
    (cgroup.path / "memory.max").write_text("8M")
    target = start(build("deaths.c"), "hoard", preexec_fn=cgroup.enter)
    tracer = trace("crash", "-p", target.pid)
    target.send()
    [row] = tracer.wait().rows
    assert (row["name"], row["signal"]["cause"]) == ("SIGKILL", "oom_killer")
    assert "hoard" in names(row)


def test_text_tells_the_story():
    result = run("crash", "--", build("deaths.c"), "overflow-with-handler", input="\n")
    assert "died of SIGSEGV" in result.stderr
    assert follows([*"SIGSEGV stack overflow SIGABRT descend times) main".split(),
                    "pc" if IS_ARM else "rip"], result.stdout.split())
    assert len(result.stdout.splitlines()) < 30


JAVA = """
public class Faults {
    static int length(String text) { return text.length(); }
    public static void main(String[] arguments) throws Exception {
        int caught = 0;
        for (int i = 0; i < 20000; i++)
            try { length(i % 100 == 0 ? null : ""); } catch (NullPointerException e) { caught++; }
        if (arguments.length == 0) return;
        var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).putAddress(0x1234, caught);
    }
}
"""

GO = """
package main
import "os"
//go:noinline
func load(at *int) int { return *at }
func survive() { defer func() { recover() }(); load(nil) }
func main() {
    for i := 0; i < 1000; i++ { survive() }
    if len(os.Args) > 1 { load(nil) }
}
"""


def test_silent_when_c_survives():
    assert crash(build("deaths.c"), "survive", 20000, status=0).rows == []


def test_the_jvm_is_reported_only_when_it_dies(tmp_path):
    (tmp_path / "Faults.java").write_text(JAVA)
    subprocess.run(["javac", "Faults.java"], cwd=tmp_path, check=True, capture_output=True)
    assert crash("java", "Faults", status=0, cwd=tmp_path).rows == []
    [row] = crash("java", "Faults", "die", status=128 + signal.SIGABRT, cwd=tmp_path).rows
    assert (row["name"], row["signal"]["address"]) == ("SIGSEGV", 0x1234)
    assert "Unsafe_Put" in names(row)[0]


@pytest.mark.architecture
def test_go_is_reported_only_when_it_dies(tmp_path):
    (tmp_path / "faults.go").write_text(GO)
    program, env = build(tmp_path / "faults.go"), {**os.environ, "GOTRACEBACK": "crash"}
    assert crash(program, status=0, env=env, cwd=tmp_path).rows == []
    [row] = crash(program, "die", status=128 + signal.SIGABRT, env=env, cwd=tmp_path).rows
    assert (row["name"], row["signal"]["address"]) == ("SIGSEGV", 0)
    assert names(row)[:2] == ["main.load", "main.main"]
