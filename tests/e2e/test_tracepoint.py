"""Tracepoints, on our own processes. tests/vm/test_kernel_probes.py has the whole machine."""

import json
import os
import signal
import subprocess

import pytest

from harness import IS_ARM, TOP
from harness.agent import launcher
from harness.build import build
from harness.tracer import follows, report, run


@pytest.fixture
def traced(start, trace):
    def work(mode, count, *arguments, **options):
        target = start(build("kernel_work.c"), mode, count, **options)
        tracer = trace("tracepoint", "-p", target.pid, "-f", *arguments)
        output = target.finish()
        return target.pid, output, tracer.wait()
    return work


def assert_counts(result, keys, expected):
    """Linux 7.3 can preempt a program, and then skips it on that CPU. tracer must say so."""
    counts, skipped = result.counts(*keys), result.health["lost_by"].get("program_busy", 0)
    assert set(counts) <= set(expected) and all(counts[key] <= expected[key] for key in counts)
    assert sum(expected.values()) - result.count() <= skipped, counts


@pytest.mark.kernel
def test_arguments_fields_strings_and_stacks(traced):
    keys = ["str(args.comm)", "args.task->group_leader->comm", "args->task->in_execve",
            "((struct task_struct *)arg0)->signal->rlim[7].rlim_cur == "
            f"{os.sysconf('SC_OPEN_MAX')}", "arg0->tgid == args.task->pid"]
    _, _, result = traced("rename", 9, "task:task_rename", "--by", ",".join(keys), "--stack")
    assert_counts(result, keys, {("even", "kernel_work", 0, 1, 1): 1, ("odd", "even", 0, 1, 1): 4,
                                 ("even", "odd", 0, 1, 1): 4})
    for row in result.rows:
        functions = [frame["function"] for frame in row["stack"]]
        assert row["complete"] and functions[0] == "__set_task_comm"
        assert follows(["el0_svc" if IS_ARM else "do_syscall_64", "rename_self", "main"], functions)


def test_bit_fields_and_wildcards(traced):
    _, _, result = traced("children", 3, "sched:sched_process_e*", "--by", "arg0->in_execve")
    assert_counts(result, ["name", "arg0->in_execve"],
                  {("sched_process_exec", 1): 3, ("sched_process_exit", 0): 4})


def test_each_shows_arguments_by_name(start, trace):
    target = start(build("kernel_work.c"), "signal", 1)
    tracer = trace("tracepoint", "-p", target.pid, "signal_generate", "--each", "--where",
                   f"args.sig == {signal.SIGUSR1.value}", as_json=False)
    target.finish()
    line = tracer.text().splitlines()[0]
    assert f" args.sig={signal.SIGUSR1.value} " in line and 'args.comm="kernel_work"' in line


def test_addresses_and_ports_are_as_people_write_them(traced):
    keys = ["args.saddr", "args.sport", "args.saddr_v6"]
    _, port, result = traced("listen", 1, "sock:inet_sock_set_state", "--by", ",".join(keys),
                             "--where", "args.newstate == 10")
    assert [key[:2] for key in result.counts(*keys)] == [("127.0.0.1", int(port))]


def test_system_calls_have_tracepoints_with_named_arguments(traced):
    keys = ["args.dfd", "str(args.filename)", "retval"]
    _, _, result = traced("zeros", 20, "syscalls:sys_enter_openat", "--until", "sys_exit_openat",
                          "--by", ",".join(keys))
    assert_counts(result, ["name", *keys], {("sys_enter_openat", -100, "/dev/zero", 3): 20})


@pytest.mark.kernel
def test_an_interrupt_is_not_blamed_on_the_thread_that_it_interrupts(traced):
    _, _, result = traced("burn", 60, "hrtimer_expire_entry", "softirq_entry")
    assert not result.rows and result.health["in_interrupts"] > 0
    assert "belong to no process" in result.notes


