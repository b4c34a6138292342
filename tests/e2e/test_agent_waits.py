"""The agent's jobs that follow threads: wall and off-CPU profiles, locks and dumps."""

import json
import shutil

import pytest

from harness.agent import launcher, poll
from harness.build import build
from harness.process import wait_until_asleep
from harness.tracer import Report, names


@pytest.fixture
def agent(cleanup, cgroup, tmp_path):
    launch = launcher(cleanup, cgroup, tmp_path / "agent.json")
    return lambda job: launch({"profile": False, "jobs": [{"name": "job", **job}]})


@pytest.fixture
def inside(start, cgroup):
    return lambda *command: start(*command, preexec_fn=cgroup.enter)


def held_report(running):
    """What the agent holds, or None before it has anything."""
    status, body = running.get("/report?format=json&job=job")
    return Report(json.loads(body)) if status == 200 else None


@pytest.mark.parametrize("mode", [pytest.param("wall", marks=pytest.mark.kernel), "offcpu"])
def test_a_profile_of_waits_sees_only_the_selected_processes(mode, agent, inside, tmp_path):
    older = inside(build("waits.c"), "naps")
    inside(shutil.copy(build("waits.c"), tmp_path / "bystander"), "naps")
    running = agent({"type": "profile", "mode": mode, "select": {"name": "waits"}})
    newer = inside(build("waits.c"), "naps")

    def has_both():
        result = held_report(running)
        return result and len({row["keys"]["pid"] for row in result.within("main")}) > 1 and result

    result = poll(has_both, "the waits of both processes")
    assert result["mode"] == mode and set(result.counts("pid")) == {older.pid, newer.pid}
    assert result.time_in("main", "sleeping") > 0 and result.health["lost"] == 0


def test_a_locks_job_measures_contention(agent, inside):
    target = inside(build("hangs.cpp", "-g"), "contend", 10)
    running = agent({"type": "locks", "buckets": ["5ms"]})
    hot_ms = float(target.finish().split()[0])
    metrics = running.await_total(3, "tracer_job_events_total", kind="rwlock", state="contended")
    assert 10 * 0.012 <= metrics.total("tracer_job_seconds_sum", kind="mutex", state="contended")
    assert " pid=" not in metrics.text and "app::hot" not in metrics.text
    assert 10 * 12e6 <= held_report(running).time_in("take_hot()") <= hot_ms * 1e6


@pytest.mark.parametrize("job, has_holder", [
    ({"type": "profile", "mode": "offcpu", "wakers": True}, True),
    ({"type": "locks"}, True), ({"type": "locks", "wakers": False}, False),
], ids=["offcpu", "locks", "locks-without"])
def test_a_job_names_the_holder_of_a_lock(agent, inside, job, has_holder):
    target = inside(build("holders.c"), "convoy", 3)
    running = agent(job)
    target.send()
    target.expect("done")

    def has_all_waits():
        result = held_report(running)
        return result and result.samples_in("look_up") >= 9 and result

    rows = poll(has_all_waits, "the waits for the mutex").within("look_up")
    assert any("flush_cache" in names(row.get("holder", {})) for row in rows) == has_holder
    assert not any("cmdline" in row.get("process", {}) for row in rows)


@pytest.mark.kernel
def test_a_dump_job_shows_its_last_look_and_logs_a_deadlock_once(agent, inside):
    target = inside(build("hangs.cpp", "-g"), "deadlock")
    running = agent({"type": "dump", "every": "1s"})
    assert running.await_total(1, "tracer_job_threads").total("tracer_job_deadlocks") == 0
    target.send()
    target.expect("hung")
    wait_until_asleep(target.pid)
    seen = running.await_total(1, "tracer_job_deadlocks").total("tracer_agent_events_total")
    metrics = running.await_total(seen + 8, "tracer_agent_events_total")
    assert metrics.by("tracer_job_threads", "state") == {"sleeping": 4}
    assert metrics.total("tracer_job_deadlocks") == 1
    result = held_report(running)
    assert [row["count"] for row in result.rows] == [1] * 4 and len(result["deadlocks"]) == 1
    assert running.stop().count(f"Deadlock in pid {target.pid}") == 1
