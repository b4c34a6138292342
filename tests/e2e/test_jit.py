"""Generated code is named from perf maps, jitdump files and the debugger's list."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from harness.build import build, line_of
from harness.jit import CODE_BYTES, Compiled, Jit, Jitdump, jit_frames, jit_names
from harness.process import wait_until
from harness.tracer import follows, names

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Where a test puts more code.
SECOND, THIRD = 256, 512


@pytest.fixture
def jit(start, cleanup):
    return Jit(start(build("jit.c")), cleanup)


def has_open(tracer, path):
    return any(fd.resolve() == path for fd in Path(f"/proc/{tracer.process.pid}/fd").iterdir())


def assert_whole(result, *functions):
    for row in result.within(functions[0]):
        assert row["complete"] and follows([*functions, "enter_jit", "main"], names(row))


@pytest.mark.parametrize("form, name", [
    ("{0:x} b a name with spaces\n", "a name with spaces"),
    ("0x{0:016x} 0x000000000000000b padded\n", "padded"),
    ("\ufeff\r\n{0:X}\tB\tcafé \r\n\r\n", "café"),
    ("{0:x} b \udcff;\x1b[31m\n", "\\xff;\x1b[31m"),
    ("{0:x} b old\n{0:x} b new\n", "new"),
    ("{0:x} b whole\n{0:x} b half-writ", "whole"),
])
def test_map_is_read_however_it_is_spelled(jit, trace, form, name):
    jit.append(form.format(jit.address))
    result = jit.profile(trace)
    assert jit_names(result) == {name} and "bad_map_lines" not in result.health
    assert_whole(result, name)


def test_bad_lines_are_counted_and_passed_over(jit, trace):
    jit.append(f"nonsense\n12 34\n{jit.line('good')}")
    result = jit.profile(trace)
    assert jit_names(result) == {"good"} and result.health["bad_map_lines"] == 2


@pytest.mark.parametrize("how", ["appended", "rewritten", "renamed"])
def test_earlier_samples_keep_the_earlier_name(jit, trace, how):
    jit.append(jit.line("before"))
    tracer = trace("-p", jit.pid, "-F", 999)
    jit.run(900)
    if how == "renamed":
        jit.map.unlink()
    elif how == "rewritten":
        jit.map.write_text("")
    jit.append(jit.line("after!"))
    jit.run(450)
    result = tracer.interrupt().wait()
    assert 0.25 < result.samples_in("after!") / result.count() < 0.40
    assert jit_names(result) == {"before", "after!"}


def test_map_written_just_before_ctrl_c_names_earlier_samples(jit, trace):
    tracer = trace("-p", jit.pid, "-F", 999)
    jit.run(20)
    jit.append(jit.line("late"))
    assert jit_names(tracer.interrupt().wait()) == {"late"}


def test_map_written_at_the_very_end_names_earlier_samples(jit, trace):
    tracer = trace("-p", jit.pid, "-F", 999)
    jit.run(1200)
    jit.append(jit.line("late"))
    jit.target.finish()
    assert jit_names(tracer.wait()) == {"late"}


@pytest.mark.parametrize("flaw, reason", [
    ("owner", "it belongs to another user"), ("age", "it is older than the process"),
    ("symlink", "it is not a plain file"), ("hard link", "it is not a plain file"),
    ("fifo", "it is not a plain file"), ("holes", "it is larger than 2 GiB"),
])
def test_untrustworthy_map_is_refused_with_the_reason(jit, trace, cleanup, flaw, reason):
    elsewhere = jit.map.with_suffix(".elsewhere")
    cleanup.callback(elsewhere.unlink, missing_ok=True)
    if flaw == "fifo":
        os.mkfifo(jit.map)
    else:
        if flaw == "symlink":
            jit.map.symlink_to(elsewhere)
        jit.append(jit.line("untrusted"))
    if flaw == "hard link":
        os.link(jit.map, elsewhere)
    if flaw == "owner":
        os.chown(jit.map, 12345, 12345)
    if flaw == "age":
        os.utime(jit.map, (1e9, 1e9))
    if flaw == "holes":
        os.truncate(jit.map, 10 ** 10)
    result = jit.profile(trace)
    assert jit_names(result) == {None}
    assert f"{jit.map} was not used, because {reason}" in result.notes


def test_map_that_grows_10_gb_of_holes_keeps_its_names_and_is_read_no_further(jit, trace):
    jit.append(jit.line("early"))
    tracer = trace("-p", jit.pid, "-F", 999)
    wait_until(lambda: has_open(tracer, jit.map), "the map to be opened")
    jit.run()
    os.truncate(jit.map, 10 ** 10)
    wait_until(lambda: not has_open(tracer, jit.map), "the map to be given up")
    jit.run()
    read_bytes = int(Path(f"/proc/{tracer.process.pid}/io").read_text().split()[1])
    assert jit_names(tracer.interrupt().wait()) == {"early"} and read_bytes < 10 ** 8


@pytest.mark.parametrize("link", ["tmp", "tmp/perf-{pid}.map"])
@pytest.mark.parametrize("way_out", ["", "../" * 16])
def test_symlink_does_not_lead_out_of_the_targets_root(start, trace, cleanup, tmp_path, link,
                                                       way_out):
    shutil.copy(build("jit.c", "-static"), tmp_path / "jit")
    jit = Jit(start("chroot", tmp_path, "/jit"), cleanup)
    jit.append(jit.line("outside"))
    link = link.format(pid=jit.pid)
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to((way_out or "/") + link)
    assert jit_names(jit.profile(trace)) == {None}


def test_map_lies_under_the_targets_root_with_its_innermost_pid(start, trace, cleanup, open_dir):
    shutil.copy(build("jit.c"), open_dir / "jit")
    script = f'cd "$0" && mount -t tmpfs none /tmp && exec {" ".join(AS_NOBODY)} ./jit'
    target = start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script,
                   open_dir)
    children = Path(f"/proc/{target.pid}/task/{target.pid}/children")
    pid = int(wait_until(children.read_text, "the child"))
    jit = Jit(target, cleanup, pid, f"/proc/{pid}/root/tmp/perf-1.map")
    jit.append(jit.line("contained"))
    os.chown(jit.map, 65534, 65534)
    assert jit_names(jit.profile(trace)) == {"contained"}


def test_unknown_runtime_is_told_what_is_missing(jit, trace):
    jit.write(jit.address + SECOND, Compiled("bare").section(".text"))
    notes = jit.profile(trace, SECOND).notes
    assert f"have its runtime write {jit.map}" in notes
    assert "keeps no frame pointer; have its runtime keep one" in notes and "java" not in notes


def test_jitdump_gives_names_and_lines(jit, trace, tmp_path):
    dump = Jitdump(jit, tmp_path)
    dump.lines(jit.address, "loop.src", {0: 10, 4: 11, 9: 12})
    dump.load("from the dump", jit.address)
    result = jit.profile(trace)
    assert jit_names(result) == {"from the dump"}
    hottest = result.rows[0]["stack"][0]
    assert (hottest["file"], hottest["line"]) == ("loop.src", 11)
    assert_whole(result, "from the dump")


def test_jitdump_rules_unwind_code_also_after_it_has_moved(jit, trace, tmp_path):
    compiled, dump = Compiled("bare"), Jitdump(jit, tmp_path)
    code = compiled.section(".text")
    for offset in SECOND, THIRD:
        jit.write(jit.address + offset, code)
    dump.rules(compiled.rules_after_code())
    dump.load("moving", jit.address + SECOND, len(code))
    dump.move(jit.address + SECOND, jit.address + THIRD, len(code))
    for offset in SECOND, THIRD:
        result = jit.profile(trace, offset)
        assert jit_names(result) == {"moving"}
        assert_whole(result, "moving")


def test_jitdump_gives_each_sample_the_code_of_its_moment(jit, trace, tmp_path):
    """The two run under different thread names, so every single sample can be checked."""
    dump = Jitdump(jit, tmp_path)
    tracer = trace("-p", jit.pid, "-F", 999, "--by", "comm")
    for turn in range(10):
        jit.tell(f"name code {turn}")
        dump.load(f"code {turn}", jit.address)
        jit.run(20)
    pairs = {(row["keys"]["comm"], frame["function"]) for row in tracer.interrupt().wait().rows
             for frame in row["stack"] if frame["kind"] == "jit"}
    assert pairs == {(f"code {turn}", f"code {turn}") for turn in range(10)}


def test_damaged_jitdump_keeps_what_came_before(jit, trace, tmp_path):
    dump = Jitdump(jit, tmp_path)
    dump.load("sound", jit.address)
    dump.move(1, 2, CODE_BYTES)
    with open(dump.path, "ab") as file:
        file.write(bytes(64))
    result = jit.profile(trace)
    assert jit_names(result) == {"sound"} and result.health["bad_map_lines"] == 2


def test_debuggers_list_gives_lines_inlined_calls_and_rules(jit, trace):
    jit.link(jit.load(Compiled("listed"), SECOND))
    result = jit.profile(trace, SECOND)
    assert [(frame["function"], frame["line"], frame["inlined"])
            for frame in result.rows[0]["stack"][:2]] == [
        ("count_down", line_of("generated.c", "hot"), True),
        ("listed", line_of("generated.c", "calls"), False)]
    assert all(frame["file"].endswith("generated.c") for frame in jit_frames(result))
    assert_whole(result, "listed")


def test_listed_code_that_replaces_other_code_takes_over_from_then_on(jit, trace):
    before, after = Compiled("before"), Compiled("after")
    jit.link(jit.load(before, SECOND))
    tracer = trace("-p", jit.pid, "-F", 999)
    jit.run(600, SECOND)
    jit.link(jit.load(after, SECOND))
    jit.run(300, SECOND)
    result = tracer.interrupt().wait()
    assert 0.25 < result.samples_in("after") / result.count() < 0.45
    assert jit_names(result) == {"count_down", "before", "after"}


@pytest.mark.parametrize("flaw", ["loop", "loop of one", "wild link", "wild image", "huge image"])
def test_broken_list_gives_the_names_that_it_has(jit, trace, flaw):
    sound = jit.load(Compiled("listed"), SECOND)
    other = jit.load(Compiled("before"), THIRD)
    jit.link(*{"loop": [other, sound, other], "loop of one": [sound, sound]}.get(flaw,
                                                                                 [other, sound]))
    field, value = {"wild link": (sound, 8), "wild image": (other + 16, 8),
                    "huge image": (other + 24, 1 << 60)}.get(flaw, (jit.heap, 0))
    jit.write(field, struct.pack("Q", value))
    result = jit.profile(trace, SECOND)
    assert jit_names(result) == {"count_down", "listed"} and result.health["lost"] == 0
