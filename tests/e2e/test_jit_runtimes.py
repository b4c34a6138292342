"""Real runtimes get whole stacks with names, or are told how."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import IN_VM, IS_ARM, runtimes
from harness.build import SOURCES, build, library, line_of
from harness.interpreters import interpreter
from harness.jit import jit_frames, jit_names
from harness.process import stop
from harness.tracer import follows, names, report, run

VARIABLES = ["NODE_OPTIONS", "JAVA_TOOL_OPTIONS", "ERL_AFLAGS", "DOTNET_PerfMapEnabled",
             "ENABLE_GDBLISTENER"]
PLAIN = {name: value for name, value in os.environ.items() if name not in VARIABLES}
SECONDS = 0.6


@pytest.fixture
def profile(tmp_path):
    def run_under_tracer(command, *options):
        result = report("-F", 999, *options, "--", *command, cwd=tmp_path, env=PLAIN)
        runtimes.remove_maps(result)
        return result

    return run_under_tracer


def assert_named_and_whole(result, *chain):
    assert result.completeness >= 0.98 and runtimes.named_share(result) >= 0.99, result.health
    assert any(row["complete"] and follows(chain, names(row)) for row in result.within(chain[0]))


def assert_julia(result):
    assert_named_and_whole(result, "inner!", "jl_f_invokelatest", "outer", "main", "_start")
    assert_named_and_whole(result, "inner!", "outer", "main", "start_task")
    stack = next(row["stack"] for row in result.within("wave") if "inner!" in names(row))
    wave, inner = (next(frame for frame in stack if frame["function"] == name)
                   for name in ["wave", "inner!"])
    assert wave["inlined"] and inner["kind"] == "jit"
    assert (Path(inner["file"]).name, inner["line"]) == \
        ("busy.jl", line_of("busy.jl", "calls wave"))


def test_running_julia_needs_no_flags(start, trace, tmp_path):
    target = start(*runtimes.command("julia", SECONDS, tmp_path), env=PLAIN)
    tracer = trace("-p", target.pid, "-F", 999)
    target.finish()
    result = tracer.wait()
    assert_julia(result)
    assert any(name and name.startswith("llvm::") and "jl_compile_method_internal" in names(row)
               for row in result.rows for name in names(row))


def test_julia_that_cannot_be_read_gets_the_remedy_and_the_remedy_works(profile, tmp_path):
    library = (runtimes.julia().parents[1] / "lib/julia/libjulia-codegen.so").resolve()
    subprocess.run(["strip", library, "-o", tmp_path / "stripped"], check=True)
    command = ["unshare", "--mount", "sh", "-c", 'mount --bind stripped "$0" && exec "$@"', library,
               *runtimes.command("julia", SECONDS, tmp_path)]
    unnamed = profile(command, "--no-jit-env")
    assert jit_names(unnamed) == {None} and "start julia with ENABLE_GDBLISTENER=1" in unnamed.notes
    assert_julia(profile(command))


def test_julia_that_aborts_in_llvm_gets_its_whole_stack(start, trace, tmp_path):
    """Julia catches the signal, prints its own trace, and raises the signal again."""
    target = start(*runtimes.command("julia", "abort", tmp_path), env=PLAIN, cwd=tmp_path,
                   stderr=subprocess.PIPE)
    tracer = trace("crash", "-p", target.pid)
    own_trace = target.process.communicate(b"\n")[1].decode()
    assert target.process.returncode == -signal.SIGABRT
    row, = tracer.wait().rows
    functions = [(name or "").split("(")[0] for name in names(row)]
    assert row["name"] == "SIGABRT" and row["complete"] and None not in names(row)
    assert follows(["abort", "llvm::report_fatal_error", "llvm::SelectionDAGISel::CannotYetSelect",
                    "JuliaOJIT::addModule", "jl_apply", "provoke_abort", "main"], functions)
    assert "sigdie_handler" not in functions
    assert row["stack"][functions.index("provoke_abort")]["kind"] == "jit"
    # Every place that Julia names in the runtime and in the script, inlined or not, and in order.
    theirs = re.findall(r"^\S+ at \S*?([^/\s]+):(\d+)( \[inlined\])?$", own_trace, re.M)
    ours = [(Path(frame.get("file", "")).name, str(frame.get("line")),
             " [inlined]" if frame.get("inlined") else "") for frame in row["stack"]]
    assert len(theirs) > 20 and follows(theirs, ours)


def test_an_unknown_node_gets_one_name_for_all_tiers_from_its_perf_map(profile, tmp_path):
    result = profile(runtimes.command("node", SECONDS, tmp_path))
    assert_named_and_whole(result, "fib", "wrapModuleLoad", "_start")
    assert "is Node with V8 14.1, whose frames this tracer cannot read" in result.notes
    fibs = [frame for frame in jit_frames(result) if "fib " in frame.get("symbol", "")]
    assert len({frame["symbol"] for frame in fibs}) > 1
    assert {(frame["function"], frame["file"], frame["line"]) for frame in fibs} == \
        {("fib", str(SOURCES / "busy.js"), 2)}


def test_nodes_jitdump_gives_lines(profile, tmp_path):
    node, *arguments = runtimes.command("node", SECONDS, tmp_path)
    result = profile([node, "--perf-prof", *arguments], "--no-jit-env")
    assert_named_and_whole(result, "fib", "_start")
    assert {frame["line"] for frame in jit_frames(result) if frame["function"] == "fib"} == {2, 3}


@pytest.mark.skipif(IS_ARM, reason="Erlang keeps no frame pointers on arm64")
def test_erlang_is_whole_on_its_own_stack_and_through_the_emulator(profile, tmp_path):
    result = profile(runtimes.command("erlang", SECONDS, tmp_path))
    assert_named_and_whole(result, "busy:fib/1", "busy:loop/1", "busy:main/1")
    assert_named_and_whole(result, "erts_garbage_collect_nobump", "busy:shuffle/1", "busy:main/1")


@pytest.mark.architecture
def test_a_stack_that_lacks_erlangs_callers_is_never_called_whole(profile, tmp_path):
    result = profile(runtimes.command("erlang", SECONDS, tmp_path))
    rows = result.within("busy:fib/1")
    assert rows and all("busy:main/1" in names(row) for row in rows if row["complete"])
    assert ("only its innermost function is shown" in result.notes) == IS_ARM


@pytest.mark.parametrize("flag", ["--yjit", "--yjit-perf"])
def test_rubys_yjit_has_named_methods_and_needs_no_advice(profile, flag):
    script = "def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2); fib(36)"
    result = profile([*interpreter("ruby-3.4"), flag, "-e", script])
    assert result.samples_in("Object#fib") > 10
    assert "--yjit-perf" not in result.notes and "java" not in result.notes


def test_llvms_jit_is_named_through_the_debuggers_list(profile, tmp_path):
    subprocess.run(["clang", "-O2", "-g", "-D_GNU_SOURCE", "-emit-llvm", "-c", "-o", "plugin.bc",
                    SOURCES / "plugin.c"], cwd=tmp_path, check=True)
    (tmp_path / "main.ll").write_text("declare void @run(i64)\n"
                                      "define i32 @main() { call void @run(i64 400)\nret i32 0 }")
    result = profile(["lli", "--jit-kind=mcjit", "--extra-module=plugin.bc", "main.ll"])
    assert_named_and_whole(result, "work", "run", "main", "__libc_start_main")
    assert all(frame["file"].endswith(("plugin.c", "target.h")) for frame in jit_frames(result)
               if frame["function"] == "work")


@pytest.mark.architecture
def test_stripped_go_has_lines_inlined_calls_and_whole_stacks_across_cgo(profile, tmp_path):
    # In an emulated machine, nearly all of its time goes to reading the clock.
    result = profile(runtimes.command("go", 10 if IN_VM else 1, tmp_path))
    assert result.completeness >= 0.98
    # An emulator takes interrupts only between blocks of code, and so never inside mix.
    for row in [] if IN_VM else result.within("main.mix"):
        mix, leaf = row["stack"][[f["function"] for f in row["stack"]].index("main.mix"):][:2]
        assert mix["inlined"] and mix["file"] == leaf["file"] == str(SOURCES / "crossings.go")
        assert (mix["line"], leaf["function"], leaf["line"]) == \
            (line_of("crossings.go", "in mix"), "main.leaf", line_of("crossings.go", "in leaf"))
    there_and_back = ["main._Cfunc_spin_in_c", "main.backInGo", "crosscall2",
                      "main._Cfunc_call_back", "main.round", "runtime.goexit"]
    assert any(follows(there_and_back, names(row)) and names(row)[0] is None for row in result.rows)


@pytest.mark.architecture
def test_a_call_to_c_is_cut_until_gos_reader_is_loaded_and_has_no_stale_caller(start, trace):
    """tracer is stopped meanwhile, so it copies no goroutine's stack."""
    target = start("sh", "-c", 'echo ready; read line; exec "$@"', "-", "env",
                   f"LD_PRELOAD={library('workload_library.c', name='libworkload.so')}",
                   build("workload.go", name="workload-go"))
    tracer = trace("-p", target.pid, "--mode", "offcpu")
    stop(tracer.process)
    target.send()
    target.expect("ready")
    for order in ["spin 50000000", "call @wait"] * 3:
        target.send(order)
        target.expect("done")
    tracer.process.send_signal(signal.SIGCONT)
    assert {(names(row)[-1], row["complete"])
            for row in tracer.interrupt().wait().within("pthread_mutex_lock")} == \
        {("runtime.asmcgocall", False)}


