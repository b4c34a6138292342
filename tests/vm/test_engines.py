"""The image as a sidecar under Debian's containerd and Docker: `make test-engines`.

Their daemons take over a machine, so they run only in a guest. TRACER_CGROUPS is v1 or v2.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from harness import IN_VM, TIMEOUT, TOP, TRACER
from harness.agent import Agent, poll
from harness.tracer import Report, names

pytestmark = pytest.mark.skipif(not IN_VM, reason="starts Docker: use make test-engines")

BUILD = Path(TRACER).parent
ENGINES = BUILD / "engines"
SIDECAR = yaml.safe_load((TOP / "deploy/compose.yaml").read_text())["services"]["tracer"]
SERVER_ID = "5e" * 32
# The server is not its namespace's first process, whose end would be the agent's too.
SERVER = ["/busybox", "sh", "-c", "/server; /busybox sleep 1000"]
CTR = ["ctr", f"--connect-timeout={TIMEOUT}s"]
UNUSED_PLUGINS = ["io.containerd.grpc.v1.cri", *(f"io.containerd.snapshotter.v1.{name}" for name in
                                                 ("aufs", "btrfs", "devmapper", "zfs"))]
# A newer kernel may lack the memory and cpuset controllers of v1.
CGROUPS_V1 = """umount /sys/fs/cgroup && mount -t tmpfs none /sys/fs/cgroup
for each in cpu,cpuacct devices freezer blkio pids; do
    mkdir /sys/fs/cgroup/$each && mount -t cgroup -o $each none /sys/fs/cgroup/$each
done"""


def call(*command, **options):
    print(time.strftime("%T"), *command, flush=True)
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, timeout=TIMEOUT,
                          **options).stdout.strip()


def serve(stack, socket, *command):
    daemon = stack.enter_context(subprocess.Popen(command))
    stack.callback(daemon.kill)
    poll(lambda: Path(socket).exists() or daemon.poll() is not None, socket)
    assert daemon.poll() is None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the server's root and the agent's config. Both daemons are running."""
    made = tmp_path_factory.mktemp("engines")
    os.environ["PATH"] = f"{ENGINES}/bin:{os.environ['PATH']}"
    (made / "root").mkdir()
    for program in (ENGINES / "server", "/bin/busybox"):
        shutil.copy(program, made / "root")
    # As on most distributions but Debian, so that the capabilities of compose.yaml are enough.
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("2")
    call("mount", "-t", "tmpfs", "none", "/var/lib")
    if os.environ["TRACER_CGROUPS"] == "v1":
        call("sh", "-ec", CGROUPS_V1)
    (made / "daemon.json").write_text(json.dumps({
        "bridge": "none", "iptables": False, "ip-forward": False, "userland-proxy": False,
        "deprecated-key-path": str(made / "key.json"), "log-level": "warn",
        "containerd": "/run/containerd/containerd.sock"}))
    (made / "containerd.toml").write_text(
        f"version = 2\ndisabled_plugins = {json.dumps(UNUSED_PLUGINS)}\n")
    with contextlib.ExitStack() as stack:
        serve(stack, "/run/containerd/containerd.sock", "containerd", "--log-level", "error",
              "--config", made / "containerd.toml")
        serve(stack, "/run/docker.sock", "dockerd", "--config-file", made / "daemon.json")
        yield made


def configure(folder, container):
    (folder / "agent.json").write_text(json.dumps({"jobs": [
        {"name": "requests", "type": "func", "functions": "server:handle_request", "stack": True,
         "select": {"container": container[:12]}},
        {"name": "crashes", "type": "crash"}]}))


def check_sidecar(cleanup, command, server, container):
    agent = cleanup.enter_context(contextlib.closing(Agent(
        "--config", "/etc/tracer/agent.json", command=lambda *words: [*command, *words])))
    print(time.strftime("%T"), agent.errors, flush=True)
    server.send(100)
    server.expect("done")
    metrics = agent.await_total(100, "tracer_requests_seconds_count")
    assert metrics.by("tracer_requests_seconds_count", "container") == {container[:12]: 100}
    assert metrics.total("tracer_agent_complete_stacks_total", name="requests") == 100
    server.send(-1)
    agent.await_total(1, "tracer_crashes_events_total", signal="SIGSEGV", container=container[:12])
    [crash] = Report(json.loads(agent.get("/report?format=json&job=crashes")[1])).rows
    assert names(crash)[:2] == ["fail_request", "main"] and crash["stack"][0]["line"]


def test_sidecar_under_containerd(folder, start, cleanup):
    call(*CTR, "images", "import", BUILD / "tracer-image.tar")
    server = start(*CTR, "run", "--rootfs", "--seccomp", "--read-only", folder / "root",
                   SERVER_ID, *SERVER)
    pid = call(*CTR, "tasks", "list").split()[4]
    cleanup.callback(os.kill, int(pid), signal.SIGKILL)
    configure(folder, SERVER_ID)
    dropped = ("CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP "
               "NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE").split()
    check_sidecar(cleanup, [
        *CTR, "run", "--seccomp", "--read-only", "--net-host", f"--with-ns=pid:/proc/{pid}/ns/pid",
        *(f"--cap-drop=CAP_{each}" for each in dropped),
        *(f"--cap-add=CAP_{each}" for each in SIDECAR["cap_add"]),
        f"--mount=type=bind,src={folder}/agent.json,dst=/etc/tracer/agent.json,options=rbind:ro",
        SIDECAR["image"], "sidecar", "/usr/bin/tracer"], server, SERVER_ID)


def capabilities_for_docker():
    """Those of compose.yaml, or what deploy/README.md gives for a Docker that refuses them."""
    refusal = subprocess.run(
        ["docker", "create", *(f"--cap-add={each}" for each in SIDECAR["cap_add"]),
         SIDECAR["image"]], text=True, capture_output=True, timeout=TIMEOUT).stderr
    print(call("docker", "--version"), refusal, flush=True)
    if "invalid CapAdd" not in refusal:
        return SIDECAR["cap_add"]
    return ["SYS_ADMIN", *(each for each in SIDECAR["cap_add"] if each not in ("BPF", "PERFMON"))]


def test_sidecar_under_docker(folder, start, cleanup):
    call("docker", "load", "-i", BUILD / "tracer-image.tar")
    call("sh", "-c", f"tar -C {folder}/root -c . | docker import - server")
    server = start("docker", "run", "-i", "--name=server", "--network=none", "--user=999",
                   "server", *SERVER)
    container = call("docker", "inspect", "--format={{.Id}}", "server")
    configure(folder, container)
    check_sidecar(cleanup, [
        "docker", "run", "--pid=container:server", "--network=host", "--read-only",
        "--cap-drop=ALL", *(f"--cap-add={each}" for each in capabilities_for_docker()),
        *(f"--security-opt={each}" for each in SIDECAR["security_opt"]),
        f"--volume={folder}/agent.json:/etc/tracer/agent.json:ro", SIDECAR["image"]],
        server, container)
