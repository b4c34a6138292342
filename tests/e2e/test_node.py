"""Node's frames, with no flag, against V8's own account of them."""

import json
import os
import re
import urllib.request
from pathlib import Path

import pytest

from harness import node
from harness.build import line_of
from harness.node import DEBIAN, SCRIPTS, VERSIONS, launch, script_frames, script_names
from harness.process import read_line, wait_until_asleep
from harness.tracer import follows, names, report, run

OLD_AND_NEW = [DEBIAN, "26"]
WORK = str(SCRIPTS / "work.js")


def profile(start, trace, version, script, *arguments, tracing=("profile", "-F", 999), **options):
    """Traces a program that is already running, from its "ready" to its "done"."""
    target = launch(start, version, script, *arguments, **options)
    tracer = trace(*tracing, "-p", target.pid)
    target.send()
    target.expect("done")
    return tracer.interrupt().wait()


def place(frame):
    return frame["function"], frame.get("file"), frame.get("line")


def in_work(function):
    return function, WORK, line_of("node/work.js", function)


def play_scenes(start, trace, version, *scenes, flags=()):
    """Returns each scene's row, and V8's account of its stack."""
    target = launch(start, version, "scenes.js", node.addon(), *scenes,
                    flags=["--allow-natives-syntax", *flags])
    tracer = trace("syscalls", "umask", "--stack", "--by", "arg0", "-p", target.pid)
    target.send()
    told = [json.loads(line) for line in iter(lambda: read_line(target.process.stdout), "done\n")]
    result = tracer.interrupt().wait()
    assert "JIT" not in result.notes and result.completeness == 1, result.health
    rows = {row["keys"]["arg0"]: row for row in result.rows}
    return {scene: (rows[number], frames) for scene, number, frames in told}


def assert_as_told(scene, row, frames):
    """The stack is taken in process.umask(), which has a frame or two of Node's own."""
    assert row["complete"], scene
    ours = script_frames(row)[script_names(row).index("mark"):]
    assert node.as_told({"stack": ours}) == node.told_places(frames), scene
    told = [(name, file) for name, file, line in frames if line and "wasm:" not in (file or "")]
    for frame, (name, file) in zip(ours, told):
        # Node renames some of its own functions as it runs.
        if not (file or "").startswith("node:"):
            assert frame["function"] == name or \
                (name in (None, "eval") and frame["function"].startswith("(anonymous ")), scene


@pytest.mark.architecture
@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_are_those_that_v8_gives(version, start, trace):
    scenes = play_scenes(start, trace, version)
    assert len(scenes) >= 21
    for scene, (row, frames) in scenes.items():
        assert_as_told(scene, row, frames)
    for tier in {"turbofan", "deoptimised"}:
        assert [frame["function"] for frame in script_frames(scenes[tier][0])
                if frame.get("inlined") and "/shop/" in frame["file"]] == ["tax", "price"]
    line = line_of("node/scenes.js", "two on a line")
    inner, outer = (name for name in script_names(scenes["anonymous"][0]) if f":{line}:" in name)
    assert inner != outer
    assert follows(["Builtins_ArrayFilter", outer, "Builtins_ArrayMap"],
                   names(scenes["anonymous"][0]))
    assert follows(["mark", "[WebAssembly]", "wasm"], names(scenes["wasm"][0]))
    assert follows(["called", "addon_call_back", "addon", "main"], names(scenes["addon"][0]))


@pytest.mark.kernel
def test_stacks_on_every_kernel(start, trace):
    for scene, (row, frames) in play_scenes(start, trace, DEBIAN, "turbofan", "addon").items():
        assert_as_told(scene, row, frames)


@pytest.mark.parametrize("version, flag", [
    (DEBIAN, "--max-old-space-size=8192"), ("22", "--interpreted-frames-native-stack"),
    ("20", "--inspect=127.0.0.1:0"), ("24", "--no-short-builtin-calls")])
def test_flags_that_change_v8s_frames(version, flag, start, trace):
    scenes = play_scenes(start, trace, version, "interpreted", "baseline", "sorted", flags=[flag])
    for scene, (row, frames) in scenes.items():
        assert_as_told(scene, row, frames)


