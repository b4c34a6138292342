"""Probes stay alive through what processes and files do, or tracer says why they could not."""

import http.server
import json
import os
import resource
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from harness import TIMEOUT
from harness.agent import launcher, poll
from harness.build import build, library
from harness.interpreters import script, script_names
from harness.process import stop
from harness.tracer import report

SOURCES = {"func": ["func", "fickle:tick", "--count"], "usdt": ["usdt", "fickle:tick"]}
TICKS = {"name": "ticks", "type": "func", "functions": "tick", "count": True}


@pytest.fixture
def fickle(tmp_path):
    return shutil.copy(build("fickle.c"), tmp_path)


@pytest.fixture
def agent(cleanup, cgroup, tmp_path):
    return launcher(cleanup, cgroup, tmp_path / "agent.json")


def order(target, line, answer="ok"):
    target.send(line)
    target.expect(answer)


def join(cgroup, target):
    (cgroup.path / "cgroup.procs").write_text(str(target.pid))


def count_ticks(target, tracer):
    order(target, "tick 1000")
    result = tracer.interrupt().wait()
    target.finish()
    return result


@pytest.mark.kernel
@pytest.mark.parametrize("source", SOURCES)
def test_probes_come_back_after_an_exec_by_another_thread(source, fickle, start, trace):
    target = start(fickle)
    tracer = trace(*SOURCES[source], "-p", target.pid)
    for _ in range(2):
        order(target, "tick 10")
        order(target, "exec", "ready")
        tracer.errors = ""
        tracer.expect(f"attached to pid {target.pid} again")
    result = count_ticks(target, tracer)
    assert result.count() == 1020 and "events in that gap are not counted" in result.notes
    assert "unprobed_files" not in result.health


@pytest.mark.kernel
@pytest.mark.parametrize("source, how", [("func", "moved"), ("usdt", "moved"), ("func", "cloned")])
def test_process_that_enters_the_cgroup_is_probed(source, how, fickle, start, trace, cgroup):
    target = start(fickle)
    tracer = trace(*SOURCES[source], "--cgroup", cgroup.path)
    if how == "moved":
        join(cgroup, target)
    else:
        order(target, f"clone {cgroup.path}")
    tracer.expect(f"attached to {fickle}")
    assert count_ticks(target, tracer).count() == 1000


def test_python_that_enters_the_cgroup_has_its_frames(cgroup, start, trace):
    target = start(*script("python-3.11", "errands", "compete"))
    tracer = trace("--cgroup", cgroup.path)
    join(cgroup, target)
    row, = report("dump", "--cgroup", cgroup.path).rows
    assert script_names(row) == ["<module>"]
    target.finish()
    assert any("spin" in script_names(row) for row in tracer.interrupt().wait().rows)


@pytest.mark.parametrize("follows", [[], ["-f"]], ids=["by-pid", "by-file"])
def test_discarded_breakpoints_are_placed_again(follows, fickle, start, trace):
    target = start(fickle)
    tracer = trace(*SOURCES["func"], "-p", target.pid, *follows)
    order(target, "discard")
    tracer.expect("so they were placed again")
    result = count_ticks(target, tracer)
    assert result.count() == 1000 and "had lost its breakpoints" in result.notes


@pytest.mark.parametrize("action, reason", [("move", "moved that code to anonymous memory"),
                                            ("unprotect", "shared or writable memory"),
                                            ("patch", "overwritten that code")])
def test_code_that_cannot_have_breakpoints_is_explained(action, reason, fickle, start, trace):
    target = start(fickle)
    # The first two keep the kernel from placing a breakpoint, and the last removes one.
    if action != "patch":
        order(target, action)
    tracer = trace(*SOURCES["func"], "-p", target.pid)
    if action == "patch":
        order(target, action)
    result = count_ticks(target, tracer)
    assert result.count() == 0 and reason in result.notes and result.health["unprobed_files"] == 1


@pytest.mark.kernel
def test_process_without_a_main_thread_is_counted_or_explained(fickle, start, trace):
    target = start(fickle)
    order(target, "exit-main")
    tracer = trace(*SOURCES["usdt"], "-p", target.pid)
    order(target, "tick 5")
    result = tracer.interrupt().wait()
    # Only a kernel that attaches probes one by one can tie them to another thread.
    assert (result.count(), "its main thread has exited" in result.notes) in ((5, False), (0, True))
    assert count_ticks(target, trace(*SOURCES["usdt"], "-p", target.pid, "-f")).count() == 1000


