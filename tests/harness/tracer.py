"""Running tracer, and reading its JSON."""

import json
import os
import signal
import subprocess
import sys
import tempfile

import pytest

from harness import IN_VM, RELEASE, TIMEOUT, TRACER
from harness.process import closed_on_failure, read_line

OWN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
# For a test that needs its samples at the default rate, which a slow machine would lower.
FULL_RATE = ["--max-overhead", 100]

WITHHELD = {"the kernel did not report every context switch": "withheld context switches",
            "the kernel had no memory for a thread's state": "withheld a thread's storage"}
# Which of those the tracers of the current test have said; see conftest.py.
withheld = []


def heed(*outputs):
    withheld.extend(cause for said, cause in WITHHELD.items()
                    if any(said in output for output in outputs))


def skip_if_preempted(result):
    """See docs/kernels.md. Anywhere else, a test goes on to find that events are missing."""
    if IN_VM and RELEASE >= (7, 0) and result.health["lost_by"].get("program_busy"):
        pytest.skip("this kernel preempted a program and skipped it meanwhile, as tracer has said")


class Report(dict):
    @property
    def rows(self):
        return self["rows"]

    @property
    def frames(self):
        return [frame for row in self.rows for frame in row["stack"]]

    @property
    def health(self):
        return self["health"]

    @property
    def notes(self):
        return "\n".join(self.health["notes"])

    @property
    def completeness(self):
        return self.health["stacks_complete"] / self.health["stacks"]

    def count(self, keeps=lambda row: True):
        return sum(row["count"] for row in self.rows if keeps(row))

    def time_ns(self, keeps=lambda row: True):
        return sum(row["value"]["sum"] for row in self.rows if keeps(row))

    def time_in(self, function, *states):
        return self.time_ns(lambda row: function in names(row) and
                            (not states or row["keys"]["state"] in states))

    def counts(self, *keys):
        """Counts by name, or by the values of some keys."""
        totals = {}
        for row in self.rows:
            values = tuple(row["keys"].get(key, row["name"]) for key in keys or ["name"])
            label = values if len(values) > 1 else values[0]
            totals[label] = totals.get(label, 0) + row["count"]
        return totals

    def within(self, function):
        """The rows whose stacks hold a function; there must be some."""
        rows = [row for row in self.rows if function in names(row)]
        assert rows, f"no stack holds {function}: {[names(row) for row in self.rows[:3]]}"
        return rows

    def samples_in(self, function):
        return self.count(lambda row: function in names(row))


def names(row):
    """A row's functions in user space, innermost first."""
    return [frame["function"] for frame in row.get("stack", []) if frame["kind"] != "kernel"]


def follows(wanted, functions):
    """Whether the wanted functions all occur, in that order."""
    rest = iter(functions)
    return all(function in rest for function in wanted)


def run(*arguments, under=(), **options):
    """Runs tracer to its end."""
    options = {"stdin": subprocess.DEVNULL, **options} if "input" not in options else options
    result = subprocess.run([*under, TRACER, *map(str, arguments)], capture_output=True, text=True,
                            timeout=TIMEOUT, **options)
    heed(result.stdout, result.stderr)
    return result


def with_json(arguments):
    words = [str(word) for word in arguments]
    split = words.index("--") if "--" in words else len(words)
    return [*words[:split], "--format", "json", *words[split:]]


def report(*arguments, **options):
    """Runs tracer to its end, which must be a success."""
    result = run(*with_json(arguments), **options)
    assert result.returncode == 0, result.stderr
    return Report(json.loads(result.stdout))


class Tracer:
    """A tracer in the background. It is tracing by the time the constructor returns."""

    def __init__(self, *arguments, as_json=True, program=(TRACER,), **options):
        self.output = tempfile.TemporaryFile()
        self.errors = ""
        words = with_json(arguments) if as_json else map(str, arguments)
        options = {"stdin": subprocess.DEVNULL, "stdout": self.output, **options}
        self.process = subprocess.Popen([*program, *words], stderr=subprocess.PIPE, **options)
        with closed_on_failure(self):
            self.expect("tracer: tracing ")

    def expect(self, text):
        while text not in self.errors:
            line = read_line(self.process.stderr)
            assert line, f"tracer ended before it said {text!r}:\n{self.errors}"
            self.errors += line

    def text(self, status=0):
        """Waits for the run to end by itself."""
        self.errors += self.process.communicate(timeout=TIMEOUT)[1].decode()
        assert self.process.returncode == status, self.errors
        self.output.seek(0)
        output = self.output.read().decode()
        heed(output, self.errors)
        return output

    def lines(self):
        return [Report(json.loads(line)) for line in self.text().splitlines()]

    def wait(self):
        return Report(json.loads(self.text()))

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
        self.output.close()


def in_own_pid_namespace(script, *arguments):
    """Runs Python code that prints a report. There, -a covers only what it starts."""
    result = subprocess.run([*OWN_PID_NAMESPACE, sys.executable, "-c", script, *arguments],
                            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path),
                                 "TRACER": TRACER},
                            stdout=subprocess.PIPE, timeout=TIMEOUT, check=True)
    return Report(json.loads(result.stdout))
