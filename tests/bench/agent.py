"""What the agent costs. It runs without a target, in a PID namespace that holds only its workload.

CPU is the agent's threads plus the kernel's own timing of its BPF programs, as a share of all
cores. Memory is its resident set plus its maps. The machine must be otherwise quiet, so that
the workload gets all of the samples.
"""

import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

from bench.measure import MB, bar, table
from harness import TOP, TRACER, php, runtimes, workloads
from harness.agent import Agent, Receiver, poll
from harness.bpf import objects_of, timing_programs
from harness.build import SOURCES, build
from harness.process import Target
from harness.tracer import OWN_PID_NAMESPACE, Report

SECONDS, PROCESSES, SHORT_LIVES = 30, 200, 100_000
WARM_UP_SECONDS = 12
IDLERS = [["sleep", "1000"], ["bash", "-c", "sleep 1000; :"], ["perl", "-e", "sleep 1000"],
          ["/usr/bin/python3", "-c", "import json, ssl, time; time.sleep(1000)"]]
RUBY = "loop { JSON.parse(JSON.generate((1..2000).map { |i| {id: i, tags: i.to_s.chars.sort} })) }"
EVALUATING = """for (let i = 0; ; i++)
    new Function("n", `let x = ${i}; while (n--) x = (x * 31 + n) % 9973; return x`)(50)"""


class Machine:
    def __init__(self, stack):
        self.holder = stack.enter_context(contextlib.closing(
            Target(*OWN_PID_NAMESPACE, "bash", "-c", "echo ready; read line")))
        spaces = f"/proc/{self.holder.pid}/ns"
        self.enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        self.stack = stack

    def spawn(self, *command):
        subprocess.run([*self.enter, "setsid", "-f", *map(str, command)], check=True,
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


def busy_runtimes(folder):
    """A command for each language, which keeps a core busy for longer than the benchmark."""
    seconds = 10 * SECONDS
    return {"python": workloads.command("python3", seconds, folder),
            "ruby": ["ruby", "-rjson", "-e", RUBY],
            "javascript": ["node", SOURCES / "busy.js", seconds],
            "php": php.script(php.INSTALLED, "busy.php", "calls"),
            **{name: runtimes.command(name, seconds, folder) for name in ("java", "go", "julia")}}


def languages_in(agent):
    status, body = agent.get("/report?format=json")
    return {frame.get("language") for frame in Report(json.loads(body)).frames} \
        if status == 200 else set()


def agent_cost(folder):
    """19 Hz on busy cores, with a process of each runtime among 200; scraped every 15 s, with both
    kinds of push."""
    commands = busy_runtimes(folder)
    with contextlib.ExitStack() as stack:
        receiver = stack.enter_context(contextlib.closing(Receiver()))
        stack.enter_context(timing_programs())
        machine = Machine(stack)
        for command in commands.values():
            machine.spawn(*command)
        for _ in range(len(commands), os.cpu_count()):
            machine.spawn(*workloads.command("perl", 10 * SECONDS, folder))
        while (count := machine.count()) < PROCESSES:
            machine.spawn(*IDLERS[count % len(IDLERS)])
        # A service has long since started and compiled its hot code.
        time.sleep(WARM_UP_SECONDS)
        agent = machine.start_agent("--otlp", receiver.url, "--pyroscope", receiver.url)
        poll(lambda: time.sleep(1) or set(commands) <= languages_in(agent), "every language")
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
        bar(own + bpf < 0.1, f"{own + bpf:.3f}% of the machine's CPU, under 0.1%")
        bar(peak < 48, f"{peak:.1f} MB at the peak, under 48 MB")


def agent_perf_map(folder):
    """Memory while Node evaluates new code as fast as it can, and lists it all in its perf map."""
    with contextlib.ExitStack() as stack:
        machine = Machine(stack)
        subprocess.run([*machine.enter, "mount", "-t", "tmpfs", "none", "/tmp"], check=True)
        machine.spawn("node", "--perf-basic-prof", "--interpreted-frames-native-stack",
                      "--logfile=/dev/null", "--no-logfile-per-isolate", "-e", EVALUATING)
        machine.start_agent()
        rows = []
        for seconds in (10, 20, 30, 40):
            time.sleep(10)
            [listed] = Path(f"/proc/{machine.holder.pid}/root/tmp").glob("perf-*.map")
            rows.append([seconds, round(listed.stat().st_size / MB), round(machine.memory_mb()),
                         round(machine.memory_mb("VmHWM"))])
        table(["seconds", "MB of perf map", "MB of agent", "at its peak"], rows)
        bar(rows[3][3] <= 1.25 * rows[1][3],
            f"flat: a peak of {rows[1][3]} MB after 20 s, and {rows[3][3]} MB after 40 s")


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


BENCHMARKS = [agent_cost, agent_perf_map, agent_churn, agent_image]