def test_a_disks_request_is_timed_into_the_interrupt_that_ends_it(traced, cleanup):
    folder = TOP / "build" / f"blocks-{os.getpid()}"
    if not os.major(os.stat(TOP / "build").st_dev):
        pytest.skip("the build folder is not on a block device")
    folder.mkdir()
    cleanup.callback(subprocess.run, ["rm", "-r", folder])
    pid, _, result = traced("blocks", 20, "block_rq_issue", "--until", "block_rq_complete",
                            "--match", "args.rq", "--by", "pid, args.bytes", "--where",
                            "args.bytes == 20480", cwd=folder)
    # On a busy disk, a thread of the kernel issues some of the requests instead.
    assert list(result.counts("pid", "args.bytes")) == [(pid, 20480)] and result.count() <= 20
    assert not result.health.get("unended") or result.health["lost"]


def test_a_runtime_that_appears_later_gets_its_reader(start, trace):
    """Each probe's program is then loaded again, and no hit is counted twice or missed."""
    script = ("import os, sys\ndef mark(): os.getsid(0)\n"
              "for line in sys.stdin: mark(); print('done', flush=True)")
    target = start("sh", "-c", 'echo ready; read line; exec /usr/bin/python3 -c "$0"', script)
    tracer = trace("tracepoint", "-p", target.pid, "sys_enter_getsid", "--stack", "-v")
    target.send()
    for awaited in "gained readers", "":
        target.send()
        target.expect("done")
        tracer.expect(awaited)
    result = tracer.interrupt().wait()
    assert result.samples_in("mark") >= 1
    assert_counts(result, [], {"sys_enter_getsid": 2})


def test_it_is_a_job_of_the_agent(cleanup, cgroup, tmp_path, start):
    job = {"name": "signals", "type": "tracepoint", "tracepoints": "signal_generate",
           "by": {"signal": "args.sig"}, "where": f"args.sig == {signal.SIGUSR1.value}"}
    target = start(build("kernel_work.c"), "signal", 7, preexec_fn=cgroup.enter)
    agent = launcher(cleanup, cgroup, tmp_path / "agent.json")({"profile": False, "jobs": [job]})
    target.finish()
    metrics = agent.await_total(7, "tracer_signals_events_total")
    assert metrics.total("tracer_signals_events_total", tracepoint="signal_generate",
                         signal=str(signal.SIGUSR1.value)) == 7


def test_list_gives_arguments_with_their_types():
    rows = report("list", "--tracepoints", "sched:sched_switch", "sys_enter_dup3").rows
    assert [row["name"] for row in rows] == ["sched_switch", "sys_enter_dup3"]
    assert rows[0]["args"][1] == {"name": "prev", "type": "struct task_struct *"}
    assert "next_comm" in rows[0]["fields"]
    assert [each["name"] for each in rows[1]["args"]] == ["oldfd", "newfd", "flags"]
    assert "vfs_read(struct file *file, char *buf," in run("list", "kernel:vfs_read").stdout


@pytest.mark.kernel
def test_every_field_that_tracefs_would_add_can_be_computed():
    wanted = {"sched_switch": 6, "sched_waking": 3, "sched_process_fork": 6, "block_rq_issue": 5,
              "sched_process_exec": 2, "signal_generate": 2, "irq_handler_entry": 1,
              "block_rq_complete": 4, "tcp_retransmit_skb": 8, "inet_sock_set_state": 8}
    rows = json.loads(run("list", "--tracepoints", *wanted, "--format", "json").stdout)["rows"]
    assert {row["name"]: len(row["fields"]) for row in rows} == wanted


@pytest.mark.parametrize("arguments, words", [
    ("sched_swich", "did you mean sched_switch?"),
    ("kmemx:*", "does not give their groups"),
    ("sched_switch --by args.nxt", "it has preempt, prev, next"),
    ("sched_switch --by args.next->piid", "did you mean pid?"),
    ("sched_switch --by args.next->se", "this is a struct; add ."),
    ("sched_switch --by args.next.pid", "follow a pointer with ->"),
    ("sched_switch sched_waking --by arg1->pid", "cast it"),
    ("sys_enter_read sys_enter_pread64 sys_enter_mmap --by args.fd", "trace them apart"),
    ("sched_switch --hist duration", "tracepoint has no duration"),
])
def test_mistakes_are_refused(arguments, words):
    result = run("tracepoint", *arguments.split(), "--", "true")
    assert result.returncode == 2 and words in result.stderr


def test_too_many_are_refused_before_any_is_attached():
    result = run("tracepoint", "*", "--", "true")
    assert result.returncode == 1 and "narrow the patterns" in result.stderr
