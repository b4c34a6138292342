"""Each kind of target covers what it should and nothing else, however processes change."""

import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from harness.build import build, library
from harness.process import stop
from harness.tracer import OWN_PID_NAMESPACE, follows, in_own_pid_namespace, names, report

CHAIN = ["leaf", "middle", "outer", "main", "_start"]


def assert_chain(result):
    for row in result.within("leaf"):
        assert row["complete"] and follows(CHAIN, names(row)), names(row)


@pytest.mark.kernel
def test_pids_cover_those_processes_alone(start, trace):
    first, second, bystander = (start(build("stacks.c"), "chain") for _ in range(3))
    tracer = trace("-p", f"{first.pid},{second.pid}", "-F", 999)
    for target in (bystander, first, second):
        target.finish()
    result = tracer.wait()
    assert set(result.counts("pid")) == {first.pid, second.pid}
    assert_chain(result)


def test_threads_that_come_and_go_are_sampled(start, trace):
    target = start(build("lives.c"), "threads", 150)
    tracer = trace("-p", target.pid, "-F", 999, "--by", "tid")
    target.finish()
    result = tracer.wait()
    rows = result.within("in_short_thread")
    assert len({row["keys"]["tid"] for row in rows}) > 140
    assert all(row["complete"] for row in rows)


@pytest.mark.parametrize("attaches_late", [False, True])
def test_process_outlives_its_main_thread(start, trace, attaches_late):
    target = start(build("lives.c"), "main-exits")
    tracer = None if attaches_late else trace("-p", target.pid, "-F", 999)
    target.send()
    target.expect("alone")
    tracer = tracer or trace("-p", target.pid, "-F", 999)
    target.finish()
    assert all(row["complete"] for row in tracer.wait().within("in_last_thread"))


@pytest.mark.kernel
@pytest.mark.parametrize("follow", [[], ["-f"]])
def test_children_are_followed_only_when_asked(start, trace, follow):
    target = start(build("lives.c"), "fork")
    tracer = trace("-p", target.pid, "-F", 999, *follow)
    target.finish()
    result = tracer.wait()
    assert result.samples_in("in_parent")
    assert bool(result.samples_in("in_child")) == bool(follow)


def test_following_covers_an_older_child_and_lasts_until_it_exits(start, trace):
    target = start(build("lives.c"), "orphan")
    target.send()
    target.expect("forked")
    tracer = trace("-p", target.pid, "-f", "-F", 999)
    os.kill(target.pid, signal.SIGKILL)
    target.process.wait()
    target.send()
    assert tracer.wait().samples_in("in_child") > 200


def test_exec_from_a_thread_keeps_both_programs_apart(start, trace):
    fixed = ["-no-pie", "-fno-pie"]
    target = start(build("lives.c", *fixed), "exec", env={"NEXT": build("stacks.c", *fixed)})
    tracer = trace("-p", target.pid, "-F", 999)
    target.finish()
    result = tracer.wait()
    assert result.samples_in("before_exec") > 200 and result.samples_in("leaf") > 200
    assert_chain(result)


def test_libraries_at_one_address_keep_their_own_names(start, trace):
    target = start(build("plugin_host.c"))
    tracer = trace("-p", target.pid, "-F", 999)
    addresses = set()
    for name, ms in [("first", 60), ("other", 20)] * 5:
        for line in [f"load {library('plugin.c', f'-DWORK={name}')}", f"run {ms}", "unload"]:
            target.send(line)
            addresses.add(target.expect("ok"))
    target.finish()
    result = tracer.wait()
    assert len(addresses - {"ok (nil)\n"}) == 1
    assert 2.4 < result.samples_in("first") / result.samples_in("other") < 3.8


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_names_come_from_the_file_that_runs(start, trace, tmp_path, change):
    path = shutil.copy(build("stacks.c"), tmp_path / "a program")
    target = start(path, "chain")
    os.unlink(path)
    if change == "replaced":
        shutil.copy(build("lives.c"), path)
    tracer = trace("-p", target.pid, "-F", 999)
    target.finish()
    result = tracer.wait()
    assert_chain(result)
    assert str(path) in {frame["module"] for frame in result.within("leaf")[0]["stack"]}


