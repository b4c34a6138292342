"""The agent's jobs, reloads and routes. Each covers only a cgroup or a PID namespace of ours."""

import base64
import contextlib
import json
import re
import select
import shutil
import socket
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest

from harness import IN_VM, TIMEOUT, TOP, TRACER
from harness.agent import DIRECT, Agent, free_port, get, launcher, poll, pprof
from harness.bpf import objects_of
from harness.build import build
from harness.process import child_of
from harness.tracer import OWN_PID_NAMESPACE, Report, report

TICKS = {"type": "usdt", "probes": "app:tick"}


@pytest.fixture
def agent(cleanup, cgroup, tmp_path):
    return launcher(cleanup, cgroup, tmp_path / "agent.json")


@pytest.fixture
def inside(start, cgroup):
    return lambda *command, group=cgroup, **options: start(*command, preexec_fn=group.enter,
                                                           **options)


def copy_of(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(build(source), path)


def umask_job(name, /, **fields):
    return {"name": name, "type": "syscalls", "calls": "umask", "select": fields}


@pytest.mark.kernel
def test_selectors_count_from_the_first_instruction(agent, cgroup, tmp_path):
    """Each run makes another power of two of calls, so a total tells which runs were counted."""
    pod, container = "0f3c1a2b-4d5e-6f70-8192-a3b4c5d6e7f8", "c0ffee" + "12" * 29
    web = cgroup.child("web.service")
    scope = cgroup.child(f"kubepods-burstable-pod{pod.replace('-', '_')}.slice")
    first, second = (copy_of("umasks.c", tmp_path / path) for path in ("a/server", "b/c/worker"))
    runs = [(first, cgroup), (second, cgroup), (first, web), (second, web.child("sub")),
            (first, scope.child(f"crio-{container}.scope")),
            (first, scope.child(f"crio-conmon-{container}.scope")),
            (first, cgroup, "rename", "a_long_new_name_indeed"),
            (second, cgroup, "move", web.path / "cgroup.procs")]
    expected = [
        ({"name": ["w*r", "a_long_new_name_indeed"]}, [1, 3, 6, 7]),
        ({"exe": f"{tmp_path}/*/*"}, [0, 2, 4, 5, 6]),
        ({"exe": "worker", "cgroup": "web.*"}, [3, 7]),
        ({"cgroup": f"/{cgroup.path.name}/web.service/", "name": "serve[pqr]"}, [2]),
        ({"container": container[:12]}, [4]),
        ({"pod": pod}, [4, 5]),
        ({"exe": ["/server", "erver", "c"]}, []),
    ][:3 if IN_VM else None]
    running = agent({"profile": False, "jobs": [
        umask_job("all"), *(umask_job(f"j{i}", **each[0]) for i, each in enumerate(expected))]})
    subprocess.run([second, "1000"], check=True)
    for i, (path, group, *first_step) in enumerate(runs):
        subprocess.run([path, str(1 << i), *first_step], preexec_fn=group.enter, check=True)
    running.await_total(255, "tracer_all_events_total")
    running.get("/debug/pprof/profile?seconds=1")
    assert running.metrics().by("tracer_agent_events_total", "name") == {
        "all": 255,
        **{f"j{i}": sum(1 << run for run in each[1]) for i, each in enumerate(expected)}}


@pytest.mark.kernel
def test_probes_follow_restarts_and_leave_other_programs_alone(agent, inside, tmp_path):
    ours, other = (copy_of("probes.c", tmp_path / name) for name in ("ours", "other"))
    bystander = inside(other, "semaphore")
    running = agent({"profile": False, "jobs": [
        {"name": "ticks", **TICKS, "select": {"name": "ours"}, "keep_probes": "1s"}]})
    for total in (100, 200):
        target = inside(ours, "count", 100)
        running.expect(f"attached to {ours}")
        target.finish()
        assert running.await_total(total, "tracer_ticks_events_total").by(
            "tracer_ticks_events_total", "probe") == {"app:tick": total}
        if total == 100:
            running.expect(f"detached from {ours}")
    bystander.send()
    bystander.expect("0")


def test_job_without_a_selector_stays_inside_the_agents_cgroup(agent, inside, start, tmp_path):
    ours, other = (copy_of("probes.c", tmp_path / name) for name in ("ours", "other"))
    bystander, twin = start(other, "semaphore"), start(ours, "count", 777)
    target = inside(ours, "count", 100)
    running = agent({"profile": False, "jobs": [{"name": "ticks", **TICKS}]})
    twin.finish()
    target.finish()
    assert running.await_total(100, "tracer_ticks_events_total").total(
        "tracer_ticks_events_total") == 100
    assert bystander.finish() == "0\n"


def test_histograms_are_exact_and_promtool_accepts_them(agent, inside, tmp_path):
    program = copy_of("probes.c", tmp_path / "probes")
    targets = [inside(program, mode, 1000) for mode in ("count", "texts", "wide")]
    running = agent({"jobs": [
        {"name": "ticks", **TICKS, "hist": "arg0", "by": {"digit": "arg1"}, "where": "arg1 < 2"},
        {"name": "capped", **TICKS, "by": "arg0", "max_series": 10},
        {"name": "texts", "type": "usdt", "probes": "app:text", "by": ["str(arg0, 16)"],
         "export_strings": True},
        {"name": "wide", "type": "usdt", "probes": "app:wide", "hist": "arg0", "unit": "us",
         "buckets": [-1, "5ms"]},
        {"name": "calls", "type": "func", "functions": ["probes:tick"], "stack": True},
        {"name": "opens", "type": "syscalls", "calls": ["umask", "chdir"]}]})
    values = [int(line) for target in targets for line in target.finish().split()]
    inside("sh", "-c", "cd /nowhere; cd /nowhere; cd /", ready=None).finish()
    running.await_total(3, "tracer_opens_events_total")
    running.get("/debug/pprof/profile?seconds=1")
    metrics = running.metrics()
    subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True, check=True)

    assert metrics.by("tracer_ticks_events_total", "digit") == {"0": 100, "1": 100}
    kept = [number for number in range(1000) if number % 10 < 2]
    for bound, count in metrics.by("tracer_ticks_value_bucket", "le").items():
        assert count == sum(number <= float(bound) for number in kept)
    assert metrics.total("tracer_ticks_value_sum") == sum(kept)
    buckets = metrics.by("tracer_wide_seconds_bucket", "le")
    assert buckets == {bound: sum(value / 1e6 <= float(bound) for value in values)
                       for bound in ("-1e-06", "0.005119", "+Inf")}
    assert metrics.by("tracer_capped_events_total", "overflow") == {None: 10, "true": 990}
    assert metrics.total("tracer_agent_overflow_events_total", name="capped") == 990
    assert 'café \\x1b[2J"\\xff' in metrics.by("tracer_texts_events_total", "str_arg0_16")
    assert metrics.total("tracer_calls_seconds_count", function="tick") == 1000
    assert metrics.total("tracer_agent_complete_stacks_total", name="calls") == 1000
    assert metrics.by("tracer_opens_errors_total", "error") == {"ENOENT": 2}
    assert metrics.total("tracer_agent_lost_events_total") == 0
    assert metrics.total("tracer_agent_cpu_seconds_total") > 0


