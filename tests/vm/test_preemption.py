"""Uprobe programs that are preempted in their middle, by threads that run the same program.

From Linux 6.13 that corrupts a program which has a private stack, and can panic the kernel.
On 6.12 it keeps the other threads from getting task storage.
"""

import pytest

from harness import IN_VM
from harness.build import build
from harness.tracer import follows, names

pytestmark = [pytest.mark.kernel,
              pytest.mark.skipif(not IN_VM, reason="a failure may panic: use make test-kernels")]

CROWD = build("crowd.c")  # on import, so that the host builds it
THREADS = 64
CALLS = 200
KEYS = ["arg0", "arg1 - arg0", "str(arg2)"]


@pytest.mark.parametrize("how", [
    ["usdt", "crowd:call"], ["func", "crowd:call", "--returns", "sites"],
    ["func", "crowd:call", "--returns", "trampoline"]], ids=lambda how: how[-1])
@pytest.mark.parametrize("path", [[], ["--stack", "--buffer-size", "128M"]], ids=["summed", "ring"])
def test_no_thread_gets_the_values_of_another(start, trace, how, path):
    target = start(CROWD, THREADS, CALLS)
    tracer = trace(*how, *path, "-p", target.pid, "--by", ",".join(KEYS), "--hist", "arg3",
                   *["--max-overhead", 0, "--where", "retval == arg0"] * (how[0] == "func"))
    preemptions = int(target.finish())
    result = tracer.wait()
    print(f"{preemptions} preemptions in {THREADS * CALLS} calls")
    assert preemptions > 10
    assert result.counts(*KEYS) == {(i, 1000, f"thread {i}"): CALLS for i in range(THREADS)}, \
        result.health
    assert sum(row["value"]["sum"] for row in result.rows) == THREADS * sum(range(CALLS))
    assert not path or all(row["complete"] and follows(["call", "work"], names(row))
                           for row in result.rows)
