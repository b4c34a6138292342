"""Interpreter frames in each command, and in real services."""

import json
import shutil
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LIBRARIES
from harness.build import SOURCES
from harness.interpreters import DEBIAN, as_told, interpreter, language, script, script_names
from harness.process import wait_until, wait_until_asleep
from harness.tracer import follows, names, report, run

OLD_AND_NEW = [*DEBIAN, "python-3.14", "ruby-4.0"]


def errand(version, name):
    """The script's two frames, innermost first."""
    mark = "." if language(version) == "python" else "#"
    return [f"Clerk{mark}{name}", f"Clerk{mark}errand"]


def do(start, trace, version, name, *arguments, **options):
    target = start(*script(version, "errands", name), **options)
    wait_until_asleep(target.pid)
    tracer = trace(*arguments, "-p", target.pid)
    target.process.communicate(b"\n")
    result = tracer.wait()
    result.in_errand = lambda row: follows(errand(version, name), script_names(row))
    return result


@pytest.mark.kernel
@pytest.mark.parametrize("version", DEBIAN)
@pytest.mark.parametrize("mode", ["offcpu", "wall"])
def test_waits(mode, version, start, trace):
    result = do(start, trace, version, "nap", "profile", "--mode", mode)
    assert result.time_ns(result.in_errand) >= 0.199e9, result.health


@pytest.mark.kernel
@pytest.mark.parametrize("version", DEBIAN)
@pytest.mark.parametrize("command", [["syscalls", "umask"], ["func", "libc.so.6:umask"]],
                         ids=["syscalls", "func"])
def test_calls(command, version, start, trace, tmp_path):
    shutil.copy(LIBRARIES / "libc.so.6", tmp_path)
    result = do(start, trace, version, "ask", *command, "--stack",
                env={"LD_LIBRARY_PATH": tmp_path})
    assert result.count(result.in_errand) == 7 and result.completeness == 1


@pytest.mark.kernel
def test_probes(start, trace, tmp_path):
    target = start(shutil.copy(DEBIAN["python-3.11"], tmp_path), SOURCES / "errands.py", "collect")
    tracer = trace("usdt", "python:gc__start", "--where", "arg0 == 2", "--stack", "-p", target.pid)
    target.finish()
    assert tracer.wait().count(lambda row: script_names(row)[:1] == ["Clerk.collect"]) >= 30


@pytest.mark.kernel
@pytest.mark.parametrize("version", DEBIAN)
def test_crashes(version, start, trace):
    result = do(start, trace, version, "die", "crash", stderr=subprocess.DEVNULL)
    assert result.count() == result.count(result.in_errand) == 1


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_garbage_collection_is_a_frame(version, start, trace):
    result = do(start, trace, version, "collect", "profile", "-F", 999)
    collecting = result.count(lambda row: "[garbage collection]" in names(row))
    assert collecting > 0.6 * result.count(result.in_errand) > 10


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_waiting_for_the_interpreter_is_a_frame_and_a_lock(version, start, trace):
    lock = "GIL" if language(version) == "python" else "GVL"
    result = do(start, trace, version, "compete", "profile", "--mode", "offcpu")
    spinning = result.time_ns(lambda row: row["keys"]["state"] == "sleeping" and
                              any(name.endswith("spin") for name in script_names(row)))
    assert result.time_in(f"[waiting for the {lock}]", "sleeping") >= 0.95 * spinning > 0.1e9
    result = do(start, trace, version, "compete", "locks")
    assert result.time_ns(lambda row: row["keys"]["lock"] == lock) > 0.1e9
    result = do(start, trace, version, "nap", "profile", "--mode", "offcpu")
    assert result.time_in(f"[waiting for the {lock}]") < 0.1 * result.time_ns(result.in_errand)


def test_text_folds_the_interpreter_away_unless_asked(start):
    target = start(*script("python-3.11", "errands", "nap"))
    wait_until_asleep(target.pid)
    for output in ["text", "folded"]:
        plain = run("dump", "-p", target.pid, "--format", output).stdout
        native = run("dump", "-p", target.pid, "--format", output, "--native").stdout
        assert "<module>" in plain and "_PyEval_EvalFrameDefault" not in plain
        assert "<module>" in native and "_PyEval_EvalFrameDefault" in native


def test_frames_that_form_a_loop_are_cut(start):
    target = start(*script("python-3.11", "errands", "tie"))
    target.send()
    target.expect("tied")
    wait_until_asleep(target.pid)
    [row] = report("dump", "-p", target.pid).rows
    assert row["reason"] == "frame_limit" and set(script_names(row)) == {"Clerk.tie"}


@pytest.mark.parametrize("version", ["ruby-3.1", "ruby-3.3+yjit"])
def test_sidekiq_while_its_threads_are_killed(version, start, tmp_path):
    socket, told = tmp_path / "redis", tmp_path / "told"
    start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", ready=None)
    wait_until(socket.exists, "Redis")
    target = start(*interpreter(version), "/usr/bin/sidekiq", "-r", SOURCES / "jobs.rb", "-c", 4,
                   ready=None, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   env={"REDIS_URL": f"unix://{socket}", "TOLD": told, "LANG": "C.UTF-8",
                        "GEM_PATH": "/usr/share/rubygems-integration/all:"})
    wait_until(lambda: told.exists() and told.stat().st_size, "the first job")
    result = report("profile", "--mode", "wall", "-p", target.pid, "-F", 999, "-d", "2s",
                    "--by", "tid")
    assert target.process.poll() is None
    stack = json.loads(told.read_text().splitlines()[0])
    rows = result.within("Billing::Invoice#total")
    assert all(as_told(row, version)[-len(stack):] == stack for row in rows)
    assert follows(["Billing::Job#perform", "Sidekiq::Processor#execute_job"], names(rows[0]))
    assert {"running", "sleeping"} <= {row["keys"]["state"]
                                       for row in result.within("Sidekiq::Processor#run")}
    assert len({row["keys"]["tid"] for row in rows}) > 4
    assert result.completeness >= 0.99, result.health


def test_a_web_application_with_threads(start, trace):
    target = start(*script("python-3.11", "shop"), stderr=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{int(target.expect(''))}/"
    tracer = trace("profile", "--mode", "wall", "-F", 999, "--by", "tid", "-p", target.pid)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with ThreadPoolExecutor(4) as pool:
        stack, *_ = pool.map(lambda _: json.load(opener.open(url)), range(60))
    result = tracer.interrupt().wait()
    rows = result.within("Basket.price")
    assert all(as_told(row, "python-3.11")[-len(stack):] == stack for row in rows)
    assert len({row["keys"]["tid"] for row in rows}) == 4
    assert any("[waiting for the GIL]" in names(row) for row in rows)
