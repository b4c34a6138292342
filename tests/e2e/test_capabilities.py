"""The least capabilities of each feature, under crun with a runtime's seccomp profile.

A guest is slow, so only a few are marked for it. For all of them on a Debian kernel:
tools/vm-run.sh 6.1 /usr/bin/python3 -m pytest tests/e2e/test_capabilities.py
"""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import IN_VM, TIMEOUT, TRACER
from harness.build import build, library
from harness.containers import confined
from harness.process import read_line, wait_until_asleep
from harness.tracer import Report, names, run

PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
HAS_BULK_UPROBES = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 6)
# What to run on storm's 100 marks, and a function that its stacks must hold.
FEATURES = {
    "profile": (["-F", 999], "rounds"),
    "wall": (["--mode", "wall"], "next_line"),
    "usdt": (["usdt", "storm:mark", "--stack"], "mark"),
    "func": (["func", "storm:mark", "--stack"], "mark"),
    "syscalls": (["syscalls", "umask", "--stack"], "mark"),
    "locks": (["locks"], "parked"),
    "dump": (["dump"], "next_line"),
    "crash": (["crash"], "next_line"),
}


def least_for(feature):
    """The table in docs/agent.md."""
    if int(PARANOIA.read_text()) > 2 or (feature in ("usdt", "func") and not HAS_BULK_UPROBES):
        return {"SYS_ADMIN"}
    return {"BPF", "PERFMON"}


@pytest.fixture(params=["as booted", 2] if IN_VM else ["as booted"])
def paranoia(request, cleanup):
    """Debian boots with 3. Only a guest's may be changed."""
    if request.param == 2:
        cleanup.callback(PARANOIA.write_text, PARANOIA.read_text())
        PARANOIA.write_text("2")


@pytest.fixture
def run_with(tmp_path):
    return lambda granted, *arguments: subprocess.run(
        confined(tmp_path, granted, TRACER, *arguments), stdin=subprocess.DEVNULL,
        capture_output=True, text=True, timeout=TIMEOUT)


@pytest.fixture
def storm(start, open_dir):
    return lambda *words, **options: start(shutil.copy(build("storm.c"), open_dir), *words,
                                           **options)


@pytest.mark.parametrize("feature", [
    pytest.param(name, marks=[pytest.mark.kernel] * (name in ("profile", "usdt")))
    for name in FEATURES])
def test_least_set_is_enough(feature, paranoia, storm, start, tmp_path):
    arguments, function = FEATURES[feature]
    target = storm("threads" if feature == "locks" else "rounds", 100, user=1000)
    target.send()
    target.expect("")
    wait_until_asleep(target.pid)
    tracer = start(*confined(tmp_path, least_for(feature) | {"SYS_PTRACE"}, TRACER, *arguments,
                             "-p", target.pid, "-o", tmp_path / "out.json"),
                   ready="tracer: tracing ", skips_lines=True, stderr=subprocess.STDOUT)
    if feature == "crash":
        target.process.terminate()
    elif feature != "dump":
        target.finish()
    tracer.finish()
    result = Report(json.loads((tmp_path / "out.json").read_text()))
    assert all(row["complete"] for row in result.within(function))
    assert function != "mark" or result.count() == 100


@pytest.mark.parametrize("feature", ["profile", pytest.param("usdt", marks=pytest.mark.kernel)])
def test_none_of_the_set_can_go_and_each_is_named(feature, paranoia, storm, run_with):
    target, least = storm("rounds", user=1000), least_for(feature)
    for missing in sorted(least | {"SYS_PTRACE"}):
        granted = ({"BPF", "PERFMON"} if missing == "SYS_ADMIN" else least) | {"SYS_PTRACE"}
        granted -= {missing}
        result = run_with(granted, *FEATURES[feature][0], "-p", target.pid, "-d", "1ms")
        assert f"CAP_{missing}" in result.stderr, (granted, result.stderr)
        assert result.returncode == (missing != "SYS_PTRACE")
        assert f"grant CAP_{missing}" in run_with(granted, "doctor").stdout


def test_own_users_process_needs_no_ptrace(start, run_with):
    target = start("setpriv", "--bounding-set=-all", "--inh-caps=-all", build("storm.c"), "rounds")
    result = run_with(least_for("dump"), "dump", "-p", target.pid, "--format", "json")
    [row] = json.loads(result.stdout)["rows"]
    assert row["complete"] and "main" in names(row)


