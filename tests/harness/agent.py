"""Running the agent, reading its metrics, and receiving its pushes."""

import contextlib
import gzip
import http.server
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass

from harness import BUILT, TIMEOUT, TOP, TRACER
from harness.conda import program
from harness.process import closed_on_failure, read_line, wait_until
from harness.pyroscope import Pyroscope, Refusal, read_ingest, read_otlp
from harness.tracer import heed

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def poll(condition, what):
    """Like wait_until, for conditions that cost something."""
    return wait_until(condition, what, pause_s=0.05)


def clean_environment(**more):
    return {**{name: value for name, value in os.environ.items()
               if not name.startswith("OTEL_") and not name.lower().endswith("_proxy")}, **more}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(url, **headers):
    """The status and the body."""
    try:
        with DIRECT.open(urllib.request.Request(url, headers=headers), timeout=TIMEOUT) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [
            (name, {key: re.sub(r"\\(.)", r"\1", value) for key, value in
                    re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)}, float(number))
            for name, labels, number in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M)]

    def total(self, metric, /, **wanted):
        return sum(value for name, labels, value in self.samples
                   if name == metric and wanted.items() <= labels.items())

    def by(self, metric, label):
        values = {labels.get(label) for name, labels, _ in self.samples if name == metric}
        return {each: sum(value for name, labels, value in self.samples
                          if name == metric and labels.get(label) == each) for each in values}


class Agent:
    """An agent on a free port. It is tracing by the time the constructor returns."""

    def __init__(self, *arguments, command=lambda *words: [TRACER, *words], env=None,
                 listens=True):
        self.process = subprocess.Popen(
            command("agent", *["--listen", "127.0.0.1:0"] * listens, *map(str, arguments)),
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env=clean_environment(**env or {}))
        self.errors, self.headers = "", {}
        with closed_on_failure(self):
            self.url = re.search(r"serving (http://\S+)/", self.expect("tracer: tracing "))[1]

    def expect(self, *texts):
        """Reads up to the next line that holds one of the texts."""
        while True:
            line = read_line(self.process.stderr)
            assert line, f"the agent ended before it said {texts}:\n{self.errors}"
            self.errors += line
            if any(text in line for text in texts):
                return line

    def get(self, path, **headers):
        status, body = get(self.url + path, **{**self.headers, **headers})
        heed(body.decode(errors="replace"))
        return status, body

    def metrics(self):
        status, body = self.get("/metrics")
        assert status == 200, body
        return Metrics(body.decode())

    def await_total(self, least, metric, /, **labels):
        """The metrics, once one has reached that much."""
        deadline = time.monotonic() + TIMEOUT
        while (metrics := self.metrics()).total(metric, **labels) < least:
            assert time.monotonic() < deadline, (metric, labels, self.errors, metrics.text)
            time.sleep(0.05)
        return metrics

    def reload(self):
        """Whether it took the config."""
        self.process.send_signal(signal.SIGHUP)
        return "reloaded" in self.expect("tracer: reloaded", "the reload failed")

    def stop(self):
        """Returns its standard output."""
        self.process.terminate()
        output, errors = self.process.communicate(timeout=TIMEOUT)
        self.errors += errors.decode()
        assert self.process.returncode == 0, self.errors
        return output.decode()

    def close(self):
        self.process.kill()
        self.process.wait()


def launcher(cleanup, cgroup, path):
    """A function that saves a config at path, and starts an agent with it on the cgroup."""
    def launch(config, *arguments, **options):
        path.write_text(json.dumps(config))
        return cleanup.enter_context(contextlib.closing(
            Agent("--cgroup", cgroup.path, "--config", path, *arguments, **options)))
    return launch


def pprof(source, *flags):
    """What `go tool pprof` prints of a URL or a file."""
    return subprocess.run(
        ["go", "tool", "pprof", "-symbolize=none", *flags, str(source)], check=True, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, timeout=TIMEOUT,
        env=clean_environment(GOCACHE=str(BUILT / "targets/go-cache"),
                              PPROF_TMPDIR=str(TOP / "build/pprof"))).stdout


@dataclass
class Push:
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float
    status: int


class Receiver(http.server.ThreadingHTTPServer):
    """Keeps what it is sent. answer(path) gives a status, headers and a body. A profile that
    Pyroscope would refuse is refused, and fails the test."""

    def __init__(self, port=0, tls=None, answer=lambda path: (200, {}, b"")):
        super().__init__(("127.0.0.1", port), ReceiverHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.pushes, self.answer = [], answer
        self.pyroscope, self.refusals = Pyroscope(), []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def at(self, path):
        return [push for push in self.pushes if push.path == path]

    def judge(self, path, query, body):
        try:
            if path == "/ingest":
                self.pyroscope.take(read_ingest(query, body))
            elif path.endswith("/profiles"):
                self.pyroscope.take(read_otlp(body))
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return 400, {}, str(refusal).encode()
        return self.answer(path)

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.refusals


class ReceiverHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        query = dict(urllib.parse.parse_qsl(url.query))
        status, headers, reply = self.server.judge(url.path, query, body)
        self.server.pushes.append(
            Push(url.path, query, self.headers, body, time.monotonic(), status))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(reply)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


DECODER = """
import importlib, json, sys
from google.protobuf.json_format import MessageToDict
for line in sys.stdin:
    signal, version, body = line.split()
    module = importlib.import_module(
        f"opentelemetry.proto.collector.{signal}.{version}.{signal}_service_pb2")
    request = getattr(module, f"Export{signal.title()}ServiceRequest").FromString(
        bytes.fromhex(body))
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that the protocol lacks"
    print(json.dumps(MessageToDict(request)))
"""


def decode(pushes):
    """OTLP requests as JSON, by way of the official bindings."""
    lines = "".join("{1} {0} {2}\n".format(*push.path.split("/")[-2:], push.body.hex())
                    for push in pushes)
    result = subprocess.run([program("opentelemetry-proto", "python"), "-c", DECODER], check=True,
                            input=lines, text=True, stdout=subprocess.PIPE)
    return [json.loads(line) for line in result.stdout.splitlines()]


def attributes(message):
    return {pair["key"]: next(iter(pair["value"].values()))
            for pair in message.get("attributes", [])}
