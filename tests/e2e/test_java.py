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
from harness.tracer import follows, names, report, run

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


def with_libjvm(replacement, version=java.DEBIAN_VERSION):
    """Words that run a command with another libjvm.so, in a mount namespace of its own."""
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"',
            replacement, java.libjvm(version)]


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
            [copy] = copies
            assert ["Work.runEven", "Work.runOdd"][copy % 2] in names(row)
            seen.add(copy)
    assert len(seen) > 3 and result.within("[unreadable frames]") and "jcmd" not in result.notes


@pytest.mark.parametrize("version", [21, 25])
def test_virtual_thread_shows_its_carrier_and_says_if_frames_are_frozen(profile, version):
    result = profile(version, "Work", 30, "virtual")
    assert_whole_and_named(result)
    carrier = ["jdk.internal.vm.Continuation.run", "java.util.concurrent.ForkJoinWorkerThread.run"]
    for row in result.within("Work.neverParked"):
        assert names(row).count("Work.descend") == 201 and follows(carrier, names(row))
        assert "[frozen frames]" not in names(row)
    for row in result.within("Work.afterParking"):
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
