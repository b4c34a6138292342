"""Every Python and Ruby that the tests run: Debian's, and conda-forge's for the other series."""

import json
import os
import re
from pathlib import Path

from harness import conda
from harness.build import SOURCES, library
from harness.process import read_line

DEBIAN = {"python-3.11": "/usr/bin/python3.11", "ruby-3.1": "/usr/bin/ruby3.1"}
PYTHONS = [f"python-3.{minor}" for minor in range(9, 16)] + ["python-3.14t"]
RUBIES = ["ruby-3.1", "ruby-3.2", "ruby-3.3", "ruby-3.4", "ruby-4.0"]
WITH_YJIT = ["ruby-3.3+yjit", "ruby-3.4+yjit", "ruby-4.0+yjit"]


def language(version):
    return version.split("-")[0]


def interpreter(version):
    """The words that start it."""
    series, _, jit = version.partition("+")
    name = language(series)
    package = series.replace("-", "=").replace("3.14t", "3.14=*_cp314t")
    path = DEBIAN.get(series) or conda.program(package, name, folder=series, alone=name == "python")
    return [path, *([f"--{jit}", "--yjit-call-threshold=2"] if jit else [])]


def script(version, stem, *arguments):
    suffix = ".py" if language(version) == "python" else ".rb"
    return [*interpreter(version), SOURCES / (stem + suffix), *arguments]


def environment(program=""):
    """Lets the scripts find the extension named bridge. Free-threaded Python needs its own."""
    headers = Path(program).parent.parent / "include" / "python3.14t"
    flags = ["-DFREE_THREADED", f"-I{headers}"] if headers.exists() else []
    folders = [os.path.dirname(library("python_bridge.c", *flags, name="bridge.so")),
               os.path.dirname(library("ruby_bridge.c", name="bridge.so"))]
    return {**os.environ, "PYTHONPATH": folders[0], "RUBYLIB": folders[1], "LANG": "C.UTF-8",
            **({"PYTHON_GIL": "0"} if flags else {})}


def script_frames(row):
    """Without those in brackets, which stand for what the interpreter is doing."""
    return [frame for frame in row.get("stack", [])
            if frame["kind"] in ("python", "ruby") and not frame["function"].startswith("[")]


def script_names(row):
    return [frame["function"] for frame in script_frames(row)]


def play(start, command, scenes):
    """Returns the process, and each scene's thread and its own account of its stack."""
    target = start(*command, *scenes, ready=None, env=environment(command[0]))
    told = [json.loads(line) for line in iter(lambda: read_line(target.process.stdout), "ready\n")]
    return target, {scene: (tid, stack) for scene, tid, stack in told}


def without_class(name):
    """Before 3.4, Ruby's backtraces have none."""
    return re.sub(r"[\w:]+[#.](?=\S+$)", "", name)


def as_told(row, version):
    """A row's frames as the program would print them. Ruby gives a C method its caller's line."""
    frames, place = [], [None, 0]
    for frame in reversed(script_frames(row)):
        place = [frame["file"], frame.get("line", 0)] if frame.get("file") else place
        is_bare = language(version) == "ruby" and version < "ruby-3.4"
        frames.insert(0, [without_class(frame["function"]) if is_bare else frame["function"],
                          *place])
    return frames
