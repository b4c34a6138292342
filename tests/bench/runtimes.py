"""Python's and Ruby's frames: how true, and at what cost, beside py-spy and rbspy."""

import contextlib
import json
import re
import subprocess
import time

from bench.measure import ISOLATED, Tool, bar, table
from harness import TRACER, conda
from harness.bpf import objects_of, timing_programs
from harness.interpreters import as_told, language, play, script
from harness.process import Target
from harness.tracer import Report

HZ = 99
SECONDS = 10
VERSIONS = ["python-3.11", "python-3.14", "ruby-3.1", "ruby-3.4+yjit"]
SIGNALLING_CALLS = "kill,tkill,tgkill,rt_sigqueueinfo,rt_tgsigqueueinfo,pidfd_send_signal,ptrace"


def command_of(name, pid, seconds, folder):
    if name == "tracer":
        return [TRACER, "-p", pid, "-F", HZ, "-d", f"{seconds}s", "--format", "json"]
    words = [conda.program(name, name), "record", "--pid", pid, "--rate", HZ, "--duration", seconds]
    if name == "py-spy":
        return [*words, "--format", "raw", "--output", folder / "folded"]
    return [*words, "--silent", "--format", "collapsed", "--file", folder / "folded",
            "--raw-file", folder / "raw"]


def share_right(tool, version, stack):
    result = Report(json.loads(tool.text()))
    return result.count(lambda row: as_told(row, version)[-len(stack):] == stack and
                        (row["complete"] or "yjit" in version)) / result.count()


def signals_sent(command, folder):
    """Calls that signal or stop another process. Signal 0 only asks whether it lives."""
    subprocess.run([*ISOLATED, "strace", "-f", "-o", folder / "calls", "-e", SIGNALLING_CALLS,
                    *map(str, command)], capture_output=True)
    return len(re.findall(r"\bSIG\w+[,)]|PTRACE_(?:ATTACH|INTERRUPT)",
                          re.sub(r".*(---|\+\+\+).*", "", (folder / "calls").read_text())))


def measure(name, version, folder):
    (folder / "folded").unlink(missing_ok=True)
    target, told = play(Target, script(version, "scenes"), ["busy"])
    with contextlib.closing(target), timing_programs():
        tool = Tool(command_of(name, target.pid, SECONDS, folder), folder / "out")
        bpf_s = 0
        time.sleep(SECONDS - 0.2)
        if name == "tracer":
            bpf_s = sum(int(info["run_time_ns"])
                        for info in objects_of(tool.process.pid, "prog")) / 1e9
        tool.wait()
        if name != "tracer":
            assert "spin" in (folder / "folded").read_text(), f"{name} failed:\n{tool.errors}"
        return {"right": share_right(tool, version, told["busy"][1]) if name == "tracer" else None,
                "cpu": tool.cpu_s + bpf_s, "bpf": bpf_s / (SECONDS - 0.2),
                "signals": signals_sent(command_of(name, target.pid, 1, folder), folder)}


def interpreters(folder):
    """10 s at 99 Hz on a thread that is busy under a C extension; CPU includes the time in BPF"""
    rows, ours, ratios = [], [], []
    for version in VERSIONS:
        peer = "py-spy" if language(version) == "python" else "rbspy"
        runs = {name: measure(name, version, folder) for name in ["tracer", peer]}
        rows += [[f"{version}, {name}", f"{run['cpu']:.3f}", run["signals"],
                  *(f"{run[share]:.2%}" if name == "tracer" else "-" for share in ["right", "bpf"])]
                 for name, run in runs.items()]
        ours.append(runs["tracer"])
        ratios.append(runs["tracer"]["cpu"] / runs[peer]["cpu"])
    table(["", "CPU s", "signals and stops in 1 s", "stacks right", "target's time in BPF"], rows)
    least, most = min(run["right"] for run in ours), max(run["bpf"] for run in ours)
    bar(least >= 0.99, f"at least 99% of stacks right and complete: {least:.2%}")
    bar(max(ratios) <= 0.15,
        f"at most 0.15 of the peer's CPU: {min(ratios):.2f} to {max(ratios):.2f}")
    bar(most < 0.01, f"under 1% of the target's time: {most:.2%}")
    bar(not any(run["signals"] for run in ours), "no signal")


BENCHMARKS = [interpreters]
