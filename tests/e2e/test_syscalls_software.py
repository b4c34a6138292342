"""Decoded system calls of real programs, against `strace -f -y` watching the very same run."""

import collections
import glob
import re
import subprocess
from pathlib import Path

import pytest

from harness.agent import free_port
from harness.postgres import Postgres
from harness.process import wait_until, wait_until_asleep

# These are all spelled alike, once both are put through comparable().
SAME = set("""
    access bind brk chdir close copy_file_range dup dup2 dup3 epoll_create1 eventfd2 faccessat2
    fadvise64 fchdir fchmod fcntl fdatasync flock fstat fsync ftruncate futex getcwd getegid geteuid
    getgid getpeername getpid getppid getrandom getsockname getsockopt getuid kill listen lseek
    madvise mkdir mmap mprotect munmap newfstatat openat pipe2 poll pread64 pwrite64 pwritev read
    readlink recvfrom rename rt_sigprocmask sendfile sendto setsid setsockopt shutdown socket
    socketpair umask unlink unlinkat write writev accept accept4 connect execve chmod
""".split())
NGINX = """daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{
    access_log {folder}/access.log; sendfile on;
    client_body_temp_path {folder}; fastcgi_temp_path {folder}; proxy_temp_path {folder};
    scgi_temp_path {folder}; uwsgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port}; root {folder}; }}
}}"""
REWRITES = [
    # What strace adds: comments, the working directory, and the files of new descriptors.
    (r" /\* [^*]* \*/", ""),
    (r"AT_FDCWD<[^>]*>", "AT_FDCWD"),
    (r"\) += (\d+)<.*$", r") = \1"),
    (r"\[(\d+)<[^>]*>, (\d+)<[^>]*>\]", r"[\1, \2]"),
    (r"\) += (0x[\da-f]+|0) \((flags|Timeout).*", lambda found: f") = {int(found[1], 0)}"),
    (r"\) += ", ") = "),
    (r"(\? ERESTART\w+) .*", r"\1"),
    # What the two spell in other ways.
    (r'\{sa_family=AF_INET, sin_port=htons\((\d+)\), sin_addr=inet_addr\("(.*?)"\)\}',
     r"{AF_INET, \2:\1}"),
    (r"\{sa_family=(\w+)(?:(, )sun_path=)?", r"{\1\2"),
    (r"<(socket|TCP|UDP|UNIX):\[.*?\]>", "<socket>"),
    (r"(\[\d+)\] => (\[)?(\d+\])", r"\1 => \3"),
    (r"FUTEX_BITSET_MATCH_ANY", "0xffffffff"),
    (r"^getrandom\(\".*\"(\.\.\.)?,", "getrandom(BYTES,"),
]


def comparable(text):
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def name_of(text):
    return text.partition("(")[0]


class Watch:
    """Both tools, attached to a running process and following its children."""

    def __init__(self, start, trace, pid, folder):
        self.pid, self.prefix = pid, folder / f"strace-{pid}"
        self.strace = start("strace", "-ff", "-y", "-s", 1000, "-o", self.prefix, "-p", pid,
                            ready="attached", stderr=subprocess.STDOUT)
        self.tracer = trace("syscalls", "--each", "--string-size", 1000, "-p", pid, "-f")

    def calls(self):
        """Ends the watch. Returns our texts, once each thread's have been found to be strace's."""
        ours = collections.defaultdict(list)
        for line in self.tracer.interrupt().lines():
            ours[line["tid"]].append(line["text"])
        wait_until_asleep(self.pid)  # and not stopped for strace, which then has all its calls
        self.strace.process.terminate()
        self.strace.process.wait()
        theirs = {int(path.rpartition(".")[2]): Path(path).read_text().splitlines()
                  for path in glob.glob(f"{self.prefix}.*")}
        assert set(ours) <= set(theirs)
        for tid, lines in theirs.items():
            self.compare(ours[tid],
                         [line for line in lines if re.match(r"\w+\(.*\) += (?!\?$)", line)])
        return [text for texts in ours.values() for text in texts]

    def compare(self, ours, theirs):
        """strace began a little earlier and ended a little later, so it may have more."""
        rest = iter(comparable(line) if name_of(line) in SAME else name_of(line) for line in theirs)
        for text in ours:
            wanted = comparable(text) if name_of(text) in SAME else name_of(text)
            assert wanted in rest, "\n".join([wanted, "is not among", *[
                comparable(line) for line in theirs if name_of(line) == name_of(text)][:40]])
        lost = int(re.search(r"([\d,]+) lost", self.tracer.errors)[1].replace(",", ""))
        assert len(ours) + lost >= len(theirs) - 3, (ours, theirs)


