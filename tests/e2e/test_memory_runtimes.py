"""tracer memory on runtimes that have a heap of their own."""

import re
import subprocess
import time

import pytest

from harness import java, node
from harness.build import build, line_of
from harness.interpreters import interpreter, script
from harness.leaks import amounts, ask, await_reading, growing
from harness.tracer import follows, names, report, run

EXACT = ["--max-overhead", 0]


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.14"])
def test_python_objects_small_and_large_have_python_frames(start, trace, version):
    target = start(*script(f"python-{version}", "leaks"), "small,large", 1)
    ask(target, 1)
    tracer = trace("memory", "-p", target.pid, *EXACT, "--buffer-size", "128M")
    ask(target, 200)
    result = tracer.interrupt().wait()
    small = [row for row in result.within("leak_small") if row["count"] and
             row["value"]["max"] == 240]
    # The first block of each pool is not seen. A pool holds 16 of these before 3.10, and then 68.
    assert 185 <= sum(row["count"] for row in small) <= 200
    frame = next(frame for frame in small[0]["stack"] if frame["kind"] == "python")
    assert frame["line"] == line_of("leaks.py", "the small leak")
    assert follows(["leak_small", "serve", "main"], names(small[0]))
    assert 200 * 20000 < amounts(result, "leak_large")[1] < 200 * 20100
    assert amounts(result, "use_buffers")[0] < 10 and result.completeness == 1


def test_free_threaded_python_is_no_all_clear(start):
    target = start(*script("python-3.14t", "leaks"), "small", 1)
    notes = report("memory", "-p", target.pid, "-d", "50ms").notes
    assert "Python's own allocations are not seen" in notes


def test_python_cache_that_outlives_the_run_does_not_hide_a_smaller_leak(start, trace):
    target = start(*script("python-3.11", "leaks"), "small", 1)
    ask(target, 6000)  # which fills the memory that was free
    tracer = trace("memory", "-p", target.pid, *EXACT, "--buffer-size", "128M")
    for _ in range(29):
        ask(target, 10)
        time.sleep(0.02)
    result = tracer.interrupt().wait()
    assert any("leak_small" in names(row) for row in growing(result))
    assert "a cache looks like a leak" in result.notes


def test_leak_of_a_busy_python_is_found_in_windows(start, trace):
    target = start(*script("python-3.11", "leaks"), "small", 0)
    tracer = trace("memory", "-p", target.pid, "--max-overhead", 30, "--interval", "250ms",
                   stdout=subprocess.PIPE)
    # By then the run has outlasted the 300 entries of the cache several times.
    reading = await_reading(tracer, lambda each: any(row.get("estimated") and row["count"] > 3000
                                                     for row in growing(each)))
    assert not [(names(row), row["memory"], row["count"]) for row in growing(reading)
                if "leak_small" not in names(row)], reading.notes


@pytest.mark.architecture
@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["whole", "stripped"])
def test_go_agrees_with_its_own_profile_and_gets_no_probes(start, trace, tmp_path, flags):
    program = build("leaks.go", *flags, name="leaks-go")
    target = start(program, tmp_path / "heap")
    tracer = trace("memory", "-p", target.pid)
    leaked = ask(target, 10000)[1]
    result = tracer.interrupt().wait()
    top = subprocess.check_output(["go", "tool", "pprof", "-top", "-unit=B", "-cum",
                                   "-symbolize=none", tmp_path / "heap"], text=True)
    by_pprof = int(re.search(r"(\d+)B +\S+ +main\.leak$", top, re.M)[1])
    assert amounts(result, "main.leak")[1] == pytest.approx(by_pprof, rel=0.01)
    assert by_pprof == pytest.approx(leaked, rel=0.6)
    first = result.rows[0]
    assert names(first)[:3] == ["main.newBuffer", "main.leak", "main.main"] and first["estimated"]
    assert first["stack"][0]["line"] == line_of("leaks.go", "the leak")
    assert not result.health.get("overhead_ns")


def test_go_profile_with_too_many_stacks_keeps_the_oldest_and_says_so(start, trace):
    target = start(build("many_stacks.go"))
    tracer = trace("memory", "-p", target.pid)
    for _ in range(3):
        target.send()
        target.expect("ready")
    result = tracer.interrupt().wait()
    assert amounts(result, "main.leak")[1] == pytest.approx(3 << 20, rel=0.001)
    assert "oldest 65,536 are not seen" in result["lead"] + result.notes


def test_go_without_a_profile_has_its_allocations_sampled(start, trace, tmp_path):
    target = start(build("unprofiled.go", "-ldflags=-s -w"))
    tracer = trace("memory", "-p", target.pid, *EXACT, "-o", tmp_path / "run.tracer", as_json=False)
    ask(target, 100)
    tracer.interrupt().text()
    text = run("report", tmp_path / "run.tracer").stdout
    assert "keeps no heap profile" in text and re.search(r"400 KiB.*main\.leak", text), text


@pytest.mark.parametrize("version", [8, java.DEBIAN_VERSION, 25])
def test_java_allocations_by_class(start, trace, version):
    target = start(*java.command(version, "-XX:+UseSerialGC", "-XX:TLABSize=64k",
                                 "-XX:-ResizeTLAB", *["-XX:-FastTLABRefill"] * (version == 8),
                                 "Churn"))
    ask(target, 20)
    tracer = trace("memory", "-p", target.pid, "--mode", "allocated", *EXACT)
    ask(target, 64)
    result = tracer.interrupt().wait()
    for name, maker, mib in ("int[]", "Churn.makeArray", 48), ("Churn$Item", "Churn.makeItem", 16):
        rows = [row for row in result.rows if names(row)[0] == name and maker in names(row)]
        assert sum(row["value"]["sum"] for row in rows) == pytest.approx(mib << 20, rel=0.3)


def test_jdk_8_says_what_its_slow_path_misses(start, trace):
    target = start(*java.command(8, "-XX:+UseSerialGC", "-Xint", "Churn"))
    tracer = trace("memory", "-p", target.pid, "--mode", "allocated", *EXACT)
    ask(target, 4)
    assert "-XX:-FastTLABRefill" in tracer.interrupt().wait().notes


def test_ruby_gets_script_frames_and_a_note_on_its_heap(start, trace):
    target = start(*interpreter("ruby-3.1"), "-e",
                   "$stdout.sync = true; $kept = []; def keep = $kept << 'x' * 50000;"
                   "puts 'ready'; while gets; $_.to_i.times { keep }; puts 0; end")
    tracer = trace("memory", "-p", target.pid, *EXACT)
    ask(target, 20)
    result = tracer.interrupt().wait()
    assert 20 * 50000 <= amounts(result, "Object#keep")[1] < 21 * 50000
    assert "Ruby's managed heap" in result.notes


def test_node_has_its_frames_above_those_of_the_allocator(start, trace):
    program = """
        const kept = [];
        function keep() { kept.push(Buffer.alloc(40e6)); }
        function serve(line) { for (let i = 0; i < line; i++) keep(); console.log(0); }
        process.stdin.on("data", serve);
        console.log("ready");"""
    target = start(node.program("24"), "-e", program)
    ask(target, 1)
    tracer = trace("memory", "-p", target.pid, *EXACT)
    ask(target, 3)
    result = tracer.interrupt().wait()
    large = [row for row in result.rows if row["count"] and row["value"]["min"] >= 40e6]
    assert sum(row["count"] for row in large) == 3 and "managed heap" in result.notes
    assert all(follows(["keep", "serve", "onStreamRead"], names(row)) for row in large)
