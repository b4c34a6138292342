"""A traced run prints and exits exactly as an untraced one does."""

import sys

import pytest

from harness import RELEASE
from harness.build import build
from harness.workloads import PYTHON

CALLS = 100
# source, mode, pattern, calls that return, calls that do not
CASES = {
    "throw": ("hazards.cpp", "throw", "shop::victim(long)", 50, 50),
    "callback": ("hazards.cpp", "throw", "victim_with_callback", 50, 50),
    "catch": ("hazards.cpp", "catch", "victim_that_catches", 100, 0),
    "cancel": ("hazards.cpp", "cancel", "victim_that_waits", 50, 50),
    "longjmp": ("hazards.cpp", "longjmp", "victim_that_jumps", 50, 50),
    "fibers": ("hazards.cpp", "fibers", "victim_that_yields", 98, 2),
    "own-return-address": ("hazards.cpp", "peek", "victim_that_peeks", 100, 0),
    "seccomp": ("hazards.cpp", "seccomp", "victim_that_is_plain", 100, 0),
    "rust-panic": ("panics.rs", "", "panics::victim", 50, 50),
    "go": ("server.go", "", "main.victim", 100, 0),
}


@pytest.mark.parametrize("case", [pytest.param(name, marks=pytest.mark.kernel)
                                  if name in ("throw", "seccomp") else name for name in CASES])
def test_auto_leaves_the_target_as_it_was(start, trace, case):
    source, mode, pattern, returned, unreturned = CASES[case]
    untraced = start(build(source), mode, CALLS).finish()
    target = start(build(source), mode, CALLS)
    tracer = trace("func", "-p", target.pid, pattern)
    assert target.finish() == untraced
    result = tracer.wait()
    assert (result.count(), result.health.get("unreturned", 0)) == (returned, unreturned)


@pytest.mark.skipif(RELEASE < (6, 13), reason="it would reach one here, so tracer refuses it")
def test_the_hazard_is_real_and_never_reaches_a_bystander(start, trace):
    target, bystander = (start(build("hazards.cpp"), "throw", CALLS) for _ in range(2))
    trace("func", "-p", target.pid, "-f", "shop::victim(long)", "--returns", "trampoline")
    bystander.finish()
    target.send()
    assert target.process.wait() == -6


@pytest.mark.architecture
def test_go_arguments_durations_and_moving_stacks(start, trace):
    target = start(build("server.go"), "", 400)
    timed = trace("func", "-p", target.pid, "main.victim", "--by", "str(arg0, arg1),arg2,retval",
                  "--max-overhead", 0)
    counted = trace("func", "-p", target.pid, "main.grow", "net/http.(*conn).serve", "--count",
                    "--max-overhead", 0)
    assert int(target.finish()) == 400 * 46
    result = timed.wait()
    assert result.counts("str(arg0, arg1)", "arg2", "retval") == \
        {("/page0", 40, 46): 200, ("/page1", 40, 46): 200}
    assert all(row["value"]["min"] >= 2e6 for row in result.rows)
    assert counted.wait().counts() == {"main.grow": 400 * 41, "net/http.(*conn).serve": 400}


@pytest.mark.parametrize("modules", [["libc:*", "libz:*", "libm:*"], ["python3*:*"]])
def test_every_function_of_real_libraries_at_once(start, trace, modules):
    script = 'print("ready", flush=True); input()' + PYTHON % 0.001 + "print(hash(len(text)))"
    untraced = start(sys.executable, "-c", script).finish()
    target = start(sys.executable, "-c", script)
    tracer = trace("func", "-p", target.pid, *modules)
    assert target.finish() == untraced
    result = tracer.wait()
    assert result.health["functions"] > 1000 and result.count() > 1000
