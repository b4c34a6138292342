"""Java frames, from JVMs that were started with no thought of tracer."""

import math
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import java, runtimes
from harness.build import SOURCES, line_of
from harness.java import java_frames, java_names
from harness.process import read_line
from harness.tracer import OWN_PID_NAMESPACE, follows, names, report, run

GENERATED = r"\$\$Lambda|LambdaForm\$|\$Holder\."
QUIET = "-XX:CompileCommand=quiet"
every_version = pytest.mark.parametrize("version", java.VERSIONS)
PLAIN = {name: value for name, value in os.environ.items() if name != "JAVA_TOOL_OPTIONS"}


@pytest.fixture
def profile(start, trace):
    """Attaches to a JVM that is warm, for as long as it takes to use that much CPU time."""
    def attach(version, *words, cpu_s=0.5, options=()):
        target = start(*java.command(version, *words), skips_lines=True, stderr=subprocess.DEVNULL)
        tracer = trace("-p", target.pid, "-F", 1999, *options)
        java.wait_for_cpu(target.pid, cpu_s)
        result = tracer.interrupt().wait()
        target.close()
        return result

    return attach


def assert_whole_and_named(result):
    assert result.completeness >= 0.99 and runtimes.named_share(result) >= 0.995, result.health
    assert "jcmd" not in result.notes and "PreserveFramePointer" not in result.notes


def as_java_prints(row):
    """A native method has line -2 there. A lambda's class is hidden, or has a name of the run."""
    return [f"{frame['function']} {frame.get('file')} {frame.get('line', -2)}"
            for frame in java_frames(row) if "$$Lambda" not in frame["function"]]


def play_scenes(start, version, *flags, under=()):
    """Returns the process, and its own account of each thread's stack."""
    flags = ["-Xbatch", QUIET, "-XX:CompileCommand=exclude,Scenes::stopAtZero", *flags]
    target = start(*under, *java.command(version, *flags, "Scenes"), ready=None)
    lines = iter(lambda: read_line(target.process.stdout), "ready\n")
    return target, {name: [frame for frame in frames if not re.search(GENERATED, frame)]
                    for name, *frames in (line.rstrip("\n").split("\t") for line in lines)}


def assert_scenes(result, told):
    """Some versions hide the JDK's own forwarding methods, so there we may have more frames."""
    rows = {row["thread"]["name"]: row for row in result.rows if "thread" in row}
    assert len(told) == 13 and result.completeness == 1
    for name, expected in told.items():
        ours = as_java_prints(rows[name])
        assert [frame for frame in ours if frame in expected or frame.startswith("Scenes")] == \
            expected, name
        assert len(ours) - len(expected) <= 3, (name, ours)
    return rows


@pytest.mark.architecture
@every_version
def test_each_kind_of_frame_is_as_the_jvm_itself_tells_it(start, version):
    target, told = play_scenes(start, version)
    rows = assert_scenes(report("dump", "-p", target.pid), told)

    def inlined(scene):
        return {frame["function"] for frame in java_frames(rows[scene]) if frame.get("inlined")}

    assert not inlined("interpreted") and "Scenes.leaf" in inlined("compiled by C2")
    assert "Scenes.middle" in inlined("replaced on the stack") & inlined("compiled by C1")
    assert "Scenes$Shape.area" in inlined("deoptimised")
    assert follows(["Scenes.stop", "Java_Bridge_callBack", "Bridge.callBack"] +
                   ["Java_Bridge_callBack", "Bridge.callBack", "Scenes$$Lambda.play",
                    "java.lang.Thread.run"], names(rows["through C"]))
    assert {frame["kind"] for frame in java_frames(rows["stream"])} == {"jit"}


@pytest.mark.parametrize("version, flag", [
    (8, "-XX:-UseCompressedOops"), (11, "-XX:+PreserveFramePointer"), (17, "-XX:+UseZGC"),
    (25, "-XX:+UseZGC"), (25, "-XX:+UseCompactObjectHeaders")])
def test_other_layouts_of_frames_and_objects(start, version, flag):
    target, told = play_scenes(start, version, flag)
    assert_scenes(report("dump", "-p", target.pid), told)


def with_libjvm(replacement, version=java.DEBIAN_VERSION):
    """Words that run a command with another libjvm.so, in a mount namespace of its own."""
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"',
            replacement, java.libjvm(version)]


