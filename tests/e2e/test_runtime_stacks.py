"""Script frames land in the right place, whatever stacks and neighbours their interpreter has."""

import re
import shutil
import signal
import socket
import struct
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import LIBRARIES
from harness.bpf import PROG_GET_FD_BY_ID, info_of, objects_of
from harness.build import SOURCES, build
from harness.interpreters import DEBIAN, RUBIES, interpreter, script, script_names, without_class
from harness.process import wait_until_asleep
from harness.tracer import FULL_RATE, follows, names, report

ASKS = ["syscalls", "getpgid", "--by", "arg0", "--stack"]


def by_number(result):
    return {row["keys"]["arg0"] - 5000000: row for row in result.rows}


def test_a_greenlets_stack_has_its_own_frames_and_ends_where_it_began(start, trace):
    target = start(*script("python-3.11", "greenlets"))
    tracer = trace(*ASKS, "-p", target.pid)
    target.finish()
    result = tracer.wait()
    rows = by_number(result)
    assert script_names(rows.pop(8)) == ["ask", "<module>"] and len(rows) == 8
    for row in rows.values():
        assert script_names(row) == ["ask", "work.<locals>.<lambda>", "work"]
        assert names(row).count("_PyEval_EvalFrameDefault") == 2
        assert "_greenlet" in row["stack"][-1]["module"]
    assert result.completeness == 1 and result.health["lost_by"] == {}


def test_gunicorn_with_gevent_has_no_garbage_frames(start, trace, cleanup):
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    server = start(DEBIAN["python-3.11"], "-B", "-m", "gunicorn", "-k", "gevent", "--chdir",
                   SOURCES, "-b", f"fd://{listener.fileno()}", "greenlets:application",
                   ready="Booting", skips_lines=True, stderr=subprocess.STDOUT,
                   pass_fds=[listener.fileno()])
    cleanup.callback(server.process.wait)
    cleanup.callback(server.process.send_signal, signal.SIGQUIT)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert opener.open(url).read() == b"done"
    tracer = trace(*ASKS, "-p", server.pid, "-f")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: opener.open(url).read(), range(40))) == {b"done"}
    result = tracer.interrupt().wait()
    assert result.count() == 40 and result.completeness == 1
    for row in result.rows:
        assert follows(["ask", "application", "GeventWorker.handle"], script_names(row))
        assert "_greenlet" in row["stack"][-1]["module"]


FIBERS = """
def ask(number) = (Process.getpgid(5000000 + number) rescue nil)
def in_fiber = Fiber.new { ask(0) }.resume
def in_enumerator = Enumerator.new { |out| out << ask(1) }.next
def in_ractor = Ractor.new { ask(2) }.then { |it| it.respond_to?(:value) ? it.value : it.take }
puts "ready"; $stdout.flush; gets
in_fiber; in_enumerator; in_ractor
"""


@pytest.mark.parametrize("version", RUBIES)
def test_stacks_in_fibers_enumerators_and_ractors_are_complete(version, start, trace):
    target = start(*interpreter(version), "-W0", "-e", FIBERS)
    tracer = trace(*ASKS, "-p", target.pid)
    target.finish()
    result = tracer.wait()
    assert {number: without_class(script_names(row)[2])
            for number, row in by_number(result).items()} == {
                0: "block in in_fiber", 1: "block in in_enumerator", 2: "block in in_ractor"}
    assert result.completeness == 1, result.health


BOTH_LANGUAGES = """
import ctypes
def from_python():
    ctypes.PyDLL(None).run_ruby(b'def in_ruby() Process.getpgid(0) end; in_ruby')
print('ready', flush=True); input()
from_python()
"""


@pytest.mark.architecture
def test_several_runtimes_in_one_process_make_one_stack(start, trace, tmp_path):
    idle = shutil.copy(f"{LIBRARIES}/libpython3.11.so.1.0", tmp_path / "libvendored.so")
    target = start(build("neighbours.c", "-rdynamic", "-lpython3.11"), idle,
                   f"{LIBRARIES}/libruby-3.1.so.3.1", BOTH_LANGUAGES)
    tracer = trace("syscalls", "getpgid", "--stack", "-p", target.pid)
    target.finish()
    result = tracer.wait()
    row, = result.rows
    assert follows(["Object#in_ruby", "run_ruby", "from_python", "<module>", "main"], names(row))
    assert {frame["function"]: frame.get("language") for frame in row["stack"]
            if frame["function"] in ("Object#in_ruby", "run_ruby", "from_python")} == {
                "Object#in_ruby": "ruby", "run_ruby": None, "from_python": "python"}
    assert row["complete"] and "cannot read" not in result.notes


@pytest.mark.parametrize("when", ["before", "after"])
def test_code_that_was_moved_to_anonymous_memory_keeps_its_names(when, start, trace):
    target = start(build("moved_code.c"), when)
    tracer = trace("profile", "-F", 999, "-p", target.pid)
    target.finish()
    result = tracer.wait()
    assert result.count(lambda row: follows(["crunch", "middle", "main"], names(row))) > (
        0.9 * result.count())
    assert all(frame["kind"] != "jit" for frame in result.frames)


def verified_instructions(tracer):
    """Of all its programs, from bpf_prog_info.verified_insns."""
    infos = [info_of(PROG_GET_FD_BY_ID, program["prog_id"], bytes(224))
             for program in objects_of(tracer.process.pid, "prog")]
    return sum(struct.unpack_from("216xI", info)[0] for info in infos if info)


LATER = {"python-3.11": ["-c", "import os\ndef late():\n  print('ready', flush=True); input()\n"
                               "  end = os.times().user + 0.5\n"
                               "  while os.times().user < end: pass\n  os.getpgid(0)\nlate()"],
         "ruby-3.1": ["-e", "def late; puts 'ready'; $stdout.flush; gets\n"
                            "last = Process.times.utime + 0.5\n"
                            "nil while Process.times.utime < last; Process.getpgid(0) end; late"]}


@pytest.mark.kernel
@pytest.mark.parametrize("version,command", [
    ("python-3.11", ["profile", *FULL_RATE]),
    ("ruby-3.1", ["profile", "--mode", "wall", *FULL_RATE]),
    ("python-3.11", ["syscalls", "getpgid", "--stack"])], ids=["cpu", "wall", "syscalls"])
def test_a_reader_is_loaded_only_once_its_runtime_appears(version, command, start, trace):
    target = start("sh", "-c", 'echo ready; read line; exec "$@"', "-", *interpreter(version),
                   *LATER[version])
    tracer = trace(*command, "-v", "-p", target.pid)
    without = verified_instructions(tracer)
    target.send()
    target.expect("ready")
    tracer.expect("has gained readers")
    assert verified_instructions(tracer) > without + 500
    target.finish()
    result = tracer.wait()
    late = [row for row in result.rows if any(re.search(r"\blate$", name or "")
                                              for name in names(row))]
    assert late and all(row["complete"] for row in late)
    assert command[0] != "syscalls" or result.count() == 1


def test_go_frames_say_their_language_and_c_frames_do_not(start):
    target = start(build("server.go"), "serve", 10)
    wait_until_asleep(target.pid)
    frames = report("dump", "-p", target.pid).frames
    assert {frame.get("language") for frame in frames
            if (frame["function"] or "").startswith("runtime.")} == {"go"}
    assert not any(frame.get("language") for frame in frames if frame["kind"] == "kernel")
