"""Whatever operand a compiler picks, the value is the one that the program passed."""

import functools
import json
import random
import re
import subprocess

import pytest

from harness import IS_ARM
from harness.build import KEPT, build
from harness.tracer import report, run

TYPES = {"int8_t": "%d", "uint8_t": "%d", "int16_t": "%d", "uint16_t": "%d", "int32_t": "%d",
         "uint32_t": "%u", "int64_t": "%ld", "uint64_t": "%lu", "float": "%.9g", "double": "%.17g"}
# T stands for the type's name. Each is a way for a value to reach a probe.
PLACES = ["value", "(T)(value + 1)", "global_T", "static_T", "pair_T.second", "array_T[index]",
          "array_T[2]", "pointer[1]", "pointer[index]", "local_T", "locals_T[index]", "spilled",
          "(T)-7", "(T)(bits >> 8)"]


@functools.cache
def source():
    """A program that fires a probe for each type and place, and prints what it passed."""
    chance = random.Random(7)
    lines = ["#include <stdint.h>", "#include <stdio.h>", "#include <sys/sdt.h>"]
    calls = []
    for name, form in TYPES.items():
        def number():
            return f"({name}){chance.randrange(-2**63, 2**63)}LL" if form[1] != "." else \
                f"({name}){chance.randrange(-4000, 4000) / 8}"

        places = [place.replace("T", name) for place in PLACES]
        lines += [f"{name} global_{name} = {number()}; static {name} static_{name};",
                  f"struct {{ long first; {name} second; }} pair_{name} = {{ 1, {number()} }};",
                  f"{name} array_{name}[] = {{ {', '.join(number() for _ in range(4))} }};",
                  f"__thread {name} local_{name} = {number()}, locals_{name}[4];",
                  f"__attribute__((noinline)) void fire_{name}({name} value, {name} *pointer,",
                  "long index, unsigned bits) {", f"volatile {name} spilled = value;"]
        for group in [*([place] for place in places), places[:12]]:
            lines.append(f"STAP_PROBE{len(group)}(matrix, {name}, {', '.join(group)});")
            lines.append(f'printf("[{", ".join([form] * len(group))}]\\n", {", ".join(group)});')
        lines.append("}")
        calls.append(f"static_{name} = locals_{name}[3] = {number()} + argc; "
                     f"fire_{name}({number()} + argc, array_{name}, argc + 2, argc * 0x9abc);")
    lines += ["int main(int argc, char **argv) {", *calls, "}"]
    KEPT.mkdir(parents=True, exist_ok=True)
    (KEPT / "matrix.c").write_text("\n".join(lines))
    return KEPT / "matrix.c"


@pytest.mark.parametrize("position", [["-pie", "-fpie"], ["-no-pie", "-fno-pie"]],
                         ids=["pie", "fixed"])
@pytest.mark.parametrize("level", [pytest.param("-O0", marks=pytest.mark.architecture), "-O1",
                                   pytest.param("-O2", marks=pytest.mark.architecture), "-O3",
                                   "-Os"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_values_are_those_passed(compiler, level, position):
    program = build(source(), level, *position, "-w", compiler=compiler)
    passed = [json.loads(line) for line in subprocess.check_output([program]).splitlines()]
    result = run("usdt", "matrix:*", "--each", "--format", "json", "--", program)
    seen = [json.loads(line)["args"] for line in result.stdout.splitlines()]
    unreadable = {arg["operand"] for row in report("list", "--usdt", program).rows
                  for arg in row["args"] if not arg["readable"]}
    # Only what no tool can read: a vector register, or a constant whose label is gone.
    assert all(re.search(r"^(%xmm|[vsd])\d|\.L", operand) for operand in unreadable), unreadable
    assert len(seen) == len(passed) == len(TYPES) * (len(PLACES) + 1)
    for ours, truth in zip(seen, passed):
        assert len(ours) == len(truth)
        for value, true_value in zip(ours, truth):
            if value is None:
                assert unreadable and "cannot be read" in result.stderr
            else:
                assert (int(value) if isinstance(value, str) else value) == \
                    pytest.approx(true_value, rel=1e-7 if isinstance(true_value, float) else 0,
                                  abs=0)
    assert sum(value is None for values in seen for value in values) < 0.1 * len(seen) * 2


@pytest.mark.skipif(IS_ARM, reason="operands name no symbols on arm64")
def test_operand_that_names_a_stripped_symbol_is_null(tmp_path):
    subprocess.run(["strip", build(source(), "-w"), "-o", tmp_path / "bare"], check=True)
    result = report("usdt", "matrix:int32_t", "--by", "arg0", "--", tmp_path / "bare")
    assert "stripped of the symbol" in result.notes
    assert result.counts("arg0")[None] >= 3 and 0 not in result.counts("arg0")
