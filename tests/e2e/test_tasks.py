"""Goroutines, asyncio tasks and greenlets on no thread, against their runtimes' own account."""

import contextlib
import gzip
import json
import re

import pytest

from harness import made_up, tasks
from harness.agent import launcher, poll
from harness.build import SOURCES, build, line_of
from harness.interpreters import interpreter, script
from harness.process import Target, read_line, wait_until
from harness.tracer import Report, follows, names, report, run

PYTHONS = [f"python-3.{minor}" for minor in (11, 12, 13, 14, "14t", 15)]
SHOPS = {"go": ("stuck_shop.go", "main.(*prices).lookUp", "main.fetchPrice"),
         "aiohttp": ("stuck_shop.py", "look_up", "fetch_price"),
         "gevent": ("stuck_wsgi.py", "look_up", "fetch_price")}


def lock_waiters(result):
    return [task for task in result["tasks"] if task.get("wait", {}).get("class") == "lock"]


def dump_with_waiters(count, *target):
    """Nothing tells from outside when the last task has parked."""
    def attempt():
        result = report("dump", *target)
        return len(lock_waiters(result)) == count and \
            all(task["state"] == "parked" for task in result["tasks"]) and result

    return wait_until(attempt, f"{count} tasks to wait for locks")


def within(result, function):
    return [task for task in result["tasks"] if function in names(task)]


def only_one(result, function):
    [task] = within(result, function)
    return task


def told_by(target):
    told = json.loads(read_line(target.process.stdout))
    target.expect("ready")
    return {int(number): account for number, account in told.items()}


def places(task):
    return [[frame["function"], frame["file"], frame.get("line")] for frame in task["stack"]]


@pytest.fixture(scope="module")
def go_scenes():
    with contextlib.closing(Target(build("parked.go"), "scenes")) as target:
        target.result = dump_with_waiters(24, "-p", target.pid)
        yield target


@pytest.mark.architecture
@pytest.mark.parametrize("toolchain", ["Debian's", "newest"])
def test_goroutines_of_a_stripped_program_are_those_of_gos_own_dump(toolchain, start, tmp_path):
    program = build("parked.go", tasks.STRIPPED) if toolchain == "Debian's" else \
        tasks.built_by_newest_go("parked.go", tmp_path, tasks.STRIPPED, "-buildmode=pie")
    target = start(program, "scenes")
    result = dump_with_waiters(24, "-p", target.pid)
    told = tasks.parse_goroutines(target.finish())
    assert told.pop(1)[0] == "running" and len(told) == 80
    found = {task["id"]: task for task in result["tasks"]}
    for number, (reason, frames, creator) in told.items():
        task = found.pop(number)
        ours = [(frame["function"], frame["line"]) for frame in task["stack"]]
        assert task["wait"]["reason"] == reason and task["pid"] == target.pid
        assert (task["created_by"]["function"], task["created_by"]["line"]) == creator
        # Go leaves out the frames of its runtime, and the wrappers of go statements.
        assert follows(frames, ours) and ours[-1][0] == "runtime.goexit"
        assert all(re.match(r"runtime\.|main\..*\.(func|gowrap)\d+$", function)
                   for function, line in set(ours) - set(frames))
    # It also leaves out its own goroutines.
    assert found and all(task["site"]["function"].startswith("runtime.") and
                         task["wait"]["class"] == "idle" for task in found.values())
    assert result.completeness == 1 and "unseen_waits" not in result.health
    assert len(result.rows) == result.health["events"] == len(result.counts("tid"))

    holder = only_one(result, "main.refreshCache")["id"]
    assert [task["wait"]["owner"] for task in within(result, "main.readCache")] == [holder] * 20
    first, second = within(result, "main.(*account).transfer")
    assert (first["wait"]["owner"], second["wait"]["owner"]) == (second["id"], first["id"])
    reader, writer = only_one(result, "main.readTable"), only_one(result, "main.writeTable")
    assert reader["wait"]["object"] == writer["wait"]["object"]
    assert writer["wait"]["owner"] == only_one(result, "main.scanTable")["id"]
    assert {(task["wait"]["class"], task["wait"]["kind"], task["wait"]["object"])
            for task in within(result, "main.worker")} == \
        {("idle", "channel", within(result, "main.worker")[0]["wait"]["object"])}


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_long_chain_of_holders_is_a_deadlock_only_if_it_closes(is_closed, tmp_path):
    def task(number):
        wait = {"class": "lock", "kind": "mutex", "object": f"lock{number}",
                "owner": number % 100 + 1}
        return {"pid": 1, "id": number, "kind": "goroutine", "state": "parked", "complete": True,
                "keys": {"pid": 1, "comm": "app"}, "stack": [made_up.frame("work")],
                "wait": wait if is_closed or number < 100 else {"class": "other"}}

    saved = made_up.save(tmp_path / "dump.json", [], command="dump",
                         tasks=[task(number) for number in range(1, 101)])
    text = " ".join(run("report", saved, "--rows", 200).stdout.split())
    assert "held by goroutine 2," in text and (": a deadlock" in text) == is_closed


