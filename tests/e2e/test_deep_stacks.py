"""A profile names deep stacks without reading all their code each time, and is still right."""

import re

import pytest

from harness import php
from harness.interpreters import (PYTHONS, RUBIES, WITH_YJIT, language, script, script_frames,
                                  script_names, without_class)
from harness.process import wait_for_cpu_time

DEPTH = 300
# As in include/script.h.
SHORTCUT_MAX_USES = 32


@pytest.mark.parametrize("version", [*PYTHONS, *RUBIES, WITH_YJIT[-1]])
def test_every_frame_of_a_deep_stack_has_its_name_and_line(version, start, trace):
    target = start(*script(version, "deep", DEPTH))
    tracer = trace("-p", target.pid, "-F", 499, "--buffer-size", "64M")
    target.send(0.15)
    target.expect(" ")
    result = tracer.interrupt().wait()
    name = "f{0}" if language(version) == "python" else "Step{0}#f{0}"
    wanted = [(name.format(i), 3 * i + 3) for i in reversed(range(DEPTH))]
    assert result.count() > 15 and result.completeness == 1, result.health
    for row in result.rows:
        assert [(frame["function"], frame["line"]) for frame in script_frames(row)
                if re.search(r"\bf\d+$", frame["function"])] == wanted
    assert "old name" not in result.notes


@pytest.mark.parametrize("variant", [php.SERIES[0], "8.5+jit"])
def test_a_deep_stack_of_php_is_the_programs_own(variant, start, trace, tmp_path):
    target, stack = php.start_busy(start, php.script(variant, php.write_deep_program(tmp_path, 60)))
    tracer = trace("-p", target.pid, "-F", 999)
    wait_for_cpu_time(target.pid, 0.2)
    result = tracer.interrupt().wait()
    assert result.count(lambda row: php.ends_in(row, stack)) >= 0.99 * result.count() > 50


def misnamed_samples(result):
    rows = [row for row in result.rows if row["keys"]["comm"].isdigit()]
    assert sum(row["count"] for row in rows) > 50
    return sum(row["count"] for row in rows
               if "f" + row["keys"]["comm"] not in map(without_class, script_names(row)))


@pytest.mark.parametrize("version", ["python-3.11", "ruby-3.1"])
def test_short_lived_code_in_reused_memory_is_never_misnamed(version, start, trace):
    target = start(*script(version, "replaced", 100, 0.0015))
    tracer = trace("-p", target.pid, "-F", 999)
    target.finish()
    assert misnamed_samples(tracer.wait()) == 0


@pytest.mark.parametrize("version", ["python-3.11", "ruby-3.1"])
def test_long_running_code_in_reused_memory_is_soon_caught_and_reported(version, start, trace):
    target = start(*script(version, "replaced", 12, 0.03))
    tracer = trace("-p", target.pid, "-F", 999)
    target.finish()
    result = tracer.wait()
    assert misnamed_samples(result) <= (SHORTCUT_MAX_USES if "old name" in result.notes else 0)