def test_reload_changes_only_what_changed_and_a_bad_one_nothing(agent, inside, tmp_path):
    target = inside(copy_of("probes.c", tmp_path / "probes"), "rounds", 100)
    kept, path = {"name": "kept", **TICKS}, tmp_path / "agent.json"
    running = agent({"jobs": [kept, {"name": "gone", **TICKS}, {"name": "changed", **TICKS}]})

    def reload_and_tick(text):
        path.write_text(text)
        is_taken = running.reload()
        target.send()
        target.expect(".")
        return is_taken

    jobs = [{"name": "changed", **TICKS, "where": "arg1 == 0"}, kept,
            {"name": "new", **TICKS, "select": {"exe": "probes"}}]
    assert not reload_and_tick('{"jobs": [')
    assert not reload_and_tick(json.dumps({"jobs": [
        *jobs, {"name": "bad", "type": "func", "functions": f"{path}:main"}]}))
    assert "so the job bad cannot start" in running.errors
    assert running.await_total(200, "tracer_gone_events_total").total(
        "tracer_agent_last_reload_failed") == 1
    (tmp_path / "token").write_text("secret\n")
    assert reload_and_tick(json.dumps({"profile": False, "jobs": jobs,
                                       "token_file": str(tmp_path / "token")}))
    assert running.get("/metrics")[0] == 401
    running.headers = {"Authorization": "Bearer secret"}
    running.await_total(100, "tracer_new_events_total")
    running.get("/debug/pprof/profile?seconds=1")
    metrics = running.metrics()
    assert metrics.by("tracer_agent_events_total", "name") == {
        "kept": 300, "changed": 10, "new": 100}
    assert metrics.by("tracer_agent_reloads_total", "result") == {"ok": 1, "failed": 2}
    running.stop()


