"""Python's and Ruby's own frames, in every version, against what the program says of itself."""

import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import LIBRARIES
from harness.build import SOURCES, build
from harness.interpreters import (DEBIAN, PYTHONS, RUBIES, WITH_YJIT, as_told, interpreter,
                                  language, play, script, script_frames, script_names,
                                  without_class)
from harness.process import wait_until_asleep
from harness.tracer import follows, in_own_pid_namespace, names, report, run

STILL_SCENES = {"python": ["methods", "generators", "extension", "deep"],
                "ruby": ["classes", "fibers", "extension", "deep"]}


def also_in_guests(versions):
    return [pytest.param(each, marks=[pytest.mark.kernel] * (each in DEBIAN)) for each in versions]


def short_names(row):
    return [re.sub(r".*[.#]", "", name or "") for name in names(row)]


def assert_stacks_are_as_told(result, told, version):
    rows = {row["keys"]["tid"]: row for row in result.rows}
    for scene, (tid, stack) in told.items():
        found = as_told(rows[tid], version)
        if language(version) == "ruby":
            assert without_class(found.pop(0)[0]) == "sleep"
        if version >= "ruby-4.0":
            # It shows its methods that are written in Ruby as if they were in C.
            found = [[name, *theirs[1:]] if file.startswith("<internal:") else [name, file, line]
                     for (name, file, line), theirs in zip(found, stack + found[len(stack):])
                     ] if scene != "fibers" else found[:2] + stack[2:]
        assert found == stack, scene
    assert len(told["deep"][1]) > 1000
    assert result.completeness == 1
    return rows


@pytest.mark.parametrize("version", also_in_guests(PYTHONS + RUBIES))
def test_stacks_equal_the_programs_own_and_sit_among_native_frames(version, start):
    target, told = play(start, script(version, "scenes"), STILL_SCENES[language(version)])
    wait_until_asleep(target.pid)
    rows = assert_stacks_are_as_told(report("dump", "-p", target.pid), told, version)
    woven = short_names(rows[told["extension"][0]])
    wanted = {"python": ["called_back", "cross_bridge", "<lambda>", "cross_bridge", "extension"],
              "ruby": ["called_back", "extension", "cross_bridge", "bridge", "extension",
                       "cross_bridge", "bridge", "extension"]}[language(version)]
    assert follows(wanted, woven), woven
    if language(version) == "ruby":
        assert follows(["Kernel#sleep", "Billing::Taxed#größe", "Hash#each_pair",
                        "block in Billing::Invoice#total", "Billing::Invoice#total",
                        "Billing::Invoice.issue", "Billing.run"], names(rows[told["classes"][0]]))


@pytest.mark.parametrize("version", also_in_guests(PYTHONS + RUBIES + WITH_YJIT))
def test_samples_of_a_busy_thread_end_in_its_own_stack(version, start):
    target, told = play(start, script(version, "scenes"), ["busy"])
    tid, stack = told["busy"]
    result = report("profile", "-p", target.pid, "-F", 999, "-d", "500ms", "--by", "tid")
    rows = [row for row in result.rows if row["keys"]["tid"] == tid]
    right = sum(row["count"] for row in rows if as_told(row, version)[-len(stack):] == stack)
    assert right >= 0.99 * sum(row["count"] for row in rows) > 10
    assert result.completeness >= 0.98, result.health
    woven = result.count(lambda row: follows(["spin", "cross_bridge", "work"], short_names(row)))
    assert woven >= 0.98 * right


@pytest.mark.parametrize("version", PYTHONS[::2] + RUBIES[:3] + WITH_YJIT[1:])
def test_reused_code_has_its_own_name_in_threads_fibers_and_forks(version, start, trace):
    target = start(*script(version, "churn", 600))
    tracer = trace("syscalls", "getpgid", "--by", "arg0", "--stack", "-p", target.pid, "-f")
    target.finish()
    result = tracer.wait()
    assert sorted(row["keys"]["arg0"] - 5000000 for row in result.rows) == list(range(600))
    for row in result.rows:
        number = row["keys"]["arg0"] - 5000000
        made = [(without_class(frame["function"]), frame["file"], frame["line"])
                for frame in script_frames(row) if frame.get("file", "").startswith("made_")]
        assert made == [(f"f{number:05}", f"made_{number:05}", number % 97 + 1)]


@pytest.mark.parametrize("version", ["python-3.9", "python-3.10", "python-3.11", "python-3.15",
                                     "ruby-3.1", "ruby-4.0"])
def test_every_line_of_a_long_function_is_right(version, start, trace, tmp_path):
    """Seeded: gaps and statements of every size, in a loop, so that lines step back too."""
    lines = {"python": ["import os", "print('ready', flush=True); input()", "def ask(line):",
                        "  try: os.getpgid(5000000 + line)", "  except OSError: pass",
                        "for each in 1, 2:"],
             "ruby": ["puts 'ready'; $stdout.flush; gets",
                      "def ask(line) = (Process.getpgid(5000000 + line) rescue nil)",
                      "[1, 2].each do |each|"]}[language(version)]
    chance = random.Random(7)
    for _ in range(200):
        lines += [""] * chance.choice([0, 0, 1, 2, 3, 70, 130, 300])
        lines.append(f"  ask({len(lines) + 1}{' + 0 * each' * chance.choice([0, 0, 1, 5, 60])})")
    (tmp_path / "long").write_text("\n".join(lines + ["end"] * (language(version) == "ruby")))
    target = start(*interpreter(version), tmp_path / "long")
    tracer = trace("syscalls", "getpgid", "--by", "arg0", "--stack", "-p", target.pid)
    target.finish()
    result = tracer.wait()
    assert result.count() == 400
    for row in result.rows:
        frames = [frame for frame in script_frames(row) if frame.get("file")]
        assert frames[1]["line"] == row["keys"]["arg0"] - 5000000