def test_a_global_mutex_has_its_name_and_a_cycle_is_called_a_deadlock(go_scenes):
    assert {task["wait"]["object"] for task in lock_waiters(go_scenes.result)} >= \
        {"main.cacheLock", "main.tableLock"}
    text = run("dump", "-p", go_scenes.pid).stdout
    assert "20 goroutines waiting for mutex main.cacheLock in main.readCache " \
        f"(parked.go:{line_of('parked.go', 'waits for the cache')})" in text
    assert ": a deadlock" in " ".join(text.split())
    assert "probably has a deadlock" in go_scenes.result["lead"]
    assert re.search(r"Idle tasks\n.*\n +50 +goroutine +chan receive +main.worker ", text)


def test_tasks_survive_recordings_and_json_and_are_in_every_format(go_scenes, tmp_path):
    extensions = ["tracer", "json", "txt", "folded", "svg", "html", "pb.gz"]
    files = {each: tmp_path / f"dump.{each}" for each in extensions}
    result = run("dump", "-p", go_scenes.pid, *(f"-o{path}" for path in files.values()))
    assert result.returncode == 0, result.stderr
    written = json.loads(files["json"].read_text())
    assert len(written["tasks"]) == len(go_scenes.result["tasks"])
    for saved in (files["tracer"], files["json"]):
        assert report("report", saved)["tasks"] == written["tasks"]
        assert run("report", saved).stdout == files["txt"].read_text()
    assert re.search(r"^goroutine;.*state=parked;.*;main.readCache;.* 20$",
                     files["folded"].read_text(), re.M)
    for extension in ("svg", "html"):
        assert b"main.readCache" in files[extension].read_bytes()
    assert b"main.readCache" in gzip.decompress(files["pb.gz"].read_bytes())
    focused = report("report", files["tracer"], "--focus", "main.worker")
    assert len(focused["tasks"]) == 50 and not focused.rows


def test_filters_apply_to_tasks(go_scenes):
    parked = report("dump", "-p", go_scenes.pid, "--where", 'state == "parked"')
    assert len(parked["tasks"]) == len(go_scenes.result["tasks"]) and not parked.rows
    assert "--where" not in parked.notes
    threads = report("dump", "-p", go_scenes.pid, "--where", "tid > 0")
    assert threads.rows and not threads["tasks"]


def test_wall_time_has_tasks_only_if_asked(go_scenes, tmp_path):
    saved, timeline = tmp_path / "wall.json", tmp_path / "wall.pftrace"
    run("--mode", "wall", "--tasks", "-p", go_scenes.pid, "-d", "500ms",
        "-o", saved, "-o", timeline)
    result = Report(json.loads(saved.read_text()))
    assert b"main.readCache" in timeline.read_bytes()
    assert result.time_in("main.readCache", "parked") == \
        pytest.approx(20 * result.time_in("main.writeTable", "parked"))
    assert result.time_in("main.writeTable") == pytest.approx(result["duration_ns"], rel=0.5)
    assert all(row["estimated"] for row in result.within("main.readCache"))
    without = report("--mode", "wall", "-p", go_scenes.pid, "-d", "10ms")
    assert "parked" not in without.counts("state")
    refused = run("--tasks", "-p", go_scenes.pid)
    assert refused.returncode and "add --mode wall" in refused.stderr


def test_locks_estimates_the_waits_for_gos_mutexes(go_scenes):
    result = report("locks", "-p", go_scenes.pid, "-d", "500ms")
    rows = result.within("main.readCache")
    assert {(row["name"], row["keys"]["lock"], row["keys"]["state"], row["estimated"])
            for row in rows} == {("mutex", "main.cacheLock", "contended", True)}
    assert result.time_in("main.readCache") == pytest.approx(20 * result["duration_ns"], rel=0.5)
    assert not result.time_in("main.worker") and "estimate" in result.notes


def test_a_sample_of_many_goroutines_stands_for_all_and_a_dump_has_each(start):
    target = start(build("parked.go"), "many", 20000)
    assert len(within(dump_with_waiters(2000, "-p", target.pid), "main.worker")) == 18000
    result = report("--mode", "wall", "--tasks", "-p", target.pid, "-d", "500ms")
    assert result.time_ns(lambda row: row["keys"]["state"] == "parked") == \
        pytest.approx(20000 * result["duration_ns"], rel=0.5)


@pytest.mark.parametrize("language", ["go", "python"])
def test_tasks_that_keep_running_have_no_invented_stacks(language, start):
    """Each stack has either left or right, and nothing of the other side."""
    target = start(*([build("parked.go")] if language == "go" else
                     script("python-3.11", "parked_tasks")), "restless")
    possible = re.compile(
        r"((main.left.func1 )?(main.descend )*main.left |(main.climb )*main.right )?main.fidget"
        r"|main.main"
        if language == "go" else r"(__sleep0 )?(sleep )?((left )*fidget|(right )*right|main)")
    seen = 0
    while seen < 100:
        for row in report("--mode", "wall", "--tasks", "-p", target.pid, "-d", "1s").rows:
            if row["keys"]["state"] != "parked":
                continue
            own = [name for name in names(row) if language != "go" or name.startswith("main.")]
            if row["stack"] and not own:
                continue
            seen += row["count"]
            if row["complete"]:
                assert possible.fullmatch(" ".join(own)), own
            else:
                assert (row["reason"], row["stack"]) == ("task_changed", [])


