"""Errors name their cause and remedy, and runs end as the interface says."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import TRACER
from harness.build import build
from harness.process import read_line
from harness.tracer import report, run


@pytest.mark.parametrize("arguments, status, words", [
    (["-p", 2**22 + 1], 1, "no process with pid"),
    (["-p", "nginx"], 2, "--comm"),
    (["-d", "1"], 2, "no target"),
    (["-a", "-p", 1], 2, "two targets"),
    (["--fromat", "json"], 2, "did you mean --format?"),
    (["-format", "json"], 2, "did you mean --format?"),
    (["--dur", "1"], 2, "did you mean --duration?"),
    (["--format", "xml"], 2, "text, json"),
    (["-d", "soon"], 2, "such as 500ms"),
    (["-F", "0"], 2, "from 1 to"),
    (["-F"], 2, "needs a value"),
    (["--event", "page-fault"], 2, "did you mean page-faults?"),
    (["reprot"], 2, "did you mean report?"),
    (["python3"], 2, "tracer -- python3"),
    (["--"], 2, "no command follows"),
    (["--", "no-such-program"], 1, "not found"),
    (["-o", "/no/such/folder/a.json", "--", "true"], 1, "cannot write /no/such/folder/a.json"),
    (["-o", "a.xyz", "--", "true"], 2, ".tracer"),
    (["--cgroup", "/no/such"], 1, "/proc/PID/cgroup"),
    (["--container", "0123456789abcdef0123"], 1, "no running container"),
    (["report", "/no/such.tracer"], 1, "No such file"),
    (["report", "-p", 1], 2, "not an option of report"),
])
def test_mistake_gets_one_line(arguments, status, words):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.startswith("tracer: ") and result.stderr.count("\n") == 1
    assert words in result.stderr


def test_no_privilege_says_sudo(open_dir):
    copy = shutil.copy(TRACER, open_dir)
    result = subprocess.run([copy, "--", "true"], user=65534, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "sudo" in result.stderr
    result = subprocess.run([copy, "doctor"], user=65534, capture_output=True, text=True)
    assert result.returncode == 1 and "FAIL  privilege" in result.stdout


def test_no_btf_names_the_kernel_option():
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && "$@"', "sh"]
    result = run("--", "true", under=hide)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "CONFIG_DEBUG_INFO_BTF" in result.stderr


def test_unwritable_output_is_found_before_the_command_runs(tmp_path):
    assert run("-o", "/proc/a.json", "--", "touch", tmp_path / "ran").returncode == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.kernel
def test_doctor_describes_machine_and_target(start):
    target = start(build("jit.c", "-s"))
    result = run("doctor", "-p", target.pid)
    assert result.returncode == 0 and "FAIL" not in result.stdout
    for words in ["cpu-clock", "has no perf map"]:
        assert words in result.stdout
    assert re.search(r"note +files +jit\b.*: stripped", result.stdout)
    assert result.stdout.count("stripped") == result.stdout.count("libc.so.6") == 1
    each_file = run("doctor", "-v", "-p", target.pid).stdout
    assert "jit: stripped" in each_file and "libc.so.6: " in each_file


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_yields_the_report_and_leaves_the_target_alone(start, trace, number):
    target = start(build("jit.c"))
    target.expect("")
    tracer = trace("-p", target.pid, "-F", 999)
    target.send(200)
    target.expect("ok")
    tracer.process.send_signal(number)
    assert tracer.wait().samples_in("enter_jit") > 100
    target.finish()


def test_ctrl_c_reaches_the_command_and_yields_the_report(trace):
    tracer = trace("--", "sh", "-c", "echo started >&2; exec sleep 60", start_new_session=True,
                   as_json=False, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    tracer.expect("started")
    os.killpg(tracer.process.pid, signal.SIGINT)
    assert "Health:" in tracer.text(status=130)


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -9 $$", 137)])
def test_exit_status_is_the_commands(script, status):
    assert run("--", "sh", "-c", script).returncode == status


def test_exit_status_survives_an_ignored_sigchld():
    assert run("--", "sh", "-c", "exit 7", under=["env", "--ignore-signal=CHLD"]).returncode == 7


def test_command_that_outlives_the_duration_is_waited_for(trace):
    tracer = trace("-d", "100ms", "--", "sh", "-c", "read line; exit 5", stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE)
    assert '"version":1' in read_line(tracer.process.stdout)
    tracer.expect("waiting for the command")
    tracer.process.stdin.write(b"\n")
    tracer.text(status=5)


def test_commands_output_moves_aside_for_json():
    result = run("--format", "json", "--", "echo", "hello")
    assert "hello" in result.stderr and result.stdout.startswith("{")


def test_command_inherits_nothing_of_tracers():
    script = "grep -E 'SigBlk|SigIgn' /proc/self/status; ulimit -Sn; ls /proc/self/fd"
    under = ["prlimit", "--nofile=1000:"]
    plain = subprocess.check_output([*under, "sh", "-c", script], text=True)
    assert run("--", "sh", "-c", script, under=under).stdout.startswith(plain)


def test_under_sudo_the_command_and_the_files_are_the_callers(open_dir):
    sudo = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"}
    assert run("-o", open_dir / "a.txt", "--", "id", "-u", env=sudo).stdout == "65534\n"
    assert (open_dir / "a.txt").stat().st_uid == 65534
    assert run("--user", "root", "--", "id", "-u", env=sudo).stdout.startswith("0\n")


def test_idle_target_is_pointed_out(start):
    result = report("-p", start(build("stacks.c"), "chain").pid, "-d", "300ms")
    assert result.rows == [] and "idle" in result.notes and result["duration_ns"] >= 3e8
