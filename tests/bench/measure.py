"""Runs a tool, and measures what it costs."""

import functools
import os
import re
import select
import signal
import statistics
import subprocess
import time
from pathlib import Path

from harness import TIMEOUT, TRACER, debian
from harness.bpf import objects_of
from harness.process import read_line, wait_until

# Peers may mount tracefs. Ours runs the same way, so that start-up times compare.
ISOLATED = ["unshare", "--mount"]
MB = 1e6


class Tool:
    """A running tool. It is ready once a line that holds the given words has come."""

    def __init__(self, command, output, ready=None, **options):
        self.output = output
        began = time.monotonic()
        with open(output, "w") as file:
            self.process = subprocess.Popen([*ISOLATED, *map(str, command)], stdout=file,
                                            stderr=subprocess.PIPE, **options)
        self.errors = ""
        if callable(ready):
            wait_until(lambda: ready(self), f"{command[0]} to be ready")
        while isinstance(ready, str) and ready not in self.errors:
            line = read_line(self.process.stderr)
            assert line, f"{command[0]} failed:\n{self.errors}"
            self.errors += line
        self.ready_s = time.monotonic() - began
        self.bpf_s = self.map_bytes = self.mapped_bytes = self.resident_bytes = 0

    def stop(self):
        """Notes what lives in the kernel, interrupts the tool, and waits for it."""
        pid = self.process.pid
        self.bpf_s = sum(int(info["run_time_ns"]) for info in objects_of(pid, "prog")) / 1e9
        self.map_bytes = sum(int(info["memlock"]) for info in objects_of(pid, "map"))
        smaps = Path(f"/proc/{self.process.pid}/smaps").read_text()
        self.mapped_bytes = 1024 * sum(map(int, re.findall(
            r"anon_inode:bpf-map\n(?:.*\n){3}Rss: +(\d+)", smaps)))
        self.note_peak()
        self.process.send_signal(signal.SIGINT)
        return self.wait(nudges=True)

    def note_peak(self):
        """Not from rusage, which would count this interpreter's memory from before the exec."""
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        self.resident_bytes = int(peak[1]) * 1024 if peak else self.resident_bytes

    def wait(self, nudges=False):
        began, more = time.monotonic(), True
        while more:
            assert time.monotonic() < began + 10 * TIMEOUT, "the tool hangs"
            # bpftrace misses a signal that comes while it is not in epoll_wait.
            if nudges and "poll" in Path(f"/proc/{self.process.pid}/wchan").read_text() and \
                    time.monotonic() > began + 0.5:
                self.process.send_signal(signal.SIGINT)
            self.note_peak()
            if select.select([self.process.stderr], [], [], 0.002)[0]:
                more = os.read(self.process.stderr.fileno(), 65536)
                self.errors += more.decode(errors="replace")
        _, _, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = 0
        self.exit_s = time.monotonic() - began
        self.cpu_s = usage.ru_utime + usage.ru_stime
        # A map that is also mapped counts once.
        self.peak_mb = (self.resident_bytes - self.mapped_bytes + self.map_bytes) / MB
        return self

    def text(self):
        return self.output.read_text(errors="replace")


def tracer(folder, *arguments):
    return Tool([TRACER, *arguments], folder / "tracer.out", ready="tracer: tracing ")


@functools.cache
def bpftraces():
    """The commands of this machine's bpftrace and of the next Debian's, by name and version."""
    root = debian.unpacked("bpftrace", ["bpftrace"], with_dependencies=True)
    return {subprocess.check_output([*command, "--version"], text=True).strip(): command
            for command in (["bpftrace"], debian.command(root, "usr/bin/bpftrace"))}


def bpftrace(folder, program, *arguments, version=None, **options):
    """Its "Attaching" line comes before it attaches; this variable gets one that comes after."""
    command = bpftraces()[version] if version else ["bpftrace"]
    output = folder / f"{version or 'bpftrace'}.out"
    # Versions differ in the stream that they write that line to.
    merged = ["sh", "-c", 'exec "$@" >&2', "sh"]
    return Tool([*merged, *command, "-o", output, *arguments, "-e", program], output,
                ready="__BPFTRACE_NOTIFY_PROBES_ATTACHED",
                env={**os.environ, "__BPFTRACE_NOTIFY_PROBES_ATTACHED": "1",
                     **options.get("env", {})})


def table(headings, rows):
    widths = [max(len(str(row[i])) for row in [headings, *rows]) for i in range(len(headings))]
    for row in [headings, *rows]:
        cells = [str(cell).rjust(width) for cell, width in zip(row, widths)]
        print("  " + "  ".join([str(row[0]).ljust(widths[0]), *cells[1:]]), flush=True)


def bar(is_met, text):
    print(f"  {'met   ' if is_met else 'MISSED'}  {text}", flush=True)


def bar_of_rounds(figures, most, spelling, text):
    """Judges the median of some rounds, and shows their range."""
    median = statistics.median(figures)
    bar(median <= most, "{}: {} ({} to {})".format(
        text, *map(spelling.format, (median, min(figures), max(figures)))))
