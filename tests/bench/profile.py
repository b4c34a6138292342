"""CPU profiles: how whole, how true, and at what cost."""

import contextlib
import json
import operator
import re
import statistics
import time

from bench.measure import Tool, bar, bar_of_rounds, bpftrace, bpftraces, table, tracer
from harness import workloads
from harness.bpf import timing_programs
from harness.build import build
from harness.process import Target
from harness.tracer import Report

HZ = 999
ROUNDS = 3
PERF_MODES = {"perf -g": ["-g"], "perf dwarf": ["--call-graph", "dwarf"]}


def tools():
    return ["tracer", *PERF_MODES, *bpftraces()]


class Profile:
    """One tool sampling a process and its descendants. stacks is a list of (count, frames)."""

    def __init__(self, name, pid, folder):
        self.name, self.folder = name, folder
        if name == "tracer":
            self.tool = tracer(folder, "-p", pid, "-f", "-F", HZ, "--format", "json")
        elif name in bpftraces():
            self.tool = bpftrace(folder, f"""BEGIN {{ @ours[{pid}] = 1 }}
                profile:hz:{HZ} /@ours[pid] || @ours[curtask->real_parent->tgid] ||
                                 @ours[curtask->real_parent->real_parent->tgid]/
                {{ @[ustack(perf)] = count() }} END {{ clear(@ours) }}""",
                                 version=name, env={"BPFTRACE_MAP_KEYS_MAX": "65536"})
        else:
            self.tool = Tool(["perf", "record", "-N", "-e", "cpu-clock", "-F", HZ, "-p", pid,
                              *PERF_MODES[name], "-o", folder / "perf.data"], folder / "perf.out",
                             ready=lambda tool: (folder / "perf.data").exists() and
                             (folder / "perf.data").stat().st_size > 1000)

    def stop(self):
        tool = self.tool.stop()
        self.cpu_s, self.peak_mb, self.copied = tool.cpu_s, tool.peak_mb, 0
        if self.name == "tracer":
            report = Report(json.loads(tool.text()))
            self.copied = report.health["stack_bytes"] / report.health["stacks"]
            self.stacks = [(row["count"], row["complete"],
                            [frame["function"] for frame in row["stack"]]) for row in report.rows]
        elif self.name in bpftraces():
            self.stacks = [(int(count), *parse_frames(text)) for text, count in
                           re.findall(r"@\[(.*?)\]: (\d+)\n", tool.text(), re.S)]
        else:
            script = Tool(["perf", "script", "--no-inline", "-F", "ip,sym,dso", "-i",
                           self.folder / "perf.data"], self.folder / "script.out").wait()
            self.cpu_s, self.peak_mb = tool.cpu_s + script.cpu_s, max(tool.peak_mb, script.peak_mb)
            self.stacks = [(1, *parse_frames(text)) for text in script.text().split("\n\n")
                           if text.strip()]
            self.copied = (self.folder / "perf.data").stat().st_size / max(len(self.stacks), 1)
            (self.folder / "perf.data").unlink()
        return self

    def share(self, keeps):
        return sum(count for count, *stack in self.stacks if keeps(*stack)) / \
            max(sum(count for count, *_ in self.stacks), 1)


def parse_frames(text):
    """Peers do not say whether a stack is whole. It is taken to be if it ends at a known root."""
    frames = re.findall(r"\w+ (.*?)(?:\+\d+)? \((.*)\)", text)
    functions = [function for function, _ in frames]
    is_whole = bool({"_start", "__libc_start_main", "__libc_start_call_main", "start_thread",
                     "_dl_start_user", "_dl_start"} & {name.split("@")[0] for name in functions})
    ends_in_thread_start = len(frames) > 2 and all("libc.so" in module for _, module in frames[-2:])
    return is_whole or ends_in_thread_start, functions


def profile_of(name, folder, command):
    """The command runs under a shell that waits, so that peers can still read its memory maps."""
    script = 'echo ready; read go; "$@" > /dev/null; echo done; read go'
    with contextlib.closing(Target("sh", "-c", script, "sh", *command)) as shell:
        profile = Profile(name, shell.pid, folder)
        shell.send()
        shell.expect("done")
        return profile.stop()


def running_profile(name, folder, command, seconds, ready=None):
    with contextlib.closing(Target(*command, ready=ready)) as target:
        target.send()
        time.sleep(0.3)
        profile = Profile(name, target.pid, folder)
        time.sleep(seconds)
        return profile.stop()


