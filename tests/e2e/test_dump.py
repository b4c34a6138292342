"""dump and locks, on programs that hang or contend in known ways."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.build import build
from harness.process import threads_of, wait_until_asleep
from harness.tracer import follows, names, report, run

BUILDS = {"plain": ["hangs.cpp", "-g"], "stripped": ["hangs.cpp", "-s"],
          "static": ["hangs.cpp", "-static"], "rust": ["hangs.rs"]}


def hang(start, mode, *amount, how="plain", under=()):
    target = start(*under, build(*BUILDS[how]), mode, *amount)
    target.send()
    target.said = target.expect("").split() if mode == "descriptors" else None
    target.expect("hung")
    if under:
        target.pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    if mode != "busy":
        wait_until_asleep(target.pid)
    return target


def dump(target):
    result = report("dump", "-p", target.pid)
    return result, {row["keys"]["comm"]: row for row in result.rows}, threads_of(target.pid)


def cycles(result):
    return [set(cycle["tids"]) for cycle in result["deadlocks"]]


def switches(pid):
    return [re.findall(r"ctxt_switches.*", path.read_text())
            for path in sorted(Path(f"/proc/{pid}/task").glob("*/status"))]


@pytest.mark.parametrize("how", [pytest.param("plain", marks=pytest.mark.kernel), "stripped",
                                 "static"])
def test_a_deadlock_from_before_we_came_is_found_and_no_thread_is_woken(how, start):
    target = hang(start, "deadlock", how=how)
    before = switches(target.pid)
    result, rows, tids = dump(target)
    assert switches(target.pid) == before
    assert cycles(result) == [{tids["forth"], tids["back"]}]
    assert result.completeness == 1 and len(result.rows) == 4
    assert rows["forth"]["wait"]["owner"] == tids["back"]
    assert rows["idle"]["wait"]["kind"] == "condvar"
    assert any("futex" in frame["function"] for frame in rows["idle"]["stack"]
               if frame["kind"] == "kernel")
    if how != "stripped":
        assert {(lock["waiter"], lock["lock"]) for lock in result["deadlocks"][0]["locks"]} == {
            (tids["forth"], "app::ledger"), (tids["back"], "app::accounts")}


def test_owners_are_found_in_another_pid_namespace(start):
    target = hang(start, "deadlock", under=["unshare", "--pid", "--fork", "--kill-child"])
    result, _, tids = dump(target)
    assert cycles(result) == [{tids["forth"], tids["back"]}]


def test_a_cycle_through_join(start):
    result, rows, tids = dump(hang(start, "join-cycle"))
    assert cycles(result) == [{tids["parent"], tids["child"]}]
    assert rows["parent"]["wait"] == {"syscall": "futex", "kind": "join", "owner": tids["child"]}


def test_a_cycle_that_a_timeout_will_break_is_no_deadlock(start):
    result, rows, tids = dump(hang(start, "timed-cycle"))
    assert rows["back"]["wait"]["owner"] == tids["forth"] and rows["back"]["wait"]["timed"]
    assert result["deadlocks"] == []


def once_pattern(how):
    """Before Rust 1.66, a thread that waits for a Once sleeps on a word of its own."""
    if how != "rust":
        return "app::configured"
    minor = int(subprocess.check_output(["rustc", "--version"], text=True).split(".")[1])
    return "hangs::SETUP" if minor >= 66 else r"0x\w+"


@pytest.mark.parametrize("how", ["plain", "rust"])
def test_a_hang_in_call_once_is_explained_but_no_cycle_is_claimed(how, start):
    target, once = hang(start, "once", how=how), once_pattern(how)
    result, rows, _ = dump(target)
    assert result["deadlocks"] == []
    assert rows["hangs"]["wait"]["kind"] == "once"
    assert re.fullmatch(once, rows["hangs"]["wait"]["object"])
    assert "owner" not in rows["hangs"]["wait"]
    assert [name for name, row in rows.items() if row["wait"].get("in_once")] == ["initialiser"]
    assert rows["initialiser"]["wait"]["kind"] == "mutex"
    assert rows["initialiser"]["wait"].get("owner") == (target.pid if how == "plain" else None)
    text = run("dump", "-p", target.pid).stdout
    assert re.search(rf"waiting for once {once}, which shows no owner: {target.pid}", text)
    assert re.search(r"running the init routine of pthread_once.*\(initialiser\)", text)
    if how == "rust":
        assert (rows["reader"]["wait"]["kind"], rows["idle"]["wait"]["kind"]) == (
            "rwlock", "condvar")


@pytest.mark.architecture
@pytest.mark.parametrize("how", ["plain", "rust"])
def test_stacks_equal_gdbs(how, start):
    target = hang(start, "once", how=how)
    result = report("dump", "-p", target.pid)
    text = subprocess.run(
        ["gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent", "-iex",
         "set debuginfod enabled off", "-iex", "set auto-load off", "-p", str(target.pid), "-ex",
         "set backtrace past-main on", "-ex", "thread apply all bt -frame-arguments none"],
        capture_output=True, text=True).stdout
    theirs = {int(tid): re.findall(r"^#\d+ +(.*)", frames, re.M) for tid, frames in
              re.findall(r"^Thread \d+ .*?LWP (\d+).*\n((?:#.*\n)+)", text, re.M)}
    assert set(theirs) == set(result.counts("tid"))
    compared = 0
    for row in result.rows:
        # gdb has no debug file for libc here, so it shows none of libc's inlined frames.
        ours = [frame for frame in row["stack"] if frame["kind"] != "kernel" and
                not (frame["inlined"] and "/libc." in frame["module"])]
        assert row["complete"] and len(ours) == len(theirs[row["keys"]["tid"]]), (ours, theirs)
        for frame, line in zip(ours, theirs[row["keys"]["tid"]]):
            # Rust's type arguments name other functions, and in some versions only gdb shows them.
            function, line = (re.sub(r"<.*lang_start_internal.*>", "", text or "")
                              for text in (frame["function"], line))
            for name in ("configure", "fill_cache", "set_up", "lock_contended", "_start"):
                if frame["module"].endswith("/hangs") and "_" + name not in line:
                    assert (name in function) == (name in line), (frame, line)
                    compared += name in line
    assert compared >= 4


def test_a_dead_owner_and_the_writer_of_an_rwlock(start):
    target = hang(start, "owners")
    result, rows, _ = dump(target)
    assert rows["orphan"]["wait"]["owner_exited"] and result["deadlocks"] == []
    for name in ("reader", "writer"):
        wait = rows[name]["wait"]
        assert (wait["kind"], wait["object"], wait["owner"]) == (
            "rwlock", "app::settings", target.pid)


def test_files_sockets_and_children(start):
    target = hang(start, "descriptors")
    port, child = target.said
    waits = {name: (row["wait"]["kind"], row["wait"].get("object"))
             for name, row in dump(target)[1].items()}
    pipe = str(Path(f"/proc/{target.pid}/fd/3").readlink())
    assert waits["accepts"] == ("socket", f"tcp 127.0.0.1:{port}")
    assert re.fullmatch(rf"tcp 127.0.0.1:\d+ -> 127.0.0.1:{port}", waits["receives"][1])
    assert waits["reads"] == ("pipe", pipe)
    assert waits["polls"] == ("poll", f"tcp 127.0.0.1:{port}, {pipe}")
    assert waits["reaps"] == ("child", f"{child} (hangs)")
    assert waits["sleeps"] == ("timer", None)


def test_a_poll_of_thousands_of_descriptors_counts_them_all(start):
    target = start(sys.executable, "-c", """if True:
        import os, resource, select
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        polled = select.poll()
        for _ in range(1500):
            polled.register(os.pipe()[0], select.POLLIN)
        print("ready", flush=True)
        polled.poll()""")
    wait_until_asleep(target.pid)
    [row] = dump(target)[0].rows
    assert row["wait"]["object"].endswith(" and 1496 more")


def test_a_select_is_read_no_further_than_the_kernel_reads_it(start):
    """Some programs pass their limit on descriptors as the count, with a set of the usual size."""
    target = start(sys.executable, "-c", """if True:
        import ctypes, os
        reader = os.pipe()[0]
        readable = (1 << reader).to_bytes(128, "little") + b"\\xff" * 8192
        print("ready", flush=True)
        ctypes.CDLL(None).select(65536, readable, None, None, None)""")
    wait_until_asleep(target.pid)
    [row] = dump(target)[0].rows
    assert re.fullmatch(r"pipe:\[\d+\]", row["wait"]["object"])


@pytest.mark.kernel
def test_running_threads_are_caught_where_they_are(start):
    result = report("dump", "-p", hang(start, "busy", 3).pid)
    rows = result.within("spin_here()")
    assert len(rows) == 3 and result.completeness == 1
    assert {row["keys"]["state"] for row in rows} <= {"running", "runnable"}


def test_a_thousand_threads_pass_a_small_ring_and_make_one_group(start):
    target = hang(start, "crowd", 1000)
    result = report("dump", "-p", target.pid, "--buffer-size", "256K")
    assert len(result.counts("tid")) == 1000 and result.health["lost"] == 0
    assert result.completeness == 1
    text = run("dump", "-p", target.pid).stdout
    assert "999 threads sleeping in futex" in text and text.count("  wait_for_work") == 1


def test_go_has_its_threads_apart_from_its_goroutines(start):
    target = start(build("server.go"), "serve", 1)
    wait_until_asleep(target.pid)
    result = report("dump", "-p", target.pid)
    assert any("net/http.Serve" in names(task) for task in result["tasks"])
    assert "park" in {row.get("wait", {}).get("kind") for row in result.rows}


@pytest.mark.parametrize("compiler, flags", [("musl-gcc", []), ("musl-gcc", ["-static"]),
                                             ("gcc", [])])
@pytest.mark.parametrize("mode", ["checked", "inheriting"])
def test_other_kinds_of_mutex_and_musl(compiler, flags, mode, start):
    target = start(build("mutexes.c", *flags, compiler=compiler), mode)
    target.send()
    target.expect("hung")
    wait_until_asleep(target.pid)
    result, rows, tids = dump(target)
    assert (rows["worker"]["wait"]["object"], rows["worker"]["wait"]["owner"]) == (
        "first", target.pid)
    assert cycles(result) == ([{target.pid, tids["worker"]}] if mode == "checked" else [])


def test_a_dump_reads_back_the_same(start, tmp_path):
    target = hang(start, "deadlock")
    live = report("dump", "-p", target.pid, "-o", tmp_path / "a.tracer", "-o", tmp_path / "a.json")
    for name in ("a.tracer", "a.json"):
        assert report("report", tmp_path / name) == live


def test_a_command_is_dumped_after_a_delay(trace):
    assert "-d 10s" in run("dump", "--", "true").stderr
    [row] = report("dump", "-d", "200ms", "--", "sleep", 0.6).rows
    assert row["wait"]["kind"] == "timer"


@pytest.mark.kernel
def test_contention_by_lock_and_stack_with_idle_waits_apart(start, trace):
    target = start(build(*BUILDS["plain"]), "contend", 10)
    tracer = trace("locks", "-p", target.pid)
    hot_ms, unnamed = target.finish().split()
    result = tracer.wait()
    contended = {}
    for row in result.rows:
        if row["keys"]["state"] == "contended" and row["name"] != "libc_lock":
            contended.setdefault((row["name"], row["keys"]["lock"]), []).append(row)
    assert {lock: sum(row["count"] for row in rows) for lock, rows in contended.items()} == {
        ("mutex", "app::hot"): 10, ("rwlock", "app::settings"): 3, ("mutex", unnamed): 1}
    assert 10 * 12e6 <= result.time_in("take_hot()") <= float(hot_ms) * 1e6
    [idle] = result.within("wait_for_work()")
    assert (idle["name"], idle["keys"]["state"], idle["keys"]["lock"]) == (
        "condvar", "idle", "app::has_work")
    assert result["deadlocks"] == [] and result.completeness == 1


def test_locks_sees_waits_that_never_end_and_their_cycle(start):
    target = hang(start, "deadlock")
    result = report("locks", "-p", target.pid, "-d", "200ms")
    tids = threads_of(target.pid)
    assert cycles(result) == [{tids["forth"], tids["back"]}]
    assert result.time_ns(lambda row: row["keys"]["lock"] == "app::ledger") == pytest.approx(
        result["duration_ns"], rel=0.1)
    text = run("locks", "-p", target.pid, "-d", "50ms").stdout
    assert follows(["Deadlock", "Contention", "app::ledger", "Idle", "app::has_work"], text.split())


def test_locks_knows_rusts_primitives(start):
    result = report("locks", "-p", hang(start, "once", how="rust").pid, "-d", "50ms")
    once, = filter(re.compile(once_pattern("rust")).fullmatch, result.counts("lock"))
    assert set(result.counts("name", "lock", "state")) == {
        ("once", once, "contended"), ("mutex", "hangs::CACHE", "contended"),
        ("rwlock", "hangs::TABLE", "contended"), ("condvar", "hangs::HAS_WORK", "idle")}