@pytest.mark.parametrize("version", PYTHONS + RUBIES)
def test_an_interpreter_that_is_sampled_from_its_first_instruction(version):
    """The script runs for far longer than a busy machine can keep tracer from noticing it."""
    result = report("profile", "-F", 9999, "--", *script(version, "churn", 1500), input="\n")
    assert result.count(script_frames) > 0.3 * result.count()
    assert result.completeness > 0.9 and "cannot read" not in result.notes


@pytest.mark.parametrize("version", DEBIAN)
def test_a_short_script_keeps_its_names(version):
    result = report("syscalls", "getpgid", "--stack", "--", "sh", "-c", '"$@" > /dev/null', "-",
                    *script(version, "churn", 1))
    assert [follows(["ask", "f00000", "in_place"], map(without_class, script_names(row)))
            for row in result.rows] == [True]


@pytest.mark.parametrize("how", ["shared", "static and stripped"])
def test_python_inside_another_program(how, start):
    libraries = ["-lpython3.11"] if how == "shared" else [
        "-no-pie", "-s", "-rdynamic", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"]
    host = [build("python_host.c", *libraries, name="host"), SOURCES / "scenes.py"]
    target, told = play(start, host, STILL_SCENES["python"])
    wait_until_asleep(target.pid)
    rows = assert_stacks_are_as_told(report("dump", "-p", target.pid), told, "python-3.11")
    assert follows(["<module>", "run_plugin", "main"], names(rows[target.pid]))
    assert re.search(r"<module> .*\n.* run_plugin", run("dump", "-p", target.pid).stdout)


CONTAINED = """
import json, subprocess, sys
from harness.interpreters import environment, script
from harness.process import Target
from harness.tracer import Tracer
tracer = Tracer("profile", "-a", "-F", 999)
hide = 'cp "$0" /mnt/ && mount -t tmpfs none /usr/bin && exec "/mnt/${0##*/}" "$@"'
hide = "mount -t tmpfs none /mnt && " + hide
targets = [Target("unshare", "-mpf", "--kill-child", "sh", "-c", hide,
                  *script(version, "scenes", "busy"), skips_lines=True, env=environment())
           for version in sys.argv[1:]]
subprocess.run([sys.executable, "-c", "sum(range(30000000))"])
print(json.dumps(tracer.interrupt().wait()))
"""


def test_interpreters_that_start_later_in_namespaces_of_their_own_are_found():
    result = in_own_pid_namespace(CONTAINED, *DEBIAN)
    assert result.within("Worker.work") and result.within("Worker#work")


def altered_copy(source, folder, found, replacement):
    copy = Path(shutil.copy(source, folder))
    copy.write_bytes(copy.read_bytes().replace(found, replacement))
    return copy


@pytest.mark.parametrize("unknown", ["Python 3.40", "Ruby 7.1.2"])
def test_an_unknown_version_gets_native_frames_and_a_note(unknown, start, tmp_path):
    if "Python" in unknown:
        number = sys.hexversion.to_bytes(8, "little")
        python = altered_copy(sys.executable, tmp_path, number, number[:2] + b"\x28" + number[3:])
        target = start(python, SOURCES / "churn.py", 0)
    else:
        altered_copy(LIBRARIES / "libruby-3.1.so.3.1", tmp_path, b"\x003.1.2\x00",
                     b"\x007.1.2\x00")
        target = start(*script("ruby-3.1", "churn", 0),
                       env={"LD_LIBRARY_PATH": tmp_path, "RUBYOPT": "--disable-gems"})
    wait_until_asleep(target.pid)
    result = report("dump", "-p", target.pid)
    assert f"is {unknown}, whose frames this tracer cannot read" in result.notes
    assert not any(map(script_frames, result.rows))
    # The native frames are all there, but a stack is whole only with its script's.
    assert result.health["incomplete"] == {"interpreter_frames": 1}
    assert "_start" in names(result.rows[0]) or "__libc_start_main" in names(result.rows[0])


def test_a_build_that_hides_its_frames_gets_a_note(tmp_path):
    """This Ruby claims to be of a series whose threads are laid out differently."""
    altered_copy(LIBRARIES / "libruby-3.1.so.3.1", tmp_path, b"\x003.1.2\x00",
                 b"\x003.3.2\x00")
    result = report("profile", "-F", 999, "--", "ruby", "--disable-gems", "-e",
                    "nil while Process.times.utime < 0.3",
                    env={**os.environ, "LD_LIBRARY_PATH": tmp_path})
    assert "is a build of Ruby 3.3.2, whose frames this tracer cannot read" in result.notes
    assert not result.count(script_frames)
