"""What tracing costs the target is measured, reported, and kept within a limit."""

import json
import re

import pytest

from harness.agent import launcher
from harness.build import build
from harness.interpreters import script, script_names
from harness.tracer import Report, report, run

# So deep that a sample costs far more than a tick at 999 Hz allows, on any machine.
DEPTH = 3000


def spin(target, seconds):
    """Returns the CPU time that the target says it has used."""
    target.send(seconds)
    return int(target.expect(" ").split()[0])


def test_a_limit_lowers_the_rate_of_the_costly_process_and_keeps_weights(start, trace, tmp_path):
    deep, shallow = (start(*script("python-3.11", "deep", depth)) for depth in (DEPTH, 1))
    saved = tmp_path / "run.tracer"
    tracer = trace("-p", f"{deep.pid},{shallow.pid}", "-F", 499, "--max-overhead", 5, "-o", saved,
                   "--buffer-size", "64M")
    used_ns = {target.pid: spin(target, 1.5) for target in (deep, shallow)}
    result = tracer.interrupt().wait()
    health, counts = result.health, result.counts("pid")
    for pid, wanted_ns in used_ns.items():
        assert result.time_ns(lambda row: row["keys"]["pid"] == pid) == pytest.approx(
            wanted_ns, rel=0.25)
    assert counts[deep.pid] < 0.6 * counts[shallow.pid]
    assert result.time_ns() == pytest.approx(
        (result.count() + health["skipped_samples"]) * result["period"], rel=0.1)
    assert 0.5 < health["target_overhead_percent"] < 6
    assert "499 Hz would take over 5%" in result.notes and "which is over" not in result.notes
    assert all(script_names(row)[-DEPTH - 1:-1] == [f"f{i}" for i in reversed(range(DEPTH))]
               for row in result.rows if row["keys"]["pid"] == deep.pid)

    again = Report(json.loads(run("report", saved, "--format", "json").stdout))
    assert again.health == health
    (tmp_path / "run.json").write_text(json.dumps(again))
    assert report("report", tmp_path / "run.json").health == health
    folded = run("report", saved, "--format", "folded").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) * result["period"] == \
        result.time_ns()
    text = run("report", saved).stdout
    assert float(re.search(r"([\d.]+)%\s+overhead", text)[1]) == pytest.approx(
        health["target_overhead_percent"], abs=0.051)
    assert int(re.search(r"at (\d+) Hz, ", text)[1]) == pytest.approx(
        1e9 * result.count() / result.time_ns(), abs=1)


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_the_default_rate_is_lowered_unasked(mode, start, trace):
    target = start(*script("ruby-3.1", "deep", DEPTH))
    tracer = trace("-p", target.pid, "--mode", mode)
    spin(target, 1)
    result = tracer.interrupt().wait()
    assert result.health["skipped_samples"] >= 10 and "the rate was lowered" in result.notes


def test_the_agent_lowers_its_rate_and_says_so(start, cleanup, cgroup, tmp_path):
    target = start(*script("ruby-3.1", "deep", DEPTH), preexec_fn=cgroup.enter)
    running = launcher(cleanup, cgroup, tmp_path / "agent.json")({})
    target.send(60)
    running.expect("19 Hz would take over 1%")
    running.await_total(10, "tracer_agent_skipped_samples_total", name="profile")


@pytest.mark.parametrize("options, warns", [([], True), (["--max-overhead", 0], False)])
def test_a_rate_that_was_asked_for_is_kept(options, warns, start, trace):
    target = start(*script("python-3.11", "deep", DEPTH))
    tracer = trace("-p", target.pid, "-F", 199, *options)
    spin(target, 0.7)
    result = tracer.interrupt().wait()
    assert result.time_ns() == result.count() * result["period"]
    assert "skipped_samples" not in result.health and result.health["target_overhead_percent"] > 2
    assert ("which is over 2%; lower -F" in result.notes) == warns


def test_a_hot_probe_costs_its_traps():
    """The loop does next to nothing but hit the probe."""
    health = report("func", "add", "--count", "--", build("calls.c", "-g"), "hot", 600).health
    assert health["target_overhead_percent"] > 30


@pytest.mark.parametrize("command", [["profile"], ["syscalls"], ["locks"], ["crash"], ["dump"]],
                         ids=lambda command: command[0])
def test_every_command_gives_its_share_of_the_cpu_time(command, start, trace):
    target = start(*script("python-3.11", "deep", 1))
    if command == ["dump"]:
        assert report("dump", "-p", target.pid).health["target_overhead_percent"] >= 0
        return
    tracer = trace(*command, "-p", target.pid)
    used_ns = spin(target, 0.3)
    health = tracer.interrupt().wait().health
    assert health["target_cpu_ns"] == pytest.approx(
        used_ns, rel=0.6 if "profile" in command else 0.1)
    assert health["target_overhead_percent"] == pytest.approx(
        100 * health.get("overhead_ns", 0) / health["target_cpu_ns"], abs=0.001)
    # Each reading of the clock is a system call.
    assert command != ["syscalls"] or health["target_overhead_percent"] > 1


def test_the_time_of_a_commands_short_lived_children_counts():
    busy = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
    result = run("crash", "--format", "json", "--", "bash", "-c",
                 f"for n in 1 2 3 4 5 6; do sh -c '{busy}'; done; times >&2")
    told_s = sum(map(float, re.findall(r"0m([\d.]+)s", result.stderr)))
    assert json.loads(result.stdout)["health"]["target_cpu_ns"] / 1e9 == pytest.approx(
        told_s, abs=0.05)


def test_a_limit_needs_a_rate():
    result = run("--event", "page-faults", "--max-overhead", 1, "--", "true")
    assert result.returncode == 2 and "give --frequency" in result.stderr
