"""The image that we build, as a sidecar and as a node agent, with the least capabilities."""

import contextlib
import glob
import json
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import IN_VM, LOADER, MACHINE, TIMEOUT, TOP, TRACER
from harness.agent import Agent, Receiver, attributes, decode, launcher, poll, pprof
from harness.build import build
from harness.containers import Host, copy_with_libraries
from harness.tracer import Report, names, run

LEAST = ["BPF", "PERFMON", "SYS_PTRACE"]
POD = "0f3c1a2b-4d5e-6f70-8192-a3b4c5d6e7f8"
IDS = [digit * 64 for digit in "abc"]
NODE = """function spinInJavaScript(n) { let x = 0; while (n--) x = (x * 31 + n) % 9973; return x }
console.log("ready"); for (;;) spinInJavaScript(1e6)"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with contextlib.closing(Host(tmp_path_factory.mktemp("host"))) as made:
        yield made


@pytest.fixture
def contain(host, cleanup, start):
    def launch(name, image, *arguments, ready="ready", **options):
        (image / "tmp").mkdir(exist_ok=True)
        (image / "tmp").chmod(0o1777)
        cleanup.callback(host.end_containers)
        return start(*host.container(name, image, *arguments, **options), ready=ready,
                     skips_lines=True, stderr=subprocess.STDOUT)
    return launch


@pytest.fixture
def agent(host, cleanup, cgroup, open_dir):
    def launch(config, *arguments, binds=None, **options):
        (open_dir / "agent.json").write_text(json.dumps(config))
        group = cgroup.child("agent")
        cleanup.callback(host.end_containers)
        return cleanup.enter_context(contextlib.closing(Agent(
            "--config", "/etc/agent.json", *arguments,
            command=lambda *words: host.container(
                "agent", host.image_root, "/usr/bin/tracer", *words, cgroup=group,
                binds={"/etc/agent.json": open_dir / "agent.json", **(binds or {})},
                is_read_only=True, **options))))
    return launch


def test_podman_runs_the_image_and_doctor_names_its_seccomp_filter(host):
    def doctor(capabilities):
        return subprocess.run(
            [*host.enter, *host.podman, "run", "--rm", "--cgroups", "disabled", "--network", "none",
             "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096", "--cap-drop", "all",
             "--cap-add", capabilities, host.image, "doctor"],
            text=True, stdout=subprocess.PIPE, timeout=TIMEOUT).stdout

    assert host.archive.stat().st_size < 30e6
    assert "a seccomp filter forbids bpf" in doctor("BPF,PERFMON")
    assert "ok    sampling" in doctor("SYS_ADMIN")


def test_sidecar_to_postgresql(contain, agent, cgroup, open_dir):
    tools, image = Path(sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]), open_dir / "image"
    copy_with_libraries(tools / "postgres", image)
    (image / str(tools.parent / "lib")[1:]).mkdir()
    subprocess.run([tools / "initdb", "-N", "--no-locale", "-A", "trust", "-U", "me",
                    open_dir / "data"], check=True, capture_output=True, user=65534, cwd="/")
    contain("db", image, tools / "postgres", "-D", open_dir / "data", "-k", open_dir, "-c",
            "listen_addresses=", ready="ready to accept", user=65534,
            binds={open_dir: open_dir, "/usr/share": "/usr/share"},
            cgroup=cgroup.child(f"cri-containerd-{IDS[0]}.scope"))
    config = json.loads((TOP / "deploy/postgresql.json").read_text())
    sidecar = agent({**config, "profile": {"frequency": 499}}, capabilities=LEAST, pids="db")
    for _ in range(3):
        subprocess.run([tools / "psql", "-Xq", "-h", open_dir, "-U", "me", "postgres", "-c",
                        "select count(*) from generate_series(1, 200000)", "-c", "select 1"],
                       check=True, stdout=subprocess.DEVNULL)
    metrics = sidecar.await_total(6, "tracer_executor_seconds_count")
    assert metrics.by("tracer_executor_seconds_count", "container") == {"a" * 12: 6}
    assert sidecar.await_total(6, "tracer_queries_events_total").by(
        "tracer_queries_events_total", "probe") == {"postgresql:query__start": 6}
    assert b"ExecMakeTableFunctionResult" in sidecar.get("/")[1]


def test_sidecar_to_node(contain, agent, cgroup, open_dir):
    (open_dir / "image").mkdir()
    contain("web", open_dir / "image", "/node", "--perf-basic-prof", "-e", NODE, user=1000,
            binds={"/node": shutil.which("node"),
                   **{path: path for path in ("/usr", "/lib", str(LOADER.parent))}},
            cgroup=cgroup.child("web"))
    sidecar = agent({"profile": {"frequency": 199, "select": {"exe": "/node"}}}, capabilities=LEAST,
                    pids="web")
    text = pprof(f"{sidecar.url}/debug/pprof/profile?seconds=2", "-top", "-cum")
    assert "spinInJavaScript" in text and "node::Start" in text


def test_node_agent_tells_pods_apart_and_counts_a_shared_image_once(host, contain, agent, cleanup,
                                                                    cgroup, open_dir):
    image, logs = open_dir / "image", open_dir / "logs"
    for folder in (image / "lib", logs):
        folder.mkdir(parents=True)
    shutil.copy(f"/lib/ld-musl-{MACHINE}.so.1", image / "lib")
    shutil.copy(build("requests.c", compiler="musl-gcc"), image / "server")
    groups = [cgroup.child(f"pod{POD}").child(IDS[0]), cgroup.child(f"docker-{IDS[1]}.scope"),
              cgroup.child(f"libpod-{IDS[2]}.scope").child("container")]
    (logs / f"shop-7d9_prod_web-app-{IDS[0]}.log").symlink_to("nowhere")
    receiver = cleanup.enter_context(contextlib.closing(Receiver()))
    servers = [contain(f"server{i}", image, "/server", user=1000, cgroup=group)
               for i, group in enumerate(groups)]
    node = agent({"jobs": [{"name": "requests", "type": "func",
                            "functions": "server:handle_request", "select": {"exe": "/server"}},
                           {"name": "crashes", "type": "crash", "select": {"pod": POD}}]},
                 "--otlp", receiver.url, capabilities=LEAST, pids="host",
                 binds={"/var/log/containers": logs})
    for count, server in zip((100, 20, 3), servers):
        server.send(count)
        server.expect("done")
    metrics = node.await_total(123, "tracer_requests_seconds_count")
    assert metrics.by("tracer_requests_seconds_count", "container") == {
        "a" * 12: 100, "b" * 12: 20, "c" * 12: 3}
    assert metrics.total("tracer_requests_seconds_count", pod_uid=POD, pod="shop-7d9",
                         namespace="prod", container_name="web-app") == 100

    dump = host(TRACER, "dump", "--container", IDS[1][:8], "--format", "json")
    assert [names(row).count("main") for row in Report(json.loads(dump)).rows] == [1]

    for server in reversed(servers):
        server.send(-1)
    [logged] = decode(poll(lambda: receiver.at("/v1/logs"), "the crash"))[0]["resourceLogs"]
    [record] = logged["scopeLogs"][0]["logRecords"]
    assert attributes(logged["resource"]).items() >= {
        "service.name": "prod/web-app", "k8s.pod.name": "shop-7d9", "k8s.pod.uid": POD}.items()
    assert attributes(record)["exception.type"] == "SIGSEGV"
    assert attributes(record)["exception.stacktrace"].startswith("fail_request")
    assert not any("registers" in name for name in attributes(record))
    host("crun", "kill", "agent", "TERM")
    assert "fail_request" in node.process.communicate(timeout=TIMEOUT)[0].decode()
    assert node.process.returncode == 0


@pytest.fixture
def v1_group(cleanup, tmp_path):
    """Makes a path of cgroups under the pids controller of v1, and gives a function to enter it."""
    if IN_VM:
        (tmp_path / "pids").mkdir()
        subprocess.run(["mount", "-t", "cgroup", "-o", "pids", "none", tmp_path / "pids"],
                       check=True)
        cleanup.callback(subprocess.run, ["umount", tmp_path / "pids"], check=True)
    with open("/proc/self/mounts") as mounts:
        roots = [words[1] for words in map(str.split, mounts)
                 if words[2] == "cgroup" and "pids" in words[3].split(",")]
    if not roots:
        pytest.skip("the pids controller is not in cgroup v1 here; make test-vm covers it")

    def make(*names):
        path = Path(roots[0])
        for name in (f"tracer-test-{uuid.uuid4().hex[:8]}", *names):
            (path := path / name).mkdir()
            cleanup.callback(path.rmdir)
        return lambda: (path / "cgroup.procs").write_text("0")
    return make


@pytest.mark.kernel
def test_containers_of_cgroup_v1_are_labelled_and_selected(v1_group, start, cleanup, cgroup,
                                                           tmp_path):
    container = uuid.uuid4().hex * 2
    servers = [start(build("requests.c"), preexec_fn=lambda: (cgroup.enter(), enter()))
               for enter in (v1_group(f"pod{POD}", container), v1_group("docker", IDS[1]))]
    selections = {"all": {}, "pod": {"pod": POD}, "container": {"container": IDS[1][:12]},
                  "path": {"cgroup": "docker"}, "none": {"container": "ffff"}}
    running = launcher(cleanup, cgroup, tmp_path / "agent.json")({"profile": False, "jobs": [
        {"name": name, "type": "syscalls", "calls": "write", "select": fields}
        for name, fields in selections.items()]})
    refusal = run("dump", "--container", container)
    assert refusal.returncode and f"use -p {servers[0].pid} -f" in refusal.stderr
    assert "only cgroups of v1" in refusal.stderr
    for count, server in zip((100, 20), servers):
        for _ in range(count):
            server.send(0)
            server.expect("done")
    running.await_total(120, "tracer_all_events_total")
    running.get("/debug/pprof/profile?seconds=1")
    metrics = running.metrics()
    assert metrics.by("tracer_agent_events_total", "name") == {
        "all": 120, "pod": 100, "container": 20, "path": 20, "none": 0}
    assert metrics.total("tracer_all_events_total", container=container[:12], pod_uid=POD) == 100
