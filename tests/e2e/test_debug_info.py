"""Lines and inlined calls, from DWARF in each of its forms and from wherever it may lie."""

import http.server
import lzma
import os
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import IS_ARM, TIMEOUT, TRACER, symbolizers
from harness.build import SOURCES, build, build_id, debug_path, library, line_of
from harness.process import wait_until
from harness.tracer import names, report, run

CHAIN = [(name, str(SOURCES / "inlined.c"), line_of("inlined.c", f"in {name}"), is_inlined)
         for name, is_inlined in [("innermost", True), ("between", True), ("holder", False),
                                  ("run", False)]]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True,
                   env={**os.environ, "SOURCE": f"-O2 -g -D_GNU_SOURCE {SOURCES}/inlined.c"})


def profile(*options, command=("./app",)):
    return report("-F", 999, *options, "--", *command)


def top_frames(result):
    return [(frame["function"], frame.get("file"), frame.get("line"), frame.get("inlined", False))
            for frame in result.rows[0]["stack"][:len(CHAIN)]]


def split_off(*flags):
    """Makes a stripped ./app and ./app.debug."""
    whole = build("inlined.c", "-g", *flags)
    shell(f"objcopy --only-keep-debug {whole} app.debug; strip {whole} -o app")


def move(old, new):
    Path(new).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(old, new)


