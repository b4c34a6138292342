"""tracer memory on native programs that know what they hold."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import IN_VM, RELEASE
from harness.build import build, line_of
from harness.leaks import amounts, ask, await_reading, fact, growing
from harness.process import child_of, read_line, wait_until
from harness.tracer import names, report, run

REQUESTS = 10
PAUSE_US = 1
EXACT = ["--max-overhead", 0]
# It holds all events of a command, however late tracer gets to read them.
ROOMY = ["--buffer-size", "64M"]

ALLOCATORS = {
    "glibc": ([], "gcc"),
    "glibc-static": (["-static"], "gcc"),
    "musl": ([], "musl-gcc"),
    "musl-static": (["-static"], "musl-gcc"),
    "jemalloc": (["-ljemalloc"], "gcc"),
    "jemalloc-static": (["-l:libjemalloc_pic.a", "-lm"], "gcc"),
    "tcmalloc": (["-ltcmalloc_minimal"], "gcc"),
    "tcmalloc-static": (["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"], "gcc"),
    "mimalloc": (["-lmimalloc"], "gcc"),
}
KEPT_BYTES = {"by_malloc": 1000, "by_calloc": 1000, "by_realloc": 1000, "by_failed_realloc": 1000,
              "by_posix_memalign": 1000, "by_aligned_alloc": 1000, "by_large_malloc": 40 << 20,
              "by_mmap": 2 * 4096, "by_mremap": 3 * 4096}


def leaks(allocator="glibc"):
    flags, compiler = ALLOCATORS[allocator]
    return build("leaks.c", "-g", *flags, compiler=compiler)


def total_bytes(result):
    return sum(row["value"]["sum"] for row in result.rows if row["count"])


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_each_allocator_is_counted_exactly_and_once(start, trace, allocator):
    target = start(leaks(allocator), "family", PAUSE_US, 0, stderr=subprocess.DEVNULL)
    tracer = trace("memory", "-p", target.pid, *EXACT)
    ask(target, REQUESTS)
    result = tracer.interrupt().wait()
    assert {function: amounts(result, function)[1] for function in KEPT_BYTES} == {
        function: REQUESTS * size for function, size in KEPT_BYTES.items()}
    assert amounts(result, "refresh_cache") == (REQUESTS, REQUESTS * 520)
    assert total_bytes(result) == REQUESTS * (sum(KEPT_BYTES.values()) + 520)
    assert not any(row.get("estimated") for row in result.rows) and not result.health["lost"]
    row, = (row for row in result.within("by_malloc") if row["count"])
    assert names(row)[:4] == ["by_malloc", "leak_by_each_function", "serve", "main"]


@pytest.mark.parametrize("flags", [[], ["-static"], ["-ljemalloc"], ["-ltcmalloc_minimal"],
                                   ["-lmimalloc"]], ids=lambda flags: "".join(flags) or "glibc")
def test_operator_new_is_counted_once_and_may_throw(start, trace, flags):
    can_throw = flags != ["-lmimalloc"]
    target = start(build("news.cpp", "-std=c++17", *flags), *[] if can_throw else ["modest"],
                   stderr=subprocess.DEVNULL)
    ask(target, 1)
    tracer = trace("memory", "-p", target.pid, *EXACT)
    assert ask(target, REQUESTS) == [(1 + REQUESTS) * can_throw]
    result = tracer.interrupt().wait()
    assert {names(row)[0]: (row["count"], row["value"]["sum"])
            for row in result.rows if row["count"]} == {
        "by_new": (REQUESTS, REQUESTS * 1000), "by_new_array": (REQUESTS, REQUESTS * 1000),
        "by_nothrow": (REQUESTS, REQUESTS * 1000), "by_aligned": (REQUESTS, REQUESTS * 1024)}


def test_mode_allocated_shows_churn_and_lists_each_event(start, trace):
    target = start(leaks(), "small", PAUSE_US, 0)
    tracers = [trace("memory", "-p", target.pid, "--mode", "allocated", *EXACT, *more)
               for more in ([], ["--each"])]
    ask(target, REQUESTS)
    result, lines = tracers[0].interrupt().wait(), tracers[1].interrupt().lines()
    buffers = sum(64 + 48 * i for i in range(20))
    assert amounts(result, "use_buffers") == (20 * REQUESTS, buffers * REQUESTS)
    assert amounts(result, "leak_small") == (REQUESTS, 200 * REQUESTS)
    assert [each["name"] for each in result["sample_types"]] == ["alloc_objects", "alloc_space"]
    assert sum(line["value"] for line in lines if "tid" in line) == total_bytes(result)


def test_frees_on_another_thread_are_seen(start, trace):
    target = start(leaks(), "thread", PAUSE_US, 0)
    tracer = trace("memory", "-p", target.pid, *EXACT, "--interval", "100ms",
                   stdout=subprocess.PIPE)
    ask(target, 100)
    await_reading(tracer, lambda reading: amounts(reading, "leak_small") == (100, 100 * 200) and
                  amounts(reading, "hand_over") == (0, 0))


@pytest.mark.parametrize("kind, allocator", [
    ("small", "jemalloc"), ("large", "glibc"), ("vector", "glibc"), ("reachable", "mimalloc"),
    ("written", "glibc"), ("thread", "tcmalloc"), ("sometimes", "glibc")])
def test_leak_of_a_busy_program_is_found_in_windows(start, trace, kind, allocator):
    target = start(leaks(allocator), kind, 0, 1500)
    function = "leak_small" if kind == "thread" else f"leak_{kind}"
    tracer = trace("memory", "-p", target.pid, "--max-overhead", 30, "--interval", "250ms",
                   stdout=subprocess.PIPE)
    leaked_before = ask(target)[1]

    def has_found(reading):
        truth = ask(target)[1] - leaked_before
        return (growing(reading) and function in names(reading.rows[0]) and
                any(row.get("estimated") for row in reading.rows) and
                0.5 < amounts(reading, function)[1] / truth < 2)

    accused = growing(await_reading(tracer, has_found))
    assert not [(names(row), row["memory"]) for row in accused if function not in names(row)]


def test_program_without_a_leak_is_not_accused(start, trace):
    target = start(leaks("jemalloc"), "none", 0, 1500)
    tracer = trace("memory", "-p", target.pid, "--max-overhead", 30, "--interval", "250ms",
                   stdout=subprocess.PIPE)
    windows = 0

    def has_had_windows(reading):
        nonlocal windows
        assert not growing(reading)
        windows += reading.health.get("windows", 0)
        return windows >= 6

    await_reading(tracer, has_had_windows)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Recordings of two runs of a command, which leak for 100 and for 300 requests."""
    folder = tmp_path_factory.mktemp("memory")
    for name, count in (("base", 100), ("new", 300)):
        result = run("memory", *EXACT, *ROOMY, "-o", folder / f"{name}.tracer", "--", leaks(),
                     "small", 1000, 0, input=f"{count}\n")
        assert result.returncode == 0, result.stderr
    return folder


