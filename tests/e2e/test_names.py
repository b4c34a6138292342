"""Frames get their true names, or none."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness.build import build
from harness.tracer import names, report, run


def test_cpp_is_demangled_and_the_symbol_is_kept():
    result = report("-F", 999, "--", build("shapes.cpp"))
    frame = next(frame for frame in result.frames
                 if frame["function"] == "geometry::Grid<double>::fill(double, long)")
    assert frame["symbol"] == "_ZN8geometry4GridIdE4fillEdl"


@pytest.mark.parametrize("flags, prefix", [([], "_"), (["-Csymbol-mangling-version=v0"], "_R")])
def test_rust_is_demangled(flags, prefix):
    frames = report("-F", 999, "--", build("words.rs", *flags), 0.3).frames
    assert any(re.fullmatch(r"<?words::Tally>?::fill", frame["function"] or "") and
               frame["symbol"].startswith(prefix) for frame in frames)
    assert not any(re.match("_[ZR]", frame["function"] or "") for frame in frames)


@pytest.mark.kernel
def test_kernel_frames_lead_into_user_frames():
    result = report("-F", 999, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
    rows = [row for row in result.rows if "vfs_read" in [f["function"] for f in row["stack"]]]
    assert rows
    known = {None, *Path("/proc/kallsyms").read_text().split()}
    for row in rows:
        kinds = [frame["kind"] for frame in row["stack"]]
        assert known >= {frame["function"] for frame in row["stack"]
                         if frame["module"] == "[kernel]"}
        assert kinds == sorted(kinds) and kinds[-1] == "native" and row["complete"]


def test_stripped_function_keeps_its_place_and_borrows_no_name(tmp_path):
    whole = build("stacks.c", "-no-pie", "-fno-pie")
    subprocess.run(["strip", "--keep-symbol=middle", whole, "-o", tmp_path / "bare"], check=True)
    facts = subprocess.check_output(["readelf", "-Wsn", whole], text=True)
    address = int(re.search(r"(\w+) +\d+ FUNC.* leaf\n", facts)[1], 16)
    result = report("-F", 999, "--", tmp_path / "bare", "chain")
    frame = result.rows[0]["stack"][0]
    assert names(result.rows[0])[:3] == [None, "middle", None]
    assert (frame["address"], frame["offset"]) == (address, address - 0x400000)
    assert frame["build_id"] == re.search(r"Build ID: (\w+)", facts)[1]
    assert f"{tmp_path}/bare that have no symbols" in result.notes


def test_exported_names_survive_a_symbol_table_that_was_stripped_in_part(tmp_path):
    whole = build("branches.c", "-rdynamic")
    subprocess.run(["strip", "--keep-symbol=left", whole, "-o", tmp_path / "bare"], check=True)
    result = report("func", "bare:leaf", "--count", "--stack", "--", tmp_path / "bare", 2, input="")
    assert {"leaf", "left", "right", "main"} <= {frame["function"] for frame in result.frames}


def test_symbols_that_all_share_one_huge_name_are_given_up(tmp_path):
    path, count = tmp_path / "huge.so", 20_000
    source = "".join(f".type {name}, @function\n{name}: nop\n.size {name}, 1\n"
                     for name in ["x" * 1_000_000, *(f"f{number}" for number in range(count))])
    subprocess.run(["cc", "-shared", "-nostdlib", "-xassembler", "-", "-o", path], text=True,
                   input=source, check=True)
    assert len(report("list", path, "f1234").rows) == 1
    sections = subprocess.check_output(["readelf", "-SW", path], text=True)
    table, size, strings = (int(number, 16) for number in re.search(
        r"\.symtab +\w+ +\w+ (\w+) (\w+).*\n.*\.strtab +\w+ +\w+ (\w+)", sections).groups())
    image = bytearray(path.read_bytes())
    for entry in range(table, table + size, 24):
        struct.pack_into("I", image, entry, image.index(b"x" * 100, strings) - strings)
    path.write_bytes(image)
    assert "the rest of its symbols are left out" in run("list", path, "f1234").stderr