def test_library_overwritten_in_place_gets_its_new_names(start, trace, tmp_path):
    target = start(build("plugin_host.c"))
    tracer = trace("-p", target.pid, "-F", 999)
    for name in ["first", "other"]:
        shutil.copyfile(library("plugin.c", f"-DWORK={name}"), tmp_path / "lib.so")
        for line in [f"load {tmp_path}/lib.so", "run 400", "unload"]:
            target.send(line)
            target.expect("ok")
    target.finish()
    result = tracer.wait()
    assert 0.8 < result.samples_in("first") / result.samples_in("other") < 1.25


def test_processes_of_10_ms_get_whole_named_stacks():
    result = report("-F", 999, "--", "sh", "-c", 'for i in $(seq 60); do "$0" chain 10; done',
                    build("stacks.c"))
    assert len({row["keys"]["pid"] for row in result.within("leaf")}) == 60
    assert_chain(result)


def test_target_in_other_mount_and_pid_namespaces(start, trace, tmp_path):
    script = 'mount -t tmpfs none "$1" && cp "$0" "$1/inside" && exec chroot "$1" /inside chain'
    target = start(*OWN_PID_NAMESPACE, "sh", "-c", script, build("stacks.c", "-static"), tmp_path)
    with open(f"/proc/{target.pid}/task/{target.pid}/children") as children:
        pid = int(children.read())
    tracer = trace("-p", pid, "-F", 999)
    target.finish()
    result = tracer.wait()
    assert set(result.counts("pid")) == {pid}
    assert_chain(result)


def test_short_processes_in_another_root_are_named(tmp_path):
    script = 'mount -t tmpfs none "$1" && cp "$0" "$1/inside" && ' \
             'for i in $(seq 20); do chroot "$1" /inside chain 10; done'
    result = report("-F", 999, "--", "unshare", "--mount", "sh", "-c", script,
                    build("stacks.c", "-static"), tmp_path)
    assert len({row["keys"]["pid"] for row in result.within("leaf")}) == 20
    assert_chain(result)


PID_REUSE = """
import ctypes, os, signal, struct, sys
from harness.process import Target
from harness.tracer import Tracer
first, keeper = Target(sys.argv[1], "chain"), Target(sys.argv[1], "chain")
tracer = Tracer("-F", 999, *(["-a"] if sys.argv[3] == "all" else
                             ["-p", f"{first.pid},{keeper.pid}"]))
first.finish()
wanted = ctypes.c_int(first.pid)
clone_args = struct.pack("10Q", 0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
pid = ctypes.PyDLL(None).syscall(435, clone_args, len(clone_args))  # clone3, with set_tid
if pid == 0:
    os.execv("/bin/sh", ["sh", "-c", 'exec "$0" threads 100 <&- >&-', sys.argv[2]])
assert os.waitpid(pid, 0) == (first.pid, 0)
print(tracer.interrupt().text())
"""


@pytest.mark.parametrize("scope", ["all", "pids"])
def test_reused_pid_is_another_process(scope):
    fixed = ["-no-pie", "-fno-pie"]
    result = in_own_pid_namespace(PID_REUSE, build("stacks.c", *fixed), build("lives.c", *fixed),
                                  scope)
    assert_chain(result)
    assert (result.samples_in("in_short_thread") > 200) == (scope == "all")
    assert scope == "all" or set(result.counts("comm")) == {"stacks"}


