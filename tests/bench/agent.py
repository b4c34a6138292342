"""What the agent costs. It runs without a target, in a PID namespace that holds only its workload.

CPU is the agent's threads plus the kernel's own timing of its BPF programs, over a minute, as a
share of all cores. Memory is its resident set plus its maps. Every fork and exec on the machine
wakes it, even one outside the namespace, so the machine must be otherwise quiet.
"""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

from bench.measure import MB, bar, table
from harness import TOP, TRACER, workloads
from harness.agent import Agent, Receiver
from harness.bpf import objects_of, timing_programs
from harness.build import build
from harness.process import Target
from harness.tracer import OWN_PID_NAMESPACE

SECONDS, PROCESSES, SHORT_LIVES = 60, 200, 100_000
IDLERS = [["sleep", "1000"], ["bash", "-c", "sleep 1000; :"], ["perl", "-e", "sleep 1000"],
          ["/usr/bin/python3", "-c", "import json, ssl, time; time.sleep(1000)"]]


class Machine:
    def __init__(self, stack):
        self.holder = stack.enter_context(contextlib.closing(
            Target(*OWN_PID_NAMESPACE, "bash", "-c", "echo ready; read line")))
        spaces = f"/proc/{self.holder.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        self.stack = stack

    def spawn(self, *command):
        subprocess.run([*self.enter, "setsid", "-f", *command], check=True,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def count(self):
        return sum(name.isdigit() for name in os.listdir(f"/proc/{self.holder.pid}/root/proc"))

    def start_agent(self, *arguments):
        agent = self.stack.enter_context(contextlib.closing(
            Agent(*arguments, command=lambda *words: [*self.enter, TRACER, *words])))
        self.pid = int(Path("/proc/{0}/task/{0}/children".format(agent.process.pid)).read_text())
        return agent

    def cpu_s(self):
        """Of the agent's threads, and of its BPF programs."""
        return (time.clock_gettime(~self.pid << 3 | 2),
                sum(int(info["run_time_ns"]) for info in objects_of(self.pid, "prog")) / 1e9)

    def memory_mb(self, field="VmRSS"):
        """With its maps in the kernel, of which one that is also mapped counts once."""
        resident = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]
        mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n){3}Rss: +(\d+)",
                            Path(f"/proc/{self.pid}/smaps").read_text())
        return (1024 * (int(resident) - sum(map(int, mapped))) +
                sum(int(info["memlock"]) for info in objects_of(self.pid, "map"))) / MB

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))


def agent_cost(folder):
    """19 Hz on busy cores with 200 processes, scraped every 15 s, with both kinds of push."""
    with contextlib.ExitStack() as stack:
        receiver = stack.enter_context(contextlib.closing(Receiver()))
        stack.enter_context(timing_programs())
        machine = Machine(stack)
        for i in range(os.cpu_count()):
            machine.spawn(*workloads.command(["python3", "perl"][i % 2], 3 * SECONDS, folder))
        while (count := machine.count()) < PROCESSES:
            machine.spawn(*IDLERS[count % len(IDLERS)])
        agent = machine.start_agent("--otlp", receiver.url, "--pyroscope", receiver.url)
        time.sleep(5)
        before, began = machine.cpu_s(), time.monotonic()
        samples = agent.metrics().total("tracer_agent_events_total")
        for _ in range(SECONDS // 15):
            time.sleep(15)
            metrics = agent.metrics()
        available = (time.monotonic() - began) * os.cpu_count()
        own, bpf = (100 * (end - start) / available for start, end in zip(before, machine.cpu_s()))
        samples = metrics.total("tracer_agent_events_total") - samples
        peak = machine.memory_mb("VmHWM")
        table(["samples", "of those possible", "threads", "BPF", "memory", "peak", "pushes"],
              [[f"{samples:.0f}", f"{100 * samples / available / 19:.0f}%", f"{own:.3f}%",
                f"{bpf:.3f}%", f"{machine.memory_mb():.1f} MB", f"{peak:.1f} MB",
                len(receiver.pushes)]])
        bar(own + bpf < 0.3, f"{own + bpf:.3f}% of the machine's CPU, under 0.3%")
        bar(peak < 64, f"{peak:.1f} MB at the peak, under 64 MB")


def agent_churn(folder):
    """Memory and descriptors over 100,000 short-lived processes, with a job of each kind."""
    program = build("umasks.c")
    (folder / "agent.json").write_text("""{"history": "10s", "jobs": [
        {"name": "main", "type": "func", "functions": "umasks:main", "select": {"exe": "umasks"}},
        {"name": "umask", "type": "syscalls", "calls": "umask", "by": "pid", "max_series": 100},
        {"name": "crashes", "type": "crash"}]}""")
    with contextlib.ExitStack() as stack:
        machine = Machine(stack)
        agent, rows, step = machine.start_agent("--config", folder / "agent.json"), [], 20_000
        for done in range(0, SHORT_LIVES + 1, step):
            subprocess.run([*machine.enter, "sh", "-c", f"seq {step} | xargs -P 2 -I @ {program}"],
                           check=True)
            # The history then holds no more of them, and unused files have been closed.
            time.sleep(15 if done in (0, SHORT_LIVES) else 0)
            rows.append([done, round(machine.memory_mb(), 1), machine.descriptors()])
        table(["processes after warming up", "MB", "descriptors"], rows)
        counted = agent.metrics().total("tracer_umask_events_total")
        bar(counted == SHORT_LIVES + step, f"{counted:.0f} of {SHORT_LIVES + step} calls counted")
        bar(rows[-1][1] <= 1.05 * rows[0][1] and rows[-1][2] <= rows[0][2],
            f"flat: from {rows[0][1]} to {rows[-1][1]} MB (within 5%), and from {rows[0][2]} to "
            f"{rows[-1][2]} descriptors")


def agent_image(folder):
    """The archive that `make image` writes, in which the layer is compressed."""
    subprocess.run([TOP / "tools/make-image.sh", TRACER, folder / "image.tar"], check=True,
                   stdout=subprocess.DEVNULL)
    size = (folder / "image.tar").stat().st_size / MB
    bar(size < 30, f"{size:.1f} MB, under 30 MB")


BENCHMARKS = [agent_cost, agent_churn, agent_image]
