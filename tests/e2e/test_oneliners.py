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


def traced(start, trace, program, *workload):
    """Linux 7.3 can preempt a tracepoint's program and skip hits. A run that says so is redone."""
    for _ in range(5):
        target = start(*workload)
        tracer = trace("-p", target.pid, "-f", "-e", program, as_json=False)
        target.finish()
        text = tracer.text()
        if "the kernel skips" not in tracer.errors:
            break
    return text


def test_printf_equals_bpftraces(start, trace):
    program = (f"usdt:{build('probes.c')}:app:tick {{ "
               r'printf("<%-8s|%5d|%04x|%ld|%u|%d>\n", comm, arg0, arg0 * 99, -arg0, -arg1, 7) }')
    target = start(build("probes.c"), "count", 30)
    peer = start("unshare", "--mount", "bpftrace", "-p", target.pid, "-e", program,
                 ready="__BPFTRACE_NOTIFY_PROBES_ATTACHED", stderr=subprocess.STDOUT,
                 skips_lines=True,
                 env={"__BPFTRACE_NOTIFY_PROBES_ATTACHED": "1", "PATH": "/usr/bin"})
    target.finish()
    theirs = [line for line in iter(lambda: read_line(peer.process.stdout), "") if "|" in line]
    ours = traced(start, trace, program, build("probes.c"), "count", 30)
    assert len(theirs) == 30 and sorted(ours.splitlines(keepends=True)) == sorted(theirs)


def test_printf_keeps_its_other_values_when_a_probe_lacks_an_argument(start, trace):
    text = traced(start, trace, r'usdt:app:tick { printf("%d %d\n", arg5, arg1) }',
                  build("probes.c"), "count", 3)
    assert text == "null 0\nnull 1\nnull 2\n"


def test_lines_of_several_probes_come_in_order_between_begin_and_end(start, trace):
    text = traced(start, trace, r"""BEGIN { printf("%s\n", "first") } END { printf("last\n") }
        usdt:shop:end { printf("end %d\n", arg1) } usdt:shop:begin { printf("%s ", str(arg1)) }""",
                  build("spans.c"), "in-turn", 1)
    assert text == "first\nend -1\nfailed fast end 1\nslow end 2\nlast\n"


@pytest.mark.kernel
def test_join_and_the_names_of_tracepoints(start, trace):
    text = traced(start, trace, """tracepoint:sched:sched_process_exec { @[probe] = count() }
        tracepoint:syscalls:sys_enter_exec* { @[probe] = count() }
        tracepoint:syscalls:sys_enter_execve { printf("> "); join(args->argv); }""",
                  build("kernel_work.c"), "children", 1)
    assert set(text.splitlines()) == {"> true two words  last", "",
                                      "@[tracepoint:syscalls:sys_enter_execve]: 1",
                                      "@[tracepoint:sched:sched_process_exec]: 1"}


@pytest.mark.parametrize("first, second, key, expected", [
    ("usdt:shop:begin /arg0 % 3 == 2/", "usdt:shop:end", "arg0", "@[200]: 4"),
    ("uprobe:spans:begin_request /arg0 % 3 == 2/", "uprobe:spans:end_request", "func",
     "@[end_request]: 4"),
    ("uprobe:spans:in_turn", "uretprobe:spans:in_turn", "func", "@[in_turn]: 1"),
    ("t:syscalls:sys_enter_clock_nanosleep", "t:syscalls:sys_exit_clock_nanosleep", "args.ret",
     "@[0]: 4"),
], ids=["usdt", "uprobes", "call", "tracepoints"])
def test_timing_reads_the_values_of_the_second_probe(start, trace, first, second, key, expected):
    text = traced(start, trace, f"""{first} {{ @t[tid] = nsecs; }} {second} /@t[tid]/ {{
        @[{key}] = sum((nsecs - @t[tid]) / 1000 >= 3000); delete(@t[tid]); }}
        END {{ clear(@t) }}""", build("spans.c"), "in-turn", 4)
    assert maps(text) == expected


def test_an_interval_prints_and_clears_and_exits(start, trace):
    target = start(build("requests.c"))
    tracer = trace("-p", target.pid, "-e", r"""uprobe:requests:handle_request { @ = count() }
        interval:ms:20 { print(@); clear(@); printf("tick\n") }""", as_json=False,
                   stdout=subprocess.PIPE)
    lines = iter(lambda: read_line(tracer.process.stdout), "")
    for count in 5, 7:
        target.send(count)
        while count > 0:
            count -= int(next(line for line in lines if line.startswith("@: "))[3:])
        assert count == 0 and [next(lines) for _ in range(3)] == ["\n", "tick\n", "tick\n"]
    assert run("-p", target.pid, "-e", "profile:hz:9 { @++ } i:ms:10 { exit() }").returncode == 0


def test_software_events_and_stacks_of_limited_depth(start, trace):
    text = traced(start, trace, "software:cs:1 /comm == \"spans\"/ { @[ustack(2)] = count() }",
                  build("spans.c"), "in-turn", 4)
    assert int(re.search(r"@\[\n    clock_nanosleep\n    nanosleep\n\]: (\d+)", text)[1]) >= 1


@pytest.mark.parametrize("program, words, column", [
    ('t:syscalls:sys_enter_kill { system("x"); }', "`tracer syscalls kill --each", 28),
    ("tracepoint:sched:sched_switch { if (1) {} }", "`tracer tracepoint sched:sched_switch", 32),
    ("kprobe:vfs_read { @[tid] = arg0 }", "`tracer func kernel:vfs_read --each`", 27),
    ("software:faults:1 { print(@) }", "`tracer profile --event page-faults -i 1s`", 20),
    ("iter:task { @ = count() }", "iter is not supported; `tracer dump`", 0),
    ("BEGIN { @ = count() }", "@ is not supported; BEGIN, END and interval have", 8),
    ("uprobe:a:f { @s[tid] = nsecs; }", "use `tracer func a:f`", 23),
    ("usdt:a:b { @s = nsecs } usdt:a:c /!@s/ { @ = count() }", "require that a timer is set", 34),
    ('usdt:a:b { printf("%s", arg0) }', "%s needs a string", 24),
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
