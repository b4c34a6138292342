"""`tracer report` reads other tools' files, narrows reports, and compares them."""

import gzip
import json
import re
import subprocess

import pytest

from harness.build import SOURCES, build
from harness.made_up import sample, save, values
from harness.tracer import names, report, run

FOLDED = "main;parse(char const*, int) 30\n{main};a b;é 12 5\nmain;write_[k] 7\nmain 1\n"


def folded(*arguments):
    result = run("report", *arguments, "--format", "folded")
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_folded_stacks_are_read(tmp_path):
    (tmp_path / "a").write_text(FOLDED + "main;parse(char const*, int) 2\n")
    result = report("report", tmp_path / "a")
    assert [(names(row), row["count"]) for row in result.rows] == [
        (["parse(char const*, int)", "main"], 32), (["main"], 7), (["é 12", "a b", "{main}"], 5),
        (["main"], 1)]
    assert result.rows[1]["stack"][0].items() >= {"function": "write", "kind": "kernel"}.items()


@pytest.mark.parametrize("saved", [
    FOLDED.replace("\n", "\r\n").encode("utf-8-sig"),
    FOLDED.replace("\n", "\r").encode(),
    FOLDED.replace("\n", "\r\n").encode("utf-16"),
    ("\n# run 2\n" + FOLDED.replace("\n", " \t\n\n")).encode(),
    FOLDED.replace(" 30", "\t30.0").replace(" 7", ";  7").rstrip().encode(),
    FOLDED.replace("\n", "\n\ufeff").encode(),
    gzip.compress(FOLDED[:20].encode()) + gzip.compress(FOLDED[20:].encode()),
], ids=["windows", "cr", "utf-16", "blanks", "typed", "joined", "gzip"])
def test_folded_files_read_the_same_however_they_were_saved(tmp_path, saved):
    (tmp_path / "a").write_bytes(saved)
    assert report("report", tmp_path / "a") == report("report", "-", input=FOLDED)


@pytest.mark.parametrize("line, cause", [
    ("main;f", "ends in 'main;f', which is not a count"),
    ("main;f -3", "ends in '-3', which is not a count"),
    ("main;f 1,234", "ends in '1,234', which is not a count"),
    ("main;f 1e30", "has too large a count"),
    ("12", "has a count, but no stack"),
    ("main;\0 1", "has a zero byte"),
])
def test_damaged_folded_line_is_named(line, cause):
    result = run("report", "-", input=f"{FOLDED}\r\n{line}\n{FOLDED}")
    assert (result.returncode, result.stdout) == (1, "") and f"line 6 {cause}" in result.stderr


def test_damaged_utf16_is_not_read_in_part(tmp_path):
    (tmp_path / "a").write_bytes("f 1\n\ud800g 2\n".encode("utf-16", "surrogatepass"))
    result = run("report", tmp_path / "a")
    assert result.returncode == 1 and "UTF-16 text is damaged" in result.stderr


def test_our_folded_stacks_and_pprof_come_back_unchanged(tmp_path):
    unnamed = {"function": None, "module": "/lib/z.so", "offset": 0x1a0, "address": 0x41a0,
               "build_id": "ab12", "kind": "native"}
    inlined = {"function": "f()", "symbol": "_Z1fv", "module": "/bin/app", "inlined": True}
    rows = [sample(["main@3", "g@7", inlined], 9, cpu=0), sample(["main@4", unnamed], 5, cpu=1),
            {**sample("g@8", 2, cpu=-1), "complete": False, "reason": "stack_limit"}]
    path = save(tmp_path / "a.json", [{**row, "slices": []} for row in rows],
                health={"lost": 3, "notes": ["a: b"]})
    assert run("report", path, "-o", "a.pprof", "-o", "a.folded", cwd=tmp_path).returncode == 0
    assert report("report", tmp_path / "a.pprof") == report("report", path)
    assert folded(tmp_path / "a.folded") == folded(path)
    assert report("report", tmp_path / "a.folded").health["stacks_complete"] == 14


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run([build("self_profile.go"), folder / "cpu", folder / "heap"], check=True)
    return folder


@pytest.mark.parametrize("name, kind, unit, function", [
    ("cpu", None, "ns", "main.crunch"), ("heap", None, "B", "main.hoard"),
    ("heap", "alloc_objects", "", "main.hoard")])
def test_profiles_of_go_read_as_pprof_reads_them(go_profiles, name, kind, unit, function):
    top = subprocess.check_output(
        ["go", "tool", "pprof", "-top", "-nodefraction=0", f"-unit={unit or 'count'}",
         *[f"-sample_index={kind}"] * bool(kind), go_profiles / name], text=True)
    expected = {found: int(total) for total, found in re.findall(
        rf"% +(\d+){unit} +[\d.]+%  (\S+)", top)}
    result = report("report", go_profiles / name, *["--sample-type", kind] * bool(kind))
    totals = {}
    for row in result.rows:
        for each in set(names(row)):
            totals[each] = totals.get(each, 0) + (row["value"]["sum"] if unit else row["count"])
    assert function in totals and totals == expected
    assert function in run("report", go_profiles / name).stdout


