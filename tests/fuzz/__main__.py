"""Runs fuzz targets. Each keeps its corpus, log and findings in a folder beside the program."""

import argparse
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import PROCESSES, SEEDS
from harness.process import main_thread_cpu_s, wait_until_asleep

# A size that the input claims may be refused, but only by malloc(): xrealloc() would exit.
ENVIRONMENT = {"PATH": os.environ["PATH"], "UBSAN_OPTIONS": "print_stacktrace=1",
               "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64:"
                               "quarantine_size_mb=32"}
FLAGS = ["-close_fd_mask=2", "-timeout=120", "-malloc_limit_mb=4096", "-print_final_stats=1"]


def stop_after(pid, cpu_limit_s):
    """libFuzzer's own limit is by the clock, which a busy machine would leave mostly unused."""
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if main_thread_cpu_s(pid) >= cpu_limit_s:
            os.kill(pid, signal.SIGUSR1)
            return
        time.sleep(1)


def call(command, environment, log, cpu_limit_s=None):
    """Whether it succeeded, and the CPU time that it got."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, open(log, "w") as output:
        process = subprocess.Popen(command, cwd=scratch, env=environment, stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output)
        if cpu_limit_s:
            stop_after(process.pid, cpu_limit_s)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return process.returncode == 0, usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def environment_of(name):
    if name not in PROCESSES:
        yield ENVIRONMENT
        return
    with contextlib.closing(PROCESSES[name]()) as process:
        wait_until_asleep(process.pid)
        yield {**ENVIRONMENT, "FUZZ_PID": str(process.pid)}


def fuzz(options, name):
    folder = options.program.parent / name
    seeds, corpus, log = folder / "seeds", folder / "corpus", folder / "log"
    command = [options.program, f"--target={name}", f"-artifact_prefix={folder}/"]

    shutil.rmtree(seeds, ignore_errors=True)
    for each in (seeds, corpus):
        each.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[name]()):
        (seeds / str(index)).write_bytes(seed)
    # One run on a real process takes as long as hundreds of the others.
    share = 40 if name in PROCESSES else 1
    mode = [f"-runs={options.runs // share}", "-seed=1"] if options.runs else [corpus]
    start = time.monotonic()
    with environment_of(name) as environment:
        passed, cpu_s = call([*command, "--seeds", *sorted(seeds.iterdir())], environment, log)
        if passed:
            passed, cpu_s = call([*command, *FLAGS, *mode, seeds], environment, log,
                                 cpu_limit_s=None if options.runs else options.seconds)
    text = log.read_text(errors="replace")
    if not passed:
        lines = [line for line in text.splitlines() if not line.startswith(("#", "INFO"))]
        print(f"{name}: FAILED; from {log}:", *lines[-60:], sep="\n", flush=True)
        return False
    runs, edges = (re.findall(pattern, text)[-1]
                   for pattern in (r"number_of_executed_units: (\d+)", r"cov: (\d+)"))
    print(f"{name:15} {runs:>9} runs {edges:>6} edges {time.monotonic() - start:5.0f} s "
          f"{cpu_s:5.0f} s of CPU", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("program", type=lambda text: Path(text).resolve())
    parser.add_argument("targets", nargs="*", help="all, unless some are named")
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time, for each target")
    parser.add_argument("--runs", type=int, help="instead: that many, from the seeds alone")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    known = subprocess.check_output([options.program], text=True).split()
    if unknown := set(options.targets) - set(known):
        parser.error(f"no target {min(unknown)}; there are {', '.join(known)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda name: fuzz(options, name), options.targets or known))
    print(f"fuzz: {results.count(True)} passed, {results.count(False)} failed")
    return not all(results)


sys.exit(main())
