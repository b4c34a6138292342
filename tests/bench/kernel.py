"""Probes in the kernel, beside bpftrace. It cannot be confined to a process, so a guest runs both.

As a program, this file is the part that runs in the guest.
"""

import contextlib
import json
import subprocess
import sys

from bench.measure import bar, table
from harness import TOP, TRACER, tutorial
from harness.build import build
from harness.process import Target
from harness.tracer import Tracer

TURNS, ROUNDS, HITS = 7, 9, 10000


def in_guest(part):
    build("kernel_work.c")
    output = subprocess.check_output(
        [TOP / "tools/vm-run.sh", "6.1", "env", f"TRACER={TRACER}", "PYTHONPATH=tests",
         sys.executable, "-m", "bench.kernel", part], text=True)
    return json.loads(output.partition("RESULT ")[2].splitlines()[0])


def time_hits():
    """The emulator slows down for seconds on end, so tools take turns and the best round counts."""
    with contextlib.closing(Target(build("kernel_work.c"), "signal-rounds", HITS)) as target:
        def time_rounds():
            """A guest's clock may move only by ticks, so a round must span many."""
            return [float(target.send() or target.expect("")) for _ in range(ROUNDS)]

        costs = {"untraced": [], "tracer": [], "bpftrace": []}
        for _ in range(TURNS):
            costs["untraced"] += time_rounds()
            with contextlib.closing(Tracer("tracepoint", "-a", "signal_generate", "--by", "comm",
                                           "--hist", "args.sig")) as tracer:
                costs["tracer"] += time_rounds()
                assert tracer.interrupt().wait().count() >= ROUNDS * HITS
            peer = tutorial.Bpftrace("t:signal:signal_generate { @[comm] = hist(args->sig); }")
            costs["bpftrace"] += time_rounds()
            peer.stop()
    return {name: min(rounds) for name, rounds in costs.items()}


def tracepoint_cost(folder):
    """one hit of a tracepoint, with a histogram by thread name; emulated, so only ratios count"""
    costs = in_guest("time_hits")
    added = {name: ns - costs["untraced"] for name, ns in costs.items()}
    table(["", "ns", "added"], [[name, f"{ns:.0f}", f"{added[name]:.0f}"]
                                for name, ns in costs.items()])
    bar(added["tracer"] <= added["bpftrace"],
        f"no more than bpftrace: {added['tracer'] / added['bpftrace']:.2f}")


def tutorial_oneliners(folder):
    """the one-liners of bpftrace's tutorial, unchanged, on one workload"""
    figures = in_guest("compare")
    equal = sum(ours == theirs > 0 for ours, theirs in figures.values())
    table(["lesson", "tracer", "bpftrace"], [[number, *pair] for number, pair in figures.items()])
    bar(equal >= 9, f"at least 9 with equal figures: {equal}")


BENCHMARKS = [tracepoint_cost, tutorial_oneliners]

if __name__ == "__main__":
    parts = {"time_hits": time_hits, "compare": tutorial.compare}
    print("RESULT", json.dumps(parts[sys.argv[1]]()))
