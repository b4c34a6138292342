"""The kinds of target, and the histories that a process can have, for test_combinations.py.

A scene is a shell, the scope around it, and the workload that it starts. Beside it runs a
bystander, which does the same work with the same library outside the scope, and must never be
counted.
"""

import contextlib
import ctypes
import dataclasses
import os
import secrets
import shutil
from typing import Callable, Optional

from harness import TIMEOUT, TRACER
from harness.build import library
from harness.tracer import OWN_PID_NAMESPACE
from harness.workload import Shell, Workload

CLONE_NEWPID = 0x20000000
# With --comm and with an agent's selector, only names that start with "_" are left out.
NAMES_IN_SCOPE = "[!_]*"
THREAD_BEFORE_EXEC = "before-exec"


class Scene:
    """The subclasses are the kinds of target. This one is plain -p."""

    replaces_shell = True  # whether the workload takes the shell's pid
    has_children = False  # whether the scope takes in new processes
    can_be_joined = False
    starts_with_tracer = False

    def __init__(self, language, has_several_tracers, folder, cgroup, cleanup, start):
        self.has_several_tracers = has_several_tracers
        self.language, self.folder, self.cleanup, self.start = language, folder, cleanup, start
        self.container_id = secrets.token_hex(32)
        self.inside = cgroup.child(f"docker-{self.container_id}.scope")
        self.outside = cgroup.child("outside")
        cleanup.callback((cgroup.path / "cgroup.kill").write_text, "1")
        # Probes attach by file, so they get a copy that nothing else runs.
        self.library = shutil.copy(library("workload_library.c", name="libworkload.so"), folder)
        self.shell = self.new_shell("shell")
        self.shell_process = self.workload = None

    def new_shell(self, name):
        return self.cleanup.enter_context(contextlib.closing(Shell(self.folder / name)))

    def start_in(self, cgroup, *command, **options):
        return self.start(*command, preexec_fn=cgroup.enter, **{"ready": None, **options})

    def start_shell(self, is_inside=True):
        self.shell_process = self.start_in(self.inside if is_inside else self.outside,
                                           *self.shell.command).process

    def start_workload(self):
        self.workload = Workload(self.shell, self.language, self.library, self.replaces_shell)

    def start_bystander(self, language):
        shell = self.new_shell("bystander")
        self.start_in(self.outside, *shell.command)
        return Workload(shell, language, self.library)

    def target(self):
        return ["-p", self.shell_process.pid]

    @contextlib.contextmanager
    def tracer_command(self):
        """Gives the words that start tracer, which must be started within the block."""
        yield [TRACER]

    def await_death(self):
        """Of the workload. A shell that started it stays, so the target lives on."""
        if self.replaces_shell:
            self.shell_process.wait(TIMEOUT)
        else:
            self.shell.expect("ended")


class Tree(Scene):
    replaces_shell, has_children = False, True

    def target(self):
        return [*super().target(), "-f"]


class Command(Tree):
    starts_with_tracer = True

    def start_shell(self, is_inside=True):
        """tracer does that."""

    def target(self):
        return ["--", *self.shell.command]

    def await_death(self):
        super().await_death()
        self.shell.send("exit 0")


class Cgroup(Tree):
    can_be_joined = True

    def target(self):
        return ["--cgroup", self.inside.path]

    def start_outside(self):
        self.start_shell(is_inside=False)
        self.start_workload()

    def join(self):
        (self.inside.path / "cgroup.procs").write_text(str(self.workload.pid()))


class Container(Cgroup):
    """It has its own pids, and the library is at a path that exists only in its own mounts."""

    def start_shell(self, is_inside=True):
        self.start_in(self.inside, "cat")  # a run ends when its container is empty
        self.start_in(self.inside if is_inside else self.outside,
                      "unshare", "--mount", "--pid", "--fork", *self.shell.command)
        (private := self.folder / "private").mkdir()
        self.shell.run(f"mount -t tmpfs none {private} && cp {self.library} {private}")

    def start_workload(self):
        self.workload = Workload(self.shell, self.language, self.folder / "private/libworkload.so")

    def target(self):
        return ["--container", self.container_id[:16]]


class Name(Cgroup):
    """--comm, which a process joins by changing its name. The bystander shares its cgroup."""

    def target(self):
        return [*super().target(), "--comm", NAMES_IN_SCOPE]

    def start_bystander(self, language):
        bystander = super().start_bystander(language)
        bystander.call("name-process _bystander")
        (self.inside.path / "cgroup.procs").write_text(str(bystander.pid()))
        return bystander

    def start_outside(self):
        self.start_shell()
        self.start_workload()
        self.workload.call("name-process _outside")

    def join(self):
        self.workload.call("name-process inside")


class Everything(Tree):
    """-a, in a PID namespace of our own."""

    def start_shell(self, is_inside=True):
        unshare = self.start_in(self.inside, *OWN_PID_NAMESPACE, *self.shell.command)
        self.spaces = f"/proc/{unshare.pid}/ns"
        self.shell.run("true")

    def target(self):
        """Tracers that watch each other's waits would keep each other busy without end."""
        return ["-a", *["--comm", "[!t]*"] * self.has_several_tracers]

    @contextlib.contextmanager
    def tracer_command(self):
        """`nsenter --pid` would fork, and our signals would not reach tracer."""
        def put_children_in(path):
            with open(path) as space:
                assert ctypes.CDLL(None).setns(space.fileno(), CLONE_NEWPID) == 0

        put_children_in(f"{self.spaces}/pid_for_children")
        try:
            yield ["nsenter", f"--mount={self.spaces}/mnt", TRACER]
        finally:
            put_children_in(f"/proc/{os.getpid()}/ns/pid")


@dataclasses.dataclass
class History:
    """What happens to a workload before tracer starts, and after."""
    before: Callable
    after: Optional[Callable] = None
    is_possible: Callable = lambda kind, language: True
    threads: int = 0

    def set_up(self, scene):
        if not scene.starts_with_tracer:
            self.before(scene)

    def unfold(self, scene):
        """A command cannot be older than tracer, so its whole history happens here."""
        if scene.starts_with_tracer:
            self.before(scene)
        if self.after:
            self.after(scene)

    def needs_rehearsal(self, scene):
        """A new process, program or member is attached to a moment late, as the docs say."""
        return bool(self.after) or scene.starts_with_tracer


def start_shell(scene):
    scene.start_shell()


def start_workload(scene):
    scene.start_workload()


def start_and_warm_up(scene):
    scene.start_shell()
    scene.start_workload()
    scene.workload.rehearse()


def start_to_exec(scene):
    """The exec resets the thread's name, which tells the new program's events from the old."""
    scene.start_shell()
    scene.start_workload()
    scene.workload.call(f"name-thread {THREAD_BEFORE_EXEC}")
    scene.workload.rehearse()


def fork(scene):
    scene.workload.order("fork")


def exec_by(action):
    return lambda scene: scene.workload.call(action, answer="ready")


def start_outside(scene):
    scene.start_outside()
    scene.workload.rehearse()


def join(scene):
    scene.join()
