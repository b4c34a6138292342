"""All formats hold the same report, and stored ones keep opening."""

import json
import os
import re
import resource
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import TRACER
from harness.build import build
from harness.formats import load, otlp, pprof, timeline
from harness.process import wait_until
from harness.tracer import names, report, run

STORED = Path(__file__).with_name("stored")
KINDS = ["json", "tracer", "folded", "txt", "html", "svg", "pprof", "otlp"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    files = [word for kind in [*KINDS, "pb.gz", "pftrace"]
             for word in ("-o", folder / f"run.{kind}")]
    result = run("-F", 999, *files, "--", build("stacks.c", "-g"), "split", 700)
    assert result.returncode == 0 and result.stdout == "ready\n"
    return folder


def pprof_samples(path):
    """The sample types, and each sample's values, as pprof reads them."""
    types, *lines = pprof(path, "-raw").split("Samples:\n")[1].split("Locations\n")[0].splitlines()
    return types.replace("[dflt]", "").split(), [
        list(map(int, found[1].split()))
        for line in lines if (found := re.match(r"([ \d]+): ", line))]


def folded_total(path):
    return sum(int(line.rsplit(" ", 1)[1]) for line in path.read_text().splitlines())


def stacks_of(result):
    """Counts by stack of (function, line), innermost first."""
    counts = Counter()
    for row in result.rows:
        counts[tuple((frame["function"] or f"{Path(frame['module']).name}+{frame['offset']:#x}",
                      frame.get("line", 0)) for frame in row["stack"])] += row["count"]
    return counts


def test_json_has_the_documented_shape(saved):
    result = load(saved / "run.json")
    assert (result["version"], result["command"], result["mode"]) == (1, "profile", "cpu")
    assert result["period"] == 10**9 // 999 and int(result["start_unix_ns"]) > 10**18
    assert result.health["events"] == result.health["stacks"] == result.count()
    counts = [row["count"] for row in result.rows]
    assert counts == sorted(counts, reverse=True)
    for row in result.rows:
        assert row["name"] == "cpu-clock" and set(row["keys"]) == {"pid", "comm"}
        assert row["value"]["unit"] == "ns" and row["value"]["sum"] == row["count"] * 1001001
        assert sum(count for _, count in row["slices"]) == row["count"]
    assert names(result.rows[0])[:2] == ["leaf", "sixty"]


def test_folded_and_text_agree_with_json(saved):
    result = load(saved / "run.json")
    lines = [line.rsplit(" ", 1) for line in (saved / "run.folded").read_text().splitlines()]
    assert sum(int(count) for _, count in lines) == result.count()
    assert sum(int(count) for stack, count in lines if ";sixty" in stack) == \
        result.samples_in("sixty")
    assert lines[0][0].startswith("stacks;_start;") and lines[0][0].endswith(";sixty;leaf")
    text = (saved / "run.txt").read_text()
    share = 100 * result.samples_in("sixty") / result.count()
    assert re.search(rf"{share:.1f}% +\|- sixty\n", text)
    assert f"Health: {result.count():,} samples, 0 lost" in text
    assert len(text.splitlines()) < 80 and "\033" not in text


def test_pprof_has_totals_units_mappings_lines_and_labels(saved):
    result = load(saved / "run.json")
    types, samples = pprof_samples(saved / "run.pprof")
    assert types == ["samples/count", "cpu/nanoseconds"]
    assert list(map(sum, zip(*samples))) == [result.count(), result.count() * result["period"]]
    top = pprof(saved / "run.pb.gz", "-top", "-sample_index=samples")
    assert re.search(rf" {result.samples_in('sixty')} +[\d.]+%  sixty\n", top)
    leaf = result.within("leaf")[0]["stack"][0]
    raw = pprof(saved / "run.pprof", "-raw")
    assert f"leaf {leaf['file']}:{leaf['line']} " in raw and f"Period: {result['period']}" in raw
    build_id = re.search(r"Build ID: (\w+)",
                         subprocess.check_output(["readelf", "-n", leaf["module"]], text=True))[1]
    assert re.search(rf"Mappings\n1: \S+ {leaf['module']} {build_id} ", raw)
    assert "comm:[stacks]" in raw and f"pid:[{result.rows[0]['keys']['pid']}]" in raw


def test_pprof_keeps_inlining(tmp_path):
    assert run("report", STORED / "v2-dump.tracer", "-o", tmp_path / "a.pprof").returncode == 0
    inlined = {frame["function"] for row in load(STORED / "v2-dump.json").rows
               for frame in row["stack"] if frame["inlined"]}
    assert inlined and inlined == set(re.findall(r"^ +(?:1   )?(.*) \(inline\)$",
                                                 pprof(tmp_path / "a.pprof", "-traces"), re.M))


def test_otlp_has_every_stack(saved):
    result = load(saved / "run.json")
    (profile,), tables = otlp(saved / "run.otlp")
    strings = tables["string_table"]
    assert all(table[0] in ({}, "") for name, table in tables.items() if name != "link_table")
    assert [strings[index] for kind in ("sample_type", "period_type")
            for index in profile[kind].values()] == ["samples", "count", "cpu", "nanoseconds"]
    assert (profile["time_unix_nano"], int(profile["duration_nano"]), int(profile["period"])) == (
        result["start_unix_ns"], result["duration_ns"], result["period"])
    counts = Counter()
    for sample in profile["samples"]:
        lines = [line for index in tables["stack_table"][sample["stack_index"]]["location_indices"]
                 for line in tables["location_table"][index]["lines"]]
        counts[tuple((strings[tables["function_table"][line["function_index"]]["name_strindex"]],
                      int(line.get("line", 0))) for line in lines)] += int(*sample["values"])
    assert counts == stacks_of(result)
    attributes = [tables["attribute_table"][index] for index in sample["attribute_indices"]]
    assert {strings[each["key_strindex"]]: each["value"] for each in attributes} == {
        "process.pid": {"int_value": str(result.rows[0]["keys"]["pid"])},
        "thread.name": {"string_value": "stacks"}}


def test_timeline_has_every_sampled_stack(saved):
    assert Counter(event["stack"] for event in timeline(saved / "run.pftrace")) == \
        stacks_of(load(saved / "run.json"))


def test_timeline_has_thread_states(tmp_path):
    assert run("--mode", "wall", "-o", tmp_path / "a.pftrace", "--", "sleep", "0.3").returncode == 0
    events = timeline(tmp_path / "a.pftrace")
    slices = [(int(end["timestamp"]) - int(begin["timestamp"]), begin)
              for begin, end in zip(events, events[1:]) if begin.get("name") == "sleeping"]
    length, longest = max(slices, key=lambda each: each[0])
    assert length > 0.25e9 and any("nanosleep" in function for function, _ in longest["stack"])


@pytest.mark.parametrize("command, source, mode, types", [
    (["--mode", "offcpu"], "waits.c", ["naps", 3], ["events/count", "off_cpu/nanoseconds"]),
    (["locks"], "hangs.cpp", ["contend", 2], ["contentions/count", "delay/nanoseconds"]),
    (["syscalls"], "waits.c", ["calls", 50], ["calls/count", "duration/nanoseconds"]),
    (["crash"], "deaths.c", ["fault"], ["threads/count"]),
], ids=["offcpu", "locks", "syscalls", "crash"])
def test_every_command_has_the_same_totals_in_every_format(tmp_path, command, source, mode, types):
    files = {kind: tmp_path / f"a.{kind}" for kind in KINDS}
    errors = run(*command, *(word for file in files.values() for word in ("-o", file)), "--",
                 build(source), *mode).stderr
    assert errors.count("tracer: wrote") == len(KINDS), errors
    result = load(files["json"])
    totals = [result.count(), sum(row.get("value", {}).get("sum", 0) for row in result.rows)]
    found_types, samples = pprof_samples(files["pprof"])
    assert totals[0] and found_types == types
    assert list(map(sum, zip(*samples))) == totals[:len(types)]
    assert report("report", files["pprof"]).counts() == (
        result.counts() if result["command"] != "profile" else {"off_cpu": totals[0]})
    is_of_waits = "mode" in result
    assert folded_total(files["folded"]) == (
        pytest.approx(totals[1] / 1000, abs=len(result.rows)) if is_of_waits else totals[0])
    assert f"{totals[0]:,} " in "".join(ElementTree.parse(files["svg"]).getroot().itertext())
    assert f'"health":{{"events":{totals[0]},' in files["html"].read_text()
    assert [sum(int(*sample["values"]) for sample in profile["samples"])
            for profile in otlp(files["otlp"])[0]] == totals[is_of_waits:len(types)]


@pytest.mark.parametrize("source", ["tracer", "json"])
def test_report_reads_back_everything_without_privilege(saved, open_dir, source):
    copies = [shutil.copy(path, open_dir) for path in (TRACER, saved / f"run.{source}")]
    output = subprocess.check_output([copies[0], "report", copies[1], "--format", "json"],
                                     user=65534)
    assert json.loads(output) == load(saved / "run.json")


def test_reports_merge(saved):
    merged = report("report", saved / "run.tracer", saved / "run.json")
    single = load(saved / "run.json")
    assert [row["count"] for row in merged.rows] == [2 * row["count"] for row in single.rows]
    assert merged["duration_ns"] == 2 * single["duration_ns"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_on_windows_reads_the_same(saved, tmp_path, encoding):
    original = load(saved / "run.json")
    with open(tmp_path / "a.json", "w", encoding=encoding, newline="\r\n") as file:
        json.dump(original, file, indent=2)
    assert report("report", tmp_path / "a.json") == original


@pytest.mark.parametrize("kind, cause", [("tracer", "damaged or cut short"), ("json", "at line")])
def test_damaged_file_gets_its_cause(saved, tmp_path, kind, cause):
    whole = (saved / f"run.{kind}").read_bytes()
    (tmp_path / "half").write_bytes(whole[:len(whole) // 2])
    result = run("report", tmp_path / "half")
    assert result.returncode == 1 and cause in result.stderr


@pytest.mark.architecture
@pytest.mark.parametrize("recording", sorted(STORED.glob("*.tracer")), ids=lambda path: path.stem)
def test_stored_recordings_still_open(recording):
    def holds(ours, stored):
        if isinstance(stored, dict):
            return all(key in ours and holds(ours[key], value) for key, value in stored.items())
        if isinstance(stored, list):
            return len(ours) == len(stored) and all(map(holds, ours, stored))
        return ours == stored

    expected = load(recording.with_suffix(".json"))
    assert holds(report("report", recording), expected)
    assert holds(report("report", recording.with_suffix(".json")), expected)


@pytest.mark.parametrize("name", ["v2-scripts.tracer", "v2-scripts.json"])
def test_stored_reports_get_languages_and_sample_types(name, tmp_path):
    result = report("report", STORED / name)
    assert [row["stack"][0]["language"] for row in result.rows] == ["python", "ruby"]
    assert result["sample_types"] == [{"name": "samples", "unit": "count", "level": False},
                                      {"name": "cpu", "unit": "nanoseconds", "level": False}]
    assert run("report", STORED / name, "-o", tmp_path / "a.otlp").returncode == 0
    assert {"cpython", "ruby", "native"} <= {each.get("value", {}).get("string_value") for each
                                             in otlp(tmp_path / "a.otlp")[1]["attribute_table"]}


def test_hostile_names_stay_text(tmp_path):
    program = shutil.copy(build("stacks.c"), os.fsdecode(bytes(tmp_path) + b"/\x1b[2J;\"\n\xff"))
    files = [tmp_path / f"out.{kind}" for kind in KINDS]
    result = run("-F", 999, *(word for file in files for word in ("-o", file)), "--", program,
                 "chain")
    texts = [file.read_text(encoding="utf-8") for file in files
             if file.suffix not in (".tracer", ".pprof", ".otlp")]
    for text in [result.stderr, *texts]:
        assert "\033" not in text
    assert set(load(files[0]).counts("comm")) == {"\x1b[2J;\"\n\\xff"}
    assert files[2].read_text().startswith("\\x1b[2J:\"\\x0a\\xff;_start;")
    ElementTree.parse(tmp_path / "out.svg")
    assert "comm:[\\x1b[2J;\"\\x0a\\xff]" in pprof(tmp_path / "out.pprof", "-raw")
    assert {"string_value": "\\x1b[2J;\"\\x0a\\xff"} in [
        each.get("value") for each in otlp(tmp_path / "out.otlp")[1]["attribute_table"]]


def test_intervals_are_lines_that_add_up_to_the_file(trace, tmp_path):
    lines = trace("-F", 999, "-i", "200ms", "-o", tmp_path / "all.json", "--", build("stacks.c"),
                  "chain", 700).lines()
    assert len(lines) >= 4
    assert sum(line.count() for line in lines) == load(tmp_path / "all.json").count()
    for line, following in zip(lines, lines[1:]):
        assert int(line["start_unix_ns"]) + line["duration_ns"] == int(following["start_unix_ns"])


def test_full_disk_still_shows_the_report(tmp_path):
    (tmp_path / "full.json").symlink_to("/dev/full")
    result = run("-F", 999, "-o", tmp_path / "full.json", "--", build("stacks.c"), "chain")
    assert result.returncode == 1 and "No space left" in result.stderr and "leaf" in result.stdout


@pytest.mark.parametrize("kind", KINDS)
def test_file_that_does_not_fit_leaves_the_old_one(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    path.write_text("old")
    result = run("report", STORED / "v2-dump.tracer", "-o", path,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
    assert result.returncode == 1 and "File too large" in result.stderr
    assert "app::ledger" in result.stdout
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_files_belong_to_the_caller_of_sudo(open_dir):
    files = [open_dir / f"a.{kind}" for kind in [*KINDS, "pftrace"]]
    result = run(*(word for file in files for word in ("-o", file)), "--", "true",
                 env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "100"})
    assert result.returncode == 0, result.stderr
    assert {(file.stat().st_uid, file.stat().st_gid) for file in files} == {(65534, 100)}


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_terminal_gets_status_colour_and_its_width(start, cleanup, tmp_path, no_colour):
    target = start(build("shapes.cpp"), ready=None, env={"ROUNDS": "1000"})
    tmux = ["tmux", "-S", tmp_path / "socket", "-f", "/dev/null"]
    subprocess.run([*tmux, "new-session", "-d", "-x", "44", "-y", "100",
                    f"trap : INT; NO_COLOR={no_colour} {TRACER} -p {target.pid}; cat"], check=True)
    cleanup.callback(subprocess.run, [*tmux, "kill-server"])

    def screen(*flags):
        return subprocess.check_output([*tmux, "capture-pane", "-p", "-J", *flags], text=True)

    wait_until(lambda: re.search(r"\d s, \d\d+ events, 0 lost", screen()), "the status line")
    subprocess.run([*tmux, "send-keys", "C-c"], check=True)
    wait_until(lambda: "Health" in screen(), "the report")
    body = screen()[screen().index("profile of"):]
    assert max(len(line.rstrip()) for line in body.splitlines()) <= 44 and "geometry::" in body
    assert ("\033[" in screen("-e")) == (not no_colour)
