"""Functions: choosing them, and exact counts, values and durations."""

import os
import re
import shutil
import subprocess

import pytest

from harness import IN_VM
from harness.build import build, library
from harness.tracer import follows, names, report, run

MS = 10**6


def traced(mode, amount, *options):
    """Probes for a command attach by file, so they are confined to our own."""
    words = [f"calls:{word[1:]}" if word.startswith(":") else word for word in options]
    return report("func", *words, "--max-overhead", 0, "--", build("calls.c", "-g"), mode, amount)


def row_of(result, name):
    return next(row for row in result.rows if row["name"] == name)


@pytest.mark.architecture
@pytest.mark.parametrize("how", [["--count"], ["--returns", "auto"], ["--returns", "sites"]],
                         ids=["count", "auto", "sites"])
def test_counts_are_exact_for_every_shape_of_function(how):
    result = traced("assorted", 70, ":*", "--exclude", "_*", *how)
    counts = result.counts()
    assert counts["framed"] == 140
    for name in ["add", "many", "choose", "count_down", "with_data", "inner", "outer"]:
        assert counts[name] == 70, name
    # Its only return lies past data, where nothing proves that an instruction starts.
    assert result.health.get("unreturned_in") == \
        (None if how == ["--count"] else {"with_table": 70})


@pytest.mark.kernel
@pytest.mark.parametrize("returns", ["trampoline", "sites"])
def test_arguments_and_return_values_belong_to_their_call(start, trace, returns):
    target = start(build("calls.c", "-g"), "assorted", 20)
    keys = ["arg0", "arg5", "arg6", "str(arg7)", "retval"]
    tracer = trace("func", "-p", target.pid, "calls:many", "--by", ",".join(keys), "--returns",
                   returns, "--where", "arg6 < -4 && retval > 110 && duration > 0")
    target.finish()
    result = tracer.wait()
    assert result.counts(*keys) == {(1, 6, -i, "hello", 125 - i): 1 for i in range(5, 15)}
    assert result.health[f"returns_by_{returns}"] == 1 and "unreturned" not in result.health


def test_count_sees_arguments_although_its_probe_has_moved():
    result = traced("assorted", 10, ":add", ":many", "--count", "--by", "arg0,arg1")
    assert result.counts("name", "arg0", "arg1") == \
        {**{("add", i, -5): 1 for i in range(10)}, ("many", 1, 2): 10}


def test_switch_returns_its_values():
    result = traced("assorted", 7, ":choose", "--by", "arg0,retval", "--returns", "sites")
    assert set(result.counts("arg0", "retval")) == set(enumerate([11, 0, 2, 99, -4, 55, -1]))


@pytest.mark.kernel
def test_recursion_and_tail_calls_get_their_whole_durations():
    result = traced("timed", 50, ":hand_over", ":descend", ":nap", ":through_pointer", ":into_libc")
    assert result.counts() == {"descend": 101, "nap": 3, "hand_over": 1, "through_pointer": 1,
                               "into_libc": 1}
    assert row_of(result, "descend")["value"]["min"] >= 20 * MS
    assert row_of(result, "nap")["value"]["sum"] >= 120 * MS
    for name in ["hand_over", "through_pointer", "into_libc"]:
        assert row_of(result, name)["value"]["min"] >= 50 * MS
    assert result["unit"] == "ns" and result.notes == ""


@pytest.mark.kernel
def test_calls_nested_beyond_the_kernels_trampolines_are_lost_for_that_cause(start, trace):
    target = start(build("calls.c", "-g"), "timed", 1)
    tracer = trace("func", "-p", target.pid, "calls:descend", "--returns", "trampoline")
    target.finish()
    result = tracer.wait()
    assert result.count() == 64 and result.health["lost_by"] == {"nested_trampolines": 37}
    assert "--returns sites" in result.notes and "exception" not in result.notes


def test_tail_call_from_another_file_is_timed_once_its_caller_is_known(start, trace, tmp_path):
    (tmp_path / "lazy.c").write_text(
        "#include <unistd.h>\nvoid run(long ms) { usleep(ms * 1000); }")
    target = start(build("plugin_host.c"))
    tracer = trace("func", "-p", target.pid, f"{library(tmp_path / 'lazy.c')}:run")
    target.send(f"load {library(tmp_path / 'lazy.c')}\nrun 500" + 5 * "\nrun 10")
    target.finish()
    result = tracer.wait()
    row, = result.rows
    assert (row["count"], row["value"]["count"]) == (6, 5) and row["value"]["min"] >= 10 * MS
    assert result.health["ended_at_tail_call"] == 1 and "null duration" in result.notes


