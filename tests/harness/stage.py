"""A small machine for the manual's examples: its own processes, files and loopback network."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import TOP, TRACER
from harness.build import build, library
from harness.conda import program
from harness.made_up import sample, save
from harness.process import Target, wait_until
from harness.tracer import OWN_PID_NAMESPACE

LIBRARIES = {"libssl.so.3": "SSL_read", "libpq.so.5": "PQexec", "libfabric.so.1": "fi_getinfo"}
CONTAINER = "c0ffee" * 10 + "0123"
# Nothing that an example writes may reach the machine.
SETUP = """ip link set lo up
mount --bind "$0" /mnt
mount --bind /proc/sys /proc/sys
for folder in /tmp /run; do mount -t tmpfs none $folder; done
for folder in / /sys /proc/sys; do mount -o remount,bind,ro $folder; done
echo ready; read line"""
SCRIPTS = {"sudo": '[ "$1" = -E ] && shift; exec env "$@"', "mpirun": 'exec mpirun.mpich "$@"'}


def fill(folder):
    """With the files of tests/e2e/stage, and those that have to be built."""
    shutil.copytree(TOP / "tests/e2e/stage", folder)
    for name in "bin", "build", "lib", "debug", "copies":
        (folder / name).mkdir()
    libraries = [library("app_library.c", f"-DFUNCTION={function}", f"-Wl,-soname,{name}",
                         name=name) for name, function in LIBRARIES.items()]
    for path in libraries:
        shutil.copy(path, folder / "lib")
    for name in "app", "server", "test-that-hangs":
        shutil.copy(build("app.cpp", "-g", *libraries, "-Wl,-rpath,$ORIGIN/lib"), folder / name)
    shutil.copy(TRACER, folder / "bin/tracer")
    (folder / "build/tracer").symlink_to("../bin/tracer")
    for name, script in SCRIPTS.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    shutil.copytree(TOP / "deploy", folder / "deploy")
    shutil.copy(TOP / "deploy/agent.json", folder)
    for name in "old", "new":
        save(folder / f"{name}.json", [sample("main;handle;parse_request", 100)])
    subprocess.run([TRACER, "report", "old.json", "-o", "run.tracer"], cwd=folder, check=True,
                   stderr=subprocess.DEVNULL)


def family(pid):
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [pid, *(each for child in children for each in family(int(child)))]
    return []


class Example:
    """One command, by the time that it has ended or is tracing."""

    def __init__(self, text, command):
        self.text, self.log = text, tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self.log,
                                        stderr=self.log)
        self.ready_lines = 0
        wait_until(self.is_at_rest, f"{text} to trace")

    def output(self):
        return Path(self.log.name).read_text(errors="replace")

    def is_at_rest(self):
        return self.process.poll() is not None or \
            self.output().count("tracer: tracing ") > self.ready_lines

    def interrupt(self):
        """Each tracer that has no command of its own to end with."""
        self.ready_lines += 1
        for pid in family(self.process.pid):
            with contextlib.suppress(OSError):
                words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                if Path(words[0]).name == "tracer" and "--" not in words:
                    os.kill(pid, signal.SIGINT)

    def finish(self):
        """Returns what went wrong, or None."""
        while self.process.poll() is None:
            self.interrupt()
            wait_until(self.is_at_rest, f"{self.text} to end")
        with self.log:
            output = self.output()
        if self.process.returncode or re.search(r"Note: no .* was found|nothing matches", output):
            return f"$ {self.text}\nexited with {self.process.returncode}:\n{output[-1500:]}"


class Stage:
    def __init__(self, folder, cgroup, cleanup):
        fill(folder)
        self.folder, self.cleanup, self.pids, self.copied = folder, cleanup, {}, set()
        self.cgroup = cgroup.child(f"docker-{CONTAINER}.scope")
        holder = Target(*OWN_PID_NAMESPACE, "--net", "sh", "-ec", SETUP, folder)
        cleanup.callback(holder.finish)
        spaces = f"/proc/{holder.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--net={spaces}/net",
                      f"--pid={spaces}/pid_for_children", "env", "-i", "-C", "/mnt", "HOME=/mnt",
                      f"PATH=/mnt/bin:/usr/bin:/usr/sbin:{os.environ['PATH']}"]
        self.use_copies("/bin/sh", "/bin/bash", "/usr/bin/python3", folder / "app")

    def use_copies(self, *programs):
        """Of them and their libraries, for probes that attach by file."""
        listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
        libraries = re.findall(r"(/\S+) \(0x", listing)
        for path in {Path(each).resolve() for each in [*programs, *libraries]}:
            if path not in self.copied and self.folder not in path.parents:
                self.copied.add(path)
                shutil.copy(path, self.folder / "copies" / str(len(self.copied)))
                subprocess.run([*self.enter, "mount", "--bind", f"copies/{len(self.copied)}", path],
                               check=True)

    def pid_of(self, command):
        if command not in self.pids:
            target = self.cleanup.enter_context(contextlib.closing(Target(
                *self.enter, "sh", "-c", f"echo $$; exec {command} forever", ready=None,
                preexec_fn=self.cgroup.enter)))
            self.pids[command] = target.expect("").strip()
            outer_pid = family(target.pid)[-1]
            wait_until(lambda: "libm.so" in Path(f"/proc/{outer_pid}/maps").read_text(), "it")
            self.cleanup.callback(target.process.wait)
            self.cleanup.callback(os.kill, outer_pid, signal.SIGKILL)
        return self.pids[command]

    def start(self, text, settings=""):
        """settings are shell commands to run first."""
        pid = self.pid_of("python3 app.py" if "python:" in text else "./app")
        if re.search(r"\bjulia ", text) and not (self.folder / "bin/julia").exists():
            (self.folder / "bin/julia").symlink_to(program("julia=1.12", "julia"))
        if re.search(r"\b(usdt|func)\b| -e ", text):
            self.use_copies(*filter(os.path.isfile, re.findall(r"(?<![\w.])/[\w./+-]+", text)),
                            "/bin/sh")
        script = re.sub(r"(-p|--pid) (\d{3,}|\S*\$\w*PID\S*)", rf"\1 {pid}", text)
        script = re.sub(r"--cgroup \S+", f"--cgroup {self.cgroup.path}", script)
        script = re.sub(r"--container \S+", f"--container {CONTAINER[:12]}", script)
        return Example(text, [*self.enter, "bash", "-o", "pipefail", "-ec",
                              settings + script.removesuffix("&")])
