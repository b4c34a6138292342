"""-e prints what bpftrace prints."""

import re
import subprocess

import pytest

from harness.build import build
from harness.process import read_line
from harness.tracer import report, run


def maps(text):
    return text[text.index("@"):].strip()


@pytest.mark.parametrize("action", [
    "{ @ = count(); }",
    "/arg0 > 10 && arg1 < 3/ { @hits[comm, arg1 == 0] = count() }",
    "{ @a[arg1] = sum(arg0); @b = avg(arg0); @c = min(arg0 + 5); "
    "@d = max(arg0); @e = stats(arg0) }",
    "{ @[comm] = hist(arg0 * 9 - 100); }",
    "{ @ = lhist(arg0, 100, 400, 50); }",
    '/comm == "probes"/ { @n++; @total += arg1 }',
])
def test_output_equals_bpftraces(start, action):
    program = f"usdt:{build('probes.c')}:app:tick {action}"
    target = start(build("probes.c"), "count", 600)
    peer = start("unshare", "--mount", "bpftrace", "-p", target.pid, "-e", program,
                 ready="__BPFTRACE_NOTIFY_PROBES_ATTACHED", stderr=subprocess.STDOUT,
                 skips_lines=True,
                 env={"__BPFTRACE_NOTIFY_PROBES_ATTACHED": "1", "PATH": "/usr/bin"})
    target.finish()
    theirs = "".join(iter(lambda: read_line(peer.process.stdout), ""))
    ours = run("-e", program, "--", build("probes.c"), "count", 600).stdout
    assert [line for line in maps(ours).splitlines() if line] == \
        [line for line in maps(theirs).splitlines() if line]


def test_strings_and_several_probes_into_one_map():
    text = run("-e", "usdt:app:text /arg2 < 1/ { @[str(arg0)] = count() } // a comment\n"
               "usdt:app:early, usdt::app:early { @[probe] = count() }", "--", build("probes.c"),
               "texts").stdout
    assert maps(text) == "@[plain]: 1\n@[app:early]: 2"


def test_profile_with_stacks():
    text = run("-e", "profile:hz:499 { @[ustack] = count(); @k[kstack] = count(); }", "--",
               "sh", "-c", f"{build('stacks.c')} chain; head -c50M /dev/urandom >/dev/null").stdout
    user, kernel = text[:text.index("@k")], text[text.index("@k"):]
    assert re.search(r"@\[\n    leaf\n    middle\n    outer\n[^\]]*_start\n\]: \d\d+\n", user)
    assert "vfs_read" in kernel and "vfs_read" not in user and "leaf" not in kernel


def test_uprobe_and_uretprobe():
    path = build("calls.c")
    text = run("-e", f"uprobe:{path}:add {{ @in[func, arg1] = count() }} "
               f"uretprobe:{path}:add {{ @out = sum(retval) }}", "--", path, "assorted", 100).stdout
    assert maps(text) == f"@in[add, -5]: 100\n\n@out: {sum(range(100)) - 500}"


def test_json_names_rows_for_their_map():
    result = report("-e", "usdt:app:tick { @m[arg1] = count() }", "--", build("probes.c"), "count",
                    20)
    assert result.counts("name", "arg1") == {("@m", digit): 2 for digit in range(10)}


@pytest.mark.parametrize("program, words, column", [
    ('usdt:a:b { printf("x"); }', "printf is not supported; to print every event", 11),
    ("kprobe:vfs_read { @ = count() }", "kprobe is not supported", 0),
    ("BEGIN { @ = count() }", "BEGIN is not supported", 0),
    ("uprobe:a:f { @s[tid] = nsecs; }", "use `tracer func`", 23),
    ("usdt:a:b { $x = 1; }", "$x is not supported", 11),
    ("usdt:a:b { @[ksym(arg0)] = count() }", "ksym() is not supported", 13),
    ("usdt:a:b { @ = sum(retval) }", "a USDT probe has no retval", 19),
    ("usdt:a:b { @ = count(); @ = sum(1) }", "another function", 24),
    ("usdt:a:b { @ = count()", "expected }", 22),
])
def test_anything_else_is_refused_by_name(program, words, column):
    result = run("-e", program, "--", "true")
    assert result.returncode == 2 and words in result.stderr
    assert result.stderr.splitlines()[2] == " " * (2 + column) + "^"