def test_stripped_jvm_in_a_container(start, tmp_path):
    subprocess.run(["strip", java.libjvm(), "-o", tmp_path / "stripped"], check=True)
    target, told = play_scenes(start, java.DEBIAN_VERSION,
                               under=[*OWN_PID_NAMESPACE, *with_libjvm(tmp_path / "stripped")])
    pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    assert_scenes(report("dump", "-p", pid), told)


@pytest.mark.architecture
@every_version
def test_prologues_stubs_exceptions_and_calls_to_c_are_whole(profile, version):
    result = profile(version, "Work", 5, "calls", "exceptions", "crossings", "garbage", cpu_s=0.8)
    assert_whole_and_named(result)
    for kind in ["calls", "exceptions", "garbage"]:
        assert all(java_names(row)[-3:] == [f"Work.{kind}", "Work.perform", "Work.main"]
                   for row in result.within(f"Work.{kind}") if row["complete"])
    assert all(follows(["spin_in_c", "Java_Bridge_spin", "Bridge.spin", "Work.inJavaAgain",
                        "Java_Bridge_callBack", "Bridge.callBack", "Work.crossings", "Work.main"],
                       names(row)) for row in result.within("spin_in_c") if row["complete"])


@pytest.mark.parametrize("version, flag", [(8, "-Xint"), (25, "-Xint"),
                                           (11, "-XX:TieredStopAtLevel=1"), (17, "-Xmixed"),
                                           (21, "-XX:-TieredCompilation")])
def test_time_is_split_between_two_callers_as_it_was_spent(profile, version, flag):
    result = profile(version, flag, "Work", 10, "split")
    often, seldom = result.samples_in("Work.often"), result.samples_in("Work.seldom")
    assert_whole_and_named(result)
    assert abs(seldom / (often + seldom) - 0.1) < 5 * math.sqrt(0.09 / (often + seldom)) + 0.01
    places = {(frame["function"], frame["file"], frame["line"])
              for row in result.within("Work.fib") for frame in java_frames(row)
              if frame["function"] in ("Work.fib", "Work.often")}
    assert {("Work.fib", "Work.java", line_of("java/Work.java", "recurses")),
            ("Work.often", "Work.java", line_of("java/Work.java", "often"))} <= places


@pytest.mark.parametrize("version, collector", [(8, "Parallel"), (11, "G1"), (17, "Serial"),
                                                (21, "Z"), (25, "G1")])
def test_collection_is_shown_as_such(profile, version, collector):
    result = profile(version, f"-XX:+Use{collector}GC", "Work", 3, "garbage", "collect")
    assert_whole_and_named(result)
    assert result.samples_in("[garbage collection]") > 0.2 * result.count()


def test_the_jvms_own_code_is_folded_away_unless_asked_for(start):
    target = start(*java.command(java.DEBIAN_VERSION, "Work", 1, "nap", "collect"))
    usual, native = (run("-p", target.pid, "--mode", "offcpu", "-d", "500ms", "--format", "folded",
                         *options).stdout for options in ([], ["--native"]))
    assert "Work.main;Work.perform;java.lang.Thread.sleep;" in usual
    assert re.search(r"java.lang.Runtime.gc;(\w+;)?\[garbage collection\]", usual)
    assert "JVM_Sleep" not in usual and "JVM_Sleep" in native


@pytest.mark.parametrize("version", [8, 21])
def test_code_that_is_freed_does_not_pass_its_name_on(start, trace, version):
    """While tracer is stopped, classes are unloaded and their twins get the same addresses."""
    target = start(*java.command(version, "-XX:ReservedCodeCacheSize=3m", "Work", 3, "churn"),
                   skips_lines=True, stderr=subprocess.DEVNULL)
    tracer = trace("-p", target.pid, "-F", 999)
    for order in [signal.SIGSTOP, signal.SIGCONT]:
        java.wait_for_cpu(target.pid, 0.6)
        tracer.process.send_signal(order)
    result = tracer.interrupt().wait()
    seen = set()
    for row in result.rows:
        copies = {int(number) for number in re.findall(r"Churn(\d+)", str(java_names(row)))}
        if copies and row["complete"] and "Work$Loader.copy" not in names(row):
            digits = [{"Work.zero": "0", "Work.one": "1"}.get(name, "") for name in names(row)]
            assert copies == {int("".join(digits), 2)}, names(row)
            seen |= copies
    assert len(seen) > 3 and result.within("[unreadable frames]") and "jcmd" not in result.notes


