"""Who ended a wait and who held a lock, on programs where that is known, and on PostgreSQL."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.build import build
from harness.formats import load, otlp, pprof, timeline
from harness.postgres import Postgres
from harness.process import Target, wait_until, wait_until_asleep
from harness.tracer import Report, Tracer, follows, in_own_pid_namespace, names, report, run

ROUNDS, READERS = 5, 4
KINDS = ["json", "tracer", "txt", "folded", "pprof", "otlp", "pftrace"]


def sentences(text):
    return " ".join(text.split())


def held_by(function):
    return lambda row: function in names(row.get("holder", {}))


def all_of(count, result):
    """Exactly that many, unless the kernel did not tell of the end of some waits."""
    return pytest.approx(count, abs=result.health.get("unseen_wait_ends", 0))


@pytest.fixture(scope="module")
def convoy(tmp_path_factory):
    """Readers queue behind a thread that writes to a slow disk, which is not in the target."""
    folder = tmp_path_factory.mktemp("convoy")
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(contextlib.closing(
            Target(build("holders.c"), "convoy", ROUNDS, ready=None)))
        disk = int(target.expect("ready").split()[0])
        wait_until_asleep(target.pid)
        tracers = [stack.enter_context(contextlib.closing(Tracer(
            *arguments, "-p", target.pid, as_json=False))) for arguments in [
                ["locks", *(word for kind in KINDS for word in ("-o", folder / f"locks.{kind}"))],
                ["--mode", "offcpu", "--wakers", "-o", folder / "offcpu.json"],
                ["--mode", "offcpu", "--wakers", "-p", disk, "-o", folder / "both.json"]]]
        target.send()
        target.expect("done")
        for tracer in tracers:
            tracer.interrupt().text()
    return folder, target.pid, disk


def test_each_wait_in_a_queue_has_its_own_waker_and_the_slow_holder(convoy):
    folder, pid, _ = convoy
    result = load(folder / "locks.json")
    waits = Report(rows=[row for row in result.rows if row["keys"]["lock"] == "cache_lock"])
    assert waits.count(held_by("flush_cache")) == all_of(ROUNDS * READERS, result)
    assert waits.count(lambda row: "flush_cache" in names(row.get("waker", {}))) == all_of(
        ROUNDS, result)
    assert waits.count(lambda row: held_by("flush_cache")(row) and
                       "look_up" in names(row["waker"])) == all_of(ROUNDS * (READERS - 1), result)
    for row in filter(held_by("flush_cache"), waits.rows):
        holder = row["holder"]
        assert (holder["kind"], holder["pid"], holder["comm"]) == ("traced", pid, "holders")
        assert holder["complete"] and follows(["flush_cache", "main"], names(holder))
    assert result.health["lost"] == 0


def test_text_names_the_holder_before_those_that_queued(convoy):
    folder, pid, _ = convoy
    for text in (folder / "locks.txt").read_text(), run("report", folder / "offcpu.json").stdout:
        first_screen = sentences("\n".join(text.splitlines()[:24]))
        assert re.search(rf"holders in pid {pid} \(holders convoy {ROUNDS}\) held mutex cache_lock"
                         r".* It let go in: (\S+ ){1,5}flush_cache ", first_screen)
    assert re.search(r"mutex cache_lock +look_up +(\d+% )?flush_cache", text)


def test_a_waker_outside_the_target_is_named_without_its_stack(convoy):
    folder, _, disk = convoy
    outside, inside = ([row["waker"] for row in load(folder / name).within("flush_cache")
                        if row.get("wait", {}).get("syscall") == "write" and "waker" in row]
                       for name in ["offcpu.json", "both.json"])
    assert {(each["kind"], each["pid"], each["comm"]) for each in outside} == {
        ("outside", disk, "disk")}
    for waker in outside:
        assert names(waker) == [] and "pipe_read" in str(waker["stack"])
    assert {(each["kind"], each["pid"]) for each in inside} == {("traced", disk)}
    assert all("store_slowly" in names(waker) for waker in inside)


def test_a_timer_is_not_taken_for_the_thread_that_it_interrupts(start, trace):
    cpu = {min(os.sched_getaffinity(0))}
    busy, napper = (start(*command, preexec_fn=lambda: os.sched_setaffinity(0, cpu)) for command in
                    [["sh", "-c", "echo ready; while :; do :; done"],
                     [build("waits.c"), "naps", 5]])
    tracer = trace("--mode", "offcpu", "--wakers", "-p", f"{busy.pid},{napper.pid}")
    napper.finish()
    result = tracer.interrupt().wait()
    naps = [row for row in result.within("long_nap") if row["keys"]["state"] == "sleeping"]
    assert sum(row["count"] for row in naps) == all_of(5, result)
    for waker in (row["waker"] for row in naps):
        assert (waker["kind"], waker["pid"], names(waker)) == ("timer", 0, [])
        assert "hrtimer" in str(waker["stack"]) and "bpf_" not in str(waker["stack"])


def test_recordings_and_json_keep_the_wakers(convoy):
    folder = convoy[0]
    for kind in "tracer", "json":
        assert report("report", folder / f"locks.{kind}").rows == load(folder / "locks.json").rows


def test_flame_graphs_pprof_and_otlp_name_the_holder(convoy):
    folder = convoy[0]
    assert re.search(r"look_up;.*;\[held by holders\];.*flush_cache;.*main",
                     (folder / "locks.folded").read_text())
    assert re.search(r"holder_function:\s+Total.*\n.*: flush_cache",
                     pprof(folder / "locks.pprof", "-tags"))
    assert "tracer.holder_function" in str(otlp(folder / "locks.otlp"))


def test_a_timeline_has_an_arrow_from_each_release_to_the_next_in_the_queue(convoy):
    folder, pid, _ = convoy
    events = timeline(folder / "locks.pftrace")
    ends = {event["terminating_flow_ids"]: event for event in events
            if "terminating_flow_ids" in event}
    starts = [event for event in events if "flow_ids" in event]
    assert len(starts) == len(ends)
    releases = [event for event in starts if re.search(
        "mutex_unlock.*flush_cache", str(event["stack"]))]
    assert len(releases) == all_of(ROUNDS, load(folder / "locks.json"))
    for release in releases:
        end = ends[release["flow_ids"]]
        assert int(release["track_uuid"]) == pid << 32 | pid != int(end["track_uuid"])
        assert int(release["timestamp"]) <= int(end["timestamp"])


def test_wakers_can_be_left_out_and_need_waits(start, trace):
    target = start(build("holders.c"), "convoy", 1)
    tracer = trace("locks", "--no-wakers", "-p", target.pid)
    target.send()
    target.expect("done")
    result = tracer.interrupt().wait()
    assert result.within("look_up") and not any("waker" in row for row in result.rows)
    refused = run("--wakers", "--", "true")
    assert refused.returncode == 2 and "add --mode offcpu" in refused.stderr


def file_lock_scene(folder):
    """Returns a dump of three waiters, with the holder that each should have."""
    program, path, decoy = build("holders.c"), f"{folder}/data", f"{folder}/other/data"
    for file in path, decoy:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "none", os.path.dirname(file)], check=True)
        Path(file).touch()
    assert os.stat(path).st_ino == os.stat(decoy).st_ino
    with contextlib.ExitStack() as stack:
        def start(*command, **options):
            return stack.enter_context(contextlib.closing(Target(*command, **options)))

        start(program, "ofd", decoy, 2)
        start("sh", "-c", f"exec 9< {decoy}; flock 9; echo ready; read line")
        # The flock is taken by a program that exits, and its shell keeps it.
        holders = [start(program, "posix", path, 1), start(program, "ofd", path, 2),
                   start("sh", "-c", f"exec 9< {path}; flock 9; echo ready; read line")]
        for kind, byte in ("posix", 3), ("ofd", 4):
            start(program, kind, path, byte)
        waiters = [start(program, kind, path, byte, ready=None)
                   for kind, byte in [("posix", 1), ("ofd", 2), ("flock", 0)]]
        for waiter in waiters:
            wait_until(lambda: re.search("lock|fcntl", Path(f"/proc/{waiter.pid}/wchan")
                                         .read_text()), "the wait for the lock")
        pids = ",".join(str(waiter.pid) for waiter in waiters)
        return {**report("dump", "-p", pids), "text": run("dump", "-p", pids).stdout,
                "holders": {waiter.pid: holder.pid for waiter, holder in zip(waiters, holders)}}


def test_dump_names_the_holder_of_each_kind_of_file_lock(tmp_path):
    result = in_own_pid_namespace("""if True:
        import json, runpy, sys
        print(json.dumps(runpy.run_path(sys.argv[1])["file_lock_scene"](sys.argv[2])))
        """, __file__, tmp_path)
    waits = {str(row["keys"]["pid"]): row["wait"] for row in result.rows}
    assert {pid: wait.get("owner_pid") for pid, wait in waits.items()} == result["holders"]
    assert {(wait["file_lock"], wait["owner_comm"]) for wait in waits.values()} == {
        ("posix", "holders"), ("ofd", "holders"), ("flock", "sh")}
    assert re.search(rf"waiting for the lock on {tmp_path}/data, held by pid \d+ \(sh\)",
                     sentences(result["text"]))


@pytest.fixture(scope="module")
def row_lock():
    """One session holds the only branch, and pgbench's clients queue for it until it commits."""
    with contextlib.ExitStack() as stack:
        def start(*command, **options):
            return stack.enter_context(contextlib.closing(Target(*command, **options)))

        folder = Path(tempfile.mkdtemp())
        folder.chmod(0o777)
        stack.callback(shutil.rmtree, folder)
        server = Postgres(start, folder)
        assert server.client("pgbench", "-i", "-I", "dtp").returncode == 0
        assert server.psql("insert into pgbench_branches values (1, 0)",
                           "insert into pgbench_accounts values (1, 1, 0)")
        connect = ["-h", folder, "-U", "me", "postgres"]
        holder = start(server.tools / "psql", "-XAtq", *connect, ready=None)
        holder.send("begin; update pgbench_branches set bbalance = 1; select 'held';")
        holder.expect("held")
        # The check for deadlocks would split a wait of over a second, and a timer ends that part.
        (script := folder / "script").write_text(
            "set deadlock_timeout = '1h';\n"
            "begin;\nupdate pgbench_branches set bbalance = bbalance + 1;\nend;\n")
        target = ["-p", server.pid, "-f"]
        tracer = stack.enter_context(contextlib.closing(Tracer(
            "--mode", "offcpu", "--wakers", *target, "-o", folder / "waits.json", as_json=False)))
        bench = start(server.tools / "pgbench", "-n", "-c", READERS, "-t", 1, "-f", script,
                      *connect, ready=None)

        def blockers():
            lines = server.client(
                "psql", "-XAtc", "select pid, pg_blocking_pids(pid) from pg_stat_activity "
                "where wait_event_type = 'Lock'").stdout.splitlines()
            found = {int(pid): set(map(int, others)) for pid, *others in
                     (re.findall(r"\d+", line) for line in lines)}
            return len(found) == READERS and found

        blocked = wait_until(blockers, "all clients to queue", pause_s=0.05)
        dump = run("dump", *target).stdout
        holder.send("select pg_sleep(0.5); commit;")
        bench.finish()
        tracer.interrupt().text()
        text = run("report", folder / "waits.json").stdout
        return blocked, dump, load(folder / "waits.json"), text