HEAP_TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]


def pprof_total(path, kind):
    raw = subprocess.check_output(["go", "tool", "pprof", "-raw", path], text=True)
    types, *lines = raw.split("Samples:\n")[1].split("Locations\n")[0].splitlines()
    column = [each.split("/")[0] for each in types.split()].index(kind)
    return sum(int(found[1].split()[column]) for line in lines
               if (found := re.match(r"([- \d]+): ", line)))


def weight(result):
    return sum(row["value"]["sum"] if "value" in row else row["count"] for row in result.rows)


def test_heap_profile_is_in_bytes_in_every_format(go_profiles, tmp_path):
    held = pprof_total(go_profiles / "heap", "inuse_space")
    kinds = ["txt", "svg", "folded", "json", "pprof"]
    assert run("report", go_profiles / "heap", *(f"-oa.{kind}" for kind in kinds),
               cwd=tmp_path).returncode == 0
    size = f"{held / 2**20:.3g} MiB"
    text, svg = ((tmp_path / f"a.{kind}").read_text().replace(".0 M", " M") for kind in kinds[:2])
    assert f": {size} of inuse_space\n" in text and f"all ({size}, 100.0%)" in svg
    assert re.search(r"MiB +\S+ +main\.hoard\n", text)
    assert sum(int(line.split()[-1]) for line in open(tmp_path / "a.folded")) == held
    assert pprof_total(tmp_path / "a.pprof", "inuse_space") == held
    assert report("report", tmp_path / "a.json")["sample_types"] == [
        {"name": name, "unit": "bytes" if "space" in name else "count", "level": "inuse" in name}
        for name in HEAP_TYPES]


@pytest.mark.parametrize("saved", ["a.tracer", "a.json", "a.pprof"])
def test_every_sample_type_can_be_chosen_after_a_conversion(go_profiles, tmp_path, saved):
    assert run("report", go_profiles / "heap", "-o", tmp_path / saved).returncode == 0
    for kind in HEAP_TYPES:
        result = report("report", tmp_path / saved, "--sample-type", kind)
        assert weight(result) == pprof_total(go_profiles / "heap", kind)
        assert {row["name"] for row in result.rows} == {kind}
    assert "use alloc_objects or" in run("report", tmp_path / saved, "--sample-type", "x").stderr


def test_levels_are_replaced_and_have_no_rate(go_profiles, tmp_path):
    heap = go_profiles / "heap"
    twice = report("report", heap, heap)
    assert weight(twice) == pprof_total(heap, "inuse_space") and "is a level" in twice.notes
    assert weight(report("report", heap, heap, "--sample-type", "alloc_space")) == \
        2 * pprof_total(heap, "alloc_space")
    for name, seconds in ("short", 1), ("long", 9):
        (tmp_path / name).write_text(json.dumps(
            {**report("report", heap), "duration_ns": seconds * 10**9, "target": name}))
    comparison = report("report", "long", "--base", "short", cwd=tmp_path)["comparison"]
    assert (comparison["per"], comparison["total"]["percent"]) == ("run", 0)
    assert weight(report("report", "long", "short", cwd=tmp_path)) == 2 * weight(twice)


def test_rows_of_calls_can_be_ranked_by_their_time(tmp_path):
    path = save(tmp_path / "a.json", [{"name": "often", **values({1: 90})},
                                      {"name": "slow", **values({500: 2})}],
                command="func", hist="duration", unit="ns")
    assert report("report", path).rows[0]["name"] == "often"
    assert report("report", path, "--sample-type", "duration").rows[0]["name"] == "slow"


def test_text_says_how_many_processes_and_functions_it_leaves_out(tmp_path):
    rows = [sample(f"main;f{n}", 100 - n, pid=n % 13 + 1, state="sleeping") for n in range(20)]
    text = run("report", save(tmp_path / "a.json", rows, mode="wall")).stdout
    assert re.search(r"100.0% +\S+ s +sleeping\n", text) and "(5 more rows; --rows" in text
    assert re.findall(r"(\d+) +app +sleeping", text) == list("12345678")
    assert "(5 more functions; --rows" in run("report", save(tmp_path / "a.json", rows)).stdout


