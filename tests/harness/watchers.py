"""The commands and agent jobs that watch a scene of test_combinations.py, and their checks."""

import contextlib
import dataclasses
import json
import os
import signal
import time
from typing import Callable

from harness.agent import Agent, poll
from harness.process import wait_until_asleep
from harness.scenes import NAMES_IN_SCOPE, THREAD_BEFORE_EXEC
from harness.tracer import Report, Tracer, heed
from harness.workload import MEASURED_THREAD, PHASE_REHEARSAL, PHASE_THREADS


def large_ring(history):
    """Room for all of a burst of stacks, so that none is lost while tracer waits for a CPU."""
    return ["--buffer-size", "256M" if history.threads else "64M"]


def shown_names(row):
    """A stack as the text report shows it, innermost first."""
    return [frame["function"] for frame in row.get("stack", [])
            if frame["kind"] != "kernel" and not frame.get("plumbing")]


def holds(row, frames):
    """Whether the stack has those frames once, with nothing between them."""
    names = shown_names(row)
    return sum(names[i:i + len(frames)] == frames for i in range(len(names))) == 1


def is_right(row, language, *innermost):
    return row["complete"] and holds(row, language.frames(*innermost, "inner", "outer"))


def describe(rows):
    return "".join(f"\n  {row['count']} x {row['keys']} {row.get('reason', '')} {shown_names(row)}"
                   for row in rows[:6])


def measured_rows(result, truth):
    rows = [row for row in result.rows if row["keys"].get("comm") == MEASURED_THREAD]
    assert {row["keys"]["pid"] for row in rows} == {truth.pid}, describe(rows or result.rows)
    return rows


def time_ns(rows):
    return sum(row["value"]["sum"] for row in rows)


def check_counts(result, truth):
    counts = {key: count for key, count in result.counts("pid", "arg0").items()
              if key[1] != PHASE_REHEARSAL}
    wanted = {(truth.pid, phase): count for phase, count in truth.marks.items()}
    assert counts == wanted, f"counted {counts}, and not {wanted}"


def check_marks(result, truth):
    check_counts(result, truth)
    for row in result.rows:
        if row["keys"]["arg0"] == PHASE_THREADS and not truth.language.has_threads:
            assert row["complete"], describe([row])
        elif row["keys"]["arg0"] != PHASE_REHEARSAL:
            assert is_right(row, truth.language), describe([row])


def is_dying(row):
    """The kernel takes long to end a process that has thousands of threads."""
    return any(frame["function"] == "get_signal" for frame in row["stack"])


def check_samples(result, truth):
    """Samples are statistical, and a virtual CPU's clock can skip some, so the bounds are wide."""
    rows = [row for row in measured_rows(result, truth)
            if row["keys"].get("state", "running") == "running" and row.get("stack") and
            not is_dying(row)]
    right = [row for row in rows if is_right(row, truth.language, "spin")]
    assert truth.spin_ns / 3 < time_ns(right) < truth.spin_ns * 3, describe(rows)
    assert time_ns(right) > 0.6 * time_ns(rows), describe(rows)


def check_wait(result, truth):
    rows = measured_rows(result, truth)
    waits = [row for row in rows if row["keys"]["state"] in ("sleeping", "contended") and
             any("pthread_mutex_lock" in (name or "") for name in shown_names(row)) and
             is_right(row, truth.language)]
    # With -i a wait is cut at the end of an interval, and a short rest may have no stack.
    assert truth.least_wait_ns / 3 <= time_ns(waits) <= truth.most_wait_ns, describe(rows)


def check_wall(result, truth):
    check_samples(result, truth)
    check_wait(result, truth)


def check_lock(result, truth):
    rows = [row for row in measured_rows(result, truth) if row["keys"]["lock"] == "contested"]
    assert truth.least_wait_ns <= time_ns(rows) <= truth.most_wait_ns, describe(result.rows)
    check_wait(result, truth)


def check_one_stack(result, truth):
    rows = measured_rows(result, truth)
    assert [is_right(row, truth.language) for row in rows] == [True], describe(rows)


def check_crash(result, truth):
    assert result.counts() == {"SIGSEGV": 1}, describe(result.rows)
    check_one_stack(result, truth)


def check_health(result):
    """A wait's stack can be gone before it is copied, as when an exec ends the other threads. Its
    time is still reported, and the measured wait has a check of its own."""
    health = result.health
    heed(result.notes)
    assert health["lost"] == health["lost_by"].get("wait_stack", 0), health


def probed_function(language):
    return language.function or "libworkload.so:mark"


@dataclasses.dataclass
class Command:
    """A row of the table of watchers: one of tracer's commands."""
    arguments: Callable  # given the language
    check: Callable  # given the report and the truth
    looks_once: bool = False  # so that a rehearsal cannot tell when it is ready
    ends_while_parked: bool = False

    def start(self, scene, history, name):
        return RunningCommand(self, scene, history, scene.folder / f"{name}.json")


@dataclasses.dataclass
class Job:
    """A row of the table of the agent's jobs."""
    config: Callable  # given the language
    check: Callable
    looks_once: bool = False