def test_the_holder_of_a_row_lock_is_the_root_of_pg_blocking_pids(row_lock):
    blocked, _, result, _ = row_lock
    root, = set().union(*blocked.values()) - set(blocked)
    longest = [max((row for row in result.within("ProcSleep") if row["keys"]["pid"] == pid),
                   key=lambda row: row["value"]["max"]) for pid in blocked]
    for row in longest:
        assert row["waker"]["pid"] in blocked[row["keys"]["pid"]]
        assert row["holder"]["pid"] == root and "ProcReleaseLocks" in names(row["holder"])
    assert sum(row["waker"]["pid"] == root for row in longest) == 1


def test_the_first_screen_has_the_row_lock_and_its_holder_and_no_idle_daemon(row_lock):
    blocked, _, _, text = row_lock
    root, = set().union(*blocked.values()) - set(blocked)
    first_screen = "\n".join(text.splitlines()[:24])
    assert re.search(r"Top waits\n.*\n.* lock +\w+ > \w*Lock", first_screen)
    assert f"in pid {root} (postgres: me postgres [local]" in sentences(first_screen)
    assert "CheckpointerMain" not in first_screen
    assert text.count("that have no symbols") == 1


def test_a_dump_of_postgresql_begins_with_the_blocked_and_sums_up_the_idle(row_lock):
    blocked, dump, _, _ = row_lock
    locks, _, rest = dump.partition(" sleeping in ")
    listed = re.findall(r"no owner: ([\d, ]+) \(postgres: [^)]*UPDATE waiting\)", sentences(locks))
    assert set(map(int, ",".join(listed).split(","))) == set(blocked)
    stacks, _, idle = rest.partition(" idle threads")
    assert "XactLockTableWait" in stacks and "CheckpointerMain" not in stacks
    assert "do_syscall_64" not in dump
    assert "idle in transaction" in sentences(idle) and "postgres: checkpointer" in sentences(idle)


