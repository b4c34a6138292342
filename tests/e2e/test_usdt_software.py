"""The probes of real software. What attaches by file gets a copy of that file."""

import re

import pytest

from harness.build import SOURCES, build, library
from harness.conda import program
from harness.postgres import Postgres

PYTHON = """
import gc
def leaf(): pass
gc.disable()
import sys; sys.setprofile(lambda *_: None)  # or 3.11 never reaches function__entry
print("ready", flush=True)
input()
for _ in range(1234): leaf()
for generation in (0, 1, 1): gc.collect(generation)
import os; os._exit(0)
"""


def test_python_functions_and_collections(start, trace):
    target = start("/usr/bin/python3", "-c", PYTHON)
    calls = trace("usdt", "-p", target.pid, "python:function__entry", "--by", "str(arg1),arg2")
    collections = trace("usdt", "-p", target.pid, "python:gc__start", "--by", "arg0")
    target.finish()
    assert calls.wait().counts("str(arg1)", "arg2")["leaf", 3] == 1234
    assert collections.wait().counts("arg0") == {0: 1, 1: 2}


def test_libstdcxx_throws_by_type_and_stack(start, trace):
    target = start(build("hazards.cpp"), "throw", 100)
    tracer = trace("usdt", "-p", target.pid, "libstdcxx:throw", "--by", "str(*(arg1 + 8))",
                   "--stack")
    target.finish()
    result = tracer.wait()
    assert result.counts("str(*(arg1 + 8))") == {"St13runtime_error": 50}
    assert result.samples_in("victim_with_callback") == 50 and result.completeness == 1


def test_postgresql_queries_by_text_across_backends(start, trace, open_dir):
    server = Postgres(start, open_dir)
    tracer = trace("usdt", "-p", server.pid, "-f", "postgresql:query__start", "--by",
                   "str(arg0),pid")
    assert all(server.psql("select 1", "select 1", "select now()") for _ in range(5))
    server.server.process.terminate()
    result = tracer.wait()
    assert result.counts("str(arg0)") == {"select 1": 10, "select now()": 5}
    assert len(result.counts("pid")) == 5


@pytest.mark.parametrize("when", ["early", "late"])
def test_julia_probe_in_a_deleted_library_with_bpftraces_line(start, trace, when):
    target = start(program("julia=1.12", "julia"), "--startup-file=no", SOURCES / "probes.jl",
                   library("probe_library.c"), when)
    tracer = trace("-p", target.pid, "-e", "usdt:julia:test { @[comm] = hist(arg0); }",
                   as_json=False)
    negative, huge = target.finish().split()
    text = tracer.text()
    assert "@[julia]: \n" in text
    assert re.search(rf"^\(\.\.\., 0\) +{negative} \|@+", text, re.M)
    assert re.search(rf"^\[4E, 8E\) +{huge} \|@+", text, re.M)
    assert sum(map(int, re.findall(r"(\d+) \|", text))) == 10000