def test_file_that_cannot_be_opened_is_counted_as_unprobed(start, trace, tmp_path):
    path = shutil.copy(library("plugin.c", "-DWORK=first"), tmp_path / "libgone.so")
    target = start(build("plugin_host.c"))
    tracer = trace("func", "-p", target.pid, "libgone:first")
    stop(tracer.process)
    for line in (f"load {path}", "run 0", "unload"):
        order(target, line)
    os.unlink(path)
    tracer.process.send_signal(signal.SIGCONT)
    target.finish()
    result = tracer.wait()
    assert f"{path}, which pid {target.pid} mapped, could not be opened" in result.notes
    assert result.health["unprobed_files"] == 1


def files_held(pid, folder):
    paths = []
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        try:
            paths.append(os.readlink(fd))
        except FileNotFoundError:
            pass
    return [path for path in paths if path.startswith(str(folder))]


def test_agent_lets_go_of_deleted_programs_but_not_of_one_that_runs(agent, cgroup, start, tmp_path):
    running = agent({"profile": False, "jobs": [TICKS]})
    (tmp_path / "built").mkdir()
    paths = [shutil.copy(build("fickle.c"), tmp_path / "built" / str(n)) for n in range(12)]
    targets = [start(path, preexec_fn=cgroup.enter) for path in paths]
    for path in paths:
        running.expect("attached to")
    for path in paths:
        os.unlink(path)
    for target in targets[1:]:
        target.finish()
    poll(lambda: files_held(running.process.pid, tmp_path / "built") == [f"{paths[0]} (deleted)"],
         "the deleted programs to be closed")
    order(targets[0], "tick 1000")
    metrics = running.await_total(1000, "tracer_ticks_events_total")
    assert metrics.total("tracer_ticks_events_total") == 1000
    assert metrics.by("tracer_agent_unprobed_files_total", "name") == {"ticks": 0}


def test_agent_out_of_descriptors_says_so_and_recovers(agent, cgroup, fickle, start):
    running = agent({"profile": False, "jobs": [TICKS]})
    pid = running.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    lowest_free = min(set(range(4096)) - {int(fd.name) for fd in Path(f"/proc/{pid}/fd").iterdir()})
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (lowest_free * 4 // 3, limits[1]))
    target = start(fickle, preexec_fn=cgroup.enter)
    assert "ulimit -n" in running.expect(f"{fickle}, which pid {target.pid} mapped")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    running.expect(f"attached to {fickle}")
    order(target, "tick 1000")
    metrics = running.await_total(1000, "tracer_ticks_events_total")
    assert metrics.total("tracer_agent_unprobed_files_total", name="ticks") >= 1


class SlowSymbolServer(http.server.ThreadingHTTPServer):
    """Sends a debug file byte by byte, and gives up once it is released."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SlowSymbolHandler)
        self.asked, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class SlowSymbolHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", 10**9)
        self.end_headers()
        self.server.asked.set()
        while not self.server.released.wait(0.05):
            self.wfile.write(bytes(10000))

    def log_message(self, *arguments):
        pass


def test_jobs_go_on_while_a_reload_waits(agent, cgroup, cleanup, fickle, start, tmp_path):
    server = SlowSymbolServer()
    cleanup.callback(server.shutdown)
    cleanup.callback(server.released.set)
    subprocess.run(["strip", fickle, "-o", tmp_path / "bare"], check=True)
    start(tmp_path / "bare", preexec_fn=cgroup.enter)
    target = start(fickle, preexec_fn=cgroup.enter)
    jobs = [{"name": "ticks", "type": "usdt", "probes": "fickle:fickle:tick"}]
    running = agent({"profile": False, "jobs": jobs},
                    env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                         "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")})
    jobs.append({"name": "slow", "type": "func", "functions": "bare:tick"})
    (tmp_path / "agent.json").write_text(json.dumps({"profile": False, "jobs": jobs}))
    running.process.send_signal(signal.SIGHUP)
    assert server.asked.wait(TIMEOUT)
    order(target, "tick 1000")
    metrics = running.await_total(1000, "tracer_ticks_events_total")
    assert metrics.total("tracer_agent_reloads_total") == 0
    server.released.set()
    running.expect("tracer: reloaded")