@pytest.mark.parametrize("missing, lost", [
    (None, None), ("SYS_PTRACE", "program"), ("DAC_READ_SEARCH", "private"),
    ("CHECKPOINT_RESTORE", "deleted")])
def test_each_kind_of_file_has_its_capability(start, open_dir, run_with, missing, lost):
    if lost == "deleted" and "SYS_ADMIN" in least_for("profile"):
        pytest.skip("this kernel wants CAP_SYS_ADMIN, which stands in for it")
    private, deleted = (Path(shutil.copy(library(source), open_dir))
                        for source in ("plugin.c", "probe_library.c"))
    os.chown(private, 1000, 1000)
    private.chmod(0o700)
    server = start(shutil.copy(build("requests.c"), open_dir), user=1000,
                   env={"LD_PRELOAD": f"{private} {deleted}"})
    deleted.unlink()
    (open_dir / "requests").unlink()
    granted = {*least_for("profile"), "SYS_PTRACE", "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"}
    text = run_with(granted - {missing}, "doctor", "-v", "-p", server.pid).stdout
    assert [word for word in text.split() if word.startswith("CAP_")][:1] == (
        [f"CAP_{missing}"] if missing else [])
    assert "ok    sampling" in text
    readable = {what for what, path in
                [("program", "requests"), ("private", private), ("deleted", deleted)]
                if f"{path}: all symbols" in text}
    assert lost not in readable and (missing or len(readable) == 3)


def test_perf_buffers_shrink_to_the_locked_memory_that_is_left(storm, start, open_dir):
    """All processes of a user share one allowance, so the tracers run as a user of their own."""
    user = 2_000_000 + os.getpid()
    target, program = storm("rounds", 100, user=user), shutil.copy(TRACER, open_dir)

    def command(*more_capabilities):
        granted = ",".join(f"+{name.lower()}" for name in
                           [*least_for("syscalls"), "SYS_PTRACE", *more_capabilities])
        return ["prlimit", "--memlock=0", "setpriv", f"--reuid={user}", f"--inh-caps={granted}",
                f"--ambient-caps={granted}", program]

    def start_tracer(*more_capabilities):
        tracer = start(*command(*more_capabilities), "syscalls", "umask", "--stack", "--format",
                       "json", "-p", target.pid, ready=None, stderr=subprocess.PIPE)
        return tracer, read_line(tracer.process.stderr)

    def doctor():
        return subprocess.run([*command(), "doctor"], capture_output=True, text=True)

    assert re.search(r"note +locked memory .* CAP_IPC_LOCK", doctor().stdout)
    started = [start_tracer()]
    while "cannot" not in started[-1][1]:
        assert len(started) < 20, "nothing limits locked memory"
        started.append(start_tracer())
    *running, (refused, message) = started
    assert refused.process.wait(TIMEOUT) == 1
    assert "limit on locked memory; grant CAP_IPC_LOCK" in message and "root" not in message
    assert "limit on locked memory" in doctor().stderr
    assert "tracing" in running[0][1] and "locked memory is short" in running[-1][1]
    assert "tracing" in start_tracer("IPC_LOCK")[1]
    smallest = running[-1][0].process
    assert "tracing" in read_line(smallest.stderr)
    target.finish()
    assert Report(json.load(smallest.stdout)).samples_in("mark") == 100


def test_doctor_begins_by_refusing_a_kernel_that_lacks_a_helper(tmp_path):
    """Linux 5.15's BTF lacks bpf_loop(), as this copy of the running kernel's does."""
    btf = Path("/sys/kernel/btf/vmlinux").read_bytes()
    (tmp_path / "btf").write_bytes(btf.replace(b"BPF_FUNC_loop\0", b"BPF_FUNC_gone\0"))
    script = f'mount --bind {tmp_path}/btf /sys/kernel/btf/vmlinux && "$@"'
    result = run("doctor", under=["unshare", "--mount", "sh", "-c", script, "sh"])
    assert result.returncode == 1
    assert re.match(r"FAIL +kernel .* lacks the BPF helper bpf_loop.*Linux 6.1", result.stdout)
