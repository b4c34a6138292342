"""Child processes that we talk to by lines."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

from harness import TIMEOUT


def wait_until(condition, what, pause_s=0.002):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause_s)
    return result


def stop(process):
    """Returns once the child has stopped, which is a moment after the signal."""
    process.send_signal(signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


@contextlib.contextmanager
def closed_on_failure(child):
    """For constructors: no fixture has the child yet, so it would outlive the test."""
    try:
        yield
    except BaseException:
        child.close()
        raise


def read_line(stream):
    """One line, without reading past it; "" at the end."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], TIMEOUT)[0], f"no line came after {line!r}"
        byte = os.read(stream.fileno(), 1)
        if not byte:
            break
        line += byte
    return line.decode(errors="replace")


class Target:
    """A program to trace. Ours print "ready", and start their work when they are sent a line."""

    def __init__(self, *command, ready="ready", skips_lines=False, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        self.process = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        self.pid = self.process.pid
        with closed_on_failure(self):
            if skips_lines:
                lines = iter(lambda: read_line(self.process.stdout), "")
                assert any(ready in line for line in lines), f"it ended before it said {ready!r}"
            elif ready:
                self.expect(ready)

    def expect(self, text):
        line = read_line(self.process.stdout)
        assert text in line, f"expected {text!r}, got {line!r}"
        return line

    def send(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())

    def finish(self):
        """Lets it do all its work. Returns what it printed, once it has exited with 0."""
        output, _ = self.process.communicate(b"\n", timeout=TIMEOUT)
        assert self.process.returncode == 0, (self.process.returncode, output)
        return output.decode()

    def close(self):
        self.process.kill()
        self.process.wait()


def child_of(pid):
    """The only child of a process."""
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n".encode() in path.read_bytes():
                return int(path.parent.name)
    raise AssertionError(f"{pid} has no child")


def threads_of(pid):
    """Thread ids by name."""
    return {(task / "comm").read_text().strip(): int(task.name)
            for task in Path(f"/proc/{pid}/task").iterdir()}


def wait_until_asleep(pid):
    """Until no thread of a process has run between two looks."""
    def look():
        return [re.findall(r"State:\t(.)|voluntary_ctxt_switches:\t(\d+)", path.read_text())
                for path in sorted(Path(f"/proc/{pid}/task").glob("*/status"))]

    def is_asleep():
        try:
            return all(thread[0][0] == "S" for thread in look()) and look() == look()
        except (FileNotFoundError, ProcessLookupError):  # A thread has just ended.
            return False

    wait_until(is_asleep, "all threads to sleep")


def main_thread_cpu_s(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def wait_for_cpu_time(pid, seconds):
    """Until the main thread has run for that much longer, however busy the machine is."""
    wanted_s = main_thread_cpu_s(pid) + seconds
    wait_until(lambda: main_thread_cpu_s(pid) >= wanted_s, "the target to work", pause_s=0.02)
