"""pytest fixtures. Whatever they start or make is gone after the test."""

import contextlib
import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from harness import SANITIZED
from harness.process import Target, wait_until
from harness.tracer import Tracer, withheld

ATTEMPTS = 3
SECOND_CHANCES = int(os.environ.get("TRACER_SECOND_CHANCES") or 0)
repeats, unexplained = [], set()


def pytest_sessionstart():
    if os.geteuid() != 0:
        pytest.exit("These tests trace, so they need root: run them with sudo.", 1)
    # Under sudo, tracer would run commands as the caller, who cannot read our temporary files.
    for name in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(name, None)


def moved_pages():
    found = re.search(r"pgmigrate_success (\d+)", Path("/proc/vmstat").read_text())
    return found and found[1]


def has_second_chance(item):
    if len(unexplained) < SECOND_CHANCES:
        unexplained.add(item.nodeid)
    return item.nodeid in unexplained


def pytest_runtest_protocol(item, nextitem):
    """
    A test that fails runs again if the kernel has kept something from tracer meanwhile, for what
    the workload knows is then no longer the truth to compare with. The summary lists such tests.

    - Some kernels of virtual machines skip a tracepoint for about one context switch in a thousand.
    - BPF may not wait for a lock, so it can fail to get a thread's storage on a busy machine.
    - While the kernel compacts memory, BPF cannot read the pages that it is moving.

    TRACER_SECOND_CHANCES lets that many other tests run again too. The summary shows how each of
    them failed, for that is a race or a too narrow bound, and is still to be mended.
    """
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for attempts_left in reversed(range(ATTEMPTS)):
        withheld.clear()
        moved_before = moved_pages()
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        causes = withheld + ["moved pages"] * (moved_pages() != moved_before)
        failure = next((report for report in reports if report.failed), None)
        if not attempts_left or not failure or not (causes or has_second_chance(item)):
            break
        repeats.append(f"REPEATED {item.nodeid} - it failed " + (
            f"while the kernel {causes[0]}" if causes else
            f"for no known reason:\n{failure.longreprtext[-3000:]}"))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    for line in repeats:
        terminalreporter.write_line(line)


@pytest.fixture(autouse=True)
def sanitizer_reports(monkeypatch):
    """A report fails the test, even if nothing looks at how that tracer ended."""
    if not SANITIZED:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            monkeypatch.setenv(name, f"log_path={folder}/report:exitcode=86:print_stacktrace=1:"
                                     "allocator_may_return_null=1")
        yield
        reports = "".join(path.read_text(errors="replace") for path in Path(folder).iterdir())
    if reports:
        pytest.fail(reports, pytrace=False)


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start(cleanup):
    return lambda *command, **options: cleanup.enter_context(
        contextlib.closing(Target(*command, **options)))


@pytest.fixture
def trace(cleanup):
    return lambda *arguments, **options: cleanup.enter_context(
        contextlib.closing(Tracer(*arguments, **options)))


@pytest.fixture
def open_dir(cleanup):
    """A folder that every user may write to."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o777)
    cleanup.callback(shutil.rmtree, path)
    return path


class Cgroup:
    def __init__(self, path, cleanup):
        self.path, self.cleanup = path, cleanup
        path.mkdir()
        cleanup.callback(self.remove)

    def child(self, name):
        return Cgroup(self.path / name, self.cleanup)

    def enter(self):
        """For preexec_fn."""
        (self.path / "cgroup.procs").write_text("0")

    def remove(self):
        if self.path.exists():
            wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(),
                       "the cgroup to empty")
            self.path.rmdir()


@pytest.fixture
def cgroup(cleanup):
    with open("/proc/self/mounts") as mounts:
        roots = [line.split()[1] for line in mounts if line.split()[2] == "cgroup2"]
    if not roots:
        pytest.skip("cgroup v2 is not mounted")
    return Cgroup(Path(roots[0]) / f"tracer-test-{uuid.uuid4().hex[:8]}", cleanup)
