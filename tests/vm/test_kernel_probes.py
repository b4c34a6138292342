"""The kernel's functions, and the tracepoints of a whole machine, which only a guest may probe."""

import socket
import subprocess

import pytest

from harness import IN_VM, IS_ARM, RELEASE, TRACER
from harness.build import build
from harness.process import wait_until
from harness.tracer import follows, names, run

pytestmark = pytest.mark.kernel
in_guest = pytest.mark.skipif(not IN_VM, reason="probes the whole kernel: use make test-vm")


def test_the_target_is_built_for_the_guests():
    assert subprocess.run([build("kernel_work.c"), "zeros", "1"], input=b"\n").returncode == 0


@in_guest
def test_a_function_has_named_arguments_a_result_and_its_stack(start, trace):
    target = start(build("kernel_work.c"), "zeros", 12)
    keys = ["str(args.file->f_path.dentry->d_name.name)", "retval", "after(*args.buf)"]
    tracer = trace("func", "-p", target.pid, "kernel:vfs_read", "--by", ",".join(keys), "--where",
                   "args.count == 700", "--stack")
    target.finish()
    result = tracer.wait()
    assert ("by kprobes" if IS_ARM and RELEASE < (6, 4) else "by fentry") in tracer.errors
    assert result.counts(*keys) == {("zero", 700, 0): 12}
    for row in result.rows:
        functions = [frame["function"] for frame in row["stack"]]
        assert follows(["vfs_read", "ksys_read", "main"], functions) and row["complete"]
        assert not any(function.startswith("bpf_") for function in functions)


@in_guest
def test_a_span_between_two_functions(start, trace):
    """read_zero is static, and on arm64 BTF describes a namesake, so fentry would break reads."""
    target = start(build("kernel_work.c"), "zeros", 12)
    tracer = trace("func", "-p", target.pid, "kernel:vfs_ope?", "--until", "kernel:read_zero")
    target.finish()
    assert tracer.wait().counts() == {"vfs_open": 12} and "kprobes" in tracer.errors


@in_guest
@pytest.mark.parametrize("options", [[], ["--count"]], ids=["timed", "counted"])
@pytest.mark.parametrize("function, caller", [("read_zero", "vfs_read"), ("vfs_read", "ksys_read")],
                         ids=["static", "global"])
def test_a_stack_starts_with_the_function_and_its_caller(function, caller, options, start, trace):
    target = start(build("kernel_work.c"), "zeros", 12)
    tracer = trace("func", "-p", target.pid, f"kernel:{function}", "--stack", *options)
    target.finish()
    assert {tuple(frame["function"] for frame in row["stack"][:2])
            for row in tracer.wait().rows} == {(function, caller)}


@in_guest
def test_a_kernel_without_either_means_is_named():
    """fentry refuses a variadic function, and the kprobes are hidden."""
    hide = 'mount -t tmpfs none /sys/bus/event_source/devices/kprobe/ && exec "$@"'
    result = run("func", "kernel:seq_printf", "--", "true",
                 under=["unshare", "--mount", "sh", "-c", hide, TRACER])
    assert result.returncode == 1
    assert "has no kprobes, and fentry does not work" in result.stderr
    assert "tracer tracepoint" in result.stderr


@in_guest
def test_interrupts_have_rows_of_their_own_and_no_user_stack(start, trace):
    target = start(build("kernel_work.c"), "burn", 300)
    tracer = trace("tracepoint", "-a", "hrtimer_expire_entry", "softirq_entry", "--by",
                   "pid,tid,comm,container", "--stack")
    target.finish()
    result = tracer.interrupt().wait()
    assert set(result.counts("pid", "tid", "comm")) == {(0, 0, "[hardirq]"), (0, 0, "[softirq]")}
    assert all(row["stack"] and not names(row) for row in result.rows)


@in_guest
def test_retransmissions_by_peer(trace, cleanup):
    """A listener whose queue is full ignores a SYN, which a timer then sends again."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    cleanup.enter_context(socket.create_connection(listener.getsockname()))
    tracer = trace("tracepoint", "-a", "tcp:tcp_retransmit_skb", "--by",
                   "args.daddr, args.dport, comm")
    client = cleanup.enter_context(socket.socket())
    client.setblocking(False)
    client.connect_ex(listener.getsockname())
    wait_until(lambda: client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[2],
               "a retransmission", pause_s=0.05)
    assert list(tracer.interrupt().wait().counts("args.daddr", "args.dport", "comm")) == \
        [(*listener.getsockname(), "[softirq]")]
