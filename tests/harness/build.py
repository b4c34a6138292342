"""Compiles the programs in tests/targets. Results are kept by content, so a guest reuses them."""

import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from harness import BUILT, IS_ARM, TOP

SOURCES = TOP / "tests" / "targets"
KEPT = BUILT / "targets"
COMPILERS = {".c": "gcc", ".cpp": "g++", ".rs": "rustc", ".go": "go"}


def command_for(compiler, source, flags, output):
    if compiler == "rustc":
        return [compiler, "--edition=2021", "-Copt-level=3", *flags, source, "-o", output]
    if compiler == "go":
        return [compiler, "build", *flags, "-o", output, source]
    # Debian 12's own libraries do not sign their return addresses, so a stack has both kinds.
    signing = ["-mbranch-protection=standard"] * (IS_ARM and compiler in ("gcc", "g++"))
    return [compiler, "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCES}", *signing, source, *flags,
            "-o", output]


def build(source, *flags, compiler=None, name=None):
    """Returns the path of the program. source is a name in tests/targets, or a path."""
    source = SOURCES / source
    compiler = compiler or COMPILERS[source.suffix]
    inputs = b"".join(path.read_bytes() for path in [source, *sorted(SOURCES.glob("*.h"))])
    key = hashlib.sha256(inputs + repr((compiler, flags)).encode()).hexdigest()[:16]
    output = KEPT / key / (name or source.stem)
    if not output.exists() and not os.access(KEPT if KEPT.exists() else TOP, os.W_OK):
        output = Path(tempfile.gettempdir()) / key / output.name
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        partial = output.with_name(f"{output.name}.{os.getpid()}.partial")
        subprocess.run(command_for(compiler, source, flags, partial), check=True,
                       env={"GOCACHE": str(KEPT / "go-cache"), **os.environ})
        partial.rename(output)
    return str(output)


def library(source, *flags, name=None):
    return build(source, "-shared", "-fPIC", *flags, name=name or f"lib{Path(source).stem}.so")


def line_of(source, comment):
    """The number of the one line in a target's source that ends in this comment."""
    numbers = [number for number, line in enumerate((SOURCES / source).read_text().split("\n"), 1)
               if line.endswith((f"// {comment}", f"# {comment}", f"/* {comment} */"))]
    assert len(numbers) == 1, f"{comment!r} marks lines {numbers} of {source}"
    return numbers[0]


def build_id(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def debug_path(folder, path):
    """Where a file's debug file belongs in a folder."""
    return f"{folder}/.build-id/{build_id(path)[:2]}/{build_id(path)[2:]}.debug"