@pytest.mark.parametrize("name, remedy", [("node", "start node with --perf-basic-prof"),
                                          ("erlang", "start erl with +JPperf map")])
def test_without_the_variables_the_flag_is_named(profile, tmp_path, name, remedy):
    result = profile(runtimes.command(name, 0.3, tmp_path), "--no-jit-env")
    assert jit_names(result) == {None} and remedy in result.notes


def environment_under(*options, **given):
    """Returns the variables that a command gets, and what tracer said."""
    result = run(*options, "--", "env", env={**PLAIN, **given})
    return {name: value for name, _, value in (line.partition("=")
            for line in result.stdout.splitlines()) if name in VARIABLES}, result.stderr


def test_variables_are_set_and_announced_unless_told_otherwise():
    variables, said = environment_under()
    assert set(variables) == set(VARIABLES) and all(name in said for name in VARIABLES)
    variables, said = environment_under("--no-jit-env")
    assert not variables and not any(name in said for name in VARIABLES)


def test_the_users_own_choices_are_kept():
    variables, said = environment_under(NODE_OPTIONS="--no-warnings", ERL_AFLAGS="+JPperf dump",
                                        DOTNET_PerfMapEnabled="0")
    assert variables["NODE_OPTIONS"].endswith(" --no-warnings")
    assert (variables["ERL_AFLAGS"], variables["DOTNET_PerfMapEnabled"]) == ("+JPperf dump", "0")
    assert "NODE_OPTIONS" in said and "ERL_AFLAGS" not in said
