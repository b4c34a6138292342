"""What the agent pushes, and how it copes with a receiver."""

import contextlib
import json
import re
import shutil
import socket
import ssl
import subprocess

import pytest

from harness.agent import Receiver, attributes, decode, free_port, launcher, poll, pprof
from harness.build import build
from harness.leaks import amounts, ask
from harness.tracer import Report

PROFILES, METRICS, LOGS = "/v1development/profiles", "/v1/metrics", "/v1/logs"
PUSHES = "tracer_agent_pushes_total"


@pytest.fixture
def agent(cleanup, cgroup, tmp_path):
    return launcher(cleanup, cgroup, tmp_path / "agent.json")


@pytest.fixture
def receive(cleanup):
    return lambda **options: cleanup.enter_context(contextlib.closing(Receiver(**options)))


def test_sigterm_flushes_profiles_metrics_and_crashes(agent, receive, start, cgroup, tmp_path):
    group = cgroup.child(f"docker-{'d' * 64}.scope")
    server = start(shutil.copy(build("requests.c"), tmp_path), preexec_fn=group.enter)
    busy = start(build("stacks.c"), "chain", 300, preexec_fn=group.enter)
    receiver = receive()
    running = agent(
        {"profile": {"frequency": 199}, "labels": {"team": "a,b{c} é"}, "otlp": {"interval": "1h"},
         "pyroscope": {"url": receiver.url, "interval": "1h", "headers": {"X-Scope-OrgID": "7"}},
         "jobs": [{"name": "requests", "type": "func", "functions": "requests:handle_request",
                   "hist": "arg0", "buckets": [9, 19]}, {"name": "crashes", "type": "crash"}]},
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url + "/", "OTEL_SERVICE_NAME": "my shop",
             "OTEL_EXPORTER_OTLP_HEADERS": "X-Key = a%20b=, X-Other=c",
             "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{receiver.url}/own{LOGS}",
             "OTEL_EXPORTER_OTLP_LOGS_COMPRESSION": "none",
             "OTEL_RESOURCE_ATTRIBUTES": "service.name=loses,deployment.environment.name=test"})
    busy.finish()
    server.send("50\n-1")
    server.process.wait()
    assert "fail_request" in running.stop()

    pushes = [push for path in (PROFILES, METRICS, f"/own{LOGS}") for push in receiver.at(path)]
    assert [push.headers["Content-Encoding"] for push in pushes] == ["gzip", "gzip", None]
    assert {(push.headers["X-Key"], push.headers["Content-Type"]) for push in pushes} == {
        ("a b=", "application/x-protobuf")}
    profiles, metrics, logs = decode(pushes)
    groups = [*profiles["resourceProfiles"], *metrics["resourceMetrics"], *logs["resourceLogs"]]
    for each in groups:
        assert attributes(each["resource"]).items() >= {
            "service.name": "my shop", "deployment.environment.name": "test"}.items()
    assert attributes(groups[0]["resource"])["container.id"] == "d" * 12
    assert {"leaf", "middle", "outer"} <= set(profiles["dictionary"]["stringTable"])

    by_name = {each["name"]: each for each in groups[1]["scopeMetrics"][0]["metrics"]}
    histogram = by_name["tracer_requests_value"]["histogram"]
    [point] = histogram["dataPoints"]
    assert histogram["aggregationTemporality"] == "AGGREGATION_TEMPORALITY_CUMULATIVE"
    assert (point["count"], point["sum"], point["explicitBounds"], point["bucketCounts"]) == (
        "50", sum(range(50)), [9, 19], ["10", "10", "30"])
    assert attributes(point) == {"function": "handle_request", "container.id": "d" * 12}
    assert int(point["startTimeUnixNano"]) < int(point["timeUnixNano"])
    assert by_name["tracer_crashes_events"]["sum"]["dataPoints"][0]["asDouble"] == 1

    [record] = groups[2]["scopeLogs"][0]["logRecords"]
    assert record["body"]["stringValue"] == f"pid {server.pid} (requests) died of SIGSEGV"
    assert record["severityNumber"] == "SEVERITY_NUMBER_FATAL"
    assert re.match(r"fail_request .*\nmain ", attributes(record)["exception.stacktrace"])

    [ingest] = receiver.at("/ingest")
    service, labels = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", ingest.query["name"]).groups()
    labels = dict(pair.split("=") for pair in labels.split(","))
    assert (service, labels["team"], labels["container_id"]) == ("my_shop", "a_b_c_ é", "d" * 12)
    assert (ingest.query["format"], ingest.headers["X-Scope-OrgID"]) == ("pprof", "7")
    assert ingest.headers["X-Key"] is None
    assert int(ingest.query["from"]) <= int(ingest.query["until"])
    (tmp_path / "pushed.pprof").write_bytes(ingest.body)
    text = pprof(tmp_path / "pushed.pprof", "-traces")
    assert re.search(r"leaf\n +middle\n +outer\n", text) and "pid:" not in text


