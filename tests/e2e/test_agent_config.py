"""tracer agent --check: what it takes, and what it says of mistakes."""

import glob
import json
import shutil
import subprocess

import pytest

from harness import TOP, TRACER
from harness.agent import clean_environment
from harness.tracer import run

GOOD = """{
  "history": "1m",
  "jobs": [
    {"name": "a", "type": "usdt", "probes": ["x:y"], "where": "str(arg0) == \\"a,]\\""},
    {
      "name": "b",
      "type": "func",
      %s
      "functions": "f"
    }
  ]
}
"""


def check(folder, text, *flags, **variables):
    (folder / "c.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    return run("agent", "--check", "--config", "c.json", *flags, cwd=folder,
               env=clean_environment(**variables))


def assert_refused(result, words):
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


@pytest.mark.parametrize("start, line_end", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_marks_and_line_ends_change_nothing(tmp_path, start, line_end):
    def saved(line):
        return start + (GOOD % line).replace("\n", line_end)

    assert check(tmp_path, saved("")).stdout == "c.json is valid: profile, a, b\n"
    assert check(tmp_path, saved('"selct": {},')).stderr == (
        'tracer: c.json:8: jobs[1].selct: unknown key; did you mean "select"?\n')


@pytest.mark.parametrize("line, words", [
    ('"select": {"process": "x"},', "8: jobs[1].select.process: unknown key; here it can be name,"),
    ('"select": {"container": "web"},', "8: jobs[1].select.container: web is not a container's id"),
    ('"select": {"name": ["a", 1]},', "8: jobs[1].select.name[1]: this takes a string"),
    ('"select": {"name": "*0123456789abcdef"},', "only 15 bytes"),
    ('"by": "str(arg0)",', '8: jobs[1].by: this would export strings'),
    ('"by": {"a-b": "arg0"},', 'jobs[1].by.a-b: this cannot name a label; try "a_b"'),
    ('"where": "durtion > 1",', "did you mean duration"),
    ('"count": true, "hist": "duration",', "8: jobs[1].hist: "),
    ('"hist": "arg0 +",', "8: jobs[1].hist: "),
    ('"count": "true",', "8: jobs[1].count: this takes true or false"),
    ('"max_series": 1.5,', "8: jobs[1].max_series: this takes a whole number from 1 to"),
    ('"buckets": ["2ms", "1ms"],', "8: jobs[1].buckets[1]: give the bounds in ascending order"),
    ('"returns": "site",', 'did you mean "sites"?'),
    ('"name": "c",', "8: jobs[1].name: line 6 has this key too"),
    ('// why', "8: JSON has no comments"),
    ('"stack": true', "9: a comma or a colon is missing"),
    ('"by": ["pid",],', "8: take out the comma"),
    ('"select": {"name": "x",},', "8: take out the comma"),
    ("stack: true,", "8: this is not JSON"),
])
def test_mistake_in_a_job_gets_line_key_and_remedy(tmp_path, line, words):
    assert_refused(check(tmp_path, GOOD % line), words)


@pytest.mark.parametrize("config, words", [
    (b"", "is empty"),
    ("{}".encode("utf-16-le"), "save it as UTF-8"),
    ('{"jobz": []}'.encode("utf-16"), "jobz"),
    (b'{"jobs": [', "ends too early"),
    (b"[" * 100000, "c.json:1: "),
    (b" " * 2000000, "at most 1 MB"),
    ([], "this takes an object"),
    ({"profile": False}, "nothing to do"),
    ({"listen": "9477"}, "listen: this takes ADDR:PORT"),
    ({"listen": ":9477"}, "--token-file"),
    ({"token_file": "c.jsn"}, "cannot read the token"),
    ({"otlp": {}}, 'otlp: give it a "url"'),
    ({"pyroscope": {"url": "pyroscope:4040"}}, "pyroscope.url: this takes a URL"),
    ({"jobs": [{"name": "a"}]}, 'a "type" of usdt'),
    ({"jobs": [{"name": "a", "type": "usdt"}]}, 'jobs[0]: say what to trace'),
    ({"jobs": [{"name": "a", "type": "syscalls", "calls": "opnat"}]}, "did you mean openat?"),
    ({"jobs": [{"name": "my job", "type": "crash"}]}, 'try "my_job"'),
    ({"jobs": [{"name": "a", "type": "crash"}] * 2}, "jobs[1].name: another job has this name"),
    ({"jobs": [{"name": f"a{i}", "type": "crash"} for i in range(32)]}, "at most 32 jobs"),
], ids=lambda value: str(value)[:30])
def test_mistake_in_the_whole(tmp_path, config, words):
    assert_refused(check(tmp_path, config if isinstance(config, bytes) else json.dumps(config)),
                   words)


def test_flags_and_variables_are_checked_too(tmp_path):
    assert_refused(check(tmp_path, "{}", "--listen", "[::]:1"),
                   "others could read profiles at [::]:1")
    assert check(tmp_path, "{}", "--listen", "[::]:1", "--no-token").returncode == 0
    assert check(tmp_path, "{}", "--listen", "[::1]:1").returncode == 0
    assert_refused(check(tmp_path, "{}", OTEL_EXPORTER_OTLP_ENDPOINT="http://127.0.0.1:1",
                         OTEL_EXPORTER_OTLP_PROTOCOL="grpc"), "only http/protobuf")
    result = check(tmp_path, "{}", "--otlp", "http://127.0.0.1:1",
                   OTEL_EXPORTER_OTLP_HEADERS="s3cret")
    assert_refused(result, "OTEL_EXPORTER_OTLP_HEADERS takes pairs")
    assert "s3cret" not in result.stderr


def test_shipped_configs_are_valid_without_privilege(open_dir):
    copy, configs = shutil.copy(TRACER, open_dir), glob.glob(f"{TOP}/deploy/*.json")
    assert configs
    for path in configs:
        subprocess.run([copy, "agent", "--check", "--config", shutil.copy(path, open_dir)],
                       user=65534, check=True, env={})


def test_unknown_temporality_is_refused(tmp_path):
    name = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"
    assert_refused(check(tmp_path, "{}", "--otlp", "http://127.0.0.1:1", **{name: "deltas"}),
                   f"{name} takes cumulative, delta or lowmemory")
