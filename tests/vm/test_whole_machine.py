"""What affects a whole machine, and so may only be done in a guest."""

import subprocess

import pytest

from harness import IN_VM
from harness.build import build
from harness.tracer import follows, names, run

pytestmark = [pytest.mark.kernel,
              pytest.mark.skipif(not IN_VM, reason="traces the whole machine: use make test-vm")]


def test_all_covers_old_and_new_processes_and_kernel_threads(start, trace):
    early = start(build("stacks.c"), "chain", 600)
    tracer = trace("-a", "-F", 199)
    late = start("unshare", "--pid", "--fork", build("lives.c"), "fork", 600)
    early.finish()
    late.finish()
    result = tracer.interrupt().wait()
    for row in result.within("leaf"):
        assert row["keys"]["pid"] == early.pid
        assert row["complete"] and follows(["leaf", "middle", "outer", "main"], names(row))
    assert result.samples_in("in_parent") and result.samples_in("in_child")
    assert result.completeness > 0.97 and 0 not in result.counts("pid")


def test_kernel_threads_have_whole_kernel_stacks(trace):
    tracer = trace("-a", "--comm", "kworker*", "--event", "context-switches")
    # A worker takes each namespace down, but only some time after its process has exited.
    for _ in range(5):
        subprocess.run(["unshare", "--net", "true"], check=True)
    rows = [row for row in tracer.interrupt().wait().rows
            if "worker_thread" in [frame["function"] for frame in row["stack"]]]
    assert rows and all(row["complete"] and not names(row) for row in rows)


def test_lockdown_is_named(tmp_path):
    """Lockdown cannot be undone, so this is the last test of the last file that a guest runs."""
    subprocess.run(["mount", "-t", "securityfs", "none", tmp_path], check=True)
    mode = tmp_path / "lockdown"
    mode.write_text("integrity")
    assert run("syscalls", "--", "true").returncode == 0
    mode.write_text("confidentiality")
    result = run("--", "true")
    assert result.returncode == 1 and "kernel lockdown forbids" in result.stderr
    assert run("doctor").stdout.startswith("FAIL  kernel         kernel lockdown forbids")