def test_cmdline_is_a_key_and_tells_processes_of_one_name_apart(start):
    common = [f"--option-{number}-that-all-have" for number in range(8)]
    targets = [start(build("waits.c"), "naps", 1, *common, f"src/{name}.cpp", *common[:2])
               for name in ("parser", "lexer")]
    pids = ",".join(str(target.pid) for target in targets)
    lines = [" ".join(map(str, target.process.args)) for target in targets]
    assert report("dump", "-p", pids, "--by", "cmdline").counts("pid", "cmdline") == {
        (target.pid, line): 1 for target, line in zip(targets, lines)}
    row, = report("dump", "-p", pids, "--where", f'cmdline == "{lines[1]}"').rows
    assert (row["keys"]["pid"], row["process"]["cmdline"]) == (targets[1].pid, lines[1])
    text = run("--mode", "wall", "-p", pids, "-d", "50ms").stdout
    assert re.search(rf"{targets[0].pid} +waits +sleeping +waits src/parser.cpp\n", text)


def test_brief_processes_keep_their_running_time_under_stacks_or_health_says_so():
    script = 'i=0; while [ $i -lt $1 ]; do "$0" -c "i=0; while [ \\$i -lt 1000 ]; do ' \
        'i=\\$((i + 1)); done"; i=$((i + 1)); done'
    result = report("--mode", "wall", "--where", 'state == "running"', "--", "sh", "-c", script,
                    shutil.which("sh"), 300)
    assert result.time_ns(lambda row: "stack" not in row) < 0.15 * result.time_ns()
    assert result.health["borrowed_stack_ns"] > 0 and "others of the same name" in result.notes
    unsampled = report("--mode", "wall", "-F", 1, "--where", 'state == "running"', "--", "true")
    assert ("of the time has no stack" in unsampled.notes) == any(
        "stack" not in row for row in unsampled.rows)
