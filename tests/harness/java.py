"""Every JDK that the tests run, and the programs in tests/targets/java."""

import functools
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from harness import conda
from harness.build import KEPT, SOURCES, library
from harness.process import wait_until

DEBIAN_VERSION = 17
VERSIONS = [8, 11, 17, 21, 25]
# For a JVM that should start quickly, and leave no report behind if it crashes.
LIGHT = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:ErrorFile=/dev/null"]
JETTY = [f"/usr/share/java/{name}.jar" for name in
         ["servlet-api", *(f"jetty9-{part}" for part in
                           ["server", "servlet", "security", "http", "io", "util", "util-ajax"])]]


def home(version=DEBIAN_VERSION):
    program = shutil.which("javac") if version == DEBIAN_VERSION else \
        conda.program(f"openjdk={version}", "javac", folder=f"java-{version}", alone=True)
    return Path(program).resolve().parents[1]


def tool(name, version=DEBIAN_VERSION):
    return home(version) / "bin" / name


def libjvm(version=DEBIAN_VERSION):
    return next(home(version).glob("**/server/libjvm.so"))


@functools.cache
def classes():
    """The folder of the compiled programs, which every version can run. It is kept by content."""
    sources = sorted((SOURCES / "java").glob("*.java"))
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    folder = KEPT / key / "classes"
    if not folder.exists():
        partial = folder.with_name(f"classes.{os.getpid()}.partial")
        partial.mkdir(parents=True)
        subprocess.run([tool("javac"), "--release", "8", "-cp", ":".join(JETTY), "-d", partial,
                        *sources], check=True)
        partial.rename(folder)
    return folder


def command(version, *words):
    """words are flags for the JVM, a class and its arguments. The heap is small, and the JVM leaves
    no file in /tmp when it is killed."""
    bridge = library("java/bridge.c", f"-I{home()}/include", f"-I{home()}/include/linux")
    return [tool("java", version), "-Xmx64m", "-XX:+PerfDisableSharedMem", f"-Dbridge={bridge}",
            *["--enable-native-access=ALL-UNNAMED"] * (version >= 24), "-cp",
            ":".join([str(classes()), *JETTY]), *words]


def java_frames(row):
    """Without the JVM's plumbing, and without the frames in brackets that say what it is doing."""
    return [frame for frame in row.get("stack", [])
            if frame.get("language") == "java" and not frame.get("plumbing") and
            not (frame["function"] or "").startswith("[")]


def java_names(row):
    return [frame["function"] for frame in java_frames(row)]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu(pid, seconds):
    """Until a process has used that much more, so that a busy machine yields as many samples."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= end, "the JVM to do its work", pause_s=0.02)
