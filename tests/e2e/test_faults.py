"""When tracer itself is killed, stopped, starved or left without a reader."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import IN_VM, TIMEOUT, TRACER
from harness.bpf import all_objects_of, exists
from harness.build import build, library
from harness.process import read_line, stop, wait_until
from harness.tracer import Report, names, run

ROUND = 1000
ROUND_OUTPUT = f"{ROUND * (ROUND + 1) // 2}\n"
COMMANDS = {
    "profile": ["-F", 999],
    "wall": ["--mode", "wall"],
    "top": ["top"],
    "usdt": ["usdt", "storm:mark", "--each"],
    "trampoline": ["func", "storm:mark", "storm:next_line", "--returns", "trampoline"],
    "sites": ["func", "storm:mark", "storm:next_line", "--returns", "sites", "--stack"],
    "syscalls": ["syscalls", "--stack"],
    "locks": ["locks"],
    "dump": ["dump", "-d", "1000"],
    "crash": ["crash"],
    "one-liner": ["-e", "uretprobe:./storm:mark { @ = hist(retval); }"],
    "agent": ["agent", "--listen", "127.0.0.1:0", "--config", "agent.json"],
}
COUNTERS = {"usdt": ["usdt", "storm:mark"], "func": ["func", "storm:mark"],
            "syscalls": ["syscalls", "umask"]}


@pytest.fixture
def storm(tmp_path):
    return shutil.copy(build("storm.c", "-no-pie"), tmp_path)


def play_round(target):
    target.send()
    assert read_line(target.process.stdout) == ROUND_OUTPUT


def code_and_semaphore(pid, program):
    """The bytes that probes change, as the process has them."""
    table = subprocess.check_output(["readelf", "-SW", program], text=True)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return [os.pread(memory.fileno(), int(size, 16), int(address, 16)) for address, size in
                re.findall(r" \.(?:text|probes) +PROGBITS +(\w+) \w+ (\w+)", table)]


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.parametrize("command", [
    pytest.param(name, marks=[pytest.mark.kernel] * (name == "trampoline")) for name in COMMANDS])
def test_stopped_or_killed_it_leaves_the_target_as_it_was(command, storm, start, cleanup, tmp_path):
    (tmp_path / "agent.json").write_text(json.dumps({"jobs": [
        {"name": "marks", "type": "usdt", "probes": "storm:mark"},
        {"name": "lines", "type": "func", "functions": "storm:next_line"}]}))
    target = start(storm, "rounds", ROUND)
    before = code_and_semaphore(target.pid, storm)
    ends = pty.openpty() if command == "top" else [os.open(os.devnull, os.O_RDWR)]
    terminal = [cleanup.enter_context(open(fd, "r+b", buffering=0)) for fd in ends][-1]
    tracer = start(TRACER, *COMMANDS[command], "-p", target.pid, ready=None, cwd=tmp_path,
                   stdin=terminal, stdout=terminal, stderr=subprocess.PIPE,
                   env={**os.environ, "TERM": "xterm"}).process
    assert any("tracer: tracing " in line for line in iter(lambda: read_line(tracer.stderr), ""))
    play_round(target)
    is_probed = command in ("usdt", "trampoline", "sites", "one-liner", "agent")
    assert (code_and_semaphore(target.pid, storm) != before) == is_probed
    held = all_objects_of(tracer.pid)
    assert {"prog", "map"} <= {kind for kind, _ in held} and all(exists(*each) for each in held)

    stop(tracer)
    play_round(target)
    tracer.kill()
    tracer.wait()
    # It returns from a function that it entered while the return was probed.
    play_round(target)
    wait_until(lambda: not any(exists(*each) for each in held), "the BPF objects to go")
    assert len(before) == 2 and code_and_semaphore(target.pid, storm) == before
    assert target.finish() == ROUND_OUTPUT


def test_command_outlives_a_killed_tracer(storm, trace):
    tracer = trace("func", "storm:mark", "--", storm, "rounds", ROUND, as_json=False,
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE).process
    assert read_line(tracer.stdout) == "ready\n"
    tracer.kill()
    tracer.wait()
    assert tracer.communicate(b"\n\n", timeout=TIMEOUT)[0].decode() == 2 * ROUND_OUTPUT


@pytest.mark.parametrize("flag", ["--stack", "--each"])
@pytest.mark.parametrize("source", COUNTERS)
def test_events_and_losses_add_up_when_the_ring_overflows(source, flag, storm, start, trace,
                                                          tmp_path):
    target = start(storm, "rounds", 3000)
    tracer = trace(*COUNTERS[source], "-p", target.pid, flag, "--buffer-size", "64K",
                   "-o", tmp_path / "out.json")
    stop(tracer.process)
    target.send()
    target.expect("")
    tracer.process.send_signal(signal.SIGCONT)
    target.finish()
    tracer.text()
    result = Report(json.loads((tmp_path / "out.json").read_text()))
    assert result.count() == result.health["events"] == 6000 - result.health["lost"]
    assert result.count() and f"{result.health['lost']:,} events were lost" in result.notes
    assert result.health["lost_by"] == {"ring_full": result.health["lost"]}


@pytest.mark.kernel
def test_several_tracers_count_alike_and_outlive_each_other(storm, start, trace):
    target = start(storm, "rounds", ROUND)
    before = code_and_semaphore(target.pid, storm)
    kinds = [COUNTERS["usdt"], [*COUNTERS["func"], "--returns", "trampoline"]]
    early, late = ([trace(*kind, "-p", target.pid) for kind in kinds] for _ in range(2))
    late.append(trace(*COUNTERS["func"], "--returns", "sites", "--hist", "retval",
                      "-p", target.pid))
    play_round(target)
    assert [tracer.interrupt().wait().count() for tracer in early] == [ROUND] * 2
    play_round(target)
    results = [tracer.interrupt().wait() for tracer in late]
    assert [result.count() for result in results] == [2 * ROUND] * 3
    assert results[2].rows[0]["value"]["sum"] == 2 * int(ROUND_OUTPUT)
    assert code_and_semaphore(target.pid, storm) == before


@pytest.mark.parametrize("attaches_late", [False, True])
def test_few_descriptors_cost_names_but_no_report(attaches_late, storm, start, trace, tmp_path):
    for number in range(200):
        shutil.copy(library("plugin.c"), tmp_path / f"{number}.so")
    target = start(storm, "libraries", 200, cwd=tmp_path)

    def load():
        target.send()
        target.expect("loaded")

    if attaches_late:
        load()
    tracer = trace("usdt", "storm:mark", "--stack", "-p", target.pid, "-o", tmp_path / "out.json",
                   preexec_fn=limited(resource.RLIMIT_NOFILE, 100 + 4 * os.cpu_count()))
    if not attaches_late:
        load()
    target.finish()
    result = tracer.wait()
    assert result.count() == 1 and names(result.rows[0])[:2] == ["mark", "libraries"]
    assert "ulimit -n" in result.notes
    assert json.loads((tmp_path / "out.json").read_text())["rows"] == result.rows


def test_each_lower_limit_on_descriptors_is_named_or_enough(storm):
    for limit in range(5, 1000):
        result = run("usdt", "storm:mark", "--stack", "--format", "json", "--", storm,
                     preexec_fn=limited(resource.RLIMIT_NOFILE, limit))
        if result.returncode == 0:
            break
        assert result.returncode == 1 and "ulimit -n" in result.stderr, (limit, result.stderr)
    report = Report(json.loads(result.stdout))
    assert report.count() == 1 and (report.completeness == 1 or "ulimit -n" in report.notes)


def assert_ends_early_with_its_report(tracer, target):
    target.send()
    result = tracer.wait()
    assert "ran out of memory" in result.notes and target.process.poll() is None
    assert result.count() == result.health["events"] > 1000
    assert {row["count"] for row in result.rows if not row.get("other")} == {1}


def test_limit_on_address_space_ends_the_run_with_a_report(storm, start, trace):
    if b"__asan_init" in Path(TRACER).read_bytes():
        pytest.skip("ASan reserves its address space at the start")
    target = start(storm, "rounds", 10**9)
    tracer = trace("usdt", "storm:mark", "--by", "arg0", "-p", target.pid,
                   preexec_fn=limited(resource.RLIMIT_AS, 160 * 2**20))
    assert_ends_early_with_its_report(tracer, target)


@pytest.mark.kernel
@pytest.mark.skipif(not IN_VM, reason="needs the memory controller, which we set only in a guest")
def test_limit_of_its_cgroup_ends_the_run_with_a_report(storm, start, trace, cgroup):
    (cgroup.path.parent / "cgroup.subtree_control").write_text("+memory")
    (cgroup.path / "memory.max").write_text("48M")
    target = start(storm, "rounds", 10**9)
    assert_ends_early_with_its_report(trace("usdt", "storm:mark", "--by", "arg0", "-p", target.pid,
                                            preexec_fn=cgroup.child("below").enter), target)


@pytest.mark.parametrize("name", ["out.json", "out.pftrace"])
def test_full_disk_keeps_the_old_file_and_shows_the_report(name, storm, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=16k none . && cd "$PWD" && echo old > {name}
                 "$@"; status=$?; ls -A; cat {name}; exit $status"""
    result = run("usdt", "storm:mark", "--by", "arg0", "-o", name, "--", storm, "stacks", 5000,
                 under=["unshare", "--mount", "sh", "-c", script, "sh"], cwd=disk)
    assert result.returncode == 1 and f"cannot write {name}: No space left" in result.stderr
    assert "5,000 events, 0 lost" in result.stdout and result.stdout.endswith(f"\n{name}\nold\n")


