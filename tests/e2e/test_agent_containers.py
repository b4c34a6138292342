"""The image that we build, as a sidecar and as a node agent, with the least capabilities."""

import contextlib
import glob
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, TOP, TRACER
from harness.agent import Agent, Receiver, attributes, decode, poll, pprof
from harness.build import build, library
from harness.podman import Podman, copy_with_libraries
from harness.tracer import Report, names, run

LEAST = ["BPF", "PERFMON", "SYS_PTRACE"]
POD = "0f3c1a2b-4d5e-6f70-8192-a3b4c5d6e7f8"
IDS = [digit * 64 for digit in "abc"]
NODE = """function spinInJavaScript(n) { let x = 0; while (n--) x = (x * 31 + n) % 9973; return x }
console.log("ready"); for (;;) spinInJavaScript(1e6)"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with contextlib.closing(Podman(tmp_path_factory.mktemp("podman"))) as podman:
        yield podman


@pytest.fixture
def podman(host, cleanup):
    """Call it once the test's cgroups exist, so that they are empty by the time they are removed."""
    def use():
        cleanup.callback(host.end_containers)
        return host
    return use


def agent_in(cleanup, command, config, folder, *arguments, **options):
    (folder / "agent.json").write_text(json.dumps(config))
    return cleanup.enter_context(contextlib.closing(Agent(
        "--config", "/etc/agent.json", *arguments, **options,
        command=[*command[:-1], "-v", f"{folder}/agent.json:/etc/agent.json:ro", command[-1]])))


def test_image_is_small_and_doctor_names_what_is_missing(podman):
    host = podman()
    assert host.archive.stat().st_size < 30e6

    def doctor(command):
        return subprocess.run([*command, "doctor"], text=True, stdout=subprocess.PIPE,
                              timeout=TIMEOUT).stdout

    assert "a seccomp filter forbids bpf" in doctor(host.run("--cap-add", "BPF,PERFMON", host.image))
    assert "ok    sampling" in doctor(host.tracer(["BPF", "PERFMON"]))


def test_sidecar_to_postgresql(podman, cleanup, start, cgroup, open_dir):
    tools, root = Path(sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]), open_dir / "root"
    copy_with_libraries(tools / "postgres", root)
    (root / str(tools.parent / "lib")[1:]).mkdir()
    subprocess.run([tools / "initdb", "-N", "--no-locale", "-A", "trust", "-U", "me",
                    open_dir / "data"], check=True, capture_output=True, user=65534, cwd="/")
    database, sidecar = (cgroup.child(f"cri-containerd-{id}.scope") for id in IDS[:2])
    host = podman()
    start(*host.run("--name", "db", "--user", "65534", "-v", f"{open_dir}:{open_dir}",
                    "-v", "/usr/share:/usr/share:ro", "--rootfs", f"{root}:O"), tools / "postgres",
          "-D", open_dir / "data", "-k", open_dir, "-c", "listen_addresses=",
          ready="ready to accept", skips_lines=True, stderr=subprocess.STDOUT,
          preexec_fn=database.enter)
    config = json.loads((TOP / "deploy/postgresql.json").read_text())
    agent = agent_in(cleanup, host.tracer(LEAST, "--pid", "container:db", "--cgroupns", "private"),
                     {**config, "profile": {"frequency": 499}}, open_dir, preexec_fn=sidecar.enter)
    for _ in range(3):
        subprocess.run([tools / "psql", "-Xq", "-h", open_dir, "-U", "me", "postgres", "-c",
                        "select count(*) from generate_series(1, 200000)", "-c", "select 1"],
                       check=True, stdout=subprocess.DEVNULL)
    metrics = agent.await_total(6, "tracer_executor_seconds_count")
    assert metrics.by("tracer_executor_seconds_count", "container") == {"a" * 12: 6}
    assert agent.await_total(6, "tracer_queries_events_total").by(
        "tracer_queries_events_total", "probe") == {"postgresql:query__start": 6}
    assert b"ExecMakeTableFunctionResult" in agent.get("/")[1]


def test_sidecar_to_node_under_podmans_own_seccomp_profile(podman, cleanup, start, open_dir):
    node = Path(shutil.which("node")).resolve()
    (open_dir / "root/tmp").mkdir(parents=True)
    (open_dir / "root/tmp").chmod(0o1777)
    host = podman()
    start(*host.run("--name", "web", "--user", "1000", "-w", "/tmp", "-v", f"{node}:/node:ro",
                    *(f"-v={path}:{path}:ro" for path in ("/usr", "/lib", "/lib64")),
                    "--rootfs", f"{open_dir}/root:O"), "/node", "--perf-basic-prof", "-e", NODE)
    agent = agent_in(cleanup, host.tracer(["SYS_ADMIN", "SYS_PTRACE"], "--pid", "container:web"),
                     {"profile": {"frequency": 199, "select": {"exe": "/node"}}}, open_dir)
    text = pprof(f"{agent.url}/debug/pprof/profile?seconds=2", "-top", "-cum")
    assert "spinInJavaScript" in text and "node::Start" in text


