"""The workloads of test_combinations.py: one small program in each language.

A workload prints "ready", and then reads one order a line from standard input. It answers each
with the line "done", and flushes its output. It ends when its input does.

| order     | what the workload does                                                           |
|-----------|----------------------------------------------------------------------------------|
| call TEXT | outer() calls inner(), which makes the C library call mkdir(TEXT).               |
| spin N    | outer() calls inner(), which calls spin(), which does N rounds of arithmetic.    |
| fork      | The child follows all further orders. The parent waits for it, and exits with 0. |
| threads N | N new native threads each do "call @mark 3" once. It waits for those calls.      |

`call` and `spin` always run on the same thread. A language that cannot do one of the last two says
so in its row. Everything else is done by targets/workload_library.c, which takes over mkdir().
"""

import dataclasses
import os
import shlex
from typing import Callable, Optional

from harness.process import read_line

# The argument of mark(), by which a report tells the phases of a test apart.
PHASE_REHEARSAL, PHASE_MEASURED, PHASE_THREADS = 1, 2, 3
MEASURED_THREAD = "measured"
MARKS = 25
THREADS_AT_ONCE = 100
SPIN_NS = 120_000_000


@dataclasses.dataclass
class Language:
    command: Callable[[], list]  # gives the words that start the workload
    frame: str  # the name of a workload's function in a stack, with {} for spin, inner or outer
    can_fork: bool = True
    has_threads: bool = True  # if not, the library starts native threads
    function: Optional[str] = None  # what `func` probes in place of the library's mark()

    def frames(self, *functions):
        return [self.frame.format(function) for function in functions]


@dataclasses.dataclass
class Truth:
    """What the workload did while it was measured."""
    language: Language
    pid: int
    marks: dict  # calls of mark(), by phase
    spin_ns: int  # CPU time
    least_wait_ns: int
    most_wait_ns: int


class Shell:
    """Talks through two FIFOs to a shell, and to the workload that the shell starts."""

    def __init__(self, folder):
        folder.mkdir()
        orders, answers = folder / "orders", folder / "answers"
        os.mkfifo(orders)
        os.mkfifo(answers)
        # For reading and writing, so that opening them waits for no other end.
        self.orders = open(orders, "r+b", buffering=0)
        self.answers = open(answers, "r+b", buffering=0)
        self.command = ["sh", "-c", f"cd {folder}; ulimit -c 0; exec sh < {orders} > {answers}"]

    def send(self, line):
        self.orders.write(f"{line}\n".encode())

    def expect(self, last_word):
        """Returns the numbers that come before that word on the next line. A JVM that crashes
        prints a banner, whose lines start with # and are passed over."""
        while (line := read_line(self.answers)).startswith("#"):
            pass
        words = line.split()
        assert words[-1:] == [last_word], f"expected {last_word!r}, got {words}"
        return [int(word) for word in words[:-1]]

    def run(self, line):
        self.send(f"{line} && echo done")
        self.expect("done")

    def close(self):
        self.orders.close()
        self.answers.close()


class Workload:
    """Starts a workload as the shell's child, or in its place."""

    def __init__(self, shell, language, library, replaces_shell=False):
        self.shell, self.language = shell, language
        self.spin_rounds = 10_000
        words = ["env", f"LD_PRELOAD={library}", *map(str, language.command())]
        shell.send(f"exec {shlex.join(words)}" if replaces_shell else
                   f"{shlex.join(words)}; echo ended")
        shell.expect("ready")

    def order(self, line, answer="done"):
        self.shell.send(line)
        return self.shell.expect(answer)

    def call(self, action, answer="done"):
        return self.order(f"call @{action}", answer)

    def pid(self):
        return self.call("describe")[0]

    def spin(self, least_ns):
        """Returns the CPU time that it took. Each order is long enough to dwarf its reading."""
        began_ns = now_ns = self.call("describe")[1]
        while now_ns < began_ns + least_ns:
            self.order(f"spin {self.spin_rounds}")
            before_ns, now_ns = now_ns, self.call("describe")[1]
            self.spin_rounds *= 2 if now_ns - before_ns < SPIN_NS / 8 else 1
        return now_ns - began_ns

    def rehearse(self):
        """Does a little of everything that will be measured."""
        self.call(f"mark {PHASE_REHEARSAL}")
        self.spin(SPIN_NS / 8)
        self.call("wait")

    def perform(self, threads=0):
        marks = {PHASE_MEASURED: MARKS}
        if threads:
            marks[PHASE_THREADS] = threads
        for _ in range(threads // THREADS_AT_ONCE):
            self.order(f"threads {THREADS_AT_ONCE}" if self.language.has_threads else
                       f"call @threads {THREADS_AT_ONCE}")
        self.call(f"name-thread {MEASURED_THREAD}")
        for _ in range(MARKS):
            self.call(f"mark {PHASE_MEASURED}")
        return Truth(self.language, self.pid(), marks, self.spin(SPIN_NS), *self.call("wait"))

    def park(self):
        """Leaves it inside inner() until the next order."""
        self.call("park", answer="parked")

    def crash(self):
        """It must be parked."""
        self.order("call @crash")
