"""The agent under a real Prometheus, with the alerts and the PodMonitors of deploy/."""

import json
import re
import subprocess
import urllib.parse

import pytest
import yaml

from harness import TOP
from harness.agent import Metrics, free_port, get, launcher, poll
from harness.build import build

ALERTS = TOP / "deploy/alerts.yaml"
POD, CONTAINER = "0f3c1a2b-4d5e-6f70-8192-a3b4c5d6e7f8", "a" * 64
# What the Operator gives every target of a PodMonitor, before the monitor's own rules.
OPERATOR_LABELS = {"namespace": "monitoring", "pod": "tracer-x7", "container": "tracer",
                   "__meta_kubernetes_pod_node_name": "node1"}


@pytest.fixture
def agent(cleanup, cgroup, tmp_path):
    return launcher(cleanup, cgroup, tmp_path / "agent.json")


def scrape_config(monitor, address):
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]

    def rules(key):
        return [{re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in rule.items()}
                for rule in endpoint[key]]

    return {"job_name": monitor["metadata"]["name"], "scrape_interval": "1s",
            "static_configs": [{"targets": [address], "labels": OPERATOR_LABELS}],
            "relabel_configs": rules("relabelings"),
            "metric_relabel_configs": rules("metricRelabelings")}


def test_example_alerts_fire_when_they_should():
    subprocess.run(["promtool", "test", "rules", TOP / "tests/e2e/alerts_test.yaml"], check=True)


def test_the_first_crash_raises_an_alert_with_its_pods_labels(agent, start, cgroup, tmp_path):
    (tmp_path / f"shop-7d9_prod_web-{CONTAINER}.log").symlink_to("nowhere")
    target = start(build("requests.c"), preexec_fn=cgroup.child(f"pod{POD}").child(CONTAINER).enter)
    running = agent({"profile": False, "container_logs": str(tmp_path),
                     "pyroscope": {"url": f"http://127.0.0.1:{free_port()}", "interval": "1h"},
                     "jobs": [{"name": "crashes", "type": "crash"},
                              {"name": "threads", "type": "dump"}]})
    monitors = list(yaml.safe_load_all((TOP / "deploy/podmonitor.yaml").read_text()))
    address = f"127.0.0.1:{free_port()}"
    scrapes = [scrape_config(each, running.url.removeprefix("http://")) for each in monitors]
    # This tells the two apart, as their addresses would in a cluster.
    scrapes[1]["scrape_timeout"] = "999ms"
    (config := tmp_path / "prometheus.yml").write_text(json.dumps({
        "global": {"evaluation_interval": "200ms"}, "rule_files": [str(ALERTS)],
        "scrape_configs": scrapes}))
    start("prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data",
          f"--web.listen-address={address}", "--scrape.discovery-reload-interval=100ms",
          ready="ready to receive", skips_lines=True, stderr=subprocess.STDOUT)

    def query(text):
        reply = get(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}")[1]
        return {each["metric"]["job"]: each["metric"]
                for each in json.loads(reply)["data"]["result"]}

    poll(lambda: len(query("up == 1")) == 2, "both scrapes")
    target.send(-1)
    alerts = poll(lambda: len(found := query('ALERTS{alertname="ProcessCrashed"}')) == 2 and found,
                  "both alerts")
    assert alerts["tracer"].items() >= {
        "namespace": "prod", "pod": "shop-7d9", "container": "web", "container_id": "a" * 12,
        "node": "node1", "signal": "SIGSEGV"}.items()
    assert not [name for name in alerts["tracer"] if name.startswith("exported_")]
    assert "container" not in alerts["tracer-sidecar"]
    assert set(re.findall(r"tracer_\w+", ALERTS.read_text())) <= {
        name for name, _, _ in running.metrics().samples}


def test_only_scrapers_see_a_new_series_as_zero_and_only_once(agent, start, cgroup):
    running = agent({"profile": False, "jobs": [
        {"name": "calls", "type": "syscalls", "calls": "umask"}]})

    def scrape(name):
        headers = {"X-Prometheus-Scrape-Timeout-Seconds": "10", "User-Agent": name}
        metrics = Metrics(running.get("/metrics", **headers)[1].decode())
        return [value for metric, _, value in metrics.samples
                if metric in ("tracer_calls_events_total", "tracer_calls_seconds_count")]

    assert scrape("first") == scrape("second") == []
    start(build("umasks.c"), 7, ready=None, preexec_fn=cgroup.enter).finish()
    running.await_total(7, "tracer_calls_events_total")
    assert [scrape(name) for name in ("first", "first", "second")] == [[0, 0]] * 3
    assert [scrape(name) for name in ("first", "newcomer", "second")] == [[7, 7]] * 3