@dataclasses.dataclass
class AgentWith:
    """A row of the table of watchers: an agent that starts with some jobs, and may add others by a
    reload. Both sets get a crash job too."""
    first_jobs: dict
    added_jobs: dict = dataclasses.field(default_factory=dict)

    def start(self, scene, history, name):
        return RunningAgent(self, scene, history, scene.folder / f"{name}.json")


def shows_rehearsal(result, language, pid):
    """Whether a report has an event of the process as it is now, with the right stack if any."""
    return any(row["keys"].get("pid") == pid and row["keys"]["comm"] != THREAD_BEFORE_EXEC and
               (holds(row, language.frames("inner", "outer")) or not result.health["stacks"] and
                row["keys"].get("arg0") == PHASE_REHEARSAL) for row in result.rows)


class RunningCommand:
    def __init__(self, command, scene, history, path):
        self.command, self.scene, self.path = command, scene, path
        self.is_live, self.read_bytes, self.last_rows = command.looks_once, 0, []
        intervals = history.needs_rehearsal(scene) and not command.looks_once
        with scene.tracer_command() as words:
            self.tracer = scene.cleanup.enter_context(contextlib.closing(Tracer(
                *command.arguments(scene.language), *large_ring(history), "-o", path,
                *["-i", "100ms"] * intervals, *scene.target(), as_json=intervals, program=words,
                preexec_fn=scene.outside.enter)))

    def after_history(self):
        pass

    def has_seen(self, pid):
        text = os.pread(self.tracer.output.fileno(), 1 << 30, self.read_bytes).rpartition(b"\n")[0]
        self.read_bytes += len(text)
        # The newest are enough, and reading all could take longer than writing them did.
        for interval in (Report(json.loads(line)) for line in text.splitlines()[-10:] if line):
            self.is_live |= shows_rehearsal(interval, self.scene.language, pid)
            self.last_rows = interval.rows or self.last_rows
        return self.is_live

    def describe_last(self):
        return describe(self.last_rows)

    def while_parked(self, truth):
        if self.command.looks_once:
            wait_until_asleep(self.tracer.process.pid)
        if self.command.ends_while_parked:
            self.tracer.interrupt().expect("wrote ")

    def stop(self):
        self.tracer.process.send_signal(signal.SIGINT)

    def check(self, truth):
        self.tracer.text()
        result = Report(json.loads(self.path.read_text()))
        check_health(result)
        self.command.check(result, truth)

    def log(self):
        return self.tracer.errors


class RunningAgent:
    """The jobs that a reload adds have a selector, and the first ones do not."""

    def __init__(self, watcher, scene, history, path):
        self.watcher, self.scene, self.path = watcher, scene, path
        self.jobs, self.configs, self.results = {}, [], {}
        self.add_jobs(watcher.first_jobs, "")
        self.unseen = {name for name, job in watcher.first_jobs.items() if not job.looks_once}
        with scene.tracer_command() as words:
            self.agent = scene.cleanup.enter_context(contextlib.closing(Agent(
                "--config", path, *large_ring(history), *scene.target(),
                command=lambda *arguments: [*words, *arguments])))

    def add_jobs(self, jobs, prefix, **more):
        for name, job in jobs.items():
            self.jobs[prefix + name] = job
            self.configs.append({"name": prefix + name, **job.config(self.scene.language), **more})
        # An agent ends with a process that is its target, so crashes are read from its output.
        self.configs.append({"name": prefix + "crash", "type": "crash", **more})
        self.path.write_text(json.dumps({"profile": False, "jobs": self.configs}))

    def after_history(self):
        if self.watcher.added_jobs:
            self.add_jobs(self.watcher.added_jobs, "added_", select={"name": NAMES_IN_SCOPE})
            assert self.agent.reload(), self.agent.errors

    def report(self, job):
        status, body = self.agent.get(f"/report?format=json&job={job}")
        nothing = Report(rows=[], start_unix_ns=0, duration_ns=0)
        return Report(json.loads(body)) if status == 200 else nothing

    def has_seen(self, pid):
        self.unseen = {job for job in self.unseen
                       if not shows_rehearsal(self.report(job), self.scene.language, pid)}
        return not self.unseen

    def describe_last(self):
        return "".join(f"\nthe job {job}:{describe(self.report(job).rows)}" for job in self.unseen)

    def while_parked(self, truth):
        """Waits for an interval that began after the work. The last job gets it last."""
        parked_ns = time.time_ns()

        def has_caught_up():
            result = self.report(list(self.jobs)[-1])
            return int(result["start_unix_ns"]) + result["duration_ns"] > parked_ns + 1.2e9

        poll(has_caught_up, "the agent's next interval")
        self.results = {name: self.report(name) for name in self.jobs}

    def stop(self):
        self.agent.process.terminate()

    def check(self, truth):
        crashes = self.agent.stop()
        for name, result in self.results.items():
            try:
                check_health(result)
                self.jobs[name].check(result, truth)
            except AssertionError as error:
                raise AssertionError(f"the job {name}: {error}") from error
        for frame in truth.language.frames("inner", "outer"):
            assert crashes.count(f" {frame} ") == 1 + bool(self.watcher.added_jobs), crashes

    def log(self):
        return self.agent.errors