def profile_completeness(folder):
    """stacks that reach the thread's first frame, on programs as they ship"""
    rows, least = [], 1
    for program in workloads.NAMES:
        profiles = [profile_of(name, folder, workloads.command(program, 3, folder))
                    if program == "gcc" else
                    running_profile(name, folder, workloads.command(program, 8, folder), 2.5)
                    for name in tools()]
        shares = [profile.share(lambda is_whole, _: is_whole) for profile in profiles]
        rows.append([program, *(f"{share:.2%}" for share in shares)])
        least = min(least, shares[0])
    table(["", *tools()], rows)
    bar(least >= 0.995, f"at least 99.5% everywhere: {least:.2%}")


def profile_shares(folder):
    """a program that splits its time 60/30/10 between three callers of one function"""
    rows, parts = [], {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}
    for name in tools():
        profile = running_profile(name, folder, [build("stacks.c"), "split", 60000], 5, "ready")
        shares = {part: profile.share(lambda _, names: part in names) for part in parts}
        rows.append([name, *(f"{share:.1%}" for share in shares.values())])
        if name == "tracer":
            error = max(abs(shares[part] - parts[part]) for part in parts)
    table(["", *parts], rows)
    bar(error < 3 * (0.24 / (5 * HZ)) ** 0.5, f"within three standard errors: off by {error:.2%}")


def profile_cost(folder):
    """10 s at 999 Hz on Debian's python3, busy on one core, up to named stacks; 3 rounds"""
    command = workloads.command("python3", 600, folder)
    with timing_programs():
        runs = {name: [running_profile(name, folder, command, 10)] for name in tools()}
        for _ in range(ROUNDS - 1):
            for name in ("tracer", "perf dwarf"):
                runs[name].append(running_profile(name, folder, command, 10))

    def median(name, figure):
        return statistics.median(map(operator.attrgetter(figure), runs[name]))

    table(["", "CPU s", "in BPF s", "peak MB", "ready ms", "bytes a sample"],
          [[name, f"{median(name, 'cpu_s'):.3f}", f"{median(name, 'tool.bpf_s'):.3f}",
            f"{median(name, 'peak_mb'):.1f}", f"{median(name, 'tool.ready_s') * 1e3:.0f}",
            f"{median(name, 'copied'):.0f}"] for name in runs])
    pairs = list(zip(runs["tracer"], runs["perf dwarf"]))
    bar_of_rounds([ours.cpu_s / perf.cpu_s for ours, perf in pairs], 0.125, "{:.3f}",
                  "at most an eighth of perf dwarf's CPU")
    bar_of_rounds([(ours.cpu_s + ours.tool.bpf_s) / 10 for ours, _ in pairs], 0.02, "{:.1%}",
                  "under 2% of the core, with the time in BPF")
    bar_of_rounds([ours.tool.ready_s / perf.tool.ready_s for ours, perf in pairs], 0.5, "{:.2f}",
                  "ready in half of perf's time")
    bar_of_rounds([ours.tool.ready_s * 1e3 for ours, _ in pairs], 150, "{:.0f}",
                  "ready within 150 ms")
    bar_of_rounds([ours.peak_mb for ours, _ in pairs], 50, "{:.1f}", "under 50 MB with BPF maps")


def profile_load(folder):
    """10 s on Debian's perl, busy on one core, at each tenfold rate; the middle of three runs"""
    def once(hz):
        command = workloads.command("perl", 600, folder)
        with contextlib.closing(Target(*command, ready=None)) as perl:
            tool = tracer(folder, "-p", perl.pid, "-F", hz, "--format", "json")
            time.sleep(10)
            health = json.loads(tool.stop().text())["health"]
            return tool.cpu_s, tool.bpf_s, tool.peak_mb, health["events"], health["lost"]

    with timing_programs():
        runs = {hz: sorted(once(hz) for _ in range(3))[1] for hz in (99, 999, 9999)}
    table(["Hz", "CPU s", "in BPF s", "peak MB", "samples", "lost"],
          [[hz, f"{cpu_s:.3f}", f"{bpf_s:.3f}", f"{peak_mb:.1f}", *counts]
           for hz, (cpu_s, bpf_s, peak_mb, *counts) in runs.items()])
    ratio = runs[9999][0] / runs[999][0]
    bar(ratio <= 10 and not runs[9999][4],
        f"ten times the load loses nothing, and takes at most ten times the CPU: {ratio:.1f}")


def profile_memory(folder):
    """peak memory over 10 s and over 100 s, at 999 Hz on Debian's python3"""
    command = workloads.command("python3", 600, folder)
    short, long = (running_profile("tracer", folder, command, seconds).peak_mb
                   for seconds in (10, 100))
    bar(long < 1.1 * short, f"flat, within a tenth: {short:.1f} MB and {long:.1f} MB")


BENCHMARKS = [profile_completeness, profile_shares, profile_cost, profile_load, profile_memory]