@pytest.fixture
def watch(start, trace, tmp_path):
    return lambda pid: Watch(start, trace, pid, tmp_path)


def shell(start, script, folder):
    """It runs the script when it gets a line, says "done", and stays."""
    return start("sh", "-c", f"echo ready; read go; {script}; echo done; read end", cwd=folder)


def matching(pattern, texts):
    return [text for text in texts if re.fullmatch(pattern, text)]


def test_a_build(start, watch, tmp_path):
    (tmp_path / "hello.c").write_text('#include <stdio.h>\nint main() { puts("hello"); }\n')
    target = shell(start, "make -s hello CC=gcc && ./hello > greeting", tmp_path)
    watching = watch(target.pid)
    target.send()
    target.expect("done")
    calls = watching.calls()
    assert matching(r'execve\("[^"]*/cc1", \["[^"]*", "-quiet", .*"hello.c", .*\) = 0', calls)
    assert matching(r'read\(\d+</usr/include/stdio.h>, "/\*.*"\.\.\., \d+\) = \d+', calls)
    assert f'write(1<{tmp_path}/greeting>, "hello\\n", 6) = 6' in calls
    assert len(calls) > 1000 and len({name_of(text) for text in calls} & SAME) >= 20


def test_nginx_and_curl(start, trace, watch, open_dir):
    port, page = free_port(), open_dir / "page.html"
    page.write_text("x" * 5000)
    (open_dir / "nginx.conf").write_text(NGINX.format(folder=open_dir, port=port))
    server = start("/usr/sbin/nginx", "-e", "stderr", "-c", open_dir / "nginx.conf", ready=None)
    wait_until(lambda: (open_dir / "nginx.pid").exists() and
               "poll" in Path(f"/proc/{server.pid}/wchan").read_text(), "nginx to wait")
    client = shell(start, "curl -q --noproxy '*' -s -w '%{local_port} ' -o copy "
                          f"http://127.0.0.1:{port}/page.html", open_dir)
    totals = trace("syscalls", "sendfile", "--by", "file,peer", "-p", server.pid)
    serving, asking = watch(server.pid), watch(client.pid)
    client.send()
    peer = f"127.0.0.1:{client.expect('done').split()[0]}"
    wait_until(lambda: (open_dir / "access.log").read_text(), "nginx to finish")
    assert matching(rf"connect\(\d+<socket:.*>, {{AF_INET, 127.0.0.1:{port}}}, 16\) = .*",
                    asking.calls())
    assert matching(rf'recvfrom\(\d+<TCP:\[127.0.0.1:{port}->{peer}\]>, "GET /page.html .*',
                    serving.calls())
    [row] = totals.interrupt().wait().rows
    assert row["keys"] == {"file": str(page), "peer": peer} and row["samples"][-1] == 5000


def test_postgresql(start, trace, watch, open_dir):
    server = Postgres(start, open_dir)
    files = trace("syscalls", "fdatasync", "--by", "file", "-p", server.pid, "-f")
    backend = start(server.tools / "psql", "-XAtq", "-h", open_dir, "-U", "me", "postgres",
                    ready=None)
    backend.send("select pg_backend_pid();")
    watching = watch(int(backend.expect("")))
    backend.send("create table t as select generate_series(1, 1000) n; select sum(n) from t;")
    backend.expect("500500")
    calls = watching.calls()
    assert matching(r'recvfrom\(\d+<UNIX:\[.*PGSQL.5432\]>, "Q.*create table t as.*', calls)
    assert matching(rf"pwrite64\(\d+<{open_dir}/data/base/\d+/\d+>, .*, 8192, \d+\) = 8192", calls)
    assert f"{open_dir}/data/pg_wal/000000010000000000000001" in files.interrupt().wait().counts(
        "file")