def test_pprof_mistakes_get_their_cause(go_profiles, tmp_path):
    packed = (go_profiles / "cpu").read_bytes()
    for content, cause in [(packed[:-20], "gzip data is damaged or cut short"),
                           (gzip.decompress(packed)[:-3], "it is damaged or cut short")]:
        (tmp_path / "a").write_bytes(content)
        result = run("report", tmp_path / "a")
        assert result.returncode == 1 and cause in result.stderr
    assert "use samples or cpu" in run("report", go_profiles / "cpu", "--sample-type", "x").stderr
    assert "measure different things" in run("report", "cpu", "heap", cwd=go_profiles).stderr


@pytest.mark.parametrize("flags, kept", [
    (["--focus", "parse"], [8, 4]), (["--focus", "p*", "--ignore", "read"], [4]),
    (["--focus", "read", "--focus", "emit"], [8, 2, 1]), (["--ignore", "libz:*"], [8, 4, 1]),
    (["--regex", "--focus", "^(em|ars)"], [2, 1]), (["--focus", "pars"], [])])
def test_focus_and_ignore_pick_stacks(tmp_path, flags, kept):
    path = save(tmp_path / "a.json", [
        sample("main;parse;read", 8), sample("main;parse", 4), sample("main;emit", 1),
        sample(["main", "emit", {"function": "deflate", "module": "/lib/libz.so.1"}], 2)])
    result = report("report", path, *flags)
    assert [row["count"] for row in result.rows] == kept
    assert f"{100 * sum(kept) / 15:.1f}% of the run" in result.notes
    assert ("try '*pars*'" in result.notes) == (not kept)


def test_focus_picks_probes_by_name(tmp_path):
    path = save(tmp_path / "a.json", [{"name": "app:start", "count": 2},
                                      {"name": "app:done", "count": 3}], command="usdt")
    assert report("report", path, "--focus", "app:st*").counts() == {"app:start": 2}


def test_recording_without_symbols_is_named_later(tmp_path):
    program = build("passes.c", "-g")
    (tmp_path / "debug").mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", program, tmp_path / "debug" / "passes.debug"],
                   check=True)
    subprocess.run(["strip", program, "-o", tmp_path / "passes"], check=True)
    assert run("-F", 999, "-o", tmp_path / "a.tracer", "--", tmp_path / "passes").returncode == 0
    (tmp_path / "passes").unlink()
    assert not report("report", tmp_path / "a.tracer").samples_in("emit")
    named = report("report", tmp_path / "a.tracer", "--debug-dir", tmp_path / "debug")
    assert named.samples_in("emit") / named.count() == pytest.approx(4 / 15, abs=0.1)
    assert report("report", tmp_path / "a.tracer", "--debug-dir", tmp_path / "debug", "--focus",
                  "emit").count() == named.samples_in("emit")


def changes(new, old, *flags):
    comparison = report("report", new, "--base", old, *flags)["comparison"]
    return {each.get("function") or each["name"]: each
            for each in comparison["functions"] + comparison["rows"]}


def status(new, old, limit, *flags):
    return run("report", new, "--base", old, "--fail-above", limit, *flags).returncode


def test_regression_after_an_upgrade_is_found(tmp_path):
    old, again, new = (tmp_path / f"{name}.json" for name in ("old", "again", "new"))
    for path, slow_ms in [(old, 0), (again, 0), (new, 30)]:
        assert run("-F", 499, "-o", path, "--", build("passes.c"), 15, slow_ms).returncode == 0
    for basis in "second", "run", "share":
        result = run("report", new, "--base", old, "--per", basis, "--fail-above", 50)
        assert result.returncode == 3 and "check_aliases" in result.stderr
        assert re.search(r"\nGrew\n.*\n.* new +self +check_aliases\n", result.stdout)
    assert changes(new, old, "--per", "run")["parse"]["self"]["noise"]
    assert status(again, old, 50, "--per", "run") == 0


def test_system_calls_that_an_upgrade_added_are_traced_to_their_pass(tmp_path):
    old, new = tmp_path / "old.tracer", tmp_path / "new.tracer"
    for path, slow_ms in [(old, 0), (new, 1)]:
        assert run("syscalls", "readlinkat", "--by", "tid", "--stack", "-o", path, "--",
                   build("passes.c"), 15, slow_ms).returncode == 0
    found = changes(new, old, "--per", "run")
    calls = found["readlinkat"]["count"]
    assert (calls["new"] - calls["base"], calls["noise"]) == (150, False)
    assert found["check_aliases"]["total"] == {"base": 0, "new": 150, "percent": None,
                                               "noise": False}


def test_work_that_flags_add_to_a_real_compiler_is_found(tmp_path):
    for name, flags in [("old", ["-fsyntax-only"]), ("new", ["-O2", "-g"])]:
        assert run("-F", 999, "-o", f"{name}.tracer", "--", "gcc", *flags, "-D_GNU_SOURCE", "-S",
                   SOURCES / "waits.c", cwd=tmp_path).returncode == 0
    old, new = tmp_path / "old.tracer", tmp_path / "new.tracer"
    passes = changes(new, old, "--per", "run")["execute_one_pass(opt_pass*)"]["total"]
    assert passes["new"] > 5 * passes["base"] and not passes["noise"]
    assert status(new, old, 100, "--per", "run") == 3


