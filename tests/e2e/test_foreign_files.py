"""`tracer report` reads what other profilers write, or names the format and the way forward."""

import bz2
import json
import lzma
import re
import shutil
import subprocess
import zipfile
from collections import Counter

import pytest

from harness.build import build
from harness.made_up import sample, save
from harness.tracer import names, report, run

PERF_SCRIPT = """\
# ========
# cmdline : perf record -g
#
my worker 1   406/407 [001]  10.100000:    5000000 cpu-clock:pppH:\x20
\tffffffff823dd7a4 do_syscall_64+0xc4 ([kernel.kallsyms])
\t            1162 mix+0x19 (inlined)
\t            1162 a::b(void (*)(int))+0x19 (/bin/my app (deleted))
  app.cc:12
\t            11aa [unknown] (/bin/my app (deleted))
\t    7f0000001000 JS:*run a.js:1:2+0x5 (/tmp/perf-406.map)
\t               0 [unknown] ([unknown])

swapper     0/0   [000]  10.200000: PERF_RECORD_COMM: perf-exec:406/406
a  406/406 [000]  10.300000:          3 page-faults:\x20
\t            11aa main+0x2d (/bin/a)

               a  406/406 [000]  11.100000:    5000000 cpu-clock:pppH:  11aa main+0x2d (/bin/a)
"""