def test_reload_moves_the_server_and_leaks_nothing(cleanup, cgroup, tmp_path):
    path = tmp_path / "agent.json"

    def configure(number):
        path.write_text(json.dumps({
            "listen": f"localhost:{(port := free_port())}",
            "jobs": [umask_job(f"job{number}", name="x"), {"name": f"ticks{number}", **TICKS}]}))
        return f"http://127.0.0.1:{port}/healthz"

    urls, held = [configure(0)], []
    running = cleanup.enter_context(contextlib.closing(
        Agent("--cgroup", cgroup.path, "--config", path, listens=False)))
    for number in range(1, 4):
        urls.append(configure(number))
        assert running.reload()
        held.append([len(objects_of(running.process.pid, kind))
                     for kind in ("map", "prog", "link")])
    assert held[0] == held[1] == held[2]
    assert get(urls[-1]) == (200, b"ok\n")
    with pytest.raises(OSError):
        get(urls[-2])


def test_without_config_all_is_profiled_for_pprof_and_the_page(cleanup):
    script = f'{build("stacks.c")} chain 600000 < /dev/null > /dev/null & exec "$@"'
    running = cleanup.enter_context(contextlib.closing(Agent(
        command=lambda *words: [*OWN_PID_NAMESPACE, "sh", "-c", script, "sh", TRACER, *words])))
    assert "tracing all processes: CPU at 19 Hz" in running.errors
    running.await_total(3, "tracer_agent_events_total", name="profile")
    text = pprof(f"{running.url}/debug/pprof/profile?seconds=2", "-traces")
    assert "Type: cpu" in text and re.search(r"leaf\n +middle\n +outer\n", text)
    metrics = running.await_total(1e-9, "tracer_agent_target_overhead_percent", name="profile")
    assert 0 < metrics.total("tracer_agent_target_overhead_seconds_total") < metrics.total(
        "tracer_agent_target_cpu_seconds_total")
    assert 1.5 <= float(re.search(r"Duration: ([\d.]+)s", text)[1])
    status, page = running.get("/")
    assert status == 200 and page.lower().startswith(b"<!doctype html") and b"middle" in page
    assert running.get("/?job=nothing") == (404, b"there is no such job; these run:\nprofile\n")
    assert running.get("/debug/pprof/profile?seconds=601")[0] == 400
    assert running.get("/debug/pprof/heap")[0] == 404
    assert running.get("/metrics", Host="rebound.example")[0] == 403