def test_command_is_traced_from_its_first_allocation(saved):
    result = report("report", saved / "new.tracer")
    assert amounts(result, "leak_small") == (300, 300 * 200)
    assert amounts(result, "refresh_cache") == (500, 500 * 520)
    row, = result.within("leak_small")
    assert row["stack"][0]["line"] == line_of("leaks.c", "the small leak")
    assert fact(row, "held_8") == 300 * 200 and sum(count for _, count in row["slices"]) == 300


def test_text_leads_with_the_total_beside_resident_growth(saved):
    text = run("report", saved / "new.tracer").stdout
    assert re.search(r"Note: these stacks hold 3\d\d KiB.*Resident memory grew by", text, re.S)
    assert re.search(r"58\.6 KiB +300 .* leak_small < serve < main", text)


def test_pprof_has_the_usual_names_and_go_reads_it(saved):
    assert run("report", saved / "new.tracer", "-o", saved / "heap.pb.gz").returncode == 0
    for index, total in (("inuse_space", "60000B"), ("inuse_objects", "300"),
                         ("alloc_space", "60000B"), ("alloc_objects", "300")):
        unit = ["-unit=B"] if "space" in index else []
        top = subprocess.check_output(["go", "tool", "pprof", "-top", f"-sample_index={index}",
                                       "-nodefraction=0", *unit, saved / "heap.pb.gz"], text=True)
        assert re.search(rf"^ *{total} .* leak_small", top, re.M), top


def test_base_compares_what_two_runs_hold(saved):
    text = run("report", saved / "new.tracer", "--base", saved / "base.tracer").stdout
    assert re.search(r"19\.5 KiB +58\.6 KiB +\+200% +self +leak_small", text), text
    assert "noise" not in text


def test_report_is_written_when_the_target_is_killed(start, trace):
    target = start(leaks(), "small", PAUSE_US, 0)
    tracer = trace("memory", "-p", target.pid)
    ask(target, REQUESTS)
    target.process.send_signal(signal.SIGKILL)
    assert amounts(tracer.wait(), "leak_small") == (REQUESTS, REQUESTS * 200)


def has_breakpoints(pid):
    """Whether the code of the C library differs in a process from that in its file."""
    first, last, offset, path = re.search(r"(\w+)-(\w+) r-xp (\w+) .* (\S+/libc\.so\S*)",
                                          Path(f"/proc/{pid}/maps").read_text()).groups()
    size = int(last, 16) - int(first, 16)
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        return (os.pread(memory.fileno(), size, int(first, 16)) !=
                os.pread(file.fileno(), size, int(offset, 16)))


