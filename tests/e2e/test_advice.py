"""A report that is empty, or that misses the point, says why and what to run instead."""

import sys

import pytest

from harness import IS_ARM
from harness.build import build
from harness.postgres import Postgres
from harness.process import wait_until_asleep
from harness.tracer import report, run


def first_note(text):
    """The note before the body of a text report, on one line."""
    _, lead, *_ = text.split("\n\n")
    assert lead.startswith("Note: ")
    return " ".join(lead.split())


@pytest.fixture
def blocked(start):
    """A process that waits in read()."""
    target = start(build("waits.c"), "naps")
    wait_until_asleep(target.pid)
    return target


def test_an_idle_master_with_busy_children_is_pointed_out_first(start, trace, open_dir, tmp_path):
    server = Postgres(start, open_dir)
    alone = trace("-p", server.pid, "-o", tmp_path / "a.tracer")
    wall = trace("-p", server.pid, "--mode", "wall", as_json=False)
    followed = trace("-p", server.pid, "-f")
    # The backend has exited by the end of the run.
    assert server.psql("select count(*) from generate_series(1, 3000000)")
    for tracer in (alone, wall, followed):
        tracer.interrupt()
    result = alone.wait()
    assert "child processes were busy" in result["lead"] and "add -f" in result["lead"]
    assert result.health["notes"][0] == result["lead"] and "under load" not in result.notes
    for text in (wall.text(), run("report", tmp_path / "a.tracer").stdout):
        assert "add -f" in first_note(text) and text.count("child processes") == 1
    assert "child processes" not in followed.wait().notes
    assert "child processes" not in report("-p", server.pid, "-d", "100ms").notes


def test_crash_gives_the_exit_status_of_a_command():
    result = run("crash", "--", "sh", "-c", "exit 3")
    assert result.returncode == 3 and "exited with status 3" in " ".join(result.stdout.split())


@pytest.mark.kernel
def test_crash_tells_an_exit_from_a_target_that_still_runs(start, trace):
    target = start("sh", "-c", "echo ready; read line; exit 3")
    assert report("crash", "-p", target.pid, "-d", "50ms").notes.startswith("no process died")
    tracer = trace("crash", "-p", target.pid)
    target.send()
    assert f"pid {target.pid} exited with status 3" in tracer.wait().notes


# arm64 does not have these calls.
OLDER_CALLS = [
    (["open"], "call openat or openat2 in its place"),
    (["open", "close"], "call openat or openat2 in its place"),
    (["fork"], "call clone or clone3 or vfork in its place"),
    (["open", "openat"], None),
]


@pytest.mark.parametrize("names, advice", [
    *([] if IS_ARM else OLDER_CALLS),
    (["nanosleep"], "call clock_nanosleep in its place"),
    (["nanosleep", "close"], "call clock_nanosleep in its place"),
    (["accept"], "call accept4 in its place"),
    (["clock_gettime"], "vDSO"),
    (["exit_group"], "never does"),
    (["mount"], "leave the names out"),
    (["nanosleep", "clock_nanosleep", "close"], None),
])
def test_syscalls_explains_a_call_that_was_never_seen(names, advice):
    notes = report("syscalls", *names, "--", "true").notes
    assert advice in notes if advice else notes == ""


@pytest.mark.architecture
def test_syscalls_names_the_successor_of_a_call_that_only_older_architectures_have():
    result = run("syscalls", "fork", "--", "true")
    successors = "clone" if IS_ARM else "clone or clone3 or vfork"
    assert result.returncode == (2 if IS_ARM else 0)
    assert f"call {successors} in its place" in " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("command", ["syscalls", "locks"])
def test_a_blocked_target_is_referred_to_dump(command, blocked):
    text = run(command, "-p", blocked.pid, "-d", "50ms").stdout
    assert f"tracer dump -p {blocked.pid} shows" in first_note(text)


def test_a_running_target_is_not_called_blocked(start):
    target = start("sh", "-c", "echo ready; while :; do :; done")
    assert "are blocked;" not in report("locks", "-p", target.pid, "-d", "50ms").notes


def test_a_server_that_sleeps_between_its_requests_is_not_called_blocked(start):
    target = start(sys.executable, "-c", """if True:
        import time
        print("ready", flush=True)
        while True:
            sum(range(5000))
            time.sleep(0.002)""")
    notes = report("syscalls", "mount", "-p", target.pid, "-d", "50ms").notes
    assert "leave the names out" in notes and "are blocked;" not in notes


def test_a_filter_that_lets_nothing_through_is_named():
    assert "--where" in report("syscalls", "--where", "duration > 100s", "--", "true").notes


@pytest.mark.parametrize("command", [["locks", "-d", "100ms"], ["dump"]], ids=["locks", "dump"])
def test_no_all_clear_for_a_runtime_whose_waits_are_not_seen(command, start):
    target = start("erl", "-noshell", "-eval", 'io:format("ready~n"), timer:sleep(infinity)')
    text = run(*command, "-p", target.pid).stdout
    assert f"pid {target.pid} runs Erlang" in first_note(text)
    assert "cannot rule out" in first_note(text)
    assert "No thread waited" not in text