@pytest.mark.parametrize("version", [21, 25])
def test_virtual_thread_shows_its_carrier_and_says_if_frames_are_frozen(profile, version):
    result = profile(version, "Work", 30, "virtual")
    assert_whole_and_named(result)
    carrier = ["jdk.internal.vm.Continuation.run", "java.util.concurrent.ForkJoinWorkerThread.run"]
    for row in [row for row in result.within("Work.neverParked") if row["complete"]]:
        assert names(row).count("Work.descend") == 201 and follows(carrier, names(row))
        assert "[frozen frames]" not in names(row)
    for row in [row for row in result.within("Work.afterParking") if row["complete"]]:
        is_thawed = names(row).count("Work.descend") == 201
        assert is_thawed or follows(["Work.descend", "[frozen frames]", *carrier], names(row))
    assert result.within("[frozen frames]")


def test_jetty_under_load(profile):
    result = profile(java.DEBIAN_VERSION, "Shop", 200, cpu_s=2)
    assert_whole_and_named(result)
    assert result.samples_in("[compilation]") and result.samples_in("Shop.stock")
    for row in result.within("Shop.doGet"):
        assert not row["complete"] or follows(
            ["Shop.doGet", "javax.servlet.http.HttpServlet.service",
             "org.eclipse.jetty.server.Server.handle", "java.lang.Thread.run"], names(row))
    assert any(frame["kind"] == "kernel" for row in result.within("Shop.main")
               for frame in row["stack"])


@pytest.mark.parametrize("version", [8, java.DEBIAN_VERSION])
def test_javac_is_read_from_its_start_and_its_environment_is_left_alone(version, tmp_path):
    said = run("-F", 999, "-o", tmp_path / "run.json", "--", java.tool("javac", version), "-d",
               tmp_path, SOURCES / "java/Locks.java", env=PLAIN)
    result = report("report", tmp_path / "run.json")
    assert said.returncode == 0 and "JAVA_TOOL_OPTIONS" not in said.stderr
    # The last moments are lost if the JVM is gone before tracer has read their methods.
    assert result.completeness >= 0.9
    assert all(java_names(row)[-1] == "com.sun.tools.javac.Main.main" for row in
               result.within("com.sun.tools.javac.main.JavaCompiler.compile") if row["complete"])


def test_system_calls_and_probes_have_java_frames(start, trace):
    target = start(*java.command(java.DEBIAN_VERSION, "Workload"))
    tracer = trace("syscalls", "-p", target.pid, "mkdir*", "--stack")
    for _ in range(5):
        target.send("call /")
        target.expect("done")
    [row] = tracer.interrupt().wait().rows
    assert row["count"] == 5 and row["complete"]
    assert java_names(row)[1:] == ["java.io.File.mkdir", "Workload.inner", "Workload.outer",
                                   "Workload.main"]


@pytest.mark.architecture
@every_version
def test_a_fault_in_jni_code_has_java_frames(start, trace, version, tmp_path):
    target = start(*java.command(version, "Bridge"), cwd=tmp_path)
    tracer = trace("crash", "-p", target.pid)
    target.process.communicate(b"\n")
    assert target.process.returncode == -signal.SIGABRT
    [row] = tracer.wait().rows
    assert (row["name"], row["signal"]["address"], row["complete"]) == ("SIGSEGV", 8, True)
    assert names(row)[0] == "Java_Bridge_store"
    assert as_java_prints(row) == [
        "Bridge.store Bridge.java -2",
        f"Bridge.corrupt Bridge.java {line_of('java/Bridge.java', 'stores')}",
        f"Bridge.main Bridge.java {line_of('java/Bridge.java', 'corrupts')}"]


def jstack_deadlocks(pid, version):
    """Each waiter's name, and that of the thread which holds its lock."""
    text = subprocess.check_output([java.tool("jstack", version), str(pid)], text=True)
    return dict(re.findall(r'^"(.*)":\n  waiting .*\n.* held by "(.*)"', text, re.M))


@pytest.mark.parametrize("version, flags", [*((version, []) for version in java.VERSIONS),
                                            (25, ["-XX:+UseZGC", "-Xcomp", QUIET,
                                                  "-XX:CompileCommand=compileonly,Locks::*"])])
