"""Names: how true, how whole on each runtime, and how soon."""

import contextlib
import json
import os
import pty
import re
import signal
import statistics
import subprocess
import time

from bench.measure import MB, Tool, bar, table, tracer
from harness import TOP, TRACER, runtimes, symbolizers, workloads
from harness.build import build, debug_path
from harness.jit import Jit, jit_names
from harness.process import Target
from harness.tracer import Report, report

HZ = 999
ROUNDS = 3
VMS = ["server", "zero"]
JDK = TOP / "build" / "jdk"
DEBUG = JDK / "usr/lib/debug"


def jdk_with_debug_files():
    """Debian's newest OpenJDK 17, unpacked but not installed."""
    if not JDK.exists():
        partial = JDK.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        packages = [f"openjdk-17-{part}" for part in ("jre-headless", "jre-zero", "dbg")]
        subprocess.run(["apt-get", "download", "-qq", *packages], cwd=partial, check=True)
        for package in list(partial.glob("*.deb")):
            subprocess.run(["dpkg-deb", "-x", package, partial], check=True)
            package.unlink()
        partial.rename(JDK)
    return JDK / "usr/lib/jvm/java-17-openjdk-amd64"


def cost_of(command, text, folder):
    """The median of CPU seconds and of peak MB."""
    (folder / "input").write_text(text)
    runs = []
    for _ in range(ROUNDS):
        with open(folder / "input") as addresses:
            runs.append(Tool(command, folder / "output", stdin=addresses).wait())
    return (statistics.median(run.cpu_s for run in runs),
            statistics.median(run.peak_mb for run in runs))


def names_against_llvm(folder):
    """10,000 random addresses a file: all frames' symbols, files and lines, where aliases and a
    relative folder that LLVM 14 repeats count as equal; then the median CPU time and peak memory of
    `tracer list --at -` and llvm-symbolizer, both writing demangled text"""
    libjvm = jdk_with_debug_files() / "lib/server/libjvm.so"
    questions = {"C++, libjulia-codegen": symbolizers.Question(symbolizers.large_cpp()),
                 "C++, libjvm (zlib)": symbolizers.Question(libjvm, debug_path(DEBUG, libjvm)),
                 "Rust, std and test": symbolizers.Question(symbolizers.large_rust())}
    rows, agreements, times, sizes = [], [], [], []
    for label, question in questions.items():
        agreements.append(1 - len(question.disagreements()) / symbolizers.COUNT)
        our_s, our_mb = cost_of(*question.for_tracer(), folder)
        their_s, their_mb = cost_of(*question.for_llvm(), folder)
        times.append(our_s / their_s)
        sizes.append(our_mb / their_mb)
        rows.append([label, f"{agreements[-1]:.2%}", f"{our_s:.2f}", f"{their_s:.2f}",
                     f"{our_mb:.0f}", f"{their_mb:.0f}"])
    table(["", "agree", "tracer s", "llvm s", "tracer MB", "llvm MB"], rows)
    bar(min(agreements) >= 0.999, f"at least 99.9% agreement: {min(agreements):.2%}")
    bar(max(times) <= 1, f"no more time: at worst {max(times):.2f} of it")
    bar(max(sizes) <= 1, f"no more memory: at worst {max(sizes):.2f} of it")


def names_on_runtimes(folder):
    """`tracer -- CMD` at 999 Hz for 5 s of work, start-up included; Julia with --no-jit-env"""
    commands = {name: runtimes.command(name, 5, folder) for name in runtimes.NAMES}
    commands |= {"rust": workloads.command("rust", 5, folder),
                 "libc6-dbg": workloads.command("perl", 5, folder)}
    rows, whole, named = [], [], []
    for name, command in commands.items():
        options = ["--no-jit-env"] if name == "julia" else []
        result = report("-F", HZ, *options, "--", *command, cwd=folder)
        runtimes.remove_maps(result)
        share = runtimes.named_share(result)
        whole.append(result.completeness)
        named += [] if share is None else [share]
        rows.append([name, result.count(), f"{result.completeness:.2%}",
                     "-" if share is None else f"{share:.2%}", result.health["lost"]])
    table(["", "samples", "complete", "JIT frames named", "lost"], rows)
    bar(min(whole) >= 0.99, f"at least 99% of stacks complete on each: {min(whole):.2%}")
    bar(min(named) >= 0.99, f"at least 99% of JIT frames named on each: {min(named):.2%}")


