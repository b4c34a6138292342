"""Each way to install tracer gives one that works outside the checkout, with its manuals."""

import contextlib
import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import LIBRARIES, LOADER, TOP
from harness.agent import Agent, Receiver, poll
from harness.build import build
from harness.terminal import Terminal
from harness.tracer import Report

OUTER_MAKE = ("MAKEFLAGS", "MAKELEVEL", "SANITIZE")


def make(*words):
    return subprocess.check_output(
        ["make", "-s", "-j2", "-C", TOP, *words], text=True,
        env={name: value for name, value in os.environ.items() if name not in OUTER_MAKE})


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL, **options)


def check_profiles(*tracer, program=None):
    result = Report(json.loads(output_of(*tracer, "-F", "999", "--format", "json", "--",
                                         program or build("passes.c"), "5", cwd="/")))
    assert result.samples_in("optimise") and result.completeness > 0.9


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def helps(prefix):
    tracer = prefix / "bin/tracer"
    names = re.findall(r"^  ([a-z]+)  ", output_of(tracer, "--help"), re.M)
    assert {"profile", "doctor"} < set(names)
    return {name: output_of(tracer, name, "--help") for name in names}


def flags_in(text):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M))


def test_installed_program_profiles(prefix):
    check_profiles(prefix / "bin/tracer")
    version = re.search(r"^VERSION := (.+)", (TOP / "Makefile").read_text(), re.M)[1]
    assert output_of(prefix / "bin/tracer", "--version") == f"tracer {version}\n"


def test_destdir_takes_all_and_uninstall_leaves_nothing(prefix, tmp_path):
    places = [f"DESTDIR={tmp_path}/a b", "PREFIX=/opt/t"]
    make("install", *places)
    assert files_under(tmp_path) == [f"a b/opt/t/{each}" for each in files_under(prefix)]
    (tmp_path / "a b/opt/t/bin/other").touch()
    make("uninstall", *places)
    assert files_under(tmp_path) == ["a b/opt/t/bin/other"]


def test_deb_installs_profiles_and_is_removed(tmp_path):
    package = make("deb").split()[-1]
    database = tmp_path / "var/lib/dpkg"
    for folder in "info", "updates":
        (database / folder).mkdir(parents=True)
    # With this machine's list of packages, dpkg checks what ours depends on.
    shutil.copy("/var/lib/dpkg/status", database)
    dpkg = ["dpkg", f"--root={tmp_path}", "--log=/dev/null"]
    output_of(*dpkg, "--install", package, stderr=subprocess.DEVNULL)
    check_profiles(tmp_path / "usr/bin/tracer")
    assert (tmp_path / "usr/share/man/man1/tracer.1.gz").exists()
    needs = set(re.findall(r"lib\w+", output_of("dpkg", "-f", package, "Depends", "Recommends")))
    assert {"libbpf1", "libdebuginfod1", "libmicrohttpd12", "libncursesw6", "libprotobuf"} <= needs
    output_of(*dpkg, "--purge", "tracer", stderr=subprocess.DEVNULL)
    assert not (tmp_path / "usr").exists()


class BareMachine:
    """A root with glibc, a program to trace, and the tarball unpacked somewhere."""

    MOUNT = '''for each in proc sys dev; do mount --rbind /$each "$0/$each"; done
        exec chroot "$0" "$@"'''

    def __init__(self, root):
        self.root = root
        for folder in "proc", "sys", "dev", "tmp", "some where", "lib64", f"lib/{LIBRARIES.name}":
            (root / folder).mkdir(parents=True)
        shutil.copy(LOADER, root / LOADER.parent.name)
        for name in "libc.so.6", "libm.so.6", "libresolv.so.2":
            shutil.copy(LIBRARIES / name, root / "lib" / LIBRARIES.name)
        shutil.copy(build("passes.c", "-g"), root)
        tarball = TOP / re.search(r"wrote (\S+),", make("dist"))[1]
        output_of("tar", "-C", root / "some where", "--strip-components=1", "-xf", tarball)
        (root / "tracer").symlink_to("some where/bin/tracer")
        self.tracer = ["unshare", "--mount", "sh", "-ec", self.MOUNT, root, "/tracer"]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return BareMachine(tmp_path_factory.mktemp("bare"))


def test_tarball_profiles_with_only_glibc(bare):
    check_profiles(*bare.tracer, program="/passes")


def test_tarball_decodes_utf8_with_only_glibc(bare):
    (bare.root / "a.folded").write_text("caf\u00e9 1\n", encoding="utf-8")
    assert output_of(*bare.tracer, "report", "/a.folded", "--format", "folded",
                     encoding="utf-8") == "caf\u00e9 1\n"