@pytest.mark.kernel
def test_many_threads_corrupt_no_call(start, trace):
    calls = 3200 if IN_VM else 320000
    target = start(build("calls.c", "-g"), "threads", calls)
    tracer = trace("func", "-p", target.pid, "calls:add", "calls:outer", "calls:framed", "--by",
                   "retval - arg0 - arg1", "--where", "probe != 'outer'", "--max-overhead", 0)
    target.finish()
    result = tracer.wait()
    assert result.counts("name", "retval - arg0 - arg1") == \
        {("add", 0): calls, ("framed", 0): 2 * calls}
    assert "unreturned" not in result.health


@pytest.mark.parametrize("how", [["--count"], ["--returns", "trampoline"], ["--returns", "sites"]],
                         ids=["count", "trampoline", "sites"])
def test_stack_has_the_true_callers_while_returns_are_probed(how):
    result = traced("assorted", 10, ":framed", ":inner", ":outer", "--stack", *how)
    row = row_of(result, "framed")
    assert row["count"] == 20 and row["complete"]
    assert names(row)[:4] == ["framed", "inner", "outer", "assorted"]
    assert follows(["main", "_start"], names(row))


def test_each_is_an_indented_call_log(trace):
    command = ["func", "calls:framed", "calls:inner", "calls:outer", "--by", "arg0", "--each", "--",
               build("calls.c", "-g"), "assorted", 1]
    lines = [line[48:] for line in run(*command).stdout.splitlines()
             if re.match(r" +\d+\.\d{6} ", line)]
    assert lines == ["outer arg0=0 {", "  inner arg0=0 {", "    framed arg0=0 retval=1",
                     "    framed arg0=0 retval=2", "  } inner arg0=0 retval=3",
                     "} outer arg0=0 retval=4"]
    assert [(event["name"], event["depth"], event["retval"]) for event in trace(*command).lines()] \
        == [("framed", 2, 1), ("framed", 2, 2), ("inner", 1, 3), ("outer", 0, 4)]


@pytest.mark.architecture
def test_ifunc_is_traced_in_the_implementation_in_use(start, trace):
    assert traced("assorted", 9, ":pick", "--by", "retval - arg0").counts("retval - arg0") == {2: 9}
    target = start(build("calls.c", "-g"), "copies", 500)
    tracer = trace("func", "-p", target.pid, "libc:memcpy", "--count", "--where", "arg2 == 4321")
    target.finish()
    assert tracer.wait().counts() == {"memcpy": 500}


def test_versions_and_aliases_count_once(tmp_path):
    (tmp_path / "v.map").write_text("V1 { global: get; local: *; }; V2 { get; alias; old; } V1;")
    (tmp_path / "v.c").write_text(
        'int one(void) { return 1; } int two(void) { return 2; } int old(void) { return one(); }'
        'int alias(void) __attribute__((alias("two")));'
        '__asm__(".symver one, get@V1; .symver two, get@@V2");')
    (tmp_path / "main.c").write_text(
        "int get(void), alias(void), old(void); int main(void) { get(); alias(); old(); }")
    shared = library(tmp_path / "v.c", "-O0", "-s", f"-Wl,--version-script={tmp_path}/v.map")
    result = report("func", "libv:get", "libv:al*", "--by", "retval", "--",
                    build(tmp_path / "main.c", shared))
    assert result.counts("name", "retval") == {("get", 2): 2, ("get", 1): 1}


@pytest.mark.parametrize("pattern, expected", [
    (["shop::victim"], ["shop::victim(char const*)", "shop::victim(long)"]),
    (["shop::victim(long)"], ["shop::victim(long)"]),
    (["_ZN4shop6victimEPKc"], ["shop::victim(char const*)"]),
    (["--regex", "^victim_that_(j|y)", "--exclude", "yields"], ["victim_that_jumps"]),
    (["haz*:victim_that_is*"], ["victim_that_is_plain"]),
    (["victim_that_is*", "--min-size", 20], []),
])
def test_list_and_func_choose_alike(pattern, expected):
    program = build("hazards.cpp")
    rows = report("list", "--funcs", program, *pattern).rows
    assert [row["name"] for row in rows] == expected
    assert all(row["kind"] == "func" and row["size"] > 0 for row in rows)
    result = report("func", *pattern, "--", program, "throw", 2)
    assert result.health.get("functions", 0) == len(expected)


