"""Runs a tool, and measures what it costs."""

import contextlib
import ctypes
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

from harness import TRACER
from harness.process import read_line, wait_until

# Peers may mount tracefs. Ours runs the same way, so that start-up times compare.
ISOLATED = ["unshare", "--mount"]
SYS_BPF, BPF_ENABLE_STATS = 321, 32
MB = 1e6


@contextlib.contextmanager
def timing_bpf():
    """The kernel times every BPF program for as long as this descriptor is open."""
    fd = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, struct.pack("I", 0), 4)
    assert fd >= 0
    yield
    os.close(fd)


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
        self.bpf_s = self.map_bytes = self.mapped_bytes = 0

    def descriptors(self, kind):
        """The fdinfo of each distinct BPF object of a kind: "map", "prog" or "link"."""
        found = {}
        for path in Path(f"/proc/{self.process.pid}/fdinfo").glob("*"):
            with contextlib.suppress(OSError):
                info = dict(re.findall(r"(\w+):\s+(\S+)", path.read_text()))
                if f"{kind}_type" in info:
                    found[info[f"{kind}_id"]] = info
        return list(found.values())

    def stop(self):
        """Notes what lives in the kernel, interrupts the tool, and waits for it."""
        self.bpf_s = sum(int(info["run_time_ns"]) for info in self.descriptors("prog")) / 1e9
        self.map_bytes = sum(int(info["memlock"]) for info in self.descriptors("map"))
        smaps = Path(f"/proc/{self.process.pid}/smaps").read_text()
        self.mapped_bytes = 1024 * sum(map(int, re.findall(
            r"anon_inode:bpf-map\n(?:.*\n){3}Rss: +(\d+)", smaps)))
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def wait(self):
        began = time.monotonic()
        self.errors += self.process.stderr.read().decode(errors="replace")
        _, _, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = 0
        self.exit_s = time.monotonic() - began
        self.cpu_s = usage.ru_utime + usage.ru_stime
        # A map that is also mapped counts once.
        self.peak_mb = (usage.ru_maxrss * 1024 - self.mapped_bytes + self.map_bytes) / MB
        return self

    def text(self):
        return self.output.read_text(errors="replace")


def tracer(folder, *arguments):
    return Tool([TRACER, *arguments], folder / "tracer.out", ready="tracer: tracing ")


def bpftrace(folder, program, *arguments, **options):
    """Its "Attaching" line comes before it attaches; this variable gets one that comes after."""
    return Tool(["bpftrace", *arguments, "-e", program], folder / "bpftrace.out",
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
