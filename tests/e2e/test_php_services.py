"""PHP's frames in web servers, in each command and in the agent."""

import contextlib
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LIBRARIES, php
from harness.agent import launcher, pprof
from harness.php import as_told, php_names, plain
from harness.php_servers import WORKERS, Server
from harness.process import wait_until_asleep
from harness.tracer import follows, names, report


@pytest.fixture
def serve(cleanup, open_dir, cgroup):
    """The PHP processes are in the test's cgroup."""
    return lambda kind, variant, script, **options: cleanup.enter_context(contextlib.closing(
        Server(kind, variant, script, open_dir, preexec_fn=cgroup.enter, **options)))


@pytest.mark.parametrize("kind, variant", [
    ("fastcgi", "7.4+opcache"), ("fastcgi", "8.0"), ("fastcgi", "8.1+jit"),
    ("fastcgi", "8.2+opcache"), ("fastcgi", "8.4+jit"), ("fastcgi", "8.5+opcache"),
    ("apache", "8.2"), ("apache", "8.2+jit")])
def test_a_symfony_application_whose_workers_come_and_go(kind, variant, serve, trace, cgroup):
    server = serve(kind, variant, "shop.php", max_requests=5)
    server.get_all(["/basket/3"] * 6)
    tracer = trace("profile", "-F", 1999, "--by", "pid", "--cgroup", cgroup.path)
    pages = server.get_all(["/basket/20"] * 24)
    result = tracer.interrupt().wait()
    stack = plain(json.loads(pages[0].splitlines()[-1]))
    rows = result.within("Shop\\Basket::price")
    assert len(stack) > 10 and all(as_told(row)[1:] == stack for row in rows)
    assert len({row["keys"]["pid"] for row in rows}) >= WORKERS
    assert result.completeness >= 0.99, result.health
    assert "JIT" not in result.notes and "cannot read" not in result.notes


@pytest.mark.parametrize("variant", ["7.4", "8.2", "8.2+opcache"])
def test_code_at_a_reused_address_has_its_own_name(variant, serve, trace, cgroup, open_dir):
    server = serve("fastcgi", variant, "churn.php")
    tracer = trace("syscalls", "lseek", "--where", "arg1 >= 5000000", "--by", "arg1", "--stack",
                   "--cgroup", cgroup.path)
    assert not any(server.get_all([f"/?number={number}" for number in range(150)]))
    found = {row["keys"]["arg1"] - 5000000: as_told(row)[1]
             for row in tracer.interrupt().wait().rows}
    assert found == {number: [f"C{number:05}::f{number:05}", f"{open_dir}/made_{number:05}.php", 1]
                     for number in range(150)}


def in_errand(name):
    return lambda row: follows([f"Clerk::{name}", "Clerk::errand", "{main}"], php_names(row))


def do(start, trace, name, *arguments, **options):
    target = start(*php.script("8.2", "errands.php", name), **options)
    wait_until_asleep(target.pid)
    tracer = trace(*arguments, "-p", target.pid)
    target.process.communicate(b"\n")
    return tracer.wait()


@pytest.mark.kernel
@pytest.mark.parametrize("mode", ["offcpu", "wall"])
def test_waits(mode, start, trace):
    assert do(start, trace, "nap", "profile", "--mode", mode).time_ns(in_errand("nap")) >= 0.199e9


@pytest.mark.kernel
def test_calls(start, trace, tmp_path):
    shutil.copy(LIBRARIES / "libc.so.6", tmp_path)
    result = do(start, trace, "ask", "func", "libc.so.6:getloadavg", "--stack",
                env={"LD_LIBRARY_PATH": tmp_path})
    assert result.count(in_errand("ask")) == 7 and result.completeness == 1


@pytest.mark.kernel
def test_a_crash_from_endless_recursion(start, trace):
    [row] = do(start, trace, "die", "crash", stderr=subprocess.DEVNULL).rows
    assert set(php_names(row)) == {"Clerk::die", "array_map"} and not row["complete"]


@pytest.mark.kernel
def test_a_dump_of_a_thread_that_waits_in_a_fiber(start):
    target = start(*php.script("8.2", "errands.php", "waitInFiber"))
    target.send()
    target.expect("waiting")
    wait_until_asleep(target.pid)
    [row] = report("dump", "-p", target.pid).rows
    assert php_names(row) == ["fgets", "Clerk::wait", "Fiber::start", "Clerk::waitInFiber",
                              "Clerk::errand", "{main}"]
    assert row["complete"] and names(row)[-1] in ("_start", None)


def test_the_agent_finds_a_pool_that_starts_after_it(serve, cleanup, cgroup, tmp_path):
    agent = launcher(cleanup, cgroup, tmp_path / "agent.json")({})
    server = serve("fastcgi", "8.2+jit", "shop.php")
    with ThreadPoolExecutor(1) as pool:
        profile = pool.submit(pprof, f"{agent.url}/debug/pprof/profile?seconds=2", "-traces")
        while not profile.done():
            server.get("/basket/400")
    assert re.search(r"Shop\\Basket::price\n +Shop\\Basket::priceOf\n", profile.result())