def test_offset_works_in_stripped_code_but_only_on_an_instruction(tmp_path):
    offset = report("list", build("calls.c", "-g"), "many").rows[0]["offset"]
    subprocess.run(["strip", build("calls.c", "-g"), "-o", tmp_path / "bare"], check=True)
    command = ["--", tmp_path / "bare", "assorted", 5]
    assert report("func", f"bare:{offset:#x}", *command).counts() == {f"bare+{offset:#x}": 5}
    result = report("func", f"bare:{offset + 1:#x}", "--count", *command)
    assert result.rows == [] and "nothing proves that an instruction starts there" in result.notes


@pytest.mark.parametrize("pattern, words", [
    ("calls:melted", "exists only inlined"), ("calls:descnd", "did you mean descend?"),
    ("libm:descend", "descend is in calls"), ("libnone:f00", "no module is named libnone"),
])
def test_function_that_is_not_there_is_explained(pattern, words):
    assert words in traced("assorted", 1, pattern).notes


@pytest.mark.parametrize("by_path", [False, True])
def test_library_is_attached_as_it_comes_or_by_its_path_beforehand(start, trace, by_path):
    path = library("plugin.c", "-DWORK=first")
    target = start(build("plugin_host.c"))
    tracer = trace("func", "-p", target.pid, f"{path if by_path else 'libplugin'}:first")
    target.send(f"load {path}")
    if not by_path:
        tracer.expect("attached to")
    target.send("run 0\nrun 0")
    target.finish()
    result = tracer.wait()
    assert result.counts() == {"first": 2} and ("late_files" in result.health) != by_path


def test_probes_leave_a_file_that_is_overwritten(start, trace, tmp_path):
    path = shutil.copy(library("plugin.c", "-DWORK=first"), tmp_path / "lib.so")
    tracer = trace("func", "-p", start(build("plugin_host.c")).pid, f"{path}:first")
    shutil.copyfile(library("probe_library.c"), path)
    tracer.expect("was overwritten")
    assert "probes were removed" in tracer.interrupt().wait().notes


def test_hot_wildcard_probe_is_detached_and_the_others_stay_exact(start, trace):
    target = start(build("calls.c", "-g"), "hot", 2000)
    tracer = trace("func", "-p", target.pid, "calls:ad?", "calls:frame?")
    rounds = int(target.finish())
    result = tracer.wait()
    assert row_of(result, "add")["partial"] and row_of(result, "add")["count"] < 5000 * rounds
    assert "partial" not in row_of(result, "framed")
    assert row_of(result, "framed")["count"] + result.health.get("unreturned", 0) == rounds
    assert "add was detached" in result.notes and result.health["detached"] == {"add": 1}


@pytest.mark.parametrize("options, warns", [([], True), (["--max-overhead", "0"], False)])
def test_hot_probe_named_exactly_stays(start, trace, options, warns):
    target = start(build("calls.c", "-g"), "hot", 1500)
    tracer = trace("func", "-p", target.pid, "calls:add", "--count", *options)
    rounds = int(target.finish())
    result = tracer.wait()
    assert result.counts() == {"add": 20000 * rounds}
    assert ("named exactly" in result.notes) == warns


@pytest.mark.kernel
def test_large_selection_attaches_in_bulk_or_is_refused_with_its_time(start):
    target = start(build("calls.c", "-g"), "assorted")
    result = run("func", "-p", target.pid, "libc:*", "--count", "-d", "10ms")
    if "one by one" in run("doctor").stdout:
        assert result.returncode == 1
        assert re.search(r"would take about \d+ s.*--force", result.stderr)
    else:
        assert result.returncode == 0 and re.search(r": \d{4} functions", result.stderr)
    assert os.path.exists(f"/proc/{target.pid}")


@pytest.mark.kernel
@pytest.mark.parametrize("command", [["usdt", "app:tick"], ["func", "probes:tick"]])
def test_long_query_passes_the_verifier(command):
    keys = [f"(arg0 * {n} + 7) / 3 % 5 < *(int32*)arg1" for n in range(4)] + \
        ["str(arg0, 300)", "str(arg1, arg0)", 'str(arg0) == "x" || comm != "y"']
    result = report(*command, "--by", ",".join(keys), "--hist", "arg0 * 2 + 1", "--where",
                    "arg0 > 1 && arg0 % 2 == 0", "--", build("probes.c"), "count", 10)
    assert result.count() == 4
