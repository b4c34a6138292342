"""Whoever reads tracer's output has stopped reading, and the pipe is full."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import urllib.error
from pathlib import Path

import pytest

from harness import TIMEOUT, TRACER
from harness.agent import Metrics, clean_environment, free_port, get, poll
from harness.build import build
from harness.process import wait_until
from harness.tracer import Report

CALLS = 3000


class FullPipe:
    """A FIFO that holds one page, which is already filled with newlines."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path = path
        self.reader = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)
        self.writer = open(path, "wb", buffering=0)
        self.writer.write(b"\n" * fcntl.fcntl(self.writer, fcntl.F_SETPIPE_SZ, 1))

    def read_to_end(self):
        self.writer.close()
        os.set_blocking(self.reader.fileno(), True)
        return self.reader.read().decode().lstrip("\n")

    def close(self):
        self.reader.close()
        self.writer.close()


@pytest.fixture
def pipe(cleanup, tmp_path):
    return cleanup.enter_context(contextlib.closing(FullPipe(tmp_path / "pipe.json")))


@pytest.fixture
def target(start, tmp_path):
    return start(shutil.copy(build("storm.c"), tmp_path), "rounds", CALLS)


def play_round(target):
    target.send()
    target.expect("")


def is_stuck_on_a_pipe(process):
    return any("pipe_write" in path.read_text()
               for path in Path(f"/proc/{process.pid}/task").glob("*/wchan"))


def has_taken_its_signals(process):
    return "ShdPnd:\t0000000000000000" in Path(f"/proc/{process.pid}/status").read_text()


@pytest.mark.parametrize("flags, signals", [
    (["--each"], [signal.SIGTERM]), (["--format", "text"], [signal.SIGINT, signal.SIGINT])],
    ids=["each", "report"])
def test_signal_ends_a_run_whose_output_is_stalled(flags, signals, pipe, target, trace, tmp_path):
    tracer = trace("syscalls", "umask", "-p", target.pid, *flags, "-o", tmp_path / "out.json",
                   as_json=False, stdout=pipe.writer)
    play_round(target)
    for number in signals:
        wait_until(lambda: has_taken_its_signals(tracer.process), "the last signal to be taken")
        tracer.process.send_signal(number)
    tracer.text(status=1)
    assert "gave up on standard output" in tracer.errors
    assert Report(json.loads((tmp_path / "out.json").read_text())).count() == CALLS


@pytest.mark.parametrize("has_reader", [True, False])
def test_sigterm_ends_a_run_whose_file_is_a_stalled_fifo(has_reader, pipe, target, trace):
    tracer = trace("syscalls", "umask", "-p", target.pid, "-o", pipe.path, as_json=False)
    play_round(target)
    if not has_reader:
        pipe.close()
    tracer.process.terminate()
    assert f"{CALLS:,} events" in tracer.text(status=1)
    assert f"cannot write {pipe.path}" in tracer.errors


def test_sigterm_ends_a_run_whose_standard_error_is_stalled(pipe, target, start, tmp_path):
    tracer = start(TRACER, "syscalls", "-p", target.pid, "-o", tmp_path / "out.json", ready=None,
                   stderr=pipe.writer).process
    wait_until(lambda: is_stuck_on_a_pipe(tracer), "the ready line to be written")
    tracer.terminate()
    assert tracer.wait(TIMEOUT) == 0 and (tmp_path / "out.json").exists()


def test_pager_gets_everything_after_one_ctrl_c(pipe, target, trace, start):
    """It waits for as long as it takes a second tracer to give up on the same pipe."""
    paged, ended = (trace("syscalls", "umask", "--each", "-p", target.pid, stdout=pipe.writer)
                    for _ in range(2))
    play_round(target)
    wait_until(lambda: is_stuck_on_a_pipe(paged.process), "the pipe to stall it")
    paged.interrupt()
    wait_until(lambda: is_stuck_on_a_pipe(ended.process), "the pipe to stall the other")
    ended.process.terminate()
    ended.text(status=1)
    assert len(pipe.read_to_end().splitlines()) == CALLS
    paged.text()


def test_agent_counts_reloads_and_exits_while_nobody_reads_its_log(pipe, start, cgroup, tmp_path):
    (config := tmp_path / "agent.json").write_text(json.dumps(
        {"profile": False, "jobs": [{"name": "crashes", "type": "crash"}]}))
    address = f"127.0.0.1:{free_port()}"
    agent = start(TRACER, "agent", "--cgroup", cgroup.path, "--config", config, "--listen", address,
                  ready=None, stdout=pipe.writer, stderr=pipe.writer, env=clean_environment())

    def total(metric, **labels):
        with contextlib.suppress(urllib.error.URLError):
            return Metrics(get(f"http://{address}/metrics")[1].decode()).total(metric, **labels)

    wait_until(lambda: is_stuck_on_a_pipe(agent.process), "the ready line to be written")
    for count in (1, 2):
        subprocess.run(["sh", "-c", "kill -TERM $$"], preexec_fn=cgroup.enter)
        poll(lambda: total("tracer_crashes_events_total") == count, "the crash to be counted")
    agent.process.send_signal(signal.SIGHUP)
    poll(lambda: total("tracer_agent_reloads_total", result="ok") == 1, "the reload")
    assert "tracer_agent_dropped_messages_total 0" in get(f"http://{address}/metrics")[1].decode()
    agent.process.terminate()
    assert agent.process.wait(TIMEOUT) == 0
