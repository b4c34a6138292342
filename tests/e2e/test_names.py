"""Frames get their true names, or none."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.build import build
from harness.process import wait_until
from harness.tracer import follows, names, report, run

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def frames_of(result):
    return [frame for row in result.rows for frame in row["stack"]]


def test_cpp_is_demangled_and_the_symbol_is_kept():
    result = report("-F", 999, "--", build("shapes.cpp"))
    frame = next(frame for frame in frames_of(result)
                 if frame["function"] == "geometry::Grid<double>::fill(double, long)")
    assert frame["symbol"] == "_ZN8geometry4GridIdE4fillEdl"


@pytest.mark.parametrize("flags, prefix", [([], "_"), (["-Csymbol-mangling-version=v0"], "_R")])
def test_rust_is_demangled(flags, prefix):
    frames = frames_of(report("-F", 999, "--", build("words.rs", *flags), 0.3))
    assert any(re.fullmatch(r"<?words::Tally>?::fill", frame["function"] or "") and
               frame["symbol"].startswith(prefix) for frame in frames)
    assert not any(re.match("_[ZR]", frame["function"] or "") for frame in frames)


@pytest.mark.kernel
def test_kernel_frames_lead_into_user_frames():
    result = report("-F", 999, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
    rows = [row for row in result.rows if "vfs_read" in [f["function"] for f in row["stack"]]]
    assert rows
    known = {None, *Path("/proc/kallsyms").read_text().split()}
    for row in rows:
        kinds = [frame["kind"] for frame in row["stack"]]
        assert known >= {frame["function"] for frame in row["stack"]
                         if frame["module"] == "[kernel]"}
        assert kinds == sorted(kinds) and kinds[-1] == "native" and row["complete"]


def test_stripped_function_keeps_its_place_and_borrows_no_name(tmp_path):
    whole = build("stacks.c", "-no-pie", "-fno-pie")
    subprocess.run(["strip", "--keep-symbol=middle", whole, "-o", tmp_path / "bare"], check=True)
    facts = subprocess.check_output(["readelf", "-Wsn", whole], text=True)
    address = int(re.search(r"(\w+) +\d+ FUNC.* leaf\n", facts)[1], 16)
    result = report("-F", 999, "--", tmp_path / "bare", "chain")
    frame = result.rows[0]["stack"][0]
    assert names(result.rows[0])[:3] == [None, "middle", None]
    assert (frame["address"], frame["offset"]) == (address, address - 0x400000)
    assert frame["build_id"] == re.search(r"Build ID: (\w+)", facts)[1]
    assert f"{tmp_path}/bare that have no symbols" in result.notes


def test_node_functions_are_named_from_its_perf_map(cleanup, tmp_path):
    script = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }; fib(38)"
    result = report("-F", 999, "--", "node", "--perf-basic-prof", "-e", script, cwd=tmp_path)
    for pid in result.counts("pid"):
        cleanup.callback(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)
    in_fib = result.count(lambda row: any("fib" in (name or "") for name in names(row)))
    assert in_fib > 0.5 * result.count() and result.completeness > 0.98
    generated = [frame for frame in frames_of(result) if frame["kind"] == "jit"]
    assert all(frame["function"] for frame in generated)


def test_node_without_a_map_is_told_the_flag():
    script = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }; fib(37)"
    assert "--perf-basic-prof" in run("-F", 999, "--no-jit-env", "--", "node", "-e", script).stdout


class Jit:
    """A process with one generated function, whose perf map the test writes."""

    def __init__(self, target, cleanup, pid=None, path=None):
        self.target, self.pid = target, pid or target.pid
        self.address = int(target.expect(""), 16)
        self.map = Path(path or f"/tmp/perf-{target.pid}.map")
        if not path:
            self.map.unlink(missing_ok=True)
            cleanup.callback(self.map.unlink, missing_ok=True)

    def append(self, text):
        with open(self.map, "ab") as file:
            file.write(text.encode(errors="surrogateescape"))

    def line(self, name):
        return f"{self.address:x} b {name}\n"

    def run(self, ms=200):
        self.target.send(ms)
        self.target.expect("ok")

    def profile(self, trace):
        tracer = trace("-p", self.pid, "-F", 999)
        self.run()
        return tracer.interrupt().wait()


@pytest.fixture
def jit(start, cleanup):
    return Jit(start(build("jit.c")), cleanup)


def jit_names(result):
    return {frame["function"] for frame in frames_of(result) if frame["kind"] == "jit"}


@pytest.mark.parametrize("form, name", [
    ("{0:x} b a name with spaces\n", "a name with spaces"),
    ("0x{0:016x} 0x000000000000000b padded\n", "padded"),
    ("\ufeff\r\n{0:X}\tB\tcafé \r\n\r\n", "café"),
    ("{0:x} b \udcff;\x1b[31m\n", "\\xff;\x1b[31m"),
    ("{0:x} b old\n{0:x} b new\n", "new"),
    ("{0:x} b whole\n{0:x} b half-writ", "whole"),
])
def test_map_is_read_however_it_is_spelled(jit, trace, form, name):
    jit.append(form.format(jit.address))
    result = jit.profile(trace)
    assert jit_names(result) == {name} and "bad_map_lines" not in result.health
    for row in result.within(name):
        assert row["complete"] and follows([name, "enter_jit", "main"], names(row))


def test_bad_lines_are_counted_and_passed_over(jit, trace):
    jit.append(f"nonsense\n12 34\n{jit.line('good')}")
    result = jit.profile(trace)
    assert jit_names(result) == {"good"} and result.health["bad_map_lines"] == 2


@pytest.mark.parametrize("how", ["appended", "rewritten", "renamed"])
def test_earlier_samples_keep_the_earlier_name(jit, trace, how):
    jit.append(jit.line("before"))
    tracer = trace("-p", jit.pid, "-F", 999)
    jit.run(900)
    if how == "renamed":
        jit.map.unlink()
    elif how == "rewritten":
        jit.map.write_text("")
    jit.append(jit.line("after!"))
    jit.run(450)
    result = tracer.interrupt().wait()
    assert 0.25 < result.samples_in("after!") / result.count() < 0.40
    assert jit_names(result) == {"before", "after!"}


def test_map_written_at_the_very_end_names_earlier_samples(jit, trace):
    tracer = trace("-p", jit.pid, "-F", 999)
    jit.run(1200)
    jit.append(jit.line("late"))
    jit.target.finish()
    assert jit_names(tracer.wait()) == {"late"}


@pytest.mark.parametrize("flaw, reason", [
    ("owner", "another user"), ("age", "older than the process"),
    ("symlink", "not a plain file"), ("fifo", "not a plain file"),
])
def test_untrustworthy_map_is_refused_with_the_reason(jit, trace, tmp_path, flaw, reason):
    if flaw == "fifo":
        os.mkfifo(jit.map)
    else:
        if flaw == "symlink":
            jit.map.symlink_to(tmp_path / "elsewhere")
        jit.append(jit.line("untrusted"))
    if flaw == "owner":
        os.chown(jit.map, 12345, 12345)
    if flaw == "age":
        os.utime(jit.map, (1e9, 1e9))
    result = jit.profile(trace)
    assert jit_names(result) == {None} and reason in result.notes


def test_map_lies_under_the_targets_root_with_its_innermost_pid(start, trace, cleanup, open_dir):
    shutil.copy(build("jit.c"), open_dir / "jit")
    script = f'cd "$0" && mount -t tmpfs none /tmp && exec {" ".join(AS_NOBODY)} ./jit'
    target = start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script,
                   open_dir)
    children = Path(f"/proc/{target.pid}/task/{target.pid}/children")
    pid = int(wait_until(children.read_text, "the child"))
    jit = Jit(target, cleanup, pid, f"/proc/{pid}/root/tmp/perf-1.map")
    jit.append(jit.line("contained"))
    os.chown(jit.map, 65534, 65534)
    assert jit_names(jit.profile(trace)) == {"contained"}
