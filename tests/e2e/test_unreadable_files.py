"""A file that tracer cannot read is never probed, and the message names what is wrong with it."""

import struct
import subprocess
import sys
from pathlib import Path

import pytest

from harness import IS_ARM
from harness.bpf import objects_of
from harness.build import build, library
from harness.tracer import report, run

FOREIGN = {"armv7-linux-gnueabi": "built for 32-bit ARM", "i386-linux-gnu": "built for 32-bit x86"}
FOREIGN |= {"x86_64-linux-gnu": "built for x86-64, not for AArch64"} if IS_ARM else {
    "aarch64-linux-gnu": "built for AArch64, not for x86-64",
    "aarch64_be-linux-gnu": "built for AArch64",
    "x86_64-linux-gnux32": "it is 32-bit code"}
# It maps a file as an emulator does, and at the end says whether its memory is still the file's.
EMULATOR = """
import mmap, sys
file = open(sys.argv[1], "rb")
code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
print("ready", flush=True)
input()
print("intact" if code[:] == file.read() else "changed", flush=True)
input()
"""


def foreign_library(triple):
    return build("foreign.c", f"--target={triple}", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld",
                 "-Wno-unused-command-line-argument", compiler="clang", name="libforeign.so")


@pytest.mark.parametrize("triple", FOREIGN)
def test_code_for_another_processor_is_never_probed(triple, start, trace):
    path = foreign_library(triple)
    target = start(sys.executable, "-c", EMULATOR, path)
    tracers = [trace("func", "-p", target.pid, "libforeign:twice"),
               trace("usdt", "-p", target.pid, "libforeign::")]
    target.send()
    target.expect("intact")
    for tracer in tracers:
        kinds = {link["link_type"] for link in objects_of(tracer.process.pid, "link")}
        assert not kinds & {"uprobe_multi", "perf"}
        assert FOREIGN[triple] in tracer.interrupt().wait().notes
    listed = run("list", "--usdt", path).stderr
    assert FOREIGN[triple] in listed and "sys/sdt.h" not in listed


def without_section_headers(path):
    image = bytearray(Path(path).read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3c, 0, 0)
    return bytes(image)


def as_core_dump(path):
    image = bytearray(Path(path).read_bytes())
    struct.pack_into("<H", image, 0x10, 4)
    return bytes(image)


def debug_file_of(path, folder):
    subprocess.run(["objcopy", "--only-keep-debug", path, folder / "debug"], check=True)
    return (folder / "debug").read_bytes()


def test_list_names_each_kind_of_file_that_it_cannot_read(tmp_path):
    plugin = library("probe_library.c")
    for contents, words in [
        (without_section_headers(plugin), "no section headers"),
        (as_core_dump(plugin), "core dump"),
        (debug_file_of(plugin, tmp_path), "debug file"),
        (Path(build("probe_library.c", "-c")).read_bytes(), "not been linked"),
        (Path(plugin).read_bytes()[:40], "damaged or cut short"),
        (b"#!/bin/sh\n", "script"), (b"!<arch>\n", "static archive"), (b"MZ", "Windows"),
        (b"\0asm\1\0\0\0", "WebAssembly"), (b"", "not an ELF file"),
    ]:
        (tmp_path / "file").write_bytes(contents)
        errors = run("list", "--usdt", tmp_path / "file").stderr
        assert words in errors and "sys/sdt.h" not in errors, errors


@pytest.mark.parametrize("pattern", [["func", "headless:tick"], ["usdt", "fickle:tick"]])
def test_program_without_section_headers_is_not_said_to_lack_probes(pattern, tmp_path):
    (tmp_path / "headless").write_bytes(without_section_headers(build("fickle.c")))
    (tmp_path / "headless").chmod(0o755)
    notes = report(*pattern, "--", tmp_path / "headless").notes
    assert "headless could not be searched: it has no section headers" in notes
