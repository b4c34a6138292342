"""PHP's own frames, in every version, against what debug_backtrace() says."""

import contextlib
import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import php
from harness.build import line_of
from harness.php import SERIES, WITH_JIT, as_told, ends_in, php_frames, php_names, plain
from harness.process import stop, wait_for_cpu_time, wait_until_asleep
from harness.tracer import Tracer, follows, names, report, run

WITH_FIBERS = ["8.1", "8.2+jit", "8.5+jit"]


def also_in_guests(variants):
    return [pytest.param(each, marks=[pytest.mark.kernel] * (each == "8.2+jit"))
            for each in variants]


def sample(start, variant, *arguments):
    """Samples busy.php. Returns the report, and the stack from which the work is called."""
    target, stack = php.start_busy(start, php.script(variant, "busy.php", *arguments))
    with contextlib.closing(Tracer("profile", "-F", 999, "-p", target.pid)) as tracer:
        wait_for_cpu_time(target.pid, 0.3)
        result = tracer.interrupt().wait()
    target.close()
    assert result.count() > 100
    assert result.count(lambda row: ends_in(row, stack)) >= 0.99 * result.count()
    assert result.completeness >= 0.99, result.health
    assert not re.search(r"JIT|cannot read|/(php|opcache)[^/ ]* that have no symbols", result.notes)
    return result


def shown(row):
    """A row's frames in user space that a reader sees without --native."""
    return [frame for frame in row["stack"]
            if frame["kind"] != "kernel" and not frame.get("plumbing")]


@pytest.mark.parametrize("variant", also_in_guests(SERIES + WITH_JIT))
def test_stacks_equal_the_programs_own(variant, start, trace):
    target = start(*php.script(variant, "scenes.php"))
    tracer = trace("syscalls", "lseek", "--where", "arg1 > 5000000", "--by", "arg1", "--stack",
                   "-p", target.pid)
    told = [json.loads(line) for line in target.finish().splitlines()]
    rows = {row["keys"]["arg1"]: row for row in tracer.wait().rows}
    assert len(rows) == len(told) == (17 if variant >= "8.1" else 15)
    for scene, offset, stack in told:
        row = rows[offset]
        assert as_told(row) == [["fseek", None, 0], *plain(stack)], scene
        assert row["complete"], (scene, row["reason"])
        # The C library is on both sides of them, and nothing else comes between.
        kinds = "".join("p" if frame["kind"] == "php" else "-" for frame in shown(row))
        assert re.fullmatch("-+p+-+", kinds), (scene, names(row))
    spelled = {name for row in rows.values() for name in php_names(row)}
    assert {"Shop\\Basket::größe", "Shop\\Basket::{closure:scenes.php:50}", "class@anonymous::run",
            "{closure:scenes.php:78}", "{include:included.php}", "{eval}", "{main}"} <= spelled


@pytest.mark.parametrize("variant", ["7.4", "8.2+opcache", "8.5"])
def test_the_innermost_line_is_the_one_that_runs(variant, start):
    result = sample(start, variant, "arithmetic")
    for comment in ["the loop", "its body"]:
        line = line_of("php/busy.php", comment)
        assert result.count(lambda row: as_told(row)[0][::2] == ["Worker::arithmetic", line]) > \
            0.1 * result.count()


@pytest.mark.parametrize("variant", also_in_guests(WITH_JIT))
def test_generated_code_is_unwound_and_named(variant, start):
    result = sample(start, variant, "calls")
    assert result.count(lambda row: any(frame["kind"] == "jit" for frame in row["stack"])) > \
        0.3 * result.count()
    assert not any(frame["kind"] == "jit" for row in result.rows for frame in shown(row))
    assert result.count(lambda row: php_names(row)[:2] == ["md5", "Worker::calls"]) > \
        0.3 * result.count()


@pytest.mark.architecture
@pytest.mark.parametrize("variant", WITH_FIBERS)
def test_a_fiber_leads_to_its_resumer(variant, start):
    result = sample(start, variant, "calls", "in a fiber")
    assert result.count(lambda row: follows(["Worker::start", "Fiber::start", "{main}",
                                             "__libc_start_main"], names(row))) >= \
        0.99 * result.count()


@pytest.mark.parametrize("variant", ["7.4", "8.2", "8.4+jit"])
@pytest.mark.parametrize("work, wanted", [
    ("matching", ["[regular expression]", "preg_match", "Worker::matching"]),
    ("collecting", ["[garbage collection]", "gc_collect_cycles", "Worker::collecting"]),
    ("compiling", ["[compiling]", "Worker::compiling"])], ids=["regex", "cycles", "compiler"])
def test_what_the_interpreter_is_doing_is_a_frame(work, wanted, variant, start):
    result = sample(start, variant, work)
    assert result.count(lambda row: follows(wanted, names(row))) > 0.5 * result.count()


@pytest.mark.parametrize("variant", ["7.4", "8.2+jit", "8.5"])
def test_an_interpreter_that_is_sampled_from_its_first_instruction(variant):
    """The script runs for far longer than a busy machine can keep tracer from noticing PHP."""
    result = report("profile", "-F", 4999, "--", "sh", "-c", '"$@" > /dev/null', "-",
                    *php.script(variant, "scenes.php", 50000))
    assert result.within("_dl_start") and result.samples_in("Shop\\play") > 0.5 * result.count()
    assert result.completeness > 0.9 and "cannot read" not in result.notes


def test_a_script_that_ends_before_tracer_notices_it_has_cut_stacks(start, trace):
    target = start("sh", "-c", 'echo ready; read line; "$@" > /dev/null < /dev/null', "-",
                   *php.script("8.2", "scenes.php", 3000))
    tracer = trace("-p", target.pid, "-f", "-F", 999)
    stop(tracer.process)
    target.finish()
    tracer.process.send_signal(signal.SIGCONT)
    result = tracer.wait()
    assert {(row["complete"], *php_names(row)) for row in result.within("execute_ex")} == {(False,)}
    assert "lack some of their interpreter's frames" in result.notes
    assert "cannot read" not in result.notes


def test_text_folds_the_interpreter_away_unless_asked(start):
    target = start(*php.script("8.2", "errands.php", "wait"))
    target.send()
    target.expect("waiting")
    wait_until_asleep(target.pid)
    plain_text = run("dump", "-p", target.pid).stdout
    assert re.search(r"fgets .*\n.* Clerk::wait +errands.php:\d+\n.* Clerk::errand ", plain_text)
    assert "execute_ex" not in plain_text
    assert "execute_ex" in run("dump", "-p", target.pid, "--native").stdout


def test_an_unknown_version_gets_native_frames_and_a_note(start, tmp_path):
    program, *arguments = php.script("8.2", "errands.php", "wait")
    copy = Path(shutil.copy(program, tmp_path))
    copy.write_bytes(copy.read_bytes().replace(b"PHP/8.2.", b"PHP/9.2."))
    target = start(copy, *arguments)
    wait_until_asleep(target.pid)
    result = report("dump", "-p", target.pid)
    assert re.search(r"is PHP 9\.2\.\d+, whose frames this tracer cannot read", result.notes)
    assert not any(map(php_frames, result.rows))