def test_unnamed_code_that_moved_in_a_new_build_is_no_change(tmp_path):
    def saved(name, version, build_id, offsets):
        return save(tmp_path / name, [
            sample(["main", {"function": None, "offset": offset, **place}], count)
            for offset, count in offsets.items() for place in [
                {"module": f"/lib/libz.so.{version}", "build_id": build_id},
                {"module": "[jit]", "kind": "jit"}]])

    old = saved("old", 1, "aa", {16: 500, 32: 500})
    assert status(saved("moved", 2, "bb", {48: 500, 64: 500}), old, 0) == 0
    slower = changes(saved("slower", 2, "bb", {48: 500, 64: 1500}), old)
    assert [slower[name]["self"]["percent"] for name in ("[unnamed in libz]", "[unnamed JIT code]")
            ] == [100, 100]
    assert changes(saved("same", 1, "aa", {16: 750, 32: 250}), old)["libz.so.1+0x10"]["self"][
        "percent"] == 50


def test_comparison_allows_for_run_length_and_rate(tmp_path):
    old = save(tmp_path / "old.json", [sample("main;a", 5000), sample("main;b", 3000, pid=2),
                                       sample("main;rare", 8)], seconds=100)
    new = save(tmp_path / "new.json", [sample("main;a", 505, pid=3), sample("main;b", 450),
                                       sample("main;rare", 3)], seconds=10)
    found = changes(new, old)
    assert found["a"]["self"] == {"base": 5e8, "new": 5.05e8, "percent": 1, "noise": True}
    assert found["b"]["self"] == {"base": 3e8, "new": 4.5e8, "percent": 50, "noise": False}
    assert found["rare"]["self"]["noise"] and list(found)[0] == "b"
    assert [status(new, old, limit) for limit in (49.9, "50%")] == [3, 0]
    assert status(new, old, 0, "--ignore", "b") == status(old, old, 0) == 0
    assert changes(new, old, "--per", "run")["a"]["self"]["percent"] == -89.9
    assert "app;main;b 300 450\n" in folded(new, "--base", old)
    assert report("report", new, "--base", old).rows == report("report", new).rows


def test_folded_files_are_compared_by_share(tmp_path):
    (tmp_path / "old").write_text("main;a 500\nmain;b 500\n")
    (tmp_path / "new").write_text("main;a 1000\nmain;b 3000\n")
    assert changes(tmp_path / "new", tmp_path / "old")["b"]["self"] == {
        "base": 50, "new": 75, "percent": 50, "noise": False}


def test_counts_and_histograms_are_compared(tmp_path):
    def saved(name, seconds, slow, tail, busy):
        return save(tmp_path / name, [
            {"name": "slow", "keys": {"tid": seconds}, **values({slow: 500 * seconds})},
            {"name": "tail", "keys": {"tid": 9}, **values({20: 950 * seconds, tail: 50 * seconds})},
            {"name": "busy", "keys": {"tid": 9}, **values({7: busy * seconds})},
        ], seconds, command="func", hist="duration", unit="ns")

    old, new = saved("old", 1, 1000, 100, 1000), saved("new", 3, 2000, 400, 1300)
    real = {(name, figure): change["percent"] for name, row in changes(new, old).items()
            for figure, change in row.items() if figure in ("count", "p50", "p99")
            and not change["noise"]}
    assert real == {("slow", "p50"): 100, ("slow", "p99"): 100, ("busy", "count"): 30,
                    ("tail", "p99"): pytest.approx(300, rel=0.04)}
    result = run("report", new, "--base", old, "--fail-above", 200)
    assert result.returncode == 3 and "tail (p99) grew" in result.stderr
    assert re.search(r"1,000/s +1,300/s +\+30.0% +count +busy", result.stdout)


@pytest.mark.parametrize("flags, code, advice", [
    (["--fail-above", "5"], 2, "add --base"),
    (["--base", "a.json", "--fail-above", "lots"], 2, "a percentage"),
    (["--base", "a.json", "-o", "x.pprof"], 2, "cannot hold a comparison"),
    (["--base", "b.json"], 1, "different commands"),
    (["--base", "missing"], 1, "No such file")])
def test_comparison_mistakes_get_advice(tmp_path, flags, code, advice):
    save(tmp_path / "b.json", [], command="usdt")
    result = run("report", save(tmp_path / "a.json", [sample("f", 1)]), *flags, cwd=tmp_path)
    assert result.returncode == code and advice in result.stderr