DWZ = "gcc $SOURCE -o app; cp app other; dwz -m shared.debug -M $PWD/shared.debug app other"
FORMS = {
    "gcc 4": "gcc -gdwarf-4 $SOURCE -o app",
    "gcc 5": "gcc -gdwarf-5 $SOURCE -o app",
    "gcc 64-bit": "gcc -gdwarf64 $SOURCE -o app",
    "gcc lto": "gcc -flto $SOURCE -o app",
    "clang 4": "clang -gdwarf-4 $SOURCE -o app",
    "clang 5 lld": "clang -gdwarf-5 -fuse-ld=lld $SOURCE -o app",
    "zlib": "gcc -gz=zlib $SOURCE -o app; readelf -t app | grep -q ZLIB",
    "zstd": "gcc $SOURCE -o app; objcopy --compress-debug-sections=zstd app;"
            "readelf -t app | grep -q ZSTD",
    "dwz": DWZ,
    "dwo 4": "gcc -gdwarf-4 -gsplit-dwarf $SOURCE -o app",
    "dwo 5": "gcc -gdwarf-5 -gsplit-dwarf $SOURCE -o app",
    "dwp 4": "gcc -gdwarf-4 -gsplit-dwarf $SOURCE -o app; dwp -e app; rm *.dwo",
    "dwp 5": "clang -gdwarf-5 -gsplit-dwarf -c $SOURCE; clang inlined.o -o app;"
             "llvm-dwp *.dwo -o app.dwp; rm *.dwo",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_dwarf_gives_lines_and_inlined_calls(form):
    shell(FORMS[form])
    assert top_frames(profile()) == CHAIN


@pytest.mark.parametrize("form, part", [("dwo 5", "*.dwo"), ("dwz", "shared.debug")])
def test_missing_part_is_noted_and_found_in_the_debug_dir(form, part):
    shell(f"{FORMS[form]}; mkdir away; mv {part} away")
    result = profile()
    assert "holder" in names(result.rows[0]) and "innermost" not in names(result.rows[0])
    assert "were not found; give their folder with --debug-dir" in result.notes
    assert top_frames(profile("--debug-dir", "away")) == CHAIN


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debug_link_is_followed_only_to_the_right_build(place, flags):
    split_off(*flags)
    shell("objcopy --add-gnu-debuglink=app.debug app")
    move("app.debug", place)
    assert top_frames(profile()) == CHAIN
    shutil.copy(build("inlined.c", "-g", "-Dholder=impostor", *flags), place)
    assert top_frames(profile())[0] == (None, None, None, False)


@pytest.mark.parametrize("is_by_id", [True, False])
def test_debug_dir_is_searched_by_build_id_under_any_name(is_by_id):
    split_off()
    move("app.debug", debug_path("debug", "app") if is_by_id else "debug/any name")
    assert f"--debug-dir (build id {build_id('app')})" in profile().notes
    assert top_frames(profile("--debug-dir", "debug")) == CHAIN


def test_debug_file_is_found_beneath_the_targets_root(start, trace, tmp_path):
    split_off("-static")
    move("app.debug", debug_path("usr/lib/debug", "app"))
    target = start("chroot", tmp_path, "/app")
    tracer = trace("-p", target.pid, "-F", 999)
    target.finish()
    assert top_frames(tracer.wait()) == CHAIN


def test_debug_file_is_found_beneath_our_root_if_the_target_has_none():
    split_off("-static")
    move("app.debug", debug_path("ours", "app"))
    under = ["unshare", "--mount", "sh", "-c", 'mount --bind ours /usr/lib/debug && exec "$0" "$@"']
    assert top_frames(report("-F", 999, "--", "chroot", ".", "/app", under=under)) == CHAIN


def assert_listed_and_traced(*options):
    assert [row["name"] for row in report("list", "./app", "holder", *options).rows] == ["holder"]
    assert report("func", "--count", "holder", *options, "--", "./app").count() > 0


def test_list_and_func_see_the_debug_files_symbols():
    split_off()
    move("app.debug", "debug/app.debug")
    assert report("func", "--count", "holder", "--", "./app").count() == 0
    assert_listed_and_traced("--debug-dir", "debug")


def test_minidebuginfo_gives_names():
    split_off()
    shell("objcopy --strip-all --keep-symbol=holder app.debug mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes()))
    shell("objcopy --add-section .gnu_debugdata=mini.xz app; rm app.debug mini mini.xz")
    assert names(profile().rows[0])[:2] == ["holder", None]
    assert_listed_and_traced()


def test_debians_libc_gets_its_inner_functions_and_lines_from_libc6_dbg():
    result = profile(command=["/usr/bin/perl", "-e", "sprintf '%e', $_ / 7 for 1 .. 300000"])
    frames = [frame for frame in result.frames if frame["module"].endswith("/libc.so.6")]
    assert all(frame["function"] for frame in frames)
    places = {(frame["function"], Path(frame.get("file", "")).name) for frame in frames}
    assert places >= {("hack_digit", "printf_fp.c"), ("__libc_start_main", "libc-start.c")}
    assert any(frame.get("inlined") for frame in frames)


@pytest.mark.parametrize("program", [symbolizers.large_cpp, symbolizers.large_rust])
def test_10000_addresses_agree_with_llvm_symbolizer(program):
    assert symbolizers.Question(program()).disagreements()[10:] == []


@pytest.mark.parametrize("moment", ["before", "during"])
def test_library_truncated_under_us_costs_only_its_names(start, trace, tmp_path, moment):
    """Only its tail is cut, where the symbols are, so the target itself runs on."""
    shutil.copy(library("inlined.c", "-g"), "lib.so")
    sections = subprocess.check_output(["readelf", "-SW", "lib.so"], text=True)
    size = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", sections)[1], 16) + 20
    target = start(build("plugin_host.c"))
    target.send(f"load {tmp_path}/lib.so")
    target.expect("ok")
    if moment == "before":
        os.truncate("lib.so", size)
    tracer = trace("-p", target.pid, "-F", 999)
    os.truncate("lib.so", size)
    target.send("run 100")
    target.finish()
    result = tracer.wait()
    frames = [frame for frame in result.frames if frame["module"] == f"{tmp_path}/lib.so"]
    assert frames and {frame["function"] for frame in frames} == {None}
    assert result.health["lost"] == 0 and f"{tmp_path}/lib.so" in result.notes
    assert ("lib.so was overwritten while in use" in result.notes) == (moment == "during")


def test_file_truncated_at_any_length_gives_true_names_or_none():
    whole = Path(build("inlined.c", "-g"))
    offset = re.search(r"(\w+) t holder", subprocess.check_output(["nm", whole], text=True))[1]
    # On arm64, a function starts with a landing pad of its own.
    offset = f"{int(offset, 16) + 4 * IS_ARM:x}"
    truth = names(report("list", whole, "--at", offset).rows[0])
    assert truth == ["innermost", "between", "holder"]
    shell(f"strip {whole} -o app; mkdir debug")
    for size in range(0, whole.stat().st_size, whole.stat().st_size // 20):
        Path("debug/app").write_bytes(whole.read_bytes()[:size])
        result = report("list", "./app", "--at", offset, "--debug-dir", "debug")
        assert names(result.rows[0]) in (truth, [None])


class Debuginfod(http.server.ThreadingHTTPServer):
    """Serves ./app.debug for ./app, once it may."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != self.server.route:
                return self.send_error(404)
            self.server.was_asked.set()
            self.server.may_answer.wait(TIMEOUT)
            self.send_response(200)
            self.send_header("Content-Length", len(self.server.file))
            self.end_headers()
            self.wfile.write(self.server.file)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.route = f"/buildid/{build_id('app')}/debuginfo"
        self.file = Path("app.debug").read_bytes()
        self.was_asked, self.may_answer = threading.Event(), threading.Event()

    def handle_error(self, *_):
        """A client that has given up."""


@pytest.fixture
def server(cleanup, monkeypatch):
    split_off()
    server = cleanup.enter_context(Debuginfod())
    os.unlink("app.debug")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    cleanup.callback(server.shutdown)
    cleanup.callback(server.may_answer.set)
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return server


def test_elfutils_debuginfod_serves_the_report():
    """It listens on every address, so it gets a network that has only loopback."""
    split_off()
    move("app.debug", "served/app.debug")
    script = """busybox ip link set lo up
        debuginfod -d :memory: -F served > /dev/null 2>&1 &
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1
        until busybox wget -q -O /dev/null $DEBUGINFOD_URLS/buildid/$0/debuginfo 2> /dev/null
        do sleep 0.02; done
        "$@"; kill -9 $!"""
    under = ["unshare", "--net", "sh", "-c", script, build_id("app")]
    assert top_frames(report("-F", 999, "--", "./app", under=under)) == CHAIN


def test_debuginfod_serves_list_func_and_a_recording(server):
    server.may_answer.set()
    run("-F", 999, "-o", "run.tracer", "--", "./app", env={**os.environ, "DEBUGINFOD_URLS": ""})
    assert not server.was_asked.is_set()
    assert names(report("report", "run.tracer").rows[0])[:2] == ["holder", "run"]
    assert_listed_and_traced()


def cpu_ticks(target):
    return int(Path(f"/proc/{target.pid}/stat").read_text().split()[13])


def test_slow_debuginfod_stalls_nothing_and_names_all_once_it_answers(server, start, trace):
    """The ring holds far less than is sampled while the server is silent."""
    target = start("./app", 600_000)
    tracer = trace("-p", target.pid, "-F", 999, "--buffer-size", "256K", "--stack-size", "4K")
    target.send()
    assert server.was_asked.wait(TIMEOUT)
    asked_at = cpu_ticks(target)
    wait_until(lambda: cpu_ticks(target) > asked_at + 100, "a second of work")
    tracer.interrupt()
    server.may_answer.set()
    result = tracer.wait()
    assert result.health["lost"] == 0 and result.health["stack_bytes"] > 256 << 10
    assert top_frames(result) == CHAIN and all(frame["function"] for frame in result.frames)


def test_another_ctrl_c_reports_without_a_silent_debuginfod(server, trace):
    tracer = trace("-F", 999, "--", "./app")
    assert server.was_asked.wait(TIMEOUT)
    wait_until(lambda: tracer.interrupt().process.poll() is not None, "the report")
    result = tracer.wait()
    assert names(result.rows[0])[0] is None and "debuginfod was too slow" in result.notes


@pytest.mark.parametrize("flaw, said", [("route", "does not have it"), ("file", "sent another")])
def test_debuginfod_that_cannot_help_is_explained(server, flaw, said):
    server.may_answer.set()
    setattr(server, flaw, {"route": "", "file": Path(TRACER).read_bytes()[:65536]}[flaw])
    result = profile()
    assert names(result.rows[0])[0] is None and f"debuginfod {said}" in result.notes


@pytest.mark.parametrize("arguments", [["list", "./app"], ["-F", 999, "--", "./app"]],
                         ids=["list", "profile"])
def test_silent_debuginfod_is_given_up_and_asked_again_next_time(server, arguments):
    """The server answers nothing until tracer has ended, and the client itself would wait on."""
    result = run(*arguments, env={**os.environ, "DEBUGINFOD_TIMEOUT": "100000"})
    assert "debuginfod was too slow" in result.stdout + result.stderr
    server.may_answer.set()
    assert top_frames(profile()) == CHAIN


@pytest.mark.parametrize("variable, value, said", [
    ("DEBUGINFOD_MAXSIZE", "100", "raise or unset DEBUGINFOD_MAXSIZE"),
    ("DEBUGINFOD_CACHE_PATH", "app", "cannot write to its cache folder"),
    ("DEBUGINFOD_CACHE_PATH", "no/such/folder", "cannot write to its cache folder"),
    ("DEBUGINFOD_URLS", "http://127.0.0.1:{closed}", "could not be reached")])
def test_debuginfod_failure_names_its_cause(server, monkeypatch, cleanup, variable, value, said):
    server.may_answer.set()
    closed = cleanup.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    if variable == "DEBUGINFOD_MAXSIZE":
        # Given it, Debian 12's libdebuginfod prints to no descriptor, and glibc leaks the buffer.
        monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    monkeypatch.setenv(variable, value.format(closed=closed.getsockname()[1]))
    assert said in run("list", "./app").stderr
