"""Compares tracer with bpftrace on the one-liners of bpftrace's tutorial. It needs a guest.

Both tools trace the whole machine while the same workload runs, and each lesson compares a figure
that only the workload adds to. bpftrace is slow to start under emulation, so it runs all lessons as
one program. Three of the twelve are not compared: the first is no program but `bpftrace -l`, the
ninth takes samples, and the eleventh needs a disk, which a guest lacks.
"""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections import namedtuple

from harness import IN_VM, TIMEOUT
from harness.build import build
from harness.process import Target, read_line
from harness.tracer import Tracer, run

READS = 25
Lesson = namedtuple("Lesson", "program figure")


def lines_that_are(line):
    return lambda text: text.splitlines().count(line)


def entry(key):
    return lambda text: sum(map(int, re.findall(rf"^@\w*\[{re.escape(key)}\]: (\d+)", text, re.M)))


def bucket(label):
    return lambda text: sum(map(int, re.findall(rf"^{re.escape(label)} +(\d+) ", text, re.M)))


def calls_timed(text):
    lines, = re.findall(r"^@\w+\[kernel_work\]: *\n((?:.+\n)+)", text, re.M)
    return sum(map(int, re.findall(r" (\d+) \|", lines)))


def last_switches(text):
    """How often a process switches varies from run to run, but it does so once as it ends."""
    return sum(int(count) for stack, count in re.findall(r"\[\n([^\]]*)\]: (\d+)", text)
               if "do_task_dead" in stack and "do_group_exit" in stack)


def first_sizes(text):
    return bucket("[512, 1K)")(re.search(r"^@bytes(_5)?: *\n(.+\n)+", text, re.M)[0])


# PID stands for the workload's, where the tutorial has that of its own example.
LESSONS = {
    2: Lesson(r'BEGIN { printf("hello world\n"); }', lines_that_are("hello world")),
    3: Lesson(r'tracepoint:syscalls:sys_enter_openat { printf("%s %s\n", comm, '
              'str(args.filename)); }', lines_that_are("kernel_work /dev/zero")),
    4: Lesson("tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }", entry("kernel_work")),
    5: Lesson("tracepoint:syscalls:sys_exit_read /pid == PID/ { @bytes = hist(args.ret); }",
              first_sizes),
    6: Lesson("kretprobe:vfs_read { @bytes = lhist(retval, 0, 2000, 200); }",
              bucket("[600, 800)")),
    7: Lesson("kprobe:vfs_read { @start[tid] = nsecs; } kretprobe:vfs_read /@start[tid]/ "
              "{ @ns[comm] = hist(nsecs - @start[tid]); delete(@start[tid]); }", calls_timed),
    8: Lesson("tracepoint:sched:sched* { @[probe] = count(); } interval:s:5 { exit(); }",
              entry("tracepoint:sched:sched_process_exec")),
    10: Lesson("tracepoint:sched:sched_switch { @[kstack] = count(); }", last_switches),
    12: Lesson(r'kprobe:vfs_open { printf("open path: %s\n", '
               'str(((struct path *)arg0)->dentry->d_name.name)); }',
               lines_that_are("open path: zero")),
}
MOUNT_TRACEFS = ["unshare", "--mount", "sh", "-c",
                 'mount -t tracefs none /sys/kernel/tracing && exec "$@"', "sh"]
ATTACHED = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"


class Bpftrace:
    """It has attached by the time that the constructor returns."""

    def __init__(self, program):
        assert IN_VM
        self.output = tempfile.TemporaryFile()
        self.process = subprocess.Popen([*MOUNT_TRACEFS, "bpftrace", "-e", program],
                                        stdout=self.output, stderr=subprocess.PIPE,
                                        env={**os.environ, ATTACHED: "1"})
        errors = ""
        while ATTACHED not in errors:
            errors += (line := read_line(self.process.stderr))
            assert line, errors

    def stop(self):
        """It misses a signal that comes while it is not waiting, so this sends it again."""
        for _ in range(int(TIMEOUT)):
            self.process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
                break
        self.output.seek(0)
        return self.output.read().decode(errors="replace")


def workload():
    return contextlib.closing(Target(build("kernel_work.c"), "tutorial", READS))


def their_output():
    """Each map gets its lesson's number, and Debian 12's bpftrace knows only args->NAME."""
    programs = [re.sub(r"@(\w*)", rf"@\1_{number}", lesson.program)
                for number, lesson in LESSONS.items()]
    program = "\n".join(programs).replace("args.", "args->").replace("{ exit(); }", "{ }")
    with workload() as target:
        peer = Bpftrace(program.replace("PID", str(target.pid)))
        target.finish()
        return peer.stop()


def our_output(program):
    with workload() as target:
        if program.startswith("BEGIN"):
            return run("-a", "-e", program).stdout
        with contextlib.closing(Tracer("-a", "-e", program.replace("PID", str(target.pid)),
                                       as_json=False)) as tracer:
            target.finish()
            return (tracer if "exit()" in program else tracer.interrupt()).text()


def compare():
    """By lesson: tracer's figure, and bpftrace's."""
    theirs = their_output()
    return {number: (lesson.figure(our_output(lesson.program)), lesson.figure(theirs))
            for number, lesson in LESSONS.items()}
