"""Interpreters whose frames tracer does not read are named as such, in reports and by doctor."""

import re
import subprocess

import pytest

from harness import php
from harness.process import wait_for_cpu_time, wait_until, wait_until_asleep
from harness.tracer import report, run

BUSY = {"Perl": ["perl", "-e", "$| = 1; print qq(ready\\n); 'abcabcabd' =~ /(\\w+)\\1$/ while 1"],
        "Lua": ["lua5.4", "-e", "print('ready'); io.stdout:flush(); while true do end"]}


@pytest.mark.parametrize("name", BUSY)
def test_the_report_and_doctor_say_so_and_advise_no_debug_package(name, start, trace):
    target = start(*BUSY[name])
    program = f"/usr/bin/{BUSY[name][0]}"
    tracer = trace("profile", "-F", 999, "-p", target.pid)
    wait_for_cpu_time(target.pid, 0.1)
    result = tracer.interrupt().wait()
    assert f"{program} is {name}, whose frames this tracer cannot read" in result.notes
    assert any(frame["module"] == program and not frame["function"] for frame in result.frames)
    assert f"{program} that have no symbols" not in result.notes
    assert re.search(rf"note +runtime +{name}: tracer cannot read its frames",
                     run("doctor", "-p", target.pid).stdout)


def test_an_embedded_interpreter_gets_a_note_only_if_it_runs(start, trace, tmp_path):
    socket = tmp_path / "redis"
    server = start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", ready=None)
    wait_until(socket.exists, "Redis")
    assert "Lua" not in report("dump", "-p", server.pid).notes
    tracer = trace("profile", "-F", 999, "-p", server.pid)
    subprocess.run(["redis-cli", "-s", socket, "eval", "for i = 1, 2e7 do end", "0"], check=True)
    assert "embeds Lua, whose frames this tracer cannot read" in tracer.interrupt().wait().notes


def test_doctor_names_an_interpreter_that_is_read_and_gives_no_advice_on_its_jit(start):
    target = start(*php.script("8.2+jit", "errands.php", "wait"))
    wait_until_asleep(target.pid)
    said = run("doctor", "-p", target.pid).stdout
    assert re.search(r"ok +runtime +PHP 8\.2\.\d+: tracer reads its frames", said)
    assert not re.search(r"note +JIT code", said)