def wakeups(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\t(\d+)", status, re.M)[1])


def test_a_sidecar_without_probes_sleeps_through_a_trickle_of_forks(cleanup, start):
    """It ticks a few times a second. Each of these processes would wake it several times."""
    running = cleanup.enter_context(contextlib.closing(Agent(
        command=lambda *words: [*OWN_PID_NAMESPACE, TRACER, *words])))
    pid = child_of(running.process.pid)
    trickle = start("sh", "-c", "while :; do sleep 0.05; echo; done", ready="\n")
    before, began = wakeups(pid), time.monotonic()
    for _ in range(25):
        trickle.expect("\n")
    assert wakeups(pid) - before < 20 + 15 * (time.monotonic() - began)


def test_processes_outside_its_pid_namespace_seldom_wake_it(cleanup, start, tmp_path):
    """It polls ten times a second, where it would otherwise wake several times for each process."""
    (config := tmp_path / "agent.json").write_text(json.dumps(
        {"profile": False, "jobs": [{"name": "ticks", **TICKS}]}))
    running = cleanup.enter_context(contextlib.closing(Agent(
        "--config", config, command=lambda *words: [*OWN_PID_NAMESPACE, TRACER, *words])))
    pid = child_of(running.process.pid)
    storm = start("sh", "-c", "while :; do /bin/true; echo; done", ready="\n")
    # It has just loaded libraries, and stays alert for 100 ms after any mapping in its namespace.
    calm_at = time.monotonic() + 0.2
    while time.monotonic() < calm_at:
        storm.expect("\n")
    before, began = wakeups(pid), time.monotonic()
    for _ in range(500):
        storm.expect("\n")
    assert wakeups(pid) - before < 100 + 30 * (time.monotonic() - began)
    program = copy_of("probes.c", tmp_path / "probes")
    target = start("nsenter", f"--target={pid}", "--pid", program, "count", 100)
    running.expect(f"attached to {program}")
    target.finish()
    assert running.await_total(100, "tracer_ticks_events_total").total(
        "tracer_ticks_events_total") == 100


def test_report_gives_what_the_agent_holds_as_a_file(agent, inside, tmp_path):
    running = agent({"history": 5, "jobs": [{"name": "calls", "type": "syscalls", "stack": True,
                                             "calls": "umask"}]})
    inside(build("umasks.c"), 77, ready=None).finish()
    running.await_total(77, "tracer_calls_events_total")
    with DIRECT.open(f"{running.url}/report?format=tracer&job=calls") as reply:
        (saved := tmp_path / reply.headers.get_filename()).write_bytes(reply.read())
    assert re.fullmatch(r"calls-\d{8}T\d{6}Z\.tracer", saved.name)
    assert report("report", saved).samples_in("main") == 77

    def count(query=""):
        return Report(json.loads(running.get(f"/report?format=json&job=calls{query}")[1])).count()

    assert poll(lambda: [count(), count("&seconds=1")] == [77, 0], "the calls to be in the past")
    assert b"report?format=pprof&amp;job=profile" in running.get("/")[1]
    formats = running.get("/report")[1].decode().splitlines()[1:]
    assert {"text", "json", "folded", "pprof", "otlp", "html", "svg", "tracer"} <= set(formats)
    for name in formats:
        with DIRECT.open(f"{running.url}/report?format={name}&job=calls&rows=5") as reply:
            assert reply.headers.get_filename().startswith("calls-")
    for query in ("", "format=text&rows=0", "format=pftrace", "format=json&seconds=0"):
        assert running.get(f"/report?{query}")[0] == 400


def test_token_guards_all_but_health(agent, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    running = agent({}, "--token-file", tmp_path / "token")
    for path in ("/", "/metrics", "/report", "/debug/pprof/profile?seconds=1", "/other"):
        for header in ("", "Bearer ", "Bearer s3cre", "Bearer s3crets3cret", "Basic !"):
            assert running.get(path, Authorization=header)[0] == 401
    assert running.get("/healthz")[0] == 200
    for header in ("Bearer s3cret", "Basic " + base64.b64encode(b"any:s3cret").decode()):
        assert running.get("/metrics", Authorization=header)[0] == 200


def test_slow_and_oversized_requests_stall_nothing(agent, inside, cleanup, tmp_path):
    target = inside(copy_of("probes.c", tmp_path / "probes"), "count", 1000)
    running = agent({"jobs": [{"name": "ticks", **TICKS}]})
    address = urllib.parse.urlsplit(running.url)

    def connect(data):
        connection = cleanup.enter_context(
            socket.create_connection((address.hostname, address.port)))
        with contextlib.suppress(ConnectionError):
            connection.sendall(data)
        return connection

    def status(connection):
        with contextlib.suppress(ConnectionError):
            return connection.recv(12)[9:]

    assert status(connect(b"GET /" + b"x" * 100000)) in (b"414", None)
    assert status(connect(b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n")) == b"405"
    waiting = [connect(b"GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\n\r\n") for _ in range(8)]
    poll(lambda: running.get("/debug/pprof/profile?seconds=1")[0] == 429 or
         waiting.append(connect(b"GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\n\r\n")),
         "all places to be taken")
    for _ in range(100):
        connect(b"GET /metrics HTTP/1.1\r\nX-Never: ending")
    target.finish()
    poll(lambda: status(connect(b"GET /healthz HTTP/1.1\r\n\r\n")) == b"200", "a free connection")
    assert running.await_total(1000, "tracer_ticks_events_total").total(
        "tracer_agent_lost_events_total") == 0
    running.stop()
    assert [status(connection) for connection in waiting].count(b"200") == 8


def test_prometheus_answers_histogram_quantile(agent, inside, start, tmp_path):
    target = inside(copy_of("probes.c", tmp_path / "probes"), "count", 1024)
    running = agent({"jobs": [{"name": "ticks", **TICKS, "hist": "arg0"}]})
    (config := tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "tracer", "scrape_interval": "200ms",
         "static_configs": [{"targets": [running.url.removeprefix("http://")]}]}]}))
    address = f"127.0.0.1:{free_port()}"
    start("prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data",
          f"--web.listen-address={address}", "--scrape.discovery-reload-interval=100ms",
          ready="ready to receive", skips_lines=True, stderr=subprocess.STDOUT)
    target.finish()

    def query(text):
        reply = get(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}")[1]
        return [float(each["value"][1]) for each in json.loads(reply)["data"]["result"]]

    poll(lambda: query("tracer_ticks_value_count") == [1024], "a scrape")
    assert query("histogram_quantile(0.5, tracer_ticks_value_bucket)") == [511]
    assert query("histogram_quantile(0.75, tracer_ticks_value_bucket)") == [767]


