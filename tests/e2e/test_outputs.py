"""All formats hold the same report, and stored ones keep opening."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TRACER
from harness.build import build
from harness.process import wait_until
from harness.tracer import Report, names, report, run

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    files = [word for kind in ("json", "tracer", "folded", "txt")
             for word in ("-o", folder / f"run.{kind}")]
    result = run("-F", 999, *files, "--", build("stacks.c"), "split", 700)
    assert result.returncode == 0 and result.stdout == "ready\n"
    return folder


def load(path):
    return Report(json.loads(path.read_text()))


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


def test_hostile_names_stay_text(tmp_path):
    program = shutil.copy(build("stacks.c"), os.fsdecode(bytes(tmp_path) + b"/\x1b[2J;\"\n\xff"))
    files = [tmp_path / f"out.{kind}" for kind in ("txt", "folded", "json")]
    result = run("-F", 999, *(word for file in files for word in ("-o", file)), "--", program,
                 "chain")
    for text in [result.stderr, *(file.read_text(encoding="utf-8") for file in files)]:
        assert "\033" not in text
    assert set(load(files[2]).counts("comm")) == {"\x1b[2J;\"\n\\xff"}
    assert files[1].read_text().startswith("\\x1b[2J:\"\\x0a\\xff;_start;")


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