def test_children_get_probes_and_bystanders_do_not(start, trace):
    bystander = start(leaks(), "small", PAUSE_US, 0)
    shell = start("sh", "-c", f"echo ready; read go; {leaks()} small {PAUSE_US} 0; exit")
    tracer = trace("memory", "-p", shell.pid, "-f", *EXACT, "--interval", "100ms",
                   stdout=subprocess.PIPE)
    shell.send()
    assert read_line(shell.process.stdout) == "ready\n"
    child = child_of(shell.pid)
    wait_until(lambda: has_breakpoints(child), "the child to get probes")
    await_reading(tracer, lambda reading: ask(shell, 1) and any(
        row["keys"]["pid"] == child and "leak_small" in names(row) for row in reading.rows))
    assert not has_breakpoints(bystander.pid)


@pytest.mark.skipif(RELEASE < (6, 6), reason="this kernel takes each out when it is first hit")
def test_child_that_is_not_traced_loses_the_breakpoints_that_it_inherits(start, trace):
    shell = start("sh", "-c", "echo ready; read go; (echo forked; read end); exit")
    trace("memory", "-p", shell.pid)
    assert has_breakpoints(shell.pid)
    shell.send()
    shell.expect("forked")
    child = child_of(shell.pid)
    wait_until(lambda: not has_breakpoints(child), "the child's breakpoints to go", pause_s=0.05)
    assert has_breakpoints(shell.pid)


def test_stripped_static_program_is_no_all_clear(start):
    target = start(build("leaks.c", "-static", "-s"), "small", PAUSE_US, 0)
    result = report("memory", "-p", target.pid, "-d", "50ms")
    assert result.health["notes"][0].startswith(f"no allocator was found in pid {target.pid}")


@pytest.mark.kernel
@pytest.mark.skipif(not IN_VM, reason="runs out of memory, which only a guest may: make test-vm")
def test_report_is_written_when_the_oom_killer_ends_the_target(start, trace, cgroup):
    (cgroup.path.parent / "cgroup.subtree_control").write_text("+memory")
    (cgroup.path / "memory.max").write_text("8M")
    target = start(leaks(), "fast", PAUSE_US, 0, preexec_fn=cgroup.enter)
    tracer = trace("memory", "-p", target.pid, *EXACT)
    target.send(1000)
    result = tracer.wait()
    assert target.process.wait() == -signal.SIGKILL
    assert "leak_fast" in names(result.rows[0]) and result.rows[0]["value"]["sum"] > 4 << 20


def test_agrees_with_heaptrack(tmp_path):
    command = [leaks(), "reachable", PAUSE_US, 0]
    subprocess.run(["heaptrack", "-o", tmp_path / "heap", *map(str, command)], input=b"100\n",
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    recorded, = tmp_path.glob("heap.*")
    subprocess.run(["heaptrack_print", "--flamegraph-cost-type", "leaked", "-F",
                    tmp_path / "folded", recorded], stdout=subprocess.DEVNULL, check=True)
    lines = [line.rpartition(" ") for line in (tmp_path / "folded").read_text().splitlines()]
    result = report("memory", *EXACT, *ROOMY, "--", *command, input="100\n")
    for function in "leak_reachable", "refresh_cache", "use_buffers":
        assert amounts(result, function)[1] == sum(int(leaked) for stack, _, leaked in lines
                                                   if function in stack)
    assert amounts(result, "leak_reachable")[1] == 100 * 200


def test_redis_filling_with_keys(start, trace, tmp_path):
    socket = tmp_path / "redis"
    server = start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", ready=None)
    wait_until(socket.exists, "Redis")

    def redis(*words, **options):
        return subprocess.check_output(["redis-cli", "-s", socket, *words], text=True, **options)

    def used_bytes():
        return int(re.search(r"used_memory:(\d+)", redis("info", "memory"))[1])

    redis("set", "first", "x")
    before = used_bytes()
    tracer = trace("memory", "-p", server.pid, *EXACT)
    redis(input="".join(f"set key{i} {'x' * 2000}\n" for i in range(500)))
    grown = used_bytes() - before
    result = tracer.interrupt().wait()
    assert result.rows[0]["count"] == 500 and "processInputBuffer" in names(result.rows[0])
    # Redis counts the sizes that jemalloc rounds its requests up to.
    assert total_bytes(result) == pytest.approx(grown, rel=0.1)


def test_processes_of_a_cgroup_are_told_apart(cgroup, start, trace):
    inside = [start(leaks(), "small", PAUSE_US, 0, preexec_fn=cgroup.enter) for _ in range(2)]
    outside = start(leaks(), "small", PAUSE_US, 0)
    tracer = trace("memory", "--cgroup", cgroup.path, *EXACT)
    for count, target in enumerate([*inside, outside], 1):
        ask(target, count)
    assert not has_breakpoints(outside.pid)
    rows = tracer.interrupt().wait().within("leak_small")
    assert {row["keys"]["pid"]: row["count"] for row in rows} == {
        inside[0].pid: 1, inside[1].pid: 2}
