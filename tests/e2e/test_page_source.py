"""Which source text a page holds. A target names the files, so each test tries to misuse that."""

import json
import os
import re
import subprocess
import time

import pytest

from harness.made_up import sample, save
from harness.process import wait_until_asleep
from harness.tracer import run

NOBODY, OTHER_GROUP = 65534, 4242
# Sleeps at the bottom of a stack whose frames claim to be on line 2 of each file that it is given.
LIAR = """
import os, sys, time
root, *paths = sys.argv[1:]
def call_through(paths):
    if not paths:
        print("ready", flush=True)
        time.sleep(600)
    exec(compile("\\ncall_through(rest)", paths[0], "exec"), {**globals(), "rest": paths[1:]})
if root != "/":
    os.chroot(root)
call_through(paths)
"""


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])


def sources(*arguments, **options):
    """The lines in a page, by their file's last name."""
    result = run(*arguments, "--format", "html", **options)
    assert result.returncode == 0, result.stderr
    return {os.path.basename(each["file"]): each["lines"]
            for each in data_of(result.stdout).get("sources", [])}


def write(path, mode=0o644, group=0, first_line="# first"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{first_line}\n\tsecond of {path.name}\r\nthird\n")
    os.chown(path, 0, group)
    path.chmod(mode)
    return path


@pytest.fixture
def files(open_dir):
    (open_dir / "closed").mkdir(mode=0o700)
    (open_dir / "link.py").symlink_to(write(open_dir / "secrets.env"))
    os.mkfifo(open_dir / "fifo.py")
    os.truncate(write(open_dir / "huge.py"), 5 << 20)
    return [write(open_dir / "open.py"), write(open_dir / "private.py", 0o600),
            write(open_dir / "closed/inside.py"), write(open_dir / "team.py", 0o640, OTHER_GROUP),
            write(open_dir / "script", 0o755, first_line="#!/bin/sh"),
            write(open_dir / "program", 0o755), "/proc/self/status",
            *(open_dir / name for name in ("secrets.env", "link.py", "fifo.py", "huge.py"))]


def liar(start, root, paths, **options):
    target = start("/usr/bin/python3", "-c", LIAR, root, *paths, **options)
    wait_until_asleep(target.pid)
    return target


def second_lines(*names):
    return {name: {"2": f"second of {name}"} for name in names}


def test_only_source_files_that_the_target_can_read_are_shown(start, files, open_dir):
    write(open_dir / "relative.py")
    target = liar(start, "/", [*files, "relative.py"], cwd=open_dir, user=NOBODY, group=NOBODY,
                  extra_groups=[OTHER_GROUP])
    assert sources("dump", "-p", target.pid) == second_lines(
        "open.py", "team.py", "script", "relative.py")
    assert sources("dump", "-p", target.pid, "--no-source") == {}


def test_root_is_trusted_only_if_it_was_named(start, files, cgroup):
    target = liar(start, "/", files, preexec_fn=cgroup.enter)
    assert sources("dump", "-p", target.pid) == second_lines(
        "open.py", "private.py", "inside.py", "team.py", "script")
    assert sources("dump", "--cgroup", cgroup.path) == second_lines("open.py", "script")


def test_paths_stay_beneath_the_targets_root(start, tmp_path):
    outside, root = write(tmp_path / "outside.py"), tmp_path / "root"
    write(root / "app/inside.py")
    (root / "link.py").symlink_to(outside)
    target = liar(start, root, ["/app/inside.py", outside, "/../outside.py", "/link.py"])
    assert sources("dump", "-p", target.pid) == second_lines("inside.py")


def test_command_is_read_for_as_its_user(open_dir):
    source = open_dir / "dies.c"
    source.write_text("int main(void)\n{\n\t__builtin_trap();\n}\n")
    program = open_dir / "dies"
    # build() goes by content, so it could give a program that names an earlier run's folder.
    subprocess.run(["gcc", "-g", source, "-o", program], check=True)
    for mode, expected in (0o644, "__builtin_trap();"), (0o600, None):
        source.chmod(mode)
        run("crash", "--user", NOBODY, "-o", open_dir / "a.html", "--", program)
        found = data_of((open_dir / "a.html").read_text())["sources"]
        lines = {each["file"]: each["lines"] for each in found}.get(str(source), {})
        assert lines.get("3") == expected


def test_saved_report_is_read_for_as_the_caller_of_sudo(files, open_dir):
    path = save(open_dir / "a.json", [
        sample([{"function": "f", "kind": "native", "file": str(each), "line": 2}], 1)
        for each in files])
    assert sources("report", path, env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}) == \
        second_lines("open.py", "script")


def test_long_lines_are_cut_and_a_changed_file_is_marked(tmp_path):
    source = tmp_path / "app.js"
    source.write_bytes(b"x" + "\u00e9".encode() * 500 + b"\n</script>\x1b\xff\tend")
    rows = [sample([{"function": "f", "kind": "jit", "file": str(source), "line": line}], 1)
            for line in (1, 2, 3)]
    for age_s in 60, -60:
        path = save(tmp_path / "a.json", rows, start_unix_ns=str(int(time.time() - age_s) * 10**9))
        assert data_of(run("report", path, "--format", "html").stdout)["sources"] == [{
            "file": str(source), "isNewer": age_s > 0,
            "lines": {"1": "x" + "\u00e9" * 99 + "...", "2": "</script>\\x1b\\xff end"}}]
