"""Every command, on every kind of target, in every language, whatever the process's history.

Each test sets one scene, starts some watchers on it, and compares their reports with what the
workload knows that it did. By default the tests are a seeded choice that holds every pair of values
from the four tables below. `make test-combinations` runs all combinations.

To add a language, write targets/workload.EXT as harness/workload.py describes, and add its row.
"""

import itertools
import os

import pytest

from harness import java, node, pairwise, php, scenes, watchers
from harness.build import SOURCES, build
from harness.interpreters import script
from harness.process import wait_until
from harness.scenes import History
from harness.watchers import AgentWith, Command, Job, probed_function
from harness.workload import MARKS, PHASE_MEASURED, Language

LANGUAGES = {
    "c": Language(lambda: [build("workload.c")], "{}"),
    "go": Language(lambda: [build("workload.go", name="workload-go")], "main.{}", can_fork=False,
                   function="workload-go:main.mark"),
    "php": Language(lambda: php.script("8.2+jit", SOURCES / "workload.php"), "{}",
                    has_threads=False),
    "python": Language(lambda: script("python-3.11", "workload"), "{}"),
    "ruby": Language(lambda: script("ruby-3.1", "workload"), "Object#{}"),
    "node": Language(lambda: [node.program("24"), node.SCRIPTS.parent / "workload.js"], "{}",
                     can_fork=False, has_threads=False),
    "java": Language(lambda: java.command(java.DEBIAN_VERSION, *java.LIGHT, "Workload"),
                     "Workload.{}", can_fork=False),
}

KINDS = {
    "pid": scenes.Scene,
    "tree": scenes.Tree,
    "command": scenes.Command,
    "cgroup": scenes.Cgroup,
    "container": scenes.Container,
    "comm": scenes.Name,
    "all": scenes.Everything,
}

HISTORIES = {
    "older": History(scenes.start_and_warm_up,
                     is_possible=lambda kind, language: not kind.starts_with_tracer),
    "newer": History(scenes.start_shell, scenes.start_workload),
    "forked": History(scenes.start_and_warm_up, scenes.fork,
                      is_possible=lambda kind, language: kind.has_children and language.can_fork),
    "exec": History(scenes.start_to_exec, scenes.exec_by("exec")),
    "exec_in_thread": History(scenes.start_to_exec, scenes.exec_by("exec-in-thread")),
    "joined": History(scenes.start_outside, scenes.join,
                      is_possible=lambda kind, language: kind.can_be_joined),
    "threads": History(scenes.start_and_warm_up, threads=5100),
}

BY_PHASE = ["--by", "pid,comm,arg0"]
JOB_BY_PHASE = {"by": ["pid", "comm", "arg0"], "stack": True}

# The last must be one whose report grows with time, which that of dump does not.
JOBS = {
    "dump": Job(lambda _: {"type": "dump", "every": "1s"}, watchers.check_one_stack,
                looks_once=True),
    "cpu": Job(lambda _: {"type": "profile", "frequency": 499}, watchers.check_samples),
    "usdt": Job(lambda _: {"type": "usdt", "probes": "workload:mark", **JOB_BY_PHASE},
                watchers.check_marks),
    "func": Job(lambda language: {"type": "func", "functions": probed_function(language),
                                  **JOB_BY_PHASE}, watchers.check_marks),
    "syscalls": Job(lambda _: {"type": "syscalls", "calls": "getsid", **JOB_BY_PHASE},
                    watchers.check_marks),
    "wall": Job(lambda _: {"type": "profile", "mode": "wall", "frequency": 499},
                watchers.check_wall),
    "locks": Job(lambda _: {"type": "locks", "by": "comm"}, watchers.check_lock),
}

