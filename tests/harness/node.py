"""Every Node that the tests run: Debian's, and conda-forge's for each series."""

import os
import shutil
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

from harness import BUILT, LIBRARIES, conda
from harness.build import SOURCES, library

DEBIAN = "debian"
VERSIONS = [DEBIAN, "18", "20", "22", "24", "26"]
SCRIPTS = SOURCES / "node"
# Where Debian keeps Express and TypeScript.
MODULES = Path("/usr/share/nodejs")


def debian_node():
    """Unless it is installed, it is only unpacked, for it conflicts with other builds of Node."""
    if (LIBRARIES / "libnode.so.108").exists():
        return Path("/usr/bin/node")
    root = BUILT / "debian-node"
    if not root.exists():
        listing = subprocess.check_output(["apt-cache", "madison", "libnode108"], text=True)
        version = listing.split("|")[1].strip()
        with tempfile.TemporaryDirectory(dir=root.parent) as folder:
            subprocess.run(["apt-get", "download", "-qq", f"nodejs={version}",
                            f"libnode108={version}"], cwd=folder, check=True)
            for package in Path(folder).glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", package, f"{folder}/root"], check=True)
            shutil.move(f"{folder}/root", root)
    return root / "usr/bin/node"


def program(version):
    if version == DEBIAN:
        return debian_node()
    return conda.program(f"nodejs={version}", "node", folder=f"node-{version}")


def environment(version):
    """Lets it find its libraries and Debian's modules."""
    libraries = program(version).parent.parent / "lib" / LIBRARIES.name
    return {**os.environ, "NODE_PATH": str(MODULES),
            **({"LD_LIBRARY_PATH": str(libraries)} if version == DEBIAN else {})}


def launch(start, version, script, *arguments, flags=(), **options):
    return start(program(version), *flags, SCRIPTS / script, *arguments,
                 env=environment(version), **options)


def addon():
    return library("node/addon.c", "-fomit-frame-pointer", name="addon.node")


def script_frames(row):
    """Without builtins, and without those in brackets, which are no functions."""
    return [frame for frame in row.get("stack", [])
            if frame.get("language") == "javascript" and
            not frame["function"].startswith(("[", "Builtins_"))]


def script_names(row):
    return [frame["function"] for frame in script_frames(row)]


def unknown_program():
    """A Node whose V8 tracer has no layout for."""
    return conda.program("nodejs=25", "node", folder="node-25")


def path_of(script_name):
    """V8 names an ES module by its URL."""
    if script_name.startswith("file://"):
        return urllib.parse.unquote(script_name.removeprefix("file://"))
    return script_name


def as_told(row):
    """A row's frames as V8's stack trace API gives them, without their names."""
    return [[frame.get("file", ""), frame.get("line", 0)] for frame in script_frames(row)]


def told_places(frames):
    """From a trace as the scripts print it. Builtins have no line."""
    return [[path_of(file or ""), line] for _, file, line in frames
            if line and not (file or "").startswith("wasm:")]