@pytest.mark.parametrize("version", [DEBIAN, "22", "24", "26"])
def test_samples_in_inlined_code(version, start, trace):
    result = profile(start, trace, version, "work.js", "inlined", 0.4)
    rows = result.within("square")
    assert sum(row["count"] for row in rows) > 0.8 * result.samples_in("main") > 50
    assert result.completeness >= 0.98 and "perf" not in result.notes
    chain = [in_work("square"), in_work("sumSquares"), in_work("main")]
    assert all(follows([name for name, _, _ in chain], script_names(row)) for row in rows)
    assert result.count(lambda row: follows(chain, map(place, script_frames(row)))) > \
        0.8 * result.samples_in("square")
    assert result.count(lambda row: any(place(frame) == in_work("square") and frame.get("inlined")
                                        for frame in row["stack"])) > 10


@pytest.mark.parametrize("version", VERSIONS)
def test_constant_collection_yields_no_wrong_name(version, start, trace):
    result = profile(start, trace, version, "churn.js", 1.2, tracing=("profile", "-F", 999),
                     flags=["--expose-gc", "--compact-on-every-full-gc"])
    files, functions = set(), ["outer", "middle", "inner"]
    for row in result.rows:
        ours = [frame for frame in script_frames(row)
                if "/churn/" in frame.get("file", "") or re.search(r"_\d+$", frame["function"])]
        if not ours:
            continue
        # A function that was collected before it could be read has its name, and may lack its file.
        number = int(re.search(r"\d+", ours[0]["function"])[0])
        files.update(frame.get("file") for frame in ours)
        for frame in ours:
            assert frame.get("file") in (f"/churn/{number}.js", None), names(row)
        if ours[-1]["function"].startswith("(anonymous "):
            assert len(ours) == 1
            continue
        for depth, frame in enumerate(reversed(ours)):
            assert frame["function"] == f"{functions[depth]}_{number}", names(row)
            assert frame.get("line") in (number + 2 + depth, None)
    assert len(files - {None}) > 10 and result.completeness >= 0.98, result.health
    assert result.samples_in("[garbage collection]") > 0.2 * result.count()


@pytest.mark.parametrize("version", OLD_AND_NEW)
@pytest.mark.parametrize("kind, chain", [
    ("wasm", ["[WebAssembly]", "callWasm", "main"]),
    ("regexp", ["[regular expression]", "match", "main"]),
    ("deep", ["square", *(f"level{number}" for number in range(100, 0, -1)), "main"])],
    ids=["wasm", "regexp", "deep"])
def test_other_code_keeps_the_stack_whole(kind, chain, version, start, trace):
    result = profile(start, trace, version, "work.js", kind, 0.3)
    assert result.count(lambda row: row["complete"] and follows(chain, names(row))) > \
        0.8 * result.samples_in("main") > 30


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_collection_is_a_frame_on_every_thread(version, start, trace):
    result = profile(start, trace, version, "work.js", "litter", 0.5)
    assert result.count(lambda row: follows(["[garbage collection]", "litter"], names(row))) > 5
    # ScavengeJob and ScavengeTaskObserver only schedule a collection.
    for row in result.rows:
        if any("Scavenger" in (name or "") for name in names(row)):
            assert "[garbage collection]" in names(row)


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_an_idle_event_loop_is_a_frame_and_a_wait_in_javascript_is_not(version, start, trace):
    wall = ("profile", "--mode", "wall")
    result = profile(start, trace, version, "work.js", "idle", tracing=wall)
    assert 0.25e9 < result.time_in("[idle event loop]", "sleeping") <= result["duration_ns"]
    result = profile(start, trace, version, "work.js", "nap", tracing=wall)
    assert result.time_ns(lambda row: in_work("nap") in map(place, script_frames(row))) > 0.19e9
    assert result.time_in("[idle event loop]", "sleeping") < 0.1e9


@pytest.mark.parametrize("kind, function, key, version", [
    ("workers", "spinInWorker", "tid", DEBIAN), ("workers", "spinInWorker", "tid", "22"),
    ("cluster", "spinInChild", "pid", "26")])