WATCHERS = {
    "syscalls": Command(lambda _: ["syscalls", "getsid", "--stack", *BY_PHASE],
                        watchers.check_marks),
    "usdt": Command(lambda _: ["usdt", "workload:mark", "--stack", *BY_PHASE],
                    watchers.check_marks),
    "func": Command(lambda language: ["func", probed_function(language), "--stack", *BY_PHASE],
                    watchers.check_marks),
    "count": Command(lambda language: ["func", probed_function(language), "--count", *BY_PHASE],
                     watchers.check_counts),
    "profile": Command(lambda _: ["profile", "-F", 499], watchers.check_samples),
    "offcpu": Command(lambda _: ["profile", "--mode", "offcpu"], watchers.check_wait),
    "wall": Command(lambda _: ["profile", "--mode", "wall", "-F", 499], watchers.check_wall),
    "locks": Command(lambda _: ["locks", "--by", "comm"], watchers.check_lock),
    "dump": Command(lambda _: ["dump", "-d", "1000"], watchers.check_one_stack, looks_once=True,
                    ends_while_parked=True),
    "crash": Command(lambda _: ["crash"], watchers.check_crash, looks_once=True),
    "agent": AgentWith(JOBS),
    "reloaded": AgentWith({"func": JOBS["func"]}, added_jobs=JOBS),
}


def groups_for(kind):
    """The watchers that can share a scene. A command has one tracer, and never an agent."""
    if kind.starts_with_tracer:
        return [[name] for name, watcher in WATCHERS.items() if isinstance(watcher, Command)]
    return [list(WATCHERS)]


SCENES = {(kind, language, history): groups_for(KINDS[kind])
          for kind, language, history in itertools.product(KINDS, LANGUAGES, HISTORIES)
          if HISTORIES[history].is_possible(KINDS[kind], LANGUAGES[language])}
ALL_RUNS = [(scene, group) for scene, groups in SCENES.items() for group in groups]
CHOICE = os.environ.get("TRACER_COMBINATIONS", "1")  # "all", or a seed
RUNS = ALL_RUNS if CHOICE == "all" else pairwise.cover(SCENES, CHOICE, ["agent", "reloaded"])


def test_every_pair_of_values_is_run():
    def pairs(runs):
        return {pair for scene, group in runs for watcher in group
                for pair in pairwise.pairs_of((*scene, watcher))}

    assert pairs(RUNS) == pairs(ALL_RUNS)


def rehearse_until_seen(workload, running):
    pid, waiting = workload.pid(), dict(running)

    def all_have_seen():
        workload.rehearse()
        for name in [name for name, each in waiting.items() if each.has_seen(pid)]:
            del waiting[name]
        return not waiting

    try:
        wait_until(all_have_seen, "the watchers", pause_s=0.1)
    except AssertionError as error:
        raise AssertionError("".join(
            f"\n{name} never saw the workload with its frames: {each.describe_last()}\n{each.log()}"
            for name, each in waiting.items())) from error


@pytest.mark.parametrize("kind, language, history, names", [
    pytest.param(*scene, names, id="-".join([*scene, "every" if names == list(WATCHERS)
                                             else "+".join(names)]))
    for scene, names in RUNS])
def test_reports_are_true(kind, language, history, names, tmp_path, cgroup, cleanup, start):
    scene = KINDS[kind](LANGUAGES[language], len(names) > 1, tmp_path, cgroup, cleanup, start)
    history = HISTORIES[history]
    bystander = scene.start_bystander(LANGUAGES["c"])
    history.set_up(scene)
    running = {name: WATCHERS[name].start(scene, history, name) for name in names}
    history.unfold(scene)
    if history.needs_rehearsal(scene):
        rehearse_until_seen(scene.workload, running)
    for each in running.values():
        each.after_history()

    for _ in range(MARKS):
        bystander.call(f"mark {PHASE_MEASURED}")
    truth = scene.workload.perform(history.threads)
    scene.workload.park()
    for each in running.values():
        each.while_parked(truth)
    scene.workload.crash()
    scene.await_death()

    for each in running.values():
        each.stop()
    failures = []
    for name, each in running.items():
        try:
            each.check(truth)
        except AssertionError as error:
            failures.append(f"{name}: {error}\n{each.log()}")
    assert not failures, "\n".join([str(truth), *failures])