def names_from_a_large_map(folder):
    """what a perf map of a million lines adds to the wall time of `tracer doctor -p`, which reads
    it all; then a profile that begins while that map is read, and needs its last line"""
    def doctor_s():
        began = time.monotonic()
        subprocess.run([TRACER, "doctor", "-p", str(jit.pid)], stdout=subprocess.DEVNULL)
        return time.monotonic() - began

    with contextlib.ExitStack() as cleanup:
        jit = Jit(cleanup.enter_context(contextlib.closing(Target(build("jit.c")))), cleanup)
        without_s = statistics.median(doctor_s() for _ in range(5))
        jit.append("".join(f"{0x10000000 + 320 * i:x} 130 JS:*handler{i} /srv/app/part{i % 977}.js:"
                           f"{i % 800}:17\n" for i in range(999_999)) + jit.line("last"))
        load_s = statistics.median(doctor_s() for _ in range(5)) - without_s
        tool = tracer(folder, "-p", jit.pid, "-F", HZ, "--format", "json")
        jit.run(1000)
        result = Report(json.loads(tool.stop().text()))
    bar(load_s < 0.5, f"loads in under 0.5 s: {load_s:.2f} s")
    bar(jit_names(result) == {"last"} and not result.health["lost"],
        f"all {result.count()} samples named, {result.health['lost']} lost, {tool.peak_mb:.0f} MB")


def debug_bytes(path):
    """Of all its compressed DWARF, expanded."""
    listing = subprocess.check_output(["readelf", "-tW", path], text=True,
                                      stderr=subprocess.DEVNULL)
    return sum(int(size, 16) for size in re.findall(r"ZLIB, (\w+)", listing))


def interrupt_on_terminal(pid, seconds, folder, *options):
    """Returns the report, the seconds from Ctrl-C to the exit, and what the terminal showed."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        process = subprocess.Popen([TRACER, "-p", str(pid), "-F", str(HZ), *options, "-o",
                                    folder / "run.json"], stderr=theirs)
        os.close(theirs)
        shown = b""
        while b"tracer: tracing " not in shown:
            shown += terminal.read(4096)
        time.sleep(seconds)
        began = time.monotonic()
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while True:
                shown += terminal.read(4096)
        process.wait()
        delay_s = time.monotonic() - began
    return Report(json.loads((folder / "run.json").read_text())), delay_s, shown


def names_from_huge_debug_files(folder):
    """from Ctrl-C to the written report, with Debian's compressed debug files in the page cache,
    for OpenJDK's server and zero VMs, which keep one core busy together; after 0.3 s, when little
    has been read, and after 5 s"""
    home = jdk_with_debug_files()
    _, *program = runtimes.command("java", 600, folder)
    libraries = {str(home / f"lib/{vm}/libjvm.so") for vm in VMS}
    size = sum(debug_bytes(debug_path(DEBUG, library)) for library in libraries)
    with contextlib.ExitStack() as cleanup:
        pids = ",".join(str(cleanup.enter_context(contextlib.closing(
            Target("taskset", "-c", 0, home / "bin/java", f"-{vm}", "-XX:+PreserveFramePointer",
                   "-Xss256k", *program))).pid) for vm in VMS)
        runs = {seconds: interrupt_on_terminal(pids, seconds, folder, "--debug-dir", DEBUG)
                for seconds in (0.3, 5)}
    for result, _, _ in runs.values():
        assert {frame["module"] for frame in result.frames if frame.get("inlined")} >= libraries
    table(["Ctrl-C after", "report s", "samples", "lost"],
          [[f"{seconds} s", f"{delay_s:.2f}", result.count(), result.health["lost"]]
           for seconds, (result, delay_s, _) in runs.items()])
    slowest_s, shown = max((delay_s, shown) for _, delay_s, shown in runs.values())
    bar(size >= 500 * MB and slowest_s < 2,
        f"within 2 s, for {size / MB:.0f} MB of DWARF: {slowest_s:.2f} s")
    bar(b"reading symbols" in shown or slowest_s < 0.2, "progress is shown on a terminal")
    bar(not any(result.health["lost"] for result, _, _ in runs.values()),
        "no event is lost while symbols load")


BENCHMARKS = [names_against_llvm, names_on_runtimes, names_from_a_large_map,
              names_from_huge_debug_files]