def test_requests_that_were_given_up_free_their_places(agent):
    running = agent({})
    address = urllib.parse.urlsplit(running.url)
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(socket.create_connection((address.hostname, address.port)))
                   for _ in range(9)]
        for connection in waiting:
            connection.sendall(b"GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\n\r\n")
        [refused], _, _ = select.select(waiting, [], [], TIMEOUT)
        assert refused.recv(12).endswith(b"429")
    assert running.get("/debug/pprof/profile?seconds=1")[0] == 200


def test_a_crash_has_lines_and_outlives_the_history(agent, inside, tmp_path):
    """The other job names the same addresses first, without their lines."""
    program = shutil.copy(build("inlined_fault.c", "-g"), tmp_path)
    running = agent({"profile": False, "history": 5, "jobs": [
        {"name": "calls", "type": "syscalls", "calls": "umask", "stack": True},
        {"name": "lined", "type": "syscalls", "calls": "umask", "stack": True, "lines": True},
        {"name": "crashes", "type": "crash"}]})
    target = inside(program)
    running.await_total(1, "tracer_calls_events_total")
    running.await_total(1, "tracer_lined_events_total")

    def held(job, query=""):
        return Report(json.loads(running.get(f"/report?format=json&job={job}{query}")[1]))

    def places(job):
        [row] = held(job).rows
        return [(frame["function"], frame.get("line")) for frame in row["stack"]
                if frame["module"] == program and frame["function"] != "_start"]

    source = (TOP / "tests/targets/inlined_fault.c").read_text().splitlines()
    line_of = {text.strip().split(";")[0]: number for number, text in enumerate(source, 1)}
    assert places("calls") == [("main", None)] and held("calls").health["lines_not_read"]
    assert places("lined") == [("main", line_of["umask(0)"])]
    target.send()
    running.await_total(1, "tracer_crashes_events_total")
    poll(lambda: not held("calls").rows and not held("crashes", "&seconds=6").rows,
         "the history to pass")
    assert places("crashes") == [("store", line_of["*nowhere = 1"]), ("main", line_of["store()"])]
    assert "lines_not_read" not in held("crashes").health


def test_advice_names_keys_that_the_agent_takes(agent, tmp_path):
    running = agent({"profile": {"frequency": 99}})
    running.get("/debug/pprof/profile?seconds=1")
    notes = " ".join(json.loads(running.get("/report?format=json")[1])["health"]["notes"])
    [advice] = re.findall(r'"\w+": "\w+"', notes)
    assert "--mode" not in notes and "--config" in notes
    (tmp_path / "agent.json").write_text(f'{{"profile": {{{advice}}}}}')
    assert running.reload()
    running.get("/debug/pprof/profile?seconds=1")
    assert json.loads(running.get("/report?format=json")[1])["mode"] == "wall"


def test_names_outlast_a_perf_map_that_keeps_growing(agent, inside, cleanup, tmp_path):
    """Node lists 12 MB of code that it throws away, so the agent shrinks its copy."""
    node = inside("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "-e", """
        function spinEarly() { let x = 0; for (let i = 0; i < 1e6; i++) x = (x * 31 + i) % 9973 }
        for (let i = 0; i < 20; i++) spinEarly();
        console.log("ready");
        process.stdin.once("data", () => {
            for (let i = 0; i < 3000; i++) eval(`(function f${i}${"_".repeat(2000)}() {})()`);
            console.log("evaluated");
            for (;;) spinEarly();
        })""", cwd=tmp_path)
    cleanup.callback(Path(f"/tmp/perf-{node.pid}.map").unlink)
    running = agent({"history": 5})
    node.send()
    node.expect("evaluated")
    running.get("/debug/pprof/profile?seconds=2")
    assert "spinEarly" in pprof(f"{running.url}/debug/pprof/profile?seconds=1", "-top", "-cum")
