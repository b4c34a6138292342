"""Programs whose goroutines, asyncio tasks or greenlets wait on no thread."""

import contextlib
import http.client
import os
import re
import socket
import subprocess

from harness import conda
from harness.build import KEPT, SOURCES, build
from harness.interpreters import DEBIAN
from harness.process import Target

STRIPPED = "-ldflags=-s -w"
QUEUED = 12


def newest_go():
    return conda.program("go=1.26", "go", folder="go-1.26", alone=True)


def built_by_newest_go(source, folder, *flags):
    output = folder / source.removesuffix(".go")
    environment = {**os.environ, "GOCACHE": str(KEPT / "go-cache"), "CGO_ENABLED": "0"}
    environment.pop("GOROOT", None)
    subprocess.run([newest_go(), "build", *flags, "-o", output, SOURCES / source], check=True,
                   env=environment)
    return output


def newest_gevent():
    return conda.program("gevent", "python", folder="gevent")


def parse_goroutines(text):
    """Go's own dump, by id: the wait reason, the frames, and the creator, each frame a pair of its
    function and line."""
    goroutines = {}
    for block in text.strip().split("\n\n"):
        head, *lines = block.splitlines()
        number, reason = re.match(r"goroutine (\d+) \[(.*)\]:", head).groups()
        frames = [(re.sub(r"\([^()]*\)$| in goroutine \d+$", "", call),
                   int(re.search(r":(\d+)( |$)", place)[1]))
                  for call, place in zip(lines[::2], lines[1::2])]
        creator = frames.pop() if frames[-1][0].startswith("created by ") else None
        goroutines[int(number)] = (reason, frames,
                                   creator and (creator[0].removeprefix("created by "), creator[1]))
    return goroutines


@contextlib.contextmanager
def stuck_shop(kind):
    """A server with one request inside a call to a service that never answers, and QUEUED more that
    wait for its lock. It also has idle connections. Yields the server."""
    with contextlib.ExitStack() as stack:
        backend = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{backend.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items()
                       if not name.lower().endswith("_proxy")}
        if kind == "gevent":
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = Target(DEBIAN["python-3.11"], "-B", "-m", "gunicorn", "-k", "gevent",
                            "--keep-alive", 3600, "--chdir", SOURCES,
                            "-b", f"fd://{listener.fileno()}", "stuck_wsgi:look_up",
                            ready="Booting", skips_lines=True, stderr=subprocess.STDOUT,
                            pass_fds=[listener.fileno()], env={**environment, "BACKEND": url},
                            start_new_session=True)
            stack.callback(server.close)
            stack.callback(os.killpg, server.pid, 9)
            port = listener.getsockname()[1]
        else:
            command = [build("stuck_shop.go", STRIPPED)] if kind == "go" else \
                [DEBIAN["python-3.11"], "-B", SOURCES / "stuck_shop.py"]
            server = Target(*command, url, ready=None, env=environment)
            stack.callback(server.close)
            port = int(server.expect("ready").split()[1])

        def ask(path):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            stack.callback(connection.close)
            connection.request("GET", path)
            return connection

        for _ in range(2 * QUEUED):
            ask("/health").getresponse().read()
        ask("/first")
        stack.enter_context(backend.accept()[0]).recv(1)
        for _ in range(QUEUED):
            ask("/later")
        yield server
