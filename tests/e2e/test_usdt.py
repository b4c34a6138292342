"""USDT probes: exact counts and values, wherever and whenever the probe appears."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import IN_VM, RELEASE
from harness.bpf import objects_of, private_stack_frames
from harness.build import build, library
from harness.process import read_line, stop
from harness.tracer import follows, in_own_pid_namespace, names, report, run


def probed(mode, amount, *options):
    return report("usdt", *options, "--", build("probes.c"), mode, amount)


@pytest.mark.kernel
@pytest.mark.parametrize("command", [["usdt", "app:tick"], ["func", "tick"]])
def test_uprobe_programs_get_no_private_stack(start, trace, command):
    target = start(build("probes.c"), "count")
    tracer = trace(*command, "-p", target.pid, "--stack", "--by", "str(arg0), arg1 * arg1")
    uprobes = [info for info in objects_of(tracer.process.pid, "prog") if info["prog_type"] == "2"]
    assert uprobes and not any(private_stack_frames(info["prog_id"]) for info in uprobes)


def test_that_check_sees_a_private_stack_where_there_is_one(start, trace):
    if RELEASE < (6, 13):
        pytest.skip("private stacks came with Linux 6.13")
    sampler = trace("-p", start(build("probes.c"), "count").pid)
    assert any(private_stack_frames(info["prog_id"])
               for info in objects_of(sampler.process.pid, "prog"))


@pytest.mark.kernel
def test_hits_from_many_threads_are_counted_exactly(start, trace):
    hits = 32000 if IN_VM else 1600000
    target = start(build("probes.c"), "threads", hits, env={"THREADS": "32"})
    tracer = trace("usdt", "-p", target.pid, "app:tick", "--hist", "arg0", "--by", "arg1")
    target.finish()
    result = tracer.wait()
    assert result.counts("arg1") == {digit: hits // 10 for digit in range(10)}
    assert sum(row["value"]["sum"] for row in result.rows) == 32 * sum(range(hits // 32))
    assert result.health["lost"] == 0


def test_100000_keys_are_all_kept():
    result = probed("count", 100000, "app:tick", "--by", "arg0")
    assert result.counts("arg0") == dict.fromkeys(range(100000), 1)


@pytest.mark.parametrize("argument", ["arg0", "arg1"])
@pytest.mark.parametrize("path", [[], ["--stack", "--buffer-size", "64M"]],
                         ids=["summed", "ring"])
def test_histogram_covers_the_whole_range_exactly(start, trace, argument, path):
    target = start(build("probes.c"), "wide", 3000)
    tracer = trace("usdt", "-p", target.pid, "app:wide", "--hist", argument, *path)
    values = [int(line) % 2**64 if argument == "arg1" else int(line)
              for line in target.finish().split()]
    value = tracer.wait().rows[0]["value"]
    assert [int(value[name]) for name in ("sum", "min", "max")] == \
        [sum(values), min(values), max(values)]
    assert isinstance(value["max"], str)
    for bucket in value["buckets"]:
        assert bucket["count"] == sum(int(bucket["lo"]) <= v <= int(bucket["hi"]) for v in values)
    assert sum(bucket["count"] for bucket in value["buckets"]) == 3000
    truth = sorted(values)[2699]
    assert abs(int(value["p90"]) - truth) <= 0.04 * abs(truth)


@pytest.mark.parametrize("expression, truth", [
    ("arg0 * 3 - 700 >> 2", lambda n: n * 3 - 700 >> 2),
    ("(arg0 - 150) / 7 + (arg0 - 150) % 7", lambda n: int((n - 150) / 7) * -6 + n - 150),
    ("(int8)arg0 ^ ~arg1", lambda n: ((n + 128) % 256 - 128) ^ ~(n % 10)),
    ("arg0 > 2us / 10 && !arg1 || arg0 == 3", lambda n: int(n > 200 and n % 10 == 0 or n == 3)),
    ("100 / arg1", lambda n: 100 // (n % 10) if n % 10 else None),
    ('(probe == "app:tick") + arg1 + (comm == "probes")', lambda n: n % 10 + 2),
])
def test_kernel_computes_expressions_as_c_does(expression, truth):
    result = probed("count", 300, "app:tick", "--by", f"arg0, {expression}")
    assert result.counts("arg0", expression) == {(n, truth(n)): 1 for n in range(300)}
    assert result.health.get("null_values", 0) == sum(truth(n) is None for n in range(300))


def test_where_keeps_only_matching_events():
    result = probed("count", 1000, "app:*", "--where", "arg1 == 3 && probe != 'app:early'",
                    "--where", "arg0 < 500")
    assert result.counts() == {"app:tick": 50}


@pytest.mark.kernel
def test_strings_are_read_also_from_untouched_pages():
    result = probed("texts", 1, "app:text", "--by", "str(arg0)")
    assert result.counts("str(arg0)") == dict.fromkeys(
        ["plain", "", 'café \x1b[2J"\\xff', "x" * 128 + "...", "untouched", "across pages", None],
        1)
    assert result.health["null_values"] == 1


def test_lengths_comparisons_and_pointers():
    keys = ["str(arg0, 1024)", "str(arg0, 3)", "*arg1", "*(int32*)(arg1 + 8)", "str(*(arg1 + 16))",
            "str(arg0, arg2)"]
    result = probed("texts", 1, "app:text", "--by", ",".join(keys), "--where",
                    'arg2 == 3 || str(arg0) == "untouched"')
    assert set(result.counts(*keys)) == {("x" * 300, "xxx...", 7, -404, "/index", "xxx"),
                                         ("untouched", "unt...", 7, -404, "/index", "unto")}


def test_each_site_has_its_own_operands():
    result = probed("sites", 3, "app:twice", "--by", "arg0,arg1")
    assert result.counts("arg0", "arg1") == {
        **{(-i, None): 1 for i in range(3)}, **{(str(2**64 - 1), i): 1 for i in range(3)}}
    assert "has 1 argument, so its arg1 is null" in result.notes


def test_floats_scale_and_an_unreadable_operand_is_named_and_null():
    result = probed("reals", 4, "app:real", "--by", "arg0,arg1", "--hist", "arg0 * 10",
                    "--where", "arg0 > 0")
    assert {(*row["keys"].values(), row["value"]["sum"]) for row in result.rows} == \
        {(0.5, None, 5), (1, None, 10), (1.5, None, 15)}
    assert re.search(r"arg1 of app:real \(.*\) cannot be read", result.notes)


def test_stack_leads_to_the_probe():
    row, = probed("count", 100, "app:tick", "--stack").rows
    assert row["count"] == 100 and row["complete"]
    assert names(row)[0] == "tick" and follows(["count", "main", "_start"], names(row))


def test_each_lists_events_in_order_with_their_arguments(trace):
    events = trace("usdt", "app:tick", "--each", "--", build("probes.c"), "count", 5000).lines()
    assert [event["args"] for event in events] == [[n, n % 10] for n in range(5000)]
    text = run("usdt", "app:text", "--each", "--by", "str(arg0)", "--", build("probes.c"),
               "texts").stdout
    assert 'str(arg0)="plain"' in text and "\\x1b[2J" in text and "\x1b" not in text


def test_reader_that_leaves_ends_the_run(start, trace):
    target = start(build("probes.c"), "paced", 10**6)
    tracer = trace("usdt", "-p", target.pid, "app:tick", "--each", stdout=subprocess.PIPE)
    target.send()
    assert json.loads(read_line(tracer.process.stdout))["args"] == [0, 0]
    tracer.process.stdout.close()
    assert tracer.process.wait(timeout=30) == 0


def test_intervals_have_their_own_exact_figures(trace):
    lines = trace("usdt", "app:tick", "--hist", "arg0", "-i", "100ms", "--", build("probes.c"),
                  "paced", 500).lines()
    spans = [(row["value"]["min"], row["value"]["max"]) for line in lines for row in line.rows]
    assert len(spans) >= 4 and sum(line.count() for line in lines) == 500
    assert [n for low, high in spans for n in range(low, high + 1)] == list(range(500))


def test_overflow_is_counted_exactly(start, trace):
    target = start(build("probes.c"), "count", 50000)
    tracer = trace("usdt", "-p", target.pid, "app:tick", "--stack", "--buffer-size", "256K")
    stop(tracer.process)
    target.finish()
    tracer.process.send_signal(signal.SIGCONT)
    health = tracer.wait().health
    assert health["lost"] > 0 and health["lost"] + health["events"] == 50000


@pytest.mark.kernel
@pytest.mark.parametrize("kind, hits", [("pid", 500), ("tree", 2000), ("cgroup", 2000)])
def test_each_target_counts_its_own_hits_alone(start, trace, cgroup, kind, hits):
    target = start(build("probes.c"), "forks", 500, preexec_fn=cgroup.enter)
    bystander = start(build("probes.c"), "count", 777)
    options = {"pid": ["-p", target.pid], "tree": ["-p", target.pid, "-f"],
               "cgroup": ["--cgroup", cgroup.path]}
    tracer = trace("usdt", *options[kind], "app:tick")
    bystander.finish()
    target.finish()
    assert tracer.interrupt().wait().counts() == {"app:tick": hits}


ALL = """
import sys
from harness.process import Target
from harness.tracer import Tracer
target = Target(sys.argv[1], "forks", 300)
tracer = Tracer("usdt", "-a", "app:tick")
target.finish()
print(tracer.interrupt().text())
"""


def test_all_covers_its_own_pid_namespace(start):
    start(build("probes.c"), "paced", 10**6).send()
    assert in_own_pid_namespace(ALL, build("probes.c")).counts() == {"app:tick": 1200}


@pytest.mark.parametrize("wrapper", [[], ["env", "A=1"]])
def test_command_and_its_libraries_are_attached_before_they_run(tmp_path, wrapper):
    source = tmp_path / "main.c"
    source.write_text("void fire(long); int main(void) { fire(1); fire(2); }")
    linked = library("probe_library.c")
    program = build(source, linked, f"-Wl,-rpath,{os.path.dirname(linked)}")
    result = report("usdt", "julia:test", "--", *wrapper, program)
    assert result.counts() == {"julia:test": 2} and "late_files" not in result.health
    assert probed("count", 0, "early").counts() == {"app:early": 1}


@pytest.mark.kernel
@pytest.mark.parametrize("verb", ["load", "load-memfd"])
def test_probe_in_a_library_that_comes_later_is_waited_for(start, trace, tmp_path, verb):
    target = start(build("plugin_host.c"))
    tracer = trace("usdt", "-p", target.pid, "julia:test")
    assert "waiting" in tracer.errors
    target.send(f"{verb} {shutil.copy(library('probe_library.c'), tmp_path / 'jl_x7Qz')}")
    target.expect("ok")
    os.unlink(tmp_path / "jl_x7Qz")
    tracer.expect("attached to")
    target.send("run 1000")
    target.finish()
    result = tracer.wait()
    assert result.counts() == {"julia:test": 1000} and result.health["late_files"] == 1
    assert "after it was loaded" in result.notes


@pytest.mark.architecture
@pytest.mark.parametrize("verb", ["load", "load-memfd"])
def test_deleted_library_is_found_after_its_mapping_was_split(start, trace, tmp_path, verb):
    """Its code is its first segment, and tracer is stopped until the loader has finished."""
    plugin = library("probe_library.c", "-Wl,-z,noseparate-code")
    target = start(build("plugin_host.c"))
    tracer = trace("usdt", "-p", target.pid, "julia:test")
    stop(tracer.process)
    target.send(f"{verb} {shutil.copy(plugin, tmp_path / 'jl_x7Qz')}")
    target.expect("ok")
    os.unlink(tmp_path / "jl_x7Qz")
    tracer.process.send_signal(signal.SIGCONT)
    tracer.expect("attached to")
    target.send("run 1000")
    target.finish()
    assert tracer.wait().counts() == {"julia:test": 1000}


def test_mistyped_probe_gets_a_near_match():
    result = run("usdt", "app:tcik", "--", build("probes.c"), "count")
    assert "did you mean app:tick?" in result.stderr and "no probe app:tcik" in result.stdout


def test_mistake_in_an_expression_gets_a_caret():
    result = run("usdt", "a:b", "--where", "arg0 > agr1", "--", "true")
    assert result.returncode == 2
    assert result.stderr.splitlines()[1:] == ["  arg0 > agr1", "         ^"]


def test_list_shows_sizes_and_signs_of_file_process_and_container(start, cgroup):
    container_id = os.urandom(32).hex()
    target = start(build("probes.c"), "count", preexec_fn=cgroup.child(container_id).enter)
    for what in ([build("probes.c")], ["-p", target.pid], ["--container", container_id[:12]]):
        rows = report("list", *what, "--usdt", "app:*").rows
        types = {(row["name"], *((arg["size"], arg["signed"]) for arg in row["args"]))
                 for row in rows}
        assert {("app:tick", (8, True), (4, True)), ("app:twice", (1, True)), ("app:early",),
                ("app:twice", (8, False), (4, True))} <= types
        assert {row["kind"] for row in rows} == {"usdt"}
    assert "app:wide(int64, uint64)" in run("list", build("probes.c"), "wide").stdout


def test_text_histogram_has_bars_and_percentiles():
    text = run("usdt", "app:tick", "--hist", "arg0", "--", build("probes.c"), "count", 1024).stdout
    assert re.search(r"\[512, 1Ki\) +512 \|#{40}\|", text)
    assert re.search(r"count 1,024 +sum 523,776 .*p50 503 .*max 1,023", text)
