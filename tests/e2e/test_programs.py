"""Every BPF program and every fallback, in few runs: the short form of `make test-kernels`.

Each test checks an answer, and has the kernel confirm that the programs which it claims did run.
"""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import IN_VM, IS_ARM, RELEASE, TOP, TRACER
from harness.agent import Agent, launcher, poll
from harness.bpf import objects_of, programs_that_ran, timing_programs
from harness.build import build
from harness.process import child_of, wait_until_asleep
from harness.tracer import FULL_RATE, OWN_PID_NAMESPACE, follows, names, report

pytestmark = pytest.mark.kernel

THREADS, CALLS = 4, 25
CLAIMS = {
    "profile": "profile/on_sample scope/find_namespace scope/adopt scope/on_fork scope/on_free",
    "wall": "waits/on_switch waits/on_wakeup waits/on_doorbell waits/on_sample waits/on_fork "
            "waits/on_exec waits/on_exit visit/visit scope/name_address",
    "wakers": "waits/on_waking",
    "usdt": "usdt/on_probe scope/on_exec",
    "sites": "func/on_probe",
    "paired": "func/on_session",
    "syscalls": "syscalls/on_enter syscalls/on_exit",
    "tracepoint": "kernel/on_tracepoint",
    "kernel functions": "kernel/on_function kernel/on_kprobe",
    "kprobes": "kernel/on_kprobe",  # arm64 has fentry only from Linux 6.4
    "crash": "crash/on_send crash/on_deliver crash/on_exit",
    "memory": "memory/on_probe memory/on_fork",
    "agent": "select/adopt select/on_fork select/on_exec select/on_rename select/on_move "
             "select/on_free scope/on_move",
    "sidecar": "scope/wake_on_exec",
}


@pytest.fixture(autouse=True)
def counting_runs():
    with timing_programs():
        yield


@pytest.fixture
def errands(tmp_path):
    return shutil.copy(build("errands.c"), tmp_path)


@pytest.fixture
def target(start, errands):
    return start(errands)


def confirm(claim, tracer):
    wanted = set(CLAIMS[claim].split())
    poll(lambda: wanted <= programs_that_ran(tracer.process.pid), f"each of {wanted} to run")


def run_errands(claim, target, tracer):
    target.send("go")
    target.expect("done")
    confirm(claim, tracer)
    return tracer


def test_no_program_goes_unclaimed():
    programs = set()
    for source in TOP.glob("bpf/*.bpf.c"):
        name = source.name.split(".")[0]
        skeleton = (Path(TRACER).parent / "bpf" / f"{name}.skel.h").read_text()
        programs |= {f"{name}/{each}" for each in re.findall(r'progs\S+name = "(\w+)', skeleton)}
    assert programs == set(" ".join(CLAIMS.values()).split())


def test_profile(target, trace):
    tracer = trace("-p", target.pid, "-f", "-F", 199)
    for row in run_errands("profile", target, tracer).interrupt().wait().within("burn"):
        assert row["complete"] and follows(["burn", "main", "_start"], names(row))


def test_wall_time(target, trace):
    tracer = trace("-p", target.pid, "-f", "--mode", "wall", "--wakers", *FULL_RATE)
    confirm("wakers", run_errands("wall", target, tracer))
    result = tracer.interrupt().wait()
    asleep, = (row for row in result.within("nap") if row["keys"]["state"] == "sleeping")
    assert asleep["count"] == 1 and asleep["complete"]
    assert any("nanosleep" in frame["function"] for frame in asleep["stack"]
               if frame["kind"] == "kernel")
    assert result.time_in("burn", "running") > 100e6
    assert asleep["waker"]["kind"] == "timer"
    assert any(row["waker"]["kind"] == "traced" and row["waker"]["pid"] == target.pid
               for row in result.rows if "waker" in row)


def test_dump(target):
    wait_until_asleep(target.pid)
    row, = report("dump", "-p", target.pid).rows
    assert row["complete"] and follows(["read", "main"], names(row))


def test_usdt_of_a_command_in_bulk_or_one_by_one(errands, trace):
    tracer = trace("usdt", "errands:twice", "--by", "arg0,str(arg1)", "--stack", "--", errands,
                   stdin=subprocess.PIPE)
    os.write(tracer.process.stdin.fileno(), b"go\n")
    tracer.expect("done")
    confirm("usdt", tracer)
    kinds = {link["link_type"] for link in objects_of(tracer.process.pid, "link")}
    assert ("uprobe_multi" in kinds) == (RELEASE >= (6, 10)) != ("perf" in kinds)
    result = tracer.wait()
    assert result.counts("arg0", "str(arg1)") == {(i, "word"): THREADS for i in range(CALLS)}
    assert result.completeness == 1


