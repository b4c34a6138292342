"""Java frames: how whole, how true, and at what cost, beside JDK Flight Recorder."""

import collections
import contextlib
import json
import math
import re
import subprocess
import time
from pathlib import Path

from bench.measure import MB, bar, table, tracer
from harness import java, runtimes
from harness.bpf import timing_programs
from harness.process import Target
from harness.tracer import Report, report

HZ = 99
SERVER_SECONDS = 20
HOTTEST = 5


def running(version, *words):
    return contextlib.closing(Target(*java.command(version, *words), skips_lines=True,
                                     stderr=subprocess.DEVNULL))


def java_on_each_version(folder):
    """3 s at 999 Hz on warm JVMs with no flags: Jetty under load, and two callers of one method
    that should get 90% and 10% of its time"""
    rows, wholes, named, errors = [], [], [], []
    for version in java.VERSIONS:
        with running(version, "Shop", 5000) as target:
            server = report("-p", target.pid, "-F", 999, "-d", "3s")
        with running(version, "Work", 300, "split") as target:
            split = report("-p", target.pid, "-F", 999, "-d", "3s")
        often, seldom = split.samples_in("Work.often"), split.samples_in("Work.seldom")
        wholes.append(min(server.completeness, split.completeness))
        named.append(min(runtimes.named_share(server), runtimes.named_share(split)))
        errors.append(abs(seldom / (often + seldom) - 0.1) / math.sqrt(0.09 / (often + seldom)))
        rows.append([f"JDK {version}", server.count(), f"{wholes[-1]:.2%}", f"{named[-1]:.2%}",
                     f"{often / (often + seldom):.1%} / {seldom / (often + seldom):.1%}"])
    table(["", "server's samples", "whole", "named", "split"], rows)
    bar(min(wholes) >= 0.99, f"at least 99% of stacks whole: {min(wholes):.2%}")
    bar(min(named) >= 0.995, f"at least 99.5% of Java frames named: {min(named):.2%}")
    bar(max(errors) < 3, f"the split is within 3 standard errors: {max(errors):.1f}")


def hottest_of_tracer(result):
    """Flight Recorder samples only threads that are running Java code, and drops lambda classes."""
    counts = collections.Counter()
    for row in result.rows:
        frames = [frame for frame in java.java_frames(row) if "$$Lambda" not in frame["function"]]
        if frames and row["stack"][0]["kind"] == "jit" and frames[0].get("line"):
            counts[frames[0]["function"]] += row["count"]
    return counts


def hottest_of_recorder(path):
    text = subprocess.check_output([java.tool("jfr"), "print", "--json", "--stack-depth", "1",
                                    "--events", "jdk.ExecutionSample", path])
    methods = [event["values"]["stackTrace"]["frames"][0]["method"]
               for event in json.loads(text)["recording"]["events"]]
    return collections.Counter(f"{method['type']['name'].replace('/', '.')}.{method['name']}"
                               for method in methods)


def threads_cpu_seconds(pid, prefix=""):
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text().startswith(prefix)) / 1e9


def standard_errors_apart(name, ours, theirs):
    share = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
    return abs(ours[name] / ours.total() - theirs[name] / theirs.total()) / \
        math.sqrt(share * (1 - share) * (1 / ours.total() + 1 / theirs.total()))


def resident_mb(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / MB


def java_beside_flight_recorder(folder):
    """20 s of one run of Jetty under load on JDK 17; tracer at 99 Hz, and Flight Recorder with its
    "profile" settings, which sample every 10 ms. The recorder's CPU is that of its own threads"""
    with running(java.DEBIAN_VERSION, "Shop", 40000) as target, timing_programs():
        def jcmd(*words):
            subprocess.run([java.tool("jcmd"), str(target.pid), *words], check=True,
                           capture_output=True)

        before_mb = resident_mb(target.pid)
        jcmd("JFR.start", "name=bench", "settings=profile")
        tool = tracer(folder, "-p", target.pid, "-F", HZ, "--format", "json")

        def cpu_seconds():
            return [java.cpu_seconds(target.pid), threads_cpu_seconds(target.pid, "JFR"),
                    threads_cpu_seconds(tool.process.pid)]

        before = cpu_seconds()
        time.sleep(SERVER_SECONDS)
        jvm_s, recorder_s, tracer_s = (now - then for now, then in zip(cpu_seconds(), before))
        recorder_mb = resident_mb(target.pid) - before_mb
        tool.stop()
        jcmd("JFR.stop", "name=bench", f"filename={folder / 'run.jfr'}")
        target.finish()
    ours = hottest_of_tracer(Report(json.loads(tool.text())))
    theirs = hottest_of_recorder(folder / "run.jfr")
    hottest = dict.fromkeys(name for counts in (theirs, ours)
                            for name, _ in counts.most_common(HOTTEST))
    table(["self time in Java code", "tracer", "Flight Recorder"],
          [[name, *(f"{counts[name] / counts.total():.1%}" for counts in (ours, theirs))]
           for name in hottest])
    core_share = tracer_s / SERVER_SECONDS
    table(["", "samples in Java code", "share of a core", "CPU s to start and report", "MB"],
          [["tracer", ours.total(), f"{core_share:.2%}", f"{tool.cpu_s - tracer_s:.2f}",
            f"{tool.peak_mb:.0f}"],
           ["Flight Recorder, inside the JVM", theirs.total(), f"{recorder_s / SERVER_SECONDS:.2%}",
            "-", f"{recorder_mb:.0f}"]])
    worst = max(standard_errors_apart(name, ours, theirs) for name in hottest)
    bar(worst < 4, f"the hottest methods' shares agree within 4 standard errors: {worst:.1f}")
    bar(core_share < 0.02, f"under 2% of a core: {core_share:.2%}")
    bar(tool.peak_mb < 64, f"under 64 MB: {tool.peak_mb:.0f} MB")
    bar(tool.bpf_s < 0.005 * jvm_s, f"the JVM spends under 0.5% in BPF: {tool.bpf_s / jvm_s:.2%}")


BENCHMARKS = [java_on_each_version, java_beside_flight_recorder]