def test_node_agent_tells_pods_apart_and_counts_a_shared_image_once(podman, cleanup, start, cgroup,
                                                                    open_dir):
    root, logs = open_dir / "root", open_dir / "logs"
    for folder in (root / "lib", logs):
        folder.mkdir(parents=True)
    shutil.copy("/lib/ld-musl-x86_64.so.1", root / "lib")
    shutil.copy(build("requests.c", compiler="musl-gcc"), root / "server")
    groups = [cgroup.child(f"pod{POD}").child(IDS[0]), cgroup.child(f"docker-{IDS[1]}.scope"),
              cgroup.child(f"libpod-{IDS[2]}.scope").child("container")]
    (logs / f"shop-7d9_prod_web-app-{IDS[0]}.log").symlink_to("nowhere")
    receiver = cleanup.enter_context(contextlib.closing(Receiver()))
    host = podman()
    servers = [start(*host.run("-i", "--user", "1000", "--rootfs", f"{root}:O"), "/server",
                     preexec_fn=group.enter) for group in groups]
    agent = agent_in(
        cleanup, host.tracer(LEAST, "--name", "agent", "--pid", "host", "-v",
                             f"{logs}:/var/log/containers:ro"),
        {"jobs": [{"name": "requests", "type": "func", "functions": "server:handle_request",
                   "select": {"exe": "/server"}},
                  {"name": "crashes", "type": "crash", "select": {"pod": POD}}]},
        open_dir, "--otlp", receiver.url)
    for count, server in zip((100, 20, 3), servers):
        server.send(count)
        server.expect("done")
    metrics = agent.await_total(123, "tracer_requests_seconds_count")
    assert metrics.by("tracer_requests_seconds_count", "container") == {
        "a" * 12: 100, "b" * 12: 20, "c" * 12: 3}
    assert metrics.total("tracer_requests_seconds_count", pod_uid=POD, pod="shop-7d9",
                         namespace="prod", container_name="web-app") == 100

    dump = subprocess.run([*host.enter, TRACER, "dump", "--container", IDS[1][:8], "--comm", "server",
                           "--format", "json"], stdout=subprocess.PIPE, check=True)
    assert [names(row).count("main") for row in Report(json.loads(dump.stdout)).rows] == [1]

    for server in reversed(servers):
        server.send(-1)
    [logged] = decode(poll(lambda: receiver.at("/v1/logs"), "the crash"))[0]["resourceLogs"]
    [record] = logged["scopeLogs"][0]["logRecords"]
    assert attributes(logged["resource"]).items() >= {
        "service.name": "prod/web-app", "k8s.pod.name": "shop-7d9", "k8s.pod.uid": POD}.items()
    assert attributes(record)["exception.type"] == "SIGSEGV"
    assert attributes(record)["exception.stacktrace"].startswith("fail_request")
    assert not any("registers" in name for name in attributes(record))
    host("stop", "agent")
    assert "fail_request" in agent.process.communicate(timeout=TIMEOUT)[0].decode()
    assert agent.process.returncode == 0


def with_only(capabilities):
    return ["setpriv", "--no-new-privs", "--inh-caps=-all",
            "--bounding-set=-all" + "".join(f",+{name.lower()}" for name in capabilities)]


@pytest.mark.kernel
def test_least_capabilities_run_every_kind_of_job(cleanup, start, cgroup, open_dir):
    """Doctor says what this kernel wants beyond the least, and that must then be enough."""
    wants_admin = "grant CAP_SYS_ADMIN" in run("doctor", under=with_only(LEAST)).stdout
    server = start(shutil.copy(build("requests.c"), open_dir), user=1000)
    (open_dir / "agent.json").write_text(json.dumps({"jobs": [
        {"name": "requests", "type": "func", "functions": "handle_request", "stack": True},
        {"name": "writes", "type": "syscalls", "calls": "write"},
        {"name": "crashes", "type": "crash"}]}))
    (cgroup.path / "cgroup.procs").write_text(str(server.pid))
    agent = cleanup.enter_context(contextlib.closing(Agent(
        "--cgroup", cgroup.path, "--config", open_dir / "agent.json",
        command=[*with_only(["SYS_ADMIN", "SYS_PTRACE"] if wants_admin else LEAST), TRACER])))
    server.send(7)
    server.expect("done")
    server.send(-1)
    metrics = agent.await_total(1, "tracer_crashes_events_total", signal="SIGSEGV")
    assert metrics.total("tracer_agent_complete_stacks_total", name="requests") == 7
    assert metrics.total("tracer_writes_events_total") == 1
    assert "fail_request" in agent.stop()


@pytest.mark.parametrize("missing, lost", [
    (None, None), ("BPF", "all"), ("PERFMON", "all"), ("SYS_PTRACE", "program"),
    ("DAC_READ_SEARCH", "private"), ("CHECKPOINT_RESTORE", "deleted")])
def test_each_capability_is_needed_and_named(start, open_dir, missing, lost):
    if "grant CAP_SYS_ADMIN" in run("doctor", under=with_only(LEAST)).stdout.split("events")[0]:
        pytest.skip("this kernel wants CAP_SYS_ADMIN, which stands in for the others")
    private, deleted = (Path(shutil.copy(library(source), open_dir))
                        for source in ("plugin.c", "probe_library.c"))
    os.chown(private, 1000, 1000)
    private.chmod(0o700)
    server = start(shutil.copy(build("requests.c"), open_dir), user=1000,
                   env={"LD_PRELOAD": f"{private} {deleted}"})
    deleted.unlink()
    granted = {*LEAST, "DAC_READ_SEARCH", "CHECKPOINT_RESTORE"} - {missing}
    text = run("doctor", "-p", server.pid, under=with_only(granted)).stdout
    assert [word for word in text.split() if word.startswith("CAP_")][:1] == (
        [f"CAP_{missing}"] if missing else [])
    assert ("ok    sampling" in text) == (lost != "all")
    readable = {what for what, path in
                [("program", "requests"), ("private", private), ("deleted", deleted)]
                if f"{path}: all symbols" in text}
    assert lost not in readable and (missing or len(readable) == 3)