def test_only_transient_failures_are_retried_and_not_too_soon(agent, receive):
    partial = b"\x0a\x09\x08\x01\x12\x05stale"
    answers = iter([(400, {"Content-Type": "application/x-protobuf"}, b"\x12\x03bad"),
                    (429, {"Retry-After": "2"}, b""), (500, {}, b"oops"),
                    (200, {"Content-Type": "application/x-protobuf"}, partial), (502, {}, b"")])
    receiver = receive(answer=lambda path: next(answers, (200, {}, b"")))
    running = agent({"otlp": {"url": receiver.url, "signals": "metrics", "interval": "1s"}})
    metrics = running.await_total(1, PUSHES, result="sent")
    pushes = receiver.pushes[:6]
    assert [a.body == b.body for a, b in zip(pushes, pushes[1:])] == [
        False, True, False, False, True]
    assert pushes[2].time - pushes[1].time >= 2 and pushes[5].time - pushes[4].time >= 0.5
    assert (metrics.total(PUSHES, result="rejected"), metrics.total(PUSHES, result="dropped"),
            metrics.total("tracer_agent_push_retries_total")) == (3, 0, 2)
    running.stop()
    for words in ("HTTP 400 bad", "HTTP 500 oops", "HTTP 200 stale", "works again"):
        assert words in running.errors


def test_queue_is_bounded_while_the_receiver_is_down(agent, receive):
    port = free_port()
    running = agent({"otlp": {"url": f"http://127.0.0.1:{port}", "signals": "metrics",
                              "interval": "1s", "queue_size": "1K"}})
    metrics = running.await_total(1, PUSHES, result="dropped")
    assert 0 < metrics.total("tracer_agent_push_queue_bytes") < 3000
    receiver = receive(port=port)
    running.stop()
    assert receiver.at(METRICS) and running.errors.count("will be retried") == 1


def test_silent_receiver_holds_up_neither_tracing_nor_the_end(agent, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    running = agent({"otlp": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}",
                              "interval": "1s", "timeout": "1h"}})
    cleanup.enter_context(silent.accept()[0])
    assert running.get("/debug/pprof/profile?seconds=1")[0] == 200
    running.stop()
    assert "of otlp_metrics could not be pushed before the end" in running.errors