@pytest.mark.architecture
@pytest.mark.parametrize("version", PYTHONS)
def test_asyncio_tasks_are_those_of_all_tasks(version, start):
    target = start(*script(version, "parked_tasks", "scenes"), ready=None)
    told = told_by(target)
    result = report("dump", "-p", target.pid)
    assert {task["id"]: [task["name"], places(task)] for task in result["tasks"]} == told
    assert len(told) == 53 and {task["state"] for task in result["tasks"]} == {"parked"}
    assert result.health["incomplete"] == {} and "unseen_waits" not in result.health
    by_name = {task["name"]: task for task in result["tasks"]}
    assert {task["name"]: {told[each][0] for each in task["awaited_by"]}
            for task in result["tasks"] if "awaited_by" in task} == \
        {"gathered 1": {"gather"}, "gathered 2": {"gather"}, "grouped": {"group"},
         "shared \N{SNOWMAN}": {"join", "wait"}}
    assert [task["wait"] for task in lock_waiters(result)] == \
        [{"class": "lock", "kind": "mutex", "reason": "asyncio.Lock", "object": "cache_lock",
          "owner": by_name["refresher"]["id"]}] * 20
    assert {task["wait"]["class"] for task in within(result, "worker")} == {"idle"}


def test_an_older_python_says_that_its_tasks_are_not_seen(start):
    target = start(*interpreter("python-3.10"), "-c",
                   "import asyncio; print('ready', flush=True); asyncio.run(asyncio.sleep(3600))")
    result = report("dump", "-p", target.pid)
    assert "cannot be read in this version" in result["lead"] and result.health["unseen_waits"]


@pytest.mark.parametrize("release", ["Debian's", "newest"])
def test_greenlets_have_the_frames_that_they_tell(release, start):
    python = interpreter("python-3.11") if release == "Debian's" else [tasks.newest_gevent()]
    target = start(*python, "-B", SOURCES / "parked_greenlets.py", ready=None)
    told = told_by(target)
    result = report("dump", "-p", target.pid)
    assert {task["id"]: places(task) for task in result["tasks"]} == told
    assert [(task["wait"]["object"], task["wait"]["owner"]) for task in lock_waiters(result)] == \
        [("cache_lock", only_one(result, "refresh_cache")["id"])] * 5


@pytest.mark.parametrize("kind", SHOPS)
def test_the_first_screen_has_the_waiters_and_the_slow_call(kind):
    source, waiter, caller = SHOPS[kind]
    with tasks.stuck_shop(kind) as server:
        result = dump_with_waiters(tasks.QUEUED, "-p", server.pid, "-f")
        lines = run("dump", "-p", server.pid, "-f").stdout.splitlines()
    screen = " ".join(" ".join(lines[:8]).split())
    assert {task["wait"]["owner"] for task in lock_waiters(result)} == \
        {only_one(result, caller)["id"]}
    assert f"in {waiter} ({source}:{line_of(source, 'the wait')})" in screen
    assert re.search(rf"held by \w+ \S+, in {re.escape(caller)} "
                     rf"\({source}:{line_of(source, 'the slow call')}\)", screen)
    assert "deadlock" not in result.notes
    idle = [task for task in result["tasks"] if task["wait"]["class"] == "idle"]
    assert len(idle) >= 2 * tasks.QUEUED
    assert len(result["tasks"]) - len(idle) <= tasks.QUEUED + 2


def test_the_agent_lists_and_samples_the_tasks_of_the_processes_that_it_selects(
        start, cleanup, cgroup, tmp_path):
    target = start(build("parked.go"), "scenes", preexec_fn=cgroup.enter)
    start(*script("python-3.11", "parked_tasks", "many", 10), preexec_fn=cgroup.enter)
    select = {"select": {"name": "parked"}}
    agent = launcher(cleanup, cgroup, tmp_path / "agent.json")({"profile": False, "jobs": [
        {"name": "now", "type": "dump", "every": "1s", **select},
        {"name": "wall", "type": "profile", "mode": "wall", "tasks": True, **select}]})

    def held(job, is_ready):
        def attempt():
            status, body = agent.get(f"/report?format=json&job={job}")
            result = status == 200 and Report(json.loads(body))
            return result and is_ready(result) and result

        return poll(attempt, f"the report of {job}")

    dump = held("now", lambda result: len(lock_waiters(result)) == 24)
    assert {task["pid"] for task in dump["tasks"]} == {target.pid}
    metrics = agent.await_total(len(dump["tasks"]), "tracer_now_tasks")
    assert metrics.by("tracer_now_tasks", "kind") == {"goroutine": len(dump["tasks"])}
    assert "parked" not in metrics.by("tracer_now_threads", "state")
    wall = held("wall", lambda result: result.time_in("main.readCache", "parked"))
    assert set(wall.counts("pid")) == {target.pid}
