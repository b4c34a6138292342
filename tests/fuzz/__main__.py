"""Runs fuzz targets. Each keeps its corpus, log and findings in a folder beside the program."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import SEEDS

# A size that the input claims may be refused, but only by malloc(): xrealloc() would exit.
ENVIRONMENT = {"PATH": os.environ["PATH"], "UBSAN_OPTIONS": "print_stacktrace=1",
               "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64:"
                               "quarantine_size_mb=32"}


def call(command, log):
    """Whether it succeeded, and the CPU time that it got."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, open(log, "w") as output:
        process = subprocess.Popen(command, cwd=scratch, env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return process.returncode == 0, usage.ru_utime + usage.ru_stime


def fuzz(options, name):
    folder = options.program.parent / name
    seeds, corpus, log = folder / "seeds", folder / "corpus", folder / "log"
    command = [options.program, f"--target={name}", f"-artifact_prefix={folder}/"]

    shutil.rmtree(seeds, ignore_errors=True)
    for each in (seeds, corpus):
        each.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[name]()):
        (seeds / str(index)).write_bytes(seed)
    limits = [f"-runs={options.runs}", "-seed=1"] if options.runs else [
        f"-max_total_time={options.seconds}", corpus]
    start = time.monotonic()
    passed, cpu_s = call([*command, "--seeds", *sorted(seeds.iterdir())], log)
    if passed:
        passed, cpu_s = call([*command, "-close_fd_mask=2", "-timeout=120", "-malloc_limit_mb=4096",
                              "-print_final_stats=1", *limits, seeds], log)
    text = log.read_text(errors="replace")
    if not passed:
        lines = [line for line in text.splitlines() if not line.startswith(("#", "INFO"))]
        print(f"{name}: FAILED; from {log}:", *lines[-60:], sep="\n", flush=True)
        return False
    runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", text)[-1]
    print(f"{name:10} {runs:>9} runs {edges:>6} edges {time.monotonic() - start:5.0f} s "
          f"{cpu_s:5.0f} s of CPU", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("program", type=lambda text: Path(text).resolve())
    parser.add_argument("targets", nargs="*", help="all, unless some are named")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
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