@pytest.mark.parametrize("flags", [[], ["--each"], ["-i", "1s"]], ids=str)
def test_standard_output_on_a_full_disk_fails_but_keeps_the_count(flags, storm, start, trace):
    target = start(storm, "rounds", ROUND)
    with open("/dev/full", "w") as full:
        tracer = trace("usdt", "storm:mark", "-p", target.pid, *flags, stdout=full)
    target.finish()
    tracer.text(status=1)
    assert "standard output: No space left" in tracer.errors
    assert re.search(r"Health: [\d,]+ events, 0 lost", tracer.errors)


@pytest.mark.parametrize("flags", [[], ["--each"], ["-i", "1s"]], ids=str)
def test_closed_pipes_cost_no_file(flags, storm, start, trace, tmp_path):
    target = start(storm, "rounds", ROUND)
    tracer = trace("usdt", "storm:mark", "-p", target.pid, *flags, "-o", tmp_path / "out.json",
                   stdout=subprocess.PIPE).process
    stop(tracer)
    tracer.stdout.close()
    tracer.stderr.close()
    assert target.finish() == ROUND_OUTPUT
    tracer.send_signal(signal.SIGCONT)
    assert tracer.wait(TIMEOUT) == 0
    assert Report(json.loads((tmp_path / "out.json").read_text())).count() == ROUND