BY_NAME = """
import sys
from harness.process import Target
from harness.tracer import Tracer
tracer = Tracer("-a", "--comm", "s[st]a?k*", "-F", 999)
Target(sys.argv[1], "chain").finish()
Target("unshare", "--pid", "--fork", sys.argv[1], "chain").finish()
Target(sys.argv[2], "fork").finish()
print(tracer.interrupt().text())
"""


def test_all_means_this_pid_namespace_and_comm_narrows_it(start):
    outside = start(build("stacks.c"), "split", 60000)
    outside.send()
    result = in_own_pid_namespace(BY_NAME, build("stacks.c"), build("lives.c"))
    assert set(result.counts("comm")) == {"stacks"} and not result.samples_in("sixty")
    assert len(result.counts("pid")) == 2 and max(result.counts("pid")) < 100
    assert_chain(result)


@pytest.mark.kernel
def test_cgroup_covers_what_is_below_it_and_what_joins(cgroup, start, trace):
    inner = cgroup.child("inner")
    early = start(build("stacks.c"), "chain", preexec_fn=cgroup.enter)
    mover, bystander = (start(build("stacks.c"), "chain") for _ in range(2))
    tracer = trace("--cgroup", cgroup.path, "-F", 999)
    late = start(build("stacks.c"), "chain", preexec_fn=inner.enter)
    (inner.path / "cgroup.procs").write_text(str(mover.pid))
    for target in (early, late, mover, bystander):
        target.finish()
    inner.remove()
    cgroup.remove()
    result = tracer.wait()
    assert set(result.counts("pid")) == {early.pid, late.pid, mover.pid}
    assert_chain(result)


def test_container_is_found_by_a_prefix_of_its_id(cgroup, start, trace):
    container_id = os.urandom(32).hex()
    scope = cgroup.child(f"docker-{container_id}.scope")
    target = start(build("stacks.c"), "chain", preexec_fn=scope.enter)
    tracer = trace("--container", container_id[:8], "--by", "container", "-F", 999)
    target.finish()
    result = tracer.wait()
    assert set(result.counts("container")) == {container_id[:12]}
    assert_chain(result)


@pytest.mark.parametrize("period", [1, 50])
def test_page_faults_are_counted(period):
    result = report("--event", "page-faults", "--period", period, "--buffer-size", "64M", "--",
                    build("stacks.c"), "faults", 5000)
    faults = sum(row["value"]["sum"] for row in result.rows if names(row)[:1] == ["touch_pages"])
    assert abs(faults - 5000) <= (0 if period == 1 else 250) and result.health["lost"] == 0


def test_samples_that_do_not_fit_are_counted_as_lost(start, trace):
    target = start(build("stacks.c"), "faults", 20000)
    tracer = trace("-p", target.pid, "--event", "page-faults", "--period", 1,
                   "--buffer-size", "64K")
    stop(tracer.process)
    target.finish()
    tracer.process.send_signal(signal.SIGCONT)
    result = tracer.wait()
    assert result.health["lost"] > 19000 and "lost" in result.notes
    assert 20000 <= result.health["lost"] + result.health["events"] < 20100


FLIPPER = """
import ctypes, mmap, time
page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
protect = ctypes.CDLL(None).mprotect
input("ready\\n")
for _ in range(3000):
    assert protect(address, 4096, mmap.PROT_READ | mmap.PROT_EXEC) == 0
    assert protect(address, 4096, mmap.PROT_READ | mmap.PROT_WRITE) == 0
    time.sleep(0.00001)
input("flipped\\n")
"""


def test_a_jit_that_flips_pages_does_not_wake_us_each_time(start, trace):
    """Each wake is an interrupt for the JIT. In a storm, tracer looks every 2 ms instead."""
    target = start(sys.executable, "-uc", FLIPPER)
    tracer = trace("-p", target.pid)
    began = time.monotonic()
    target.send()
    target.expect("flipped")
    status = Path(f"/proc/{tracer.process.pid}/status").read_text()
    wakes = int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.M)[1])
    assert wakes < 500 + (time.monotonic() - began) / 0.002