def folded(*arguments, **options):
    result = run("report", *arguments, "--format", "folded", **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_folded_comparison_is_read_back_as_its_two_sides():
    text = "main;parse 10 30\nmain;step 2 7 0\n"
    assert folded("-", input=text) == "main;parse 30\n"
    assert folded("-", "--sample-type", "base", input=text) == "main;parse 10\nmain;step 2 7\n"
    assert "--sample-type samples" in report("report", "-", input=text).notes
    assert folded("-", "--sample-type", "samples", input=text) == "main;parse 10 30\n"
    assert folded("-", input=text + "main 1\n") == "main;parse 10 30\nmain 1\n"


@pytest.mark.parametrize("small, large", [("0.4", "100"), ("0.000000004", "0.000001")])
def test_fractional_weights_are_exact(small, large):
    text = "".join(f"main;many;f{i} {small}\n" for i in range(1000)) + f"main;one {large}\n"
    assert sorted(folded("-", input=text).splitlines()) == sorted(text.splitlines())
    result = report("report", "-", input=text)
    assert result.samples_in("many") == 4 * result.samples_in("one")
    assert re.search(r"80.0% +\|- many\n", run("report", "-", input=text).stdout)


def test_files_with_unlike_decimals_merge_and_compare_by_weight(tmp_path):
    for name, text in [("a", "f 0.5\n"), ("b", "f 0.25\ng 1.125\n"), ("whole", "f 2\n")]:
        (tmp_path / name).write_text(text)
    assert folded("a", "b", cwd=tmp_path) == "g 1.125\nf 0.75\n"
    assert folded("b", "--base", "a", "--per", "run", cwd=tmp_path) == "g 0 1.125\nf 0.5 0.25\n"
    assert folded("whole", "a", "whole", cwd=tmp_path) == "f 4.5\n"
    assert folded("whole", "--base", "a", "--per", "run", cwd=tmp_path) == "f 0.5 2\n"


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run([build("changing_heap.go"), *(folder / name for name in (
        "before", "after", "block"))], check=True)
    subprocess.run(["go", "tool", "pprof", "-proto", "-output", "delta", "-base", "before",
                    "after"], cwd=folder, check=True, capture_output=True)
    return folder


def bytes_in(result, function):
    return sum(row["value"]["sum"] for row in result.rows if function in names(row))


def test_difference_of_heaps_shows_what_rose_and_what_fell(go_profiles):
    rose = report("report", go_profiles / "delta")
    fell = report("report", go_profiles / "delta", "--sample-type", "inuse_space_decrease")
    assert [bytes_in(each, f"main.{name}") >> 20 for each in (rose, fell)
            for name in ("early", "late")] == [0, 10, 30, 0]
    assert re.search(r"rose by 1\d\.\d MiB .* fell by 3\d\.\d MiB", rose.notes)
    assert not any(each["level"] for each in rose["sample_types"])


def test_block_profile_has_no_made_up_frame(go_profiles):
    text = run("report", go_profiles / "block").stdout
    assert "ms of waiting" in text and "main.main" in text and "[" not in text


@pytest.mark.parametrize("saved", [PERF_SCRIPT, PERF_SCRIPT.replace("\n", "\r\n").expandtabs()],
                         ids=["plain", "edited"])
def test_text_of_perf_script_is_read(tmp_path, saved):
    (tmp_path / "a").write_text(saved, newline="")
    result = report("report", tmp_path / "a")
    assert (result["duration_ns"], result["period"], result["unit"]) == (10**9, 5000000, "ns")
    assert [(row["keys"], row["value"]["sum"], row["slices"]) for row in result.rows] == [
        ({"pid": 406, "comm": "my worker 1"}, 5000000, [[0, 1]]),
        ({"pid": 406, "comm": "a"}, 5000000, [[10, 1]])]
    app = "/bin/my app (deleted)"
    assert [tuple(map(frame.get, ["function", "module", "kind", "inlined", "line"]))
            for frame in result.rows[0]["stack"]] == [
        ("do_syscall_64", "[kernel.kallsyms]", "kernel", False, None),
        ("mix", app, "native", True, None), ("a::b(void (*)(int))", app, "native", False, 12),
        (None, app, "native", False, None),
        ("JS:*run a.js:1:2", "/tmp/perf-406.map", "jit", False, None),
        ("[unknown]", None, "native", False, None)]
    faults = report("report", tmp_path / "a", "--sample-type", "page-faults")
    assert [(names(row), row["count"], row["value"]["sum"]) for row in faults.rows] == [
        (["main"], 1, 3)]


def test_damaged_line_of_perf_script_is_named():
    result = run("report", "-", input=PERF_SCRIPT + "Segmentation fault\n")
    assert result.returncode == 1 and "perf script, its line 18 is neither" in result.stderr


@pytest.fixture(scope="module")
def perf_data(tmp_path_factory):
    path = tmp_path_factory.mktemp("perf") / "perf.data"
    subprocess.run(["unshare", "-m", "perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "499",
                    "-g", "-o", path, build("stacks.c", "-g"), "split", "200"], check=True,
                   capture_output=True)
    return path


def perf(*arguments):
    return subprocess.run(["unshare", "-m", "perf", *arguments], check=True, capture_output=True,
                          text=True).stdout


@pytest.mark.parametrize("flags", [[], ["--header", "-F", "+pid"], ["-G", "--ns"],
                                   ["-F", "comm,tid,ip,sym"], ["--show-mmap-events"]], ids=str)
def test_real_perf_script_counts_as_perf_report_does(perf_data, flags):
    table = perf("report", "-i", perf_data, "--stdio", "--no-children", "-g", "none", "-F",
                 "sample,sym")
    expected = Counter()
    for count, name in re.findall(r"^ +(\d+) +\[.\] (\S+)", table, re.M):
        expected[name] += int(count)
    result = report("report", "-", input=perf("script", "-i", perf_data, "--no-inline", *flags))
    assert result.count() == expected.total()
    assert sum(row["count"] for row in result.rows
               if row["stack"][0]["function"] == "leaf") == expected["leaf"] > 0


def refusal(path):
    result = run("report", path)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_perf_data_and_its_report_point_to_perf_script(perf_data, tmp_path):
    (tmp_path / "a").write_text(perf("report", "-i", perf_data, "--stdio"))
    assert "perf.data file; give tracer its text, as in: perf script" in refusal(perf_data)
    assert "text of perf report; give tracer that of perf script" in refusal(tmp_path / "a")


def test_core_file_is_named_whatever_its_size(tmp_path):
    subprocess.run(["gdb", "-batch", "-ex", "starti", "-ex", "gcore core", shutil.which("true")],
                   cwd=tmp_path, check=True, capture_output=True)
    with open(tmp_path / "core", "ab") as core:
        core.truncate(3 << 30)
    assert "a core file; open it with gdb" in refusal(tmp_path / "core")
    assert "a program or a library" in refusal(shutil.which("true"))


@pytest.mark.parametrize("content, words", [
    (lzma.compress(b"f 1\n"), "compressed with xz; unpack"),
    (bz2.compress(b"f 1\n"), "compressed with bzip2; unpack"),
    (b"FLR\0\0\2\0\1", "(JFR)"),
    (json.dumps({"$schema": "https://www.speedscope.app/file-format-schema.json"}).encode(),
     "speedscope file"),
    (json.dumps({"nodes": [{"id": 1, "callFrame": {}}]}).encode(), ".cpuprofile file"),
    (b"version: 1\nevents: Ir\nfn=main\n", "Callgrind"),
    (b"goroutine profile: total 4\n1 @ 0x1 0x2\n", "without debug=1"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_well_known_formats_are_named(tmp_path, content, words):
    (tmp_path / "a").write_bytes(content)
    assert words in refusal(tmp_path / "a")


def test_archives_and_our_own_one_way_formats_are_named(tmp_path):
    kinds = ["html", "svg", "otlp", "pftrace"]
    assert run("-F", 999, *(f"-oa.{kind}" for kind in [*kinds, "txt"]), "--", build("stacks.c"),
               "split", 100, cwd=tmp_path).returncode == 0
    for kind in kinds:
        assert f"in the {kind} format, which tracer writes but" in refusal(tmp_path / f"a.{kind}")
    assert "a text report" in refusal(tmp_path / "a.txt")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a", "f 1\n")
    assert "zip archive; unpack" in refusal(tmp_path / "a.zip")


def test_stack_with_the_words_of_another_format_is_still_read():
    assert folded("-", input='gmon;"callFrame" 2\n') == 'gmon;"callFrame" 2\n'


def test_json_with_its_members_sorted_reads_the_same(tmp_path):
    rows = [sample("main;a", 5, at=3), sample("main;b", 2, at=200)]
    original = report("report", save(tmp_path / "a.json", rows, seconds=100, slice_ns=4 * 10**8))
    text = json.dumps(dict(sorted(original.items())), indent=1)
    assert report("report", "-", input=text) == original