def test_dump_finds_the_deadlocks_that_jstack_finds(start, cleanup, version, flags):
    target = start(*java.command(version, *flags, "Locks", "hang"))
    cleanup.callback(Path(f"/tmp/.java_pid{target.pid}").unlink, missing_ok=True)
    result = report("dump", "-p", target.pid)
    rows = {row["thread"]["name"]: row for row in result.rows if "thread" in row}
    name_of = {row["keys"]["tid"]: name for name, row in rows.items()}
    ours = {name_of[lock["waiter"]]: name_of[lock["owner"]]
            for cycle in result["deadlocks"] for lock in cycle["locks"]}
    assert len(ours) == 4 and ours == jstack_deadlocks(target.pid, version)
    waits = {name: (row["wait"].get("kind"), row["wait"].get("object", "").split("@")[0])
             for name, row in rows.items()}
    assert waits.items() >= {
        "transfer from the account": ("monitor", "Locks$Ledger"),
        "wants the class": ("monitor", "Locks.class"),
        "holds the class": ("park", "Thread.sleep"),
        "left then right": ("mutex", "ReentrantLock in Locks.lockBoth"),
        "object wait": ("condvar", "Object.wait")}.items()
    assert [(waits[name][0], waits[name][1].split()[0]) for name in ["queue", "latch", "semaphore"]
            ] == [("condvar", "ArrayBlockingQueue"), ("barrier", "CountDownLatch"),
                  ("semaphore", "Semaphore")]
    assert name_of[rows["wants the class"]["wait"]["owner"]] == "holds the class"
    assert "not checked" not in result.notes


def test_dump_says_that_it_misses_virtual_threads(start):
    target = start(*java.command(21, "Work", 1, "virtual", "nap"))
    assert "a virtual thread that waits is on no thread" in report("dump", "-p", target.pid).notes


def test_dump_prints_whole_thread_names(start):
    target = start(*java.command(java.DEBIAN_VERSION, "Locks", "hang"))
    text = " ".join(run("dump", "-p", target.pid).stdout.split())
    assert re.search(r"waiting for monitor Locks\$Ledger@0x\w+, held by thread \d+: "
                     r"\d+ \(transfer from the account\)", text)


@every_version
def test_locks_counts_contention_as_contended_and_a_queue_as_idle(start, version):
    target = start(*java.command(version, "Locks", "contend"))
    result = report("locks", "-p", target.pid, "-d", "700ms")

    def waits_under(function, leaving_out="java.lang.Thread.sleep"):
        return {(row["name"], row["keys"]["state"], row["keys"]["lock"].split("@")[0])
                for row in result.within(function) if leaving_out not in names(row) and
                row["name"] not in ("futex", "semaphore")}

    assert waits_under("Locks.book") >= {("monitor", "contended", "Locks$Ledger")}
    assert waits_under("Locks.audit") >= {("mutex", "contended", "ReentrantLock in Locks.audit")}
    assert {wait[:2] for wait in waits_under("java.util.concurrent.ArrayBlockingQueue.take")} == \
        {("condvar", "idle")}


@pytest.fixture
def unreadable(tmp_path):
    """Words that run Busy on a JVM which does not export the table of its structures."""
    library = shutil.copy(java.libjvm(), tmp_path / "libjvm.so")
    library.write_bytes(library.read_bytes().replace(b"gHotSpotVMStructs\0",
                                                     b"gHotSpotVMStructz\0"))
    return lambda seconds: [*with_libjvm(library), *runtimes.command("java", seconds, tmp_path)]


def test_unreadable_jvm_is_named_from_the_map_that_it_writes_at_exit(unreadable):
    result = report("-F", 999, "--", *unreadable(0.6), env=PLAIN)
    runtimes.remove_maps(result)
    assert result.completeness >= 0.98 and runtimes.named_share(result) >= 0.99
    assert any(follows(["long Busy.fib(int)", "JavaMain"], names(row)) for row in result.rows)
    assert "cannot read" in result.notes


def test_unreadable_jvm_is_told_the_exact_command_and_that_works(start, trace, cleanup, unreadable):
    target = start(*unreadable(600), env=PLAIN)
    cleanup.callback(Path(f"/tmp/perf-{target.pid}.map").unlink, missing_ok=True)
    notes = report("-p", target.pid, "-F", 999, "-d", "300ms").notes
    assert "cannot read" in notes
    assert "no frame pointer; start java with -XX:+PreserveFramePointer" in notes
    assert "not checked" in report("dump", "-p", target.pid).notes
    tracer = trace("-p", target.pid, "-F", 999)
    subprocess.run(re.search(r"run `(jcmd \d+ .*?)`", notes)[1].split(), check=True)
    assert tracer.interrupt().wait().within("long Busy.fib(int)")
