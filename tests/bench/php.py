"""PHP's frames: how true they are in each version, and what the target pays for them."""

import contextlib
import json
import time
from pathlib import Path

from bench.measure import bar, table, tracer
from harness import php
from harness.bpf import objects_of, timing_programs
from harness.php_servers import Server
from harness.process import Target
from harness.tracer import Report

DEPTH = 100
SECONDS = 3
VARIANTS = php.SERIES + [variant for variant in php.WITH_JIT if variant.endswith("+jit")]
POOLS = [*(("fastcgi", f"{series}+{'jit' if series >= '8.2' else 'opcache'}")
           for series in php.SERIES), ("apache", "8.2+opcache")]


def cpu_s(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def bpf_s(tool):
    return sum(int(info["run_time_ns"]) for info in objects_of(tool.process.pid, "prog")) / 1e9


def named_share(result):
    counts = [(row["count"], bool(frame["function"]))
              for row in result.rows for frame in php.php_frames(row)]
    return sum(count for count, is_named in counts if is_named) / sum(count for count, _ in counts)


def measure_deep(variant, program, folder):
    target, stack = php.start_busy(Target, php.script(variant, program))
    with contextlib.closing(target), timing_programs():
        tool = tracer(folder, "-p", target.pid, "-F", 99, "--format", "json")
        # The first sample also sends every name.
        time.sleep(0.1)
        began = bpf_s(tool), cpu_s(target.pid)
        time.sleep(SECONDS)
        paid = (bpf_s(tool) - began[0]) / (cpu_s(target.pid) - began[1])
        result = Report(json.loads(tool.stop().text()))
    right = result.count(lambda row: row["complete"] and php.ends_in(row, stack))
    return right / result.count(), named_share(result), paid


def measure_pool(kind, variant, folder):
    """A stack is right if it is whole, and is the program's own wherever that is known."""
    with contextlib.closing(Server(kind, variant, "shop.php", folder, max_requests=50)) as server:
        stack = php.plain(json.loads(server.get("/basket/3").splitlines()[-1]))
        tool = tracer(folder, "-p", server.pid, "-f", "-F", 999, "--format", "json")
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            server.get_all(["/basket/3"] * 30)
        result = Report(json.loads(tool.stop().text()))
    assert result.within("Shop\\Basket::price")
    right = result.count(lambda row: row["complete"] and (
        "Shop\\Basket::price" not in php.php_names(row) or php.as_told(row)[1:] == stack))
    return right / result.count(), named_share(result)


def php_stacks(folder):
    """a script 100 frames deep at 99 Hz, and a Symfony application in a pool at 999 Hz"""
    program = php.write_deep_program(folder, DEPTH)
    deep = {variant: measure_deep(variant, program, folder) for variant in VARIANTS}
    folder.chmod(0o755)
    pools = {f"{variant}, {kind}": measure_pool(kind, variant, folder / f"{kind}-{variant}")
             for kind, variant in POOLS}
    table(["", "stacks right", "frames named", "target's time in BPF"],
          [[name, *(f"{share:.2%}" for share in shares), "-"][:4]
           for name, shares in (deep | pools).items()])
    right, named = (min(shares[i] for shares in (deep | pools).values()) for i in range(2))
    paid = max(shares[2] for shares in deep.values())
    bar(right >= 0.99, f"at least 99% of stacks whole and right: {right:.2%}")
    bar(named >= 0.995, f"at least 99.5% of script frames named: {named:.2%}")
    bar(paid < 0.01, f"under 1% of the target's time: {paid:.2%}")


BENCHMARKS = [php_stacks]