def test_image_reads_utf16_and_describes_a_terminal(prefix, tmp_path):
    output_of(TOP / "tools/make-root.sh", prefix / "bin/tracer", tmp_path)
    (tmp_path / "a.folded").write_text("caf\u00e9 1\n", encoding="utf-16")
    assert output_of("chroot", tmp_path, "/usr/bin/tracer", "report", "/a.folded", "--format",
                     "folded", encoding="utf-8") == "caf\u00e9 1\n"
    assert "cup=" in output_of("infocmp", "-A", tmp_path / "usr/share/terminfo", "xterm")


def test_tarball_serves_and_pushes_with_only_glibc(bare, start, cleanup):
    receiver = cleanup.enter_context(contextlib.closing(Receiver()))
    target = start(build("passes.c"), 10**6)
    target.send()
    agent = cleanup.enter_context(contextlib.closing(Agent(
        "-p", target.pid, "--pyroscope", receiver.url,
        command=lambda *words: [*bare.tracer, *words])))
    poll(lambda: b"optimise" in gzip.decompress(agent.get("/debug/pprof/profile?seconds=1")[1]),
         "a sample")
    agent.stop()
    assert receiver.at("/ingest")


def test_tarball_asks_debuginfod_with_only_glibc(bare):
    output_of("strip", bare.root / "passes", "-o", bare.root / "stripped")
    build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", bare.root / "passes"))[1]
    (bare.root / "served/buildid" / build_id).mkdir(parents=True)
    shutil.copy(bare.root / "passes", bare.root / "served/buildid" / build_id / "debuginfo")
    assert "check_aliases" in output_of(
        *bare.tracer, "list", "/stripped",
        env={**os.environ, "DEBUGINFOD_URLS": "file:///served", "DEBUGINFOD_CACHE_PATH": "/cache"})


def test_packages_know_every_library_that_is_loaded_later():
    known = {Path(path).name for path in output_of(TOP / "tools/libraries.sh", "later").split()}
    sources = [path.read_text() for path in (TOP / "user").rglob("*.c")]
    wanted = {found[1] for text in sources if re.search(r"\b(dlopen|library_load)\(", text)
              if (found := re.search(r'"(lib[\w-]+\.so[.\d]*)"', text))}
    assert wanted == known - {"libgcc_s.so.1"}


def test_manual_page_has_every_command_option_and_example(prefix, helps):
    page = prefix / "share/man/man1/tracer.1"
    assert output_of("mandoc", "-Tlint", "-Wwarning", page) == ""
    text = re.sub(".\b", "", output_of("mandoc", "-Tascii", "-Owidth=200", page))
    for name, each in helps.items():
        examples = each.partition("\nExamples:\n")[2].splitlines()
        assert f"tracer {name} " in text and len(examples) >= 2
        assert [line for line in examples if line.strip() not in text] == []
        assert flags_in(each) <= set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M))


@pytest.fixture(params=["bash", "zsh"])
def shell(request, prefix, tmp_path, cleanup):
    """It finds the completion where it was installed."""
    setup = {"bash": ". /usr/share/bash-completion/bash_completion; "
                     "bind 'set page-completions off'; bind 'set show-all-if-ambiguous on'",
             "zsh": f"bindkey -e; fpath+='{prefix}/share/zsh/site-functions'; "
                    "autoload compinit; compinit -uD"}[request.param]
    terminal = cleanup.enter_context(contextlib.closing(
        Terminal(tmp_path, {"bash": "bash --norc", "zsh": "zsh -f"}[request.param])))
    terminal.tmux("resize-window", "-x", "120", "-y", "80")
    (tmp_path / "saved run.tracer").touch()
    terminal.press(f"export XDG_DATA_DIRS='{prefix}/share'; {setup}; cd {tmp_path}; echo set-$?",
                   "Enter")
    terminal.expect("^set-0")
    return terminal


def test_tab_completes_commands_options_and_values(shell, helps):
    def press_tab_after(typed):
        shell.press("C-u", "C-l")
        shell.expect(r"\Aready>\s*\Z")
        shell.press(f"tracer {typed}", "Tab")

    for typed, rest in [
            ("sysc", "alls"), ("--freq", "uency"), ("top --mode w", "all"), ("--format=fo", "lded"),
            ("--event cont", "ext-switches"), ("func --returns si", "tes"), ("--user nobo", "dy"),
            ("report sa", r"ved\ run.tracer"), ("-p 1 -o sa", r"ved\ run.tracer"),
            ("usdt a:b --his", "t"), ("syscalls -d 1 -- addr2l", "ine")]:
        press_tab_after(typed)
        shell.expect(re.escape(f"> tracer {typed}{rest}"))
    for name, text in helps.items():
        press_tab_after(f"{name} -v --")
        shell.expect("--version")
        poll(lambda: flags_in(text) <= set(re.findall(r"--[\w-]+", shell.screen())),
             f"the options of {name}")
        assert ("--fail-above" in shell.screen()) == (name == "report")