def test_tls_checks_the_server_and_shows_a_client_certificate(agent, receive, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec",
                    "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    receiver = receive(tls=tls)
    (tmp_path / "token").write_text("abc\n")
    otlp = {"url": receiver.url, "interval": "1s", "token_file": str(tmp_path / "token")}
    running = agent({"otlp": otlp}, env={"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(certificate),
                                         "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(key)})
    assert "certificate" in running.expect("will be retried") and not receiver.pushes
    (tmp_path / "agent.json").write_text(
        json.dumps({"otlp": {**otlp, "ca_file": str(certificate)}}))
    assert running.reload()
    assert poll(lambda: receiver.pushes, "a push")[0].headers["Authorization"] == "Bearer abc"


def test_pyroscope_takes_every_stack_of_a_large_profile(agent, receive, start, cgroup, tmp_path):
    """There are more stacks than one profile may have, and names that it would refuse."""
    target = start(shutil.copy(build("branches.c"), tmp_path), 17000, preexec_fn=cgroup.enter)
    by_otlp, at_ingest = receive(), receive()
    running = agent({"profile": {"frequency": 499},
                     "otlp": {"url": by_otlp.url, "signals": "profiles", "interval": "1h"},
                     "pyroscope": {"url": at_ingest.url, "interval": "1h"},
                     "jobs": [{"name": "leaves", "type": "func", "functions": "branches:leaf",
                               "count": True, "stack": True, "hist": "arg0 - arg1",
                               "by": "arg0 + 1"}]}, "--buffer-size", "128M")
    target.finish()
    metrics = running.await_total(17000, "tracer_leaves_events_total")
    running.stop()
    assert metrics.total("tracer_agent_lost_events_total") == 0
    assert at_ingest.pyroscope.total("arg0_arg1:calls:count:calls:count", arg0_1="6") == 17000
    assert by_otlp.pyroscope.total("calls:calls:count:calls:count", arg0_1="6") == 17000
    assert by_otlp.pyroscope.total("arg0_arg1:arg0_arg1:count:arg0_arg1:count") == 3 * 17000
    cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
    assert by_otlp.pyroscope.total(cpu) == at_ingest.pyroscope.total(cpu) > 0
    assert {"thread.name", "process.pid"} & by_otlp.pyroscope.label_names() == {"thread.name"}


def test_a_stock_collector_is_explained_and_gets_deltas(agent, receive, start, cgroup, tmp_path):
    warning = (200, {"Content-Type": "application/x-protobuf"}, b"\x0a\x06\x12\x04slow")
    receiver = receive(answer=lambda path: warning if path == METRICS else (404, {}, b"not found"))
    server = start(shutil.copy(build("requests.c"), tmp_path), preexec_fn=cgroup.enter)
    running = agent({"profile": False, "otlp": {"url": receiver.url, "interval": "1s"}, "jobs": [
        {"name": "requests", "type": "func", "functions": "requests:handle_request",
         "hist": "arg0", "buckets": [9], "stack": True}]},
        env={"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "Delta"})
    for total in (20, 40):
        server.send(20)
        seen = running.await_total(total, "tracer_requests_events_total").total(
            PUSHES, result="sent")
        running.await_total(seen + 1, PUSHES, result="sent")
    running.stop()
    assert running.errors.count("--feature-gates=service.profilesSupport") == 1
    assert running.errors.count("the receiver of otlp_metrics warns: slow") == 1
    histograms = [metric["histogram"] for request in decode(receiver.at(METRICS))
                  for metric in request["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]
                  if metric["name"] == "tracer_requests_value"]
    assert {each["aggregationTemporality"] for each in histograms} == {
        "AGGREGATION_TEMPORALITY_DELTA"}
    points = [each["dataPoints"][0] for each in histograms]
    assert len(points) >= 2 and sum(point["sum"] for point in points) == 2 * sum(range(20))
    assert [sum(int(point["bucketCounts"][i]) for point in points) for i in (0, 1)] == [20, 20]
    assert all(a["timeUnixNano"] == b["startTimeUnixNano"] for a, b in zip(points, points[1:]))


def test_memory_held_is_a_gauge_and_a_heap_profile(agent, receive, start, cgroup):
    """Each request leaks 40 MiB and a little. Several readings of that must not add up."""
    target = start(build("leaks.c", "-g", compiler="gcc"), "family", 1, 0, preexec_fn=cgroup.enter)
    receiver = receive()
    running = agent({"profile": False, "otlp": {"url": receiver.url, "interval": "1h"},
                     "pyroscope": {"url": receiver.url, "interval": "1h"},
                     "jobs": [{"name": "heap", "type": "memory", "max_overhead": 0}]})
    ask(target, 3)

    def held_bytes():
        status, body = running.get("/report?format=json")
        result = Report(json.loads(body) if status == 200 else {"rows": []})
        return amounts(result, "by_mremap")[0] == 3 and sum(
            row["value"]["sum"] for row in result.rows if row["count"])

    poll(held_bytes, "a reading")
    running.get("/debug/pprof/profile?seconds=2")
    held, metrics = held_bytes(), running.metrics()
    subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True, check=True)
    assert 3 * (40 << 20) < metrics.total("tracer_heap_inuse_space_bytes") == held < 4 * (40 << 20)
    assert metrics.total("tracer_heap_alloc_space_bytes_total") > held
    running.stop()
    assert receiver.pyroscope.total("memory:inuse_space:bytes:space:bytes") == held
    assert receiver.pyroscope.total("inuse_space:inuse_space:bytes:inuse_space:bytes") == held
    [gauge] = [each["gauge"] for each in
               decode(receiver.at(METRICS))[0]["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]
               if each["name"] == "tracer_heap_inuse_space_bytes"]
    assert [point["asDouble"] for point in gauge["dataPoints"]] == [held]