def test_workers_and_clusters(kind, function, key, version, start, trace):
    result = profile(start, trace, version, "work.js", kind, 0.3,
                     tracing=("profile", "-F", 999, "--by", key, "--follow"))
    rows = result.within(function)
    assert len({row["keys"][key] for row in rows}) == 2
    assert sum(row["count"] for row in rows if row["complete"]) >= \
        0.95 * result.samples_in(function), result.health
    assert "runtimes" not in result.notes


@pytest.mark.kernel
@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_dump_shows_a_worker(version, start):
    target = launch(start, version, "work.js", "parked")
    wait_until_asleep(target.pid)
    result = report("dump", "-p", target.pid)
    [row] = result.within("waitInWorker")
    assert place(script_frames(row)[0]) == in_work("waitInWorker")
    assert result.completeness == 1 and result.samples_in("[idle event loop]") == 1


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_a_crash_in_an_add_on(version, start, trace):
    target = launch(start, version, "work.js", "crash", node.addon())
    tracer = trace("crash", "-p", target.pid)
    target.send()
    [row] = tracer.wait().rows
    assert row["complete"] and names(row)[0] == "addon_crash"
    assert [place(frame)[:2] for frame in script_frames(row)[:2]] == \
        [("crash", WORK), ("main", WORK)]


@pytest.mark.parametrize("version", OLD_AND_NEW)
def test_an_express_server(version, start, trace):
    target = launch(start, version, "server.js", ready=None)
    url = f"http://127.0.0.1:{int(target.expect('ready').split()[1])}/baskets/3000"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(url).read()
    tracer = trace("profile", "-F", 1999, "-p", target.pid)
    for _ in range(100):
        opener.open(url).read()
    result = tracer.interrupt().wait()
    assert result.completeness >= 0.99, result.health
    assert result.samples_in("renderBasket") > 30
    for row in result.within("renderBasket"):
        assert follows(["renderBasket", "handle", "authenticate", "parserOnIncoming", "uv_run"],
                       names(row))


@pytest.mark.parametrize("version", [DEBIAN, "24"])
def test_the_typescript_compiler_as_a_command_leaves_nothing_behind(version, tmp_path):
    (tmp_path / "a.ts").write_text("export const total: number = [1, 2].length;\n")
    result = report("-F", 999, "--", node.program(version), node.MODULES / "typescript/lib/tsc.js",
                    "--noEmit", "--lib", "es5", "a.ts", cwd=tmp_path, env=node.environment(version))
    assert result.completeness >= 0.97, result.health
    whole = result.count(lambda row: row["complete"] and "executeCommandLine" in names(row))
    assert whole >= 0.98 * result.samples_in("executeCommandLine") > 100, result.health
    source = (node.MODULES / "typescript/lib/tsc.js").read_text().split("\n")
    calls = [(callee["function"], source[caller["line"] - 1]) for row in result.rows
             for callee, caller in zip(script_frames(row), script_frames(row)[1:])
             if callee["function"] == "parseSourceFileWorker" and "line" in caller]
    assert calls and all(f"{name}(" in text for name, text in calls)
    assert os.listdir(tmp_path) == ["a.ts"]
    assert not any(Path(f"/tmp/perf-{pid}.map").exists() for pid in result.counts("pid"))


def test_only_a_node_that_we_read_keeps_its_environment(tmp_path):
    def options_of(*command):
        return run("--", *command, "-p", "process.env.NODE_OPTIONS", cwd=tmp_path,
                   env={"PATH": os.environ["PATH"]})

    result = options_of(node.program("22"))
    assert result.stdout.startswith("undefined\n") and "NODE_OPTIONS" not in result.stderr
    result = options_of(node.unknown_program())
    assert result.stdout.startswith("--perf-basic-prof")
    for log in tmp_path.glob("isolate-*.log"):
        Path(f"/tmp/perf-{log.name.split('-')[2]}.map").unlink(missing_ok=True)


def test_text_folds_the_plumbing_away_unless_asked(start):
    target = launch(start, "22", "work.js", "nap")
    wait_until_asleep(target.pid)
    plain, native = (run("dump", "-p", target.pid, *more).stdout for more in [[], ["--native"]])
    assert "work.js:" in plain and "Builtins_JSEntry" not in plain and "Execution::" not in plain
    assert "Builtins_JSEntry" in native and "Execution::Call" in native