@pytest.mark.parametrize("returns", ["sites", "trampoline"])
def test_returns_by_sites_and_by_paired_or_separate_links(target, trace, returns):
    tracer = trace("func", "-p", target.pid, "errands:twice", "--by", "arg0,retval", "--returns",
                   returns)
    is_paired = returns == "trampoline" and RELEASE >= (6, 13)
    run_errands("paired" if is_paired else "sites", target, tracer)
    assert ("func/on_session" in programs_that_ran(tracer.process.pid)) == is_paired
    result = tracer.interrupt().wait()
    assert result.counts("arg0", "retval") == {(i, 2 * i): THREADS for i in range(CALLS)}
    assert result.health[f"returns_by_{returns}"] == 1


def test_system_calls(target, trace):
    tracer = trace("syscalls", "umask", "-p", target.pid)
    result = run_errands("syscalls", target, tracer).interrupt().wait()
    # Linux 7.3 can preempt the program, and then skips it for other threads. tracer must say so.
    skipped = result.health["lost_by"].get("program_busy", 0)
    assert list(result.counts()) == ["umask"] and (not skipped or RELEASE >= (6, 13))
    assert result.count() <= THREADS * CALLS <= result.count() + skipped, result.health


def test_tracepoint(target, trace):
    tracer = trace("tracepoint", "-p", target.pid, "task_rename", "--by", "str(args.comm)",
                   "--stack")
    row, = run_errands("tracepoint", target, tracer).interrupt().wait().rows
    assert row["keys"] == {"str(args.comm)": "errands-begun"} and "main" in names(row)


def test_kernel_functions_by_fentry_and_by_kprobe(start, trace):
    """fentry refuses a variadic function, such as the one that prints /proc/self/comm."""
    program = build("kernel_work.c")
    if not IN_VM:
        pytest.skip("probes the kernel's functions: use make test-vm")
    target = start(program, "name", CALLS)
    tracer = trace("func", "-p", f"{target.pid},{start(program, 'name').pid}",
                   "kernel:proc_task_name", "kernel:seq_printf", "--by", "arg0->count")
    target.finish()
    confirm("kprobes" if IS_ARM and RELEASE < (6, 4) else "kernel functions", tracer)
    assert tracer.interrupt().wait().counts("name", "arg0->count") == \
        {("proc_task_name", 0): CALLS, ("seq_printf", 0): CALLS}


def test_crash(target, trace):
    tracer = trace("crash", "-p", target.pid, "-f")
    row, = run_errands("crash", target, tracer).interrupt().wait().rows
    assert row["name"] == "SIGABRT" and follows(["give_up", "main"], names(row))


def test_memory(start, trace):
    target = start(build("leaks.c", "-g"), "small", 1, 0)
    tracer = trace("memory", "-p", target.pid, "--max-overhead", 0)
    target.send(CALLS)
    target.expect(f" {200 * CALLS} ")
    subprocess.run(["true"], check=True)
    confirm("memory", tracer)
    held = {names(row)[0]: row["count"] for row in tracer.interrupt().wait().rows if row["count"]}
    assert held == {"leak_small": CALLS, "refresh_cache": CALLS}


@pytest.mark.parametrize("selector", [{"select": {"name": "err*"}}, {}], ids=["by name", "all"])
def test_agent_selects_processes(cleanup, cgroup, tmp_path, errands, target, selector):
    job = {"name": "calls", "type": "func", "functions": "twice", **selector}
    agent = launcher(cleanup, cgroup, tmp_path / "agent.json")({"profile": False, "jobs": [job]})
    (cgroup.path / "cgroup.procs").write_text(str(target.pid))
    agent.expect(f"attached to {errands}")
    run_errands("agent", target, agent)
    metrics = agent.await_total(THREADS * CALLS, "tracer_calls_events_total")
    assert metrics.total("tracer_calls_events_total") == THREADS * CALLS


def test_exec_wakes_an_agent_in_its_pid_namespace(cleanup, tmp_path):
    (config := tmp_path / "agent.json").write_text(
        '{"profile": false, "jobs": [{"name": "calls", "type": "syscalls", "calls": "umask"}]}')
    agent = cleanup.enter_context(contextlib.closing(Agent(
        "--config", config, command=lambda *words: [*OWN_PID_NAMESPACE, TRACER, *words])))
    pid = child_of(agent.process.pid)
    subprocess.run(["nsenter", f"--target={pid}", "--pid", build("umasks.c"), "7"], check=True)
    assert CLAIMS["sidecar"] in programs_that_ran(pid)

    def counted_and_skipped():
        metrics = agent.metrics()
        return (metrics.total("tracer_calls_events_total"),
                metrics.total("tracer_agent_lost_events_by_cause_total", cause="program_busy"))

    poll(lambda: sum(counted_and_skipped()) >= 7, "each call to be counted, or reported as skipped")
    assert counted_and_skipped()[0] <= 7
