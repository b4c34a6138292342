"""Stacks are whole, whatever built the program."""

import math
import subprocess

import pytest

from harness import IN_VM, IS_ARM, workloads
from harness.build import build
from harness.tracer import follows, names, report

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
BUILDS = {
    "pie": ("gcc", []),
    "no-pie": ("gcc", ["-no-pie", "-fno-pie"]),
    "static": ("gcc", ["-static"]),
    "static-pie": ("gcc", ["-static-pie"]),
    "lld": ("clang", ["-fuse-ld=lld"]),
    "mold": ("gcc", ["-fuse-ld=mold"]),
    "musl": ("musl-gcc", []),
    "musl-static": ("musl-gcc", ["-static"]),
    "debug-frame": ("gcc", ["-g", *NO_TABLES]),
    "debug-frame-zlib": ("gcc", ["-g", "-gz", *NO_TABLES]),
    "frame-pointers-only": ("gcc", ["-fno-omit-frame-pointer", *NO_TABLES]),
    "no-rules-at-all": ("gcc", NO_TABLES),
}


def profile(mode, amount=300, variant="pie", options=()):
    compiler, flags = BUILDS[variant]
    return report("-F", 999, *options, "--", build("stacks.c", *flags, compiler=compiler),
                  mode, amount)


def from_main(variant):
    """On arm64, musl's _start only jumps, and so has no frame."""
    return ["main"] if IS_ARM and "musl" in variant else ["main", "_start"]


def assert_whole(rows, *chain):
    for row in rows:
        assert row["complete"] and follows(chain, names(row)), (row.get("reason"), names(row))


@pytest.mark.architecture
@pytest.mark.parametrize("variant", BUILDS)
def test_calls_through_libc_are_whole_on_main_and_other_threads(variant):
    result = profile("sort", 250, variant)
    assert_whole(result.within("sort_words"))
    assert_whole(result.within("compare"), "compare", "sort_words")
    on_main = result.count(lambda row: follows(["sort_words", *from_main(variant)], names(row)))
    assert 0.3 < on_main / result.samples_in("sort_words") < 0.7
    # An emulated machine takes long to start a program.
    assert result.samples_in("sort_words") > (0.4 if IN_VM else 0.9) * result.count()


@pytest.mark.kernel
@pytest.mark.parametrize("variant", ["pie", "musl"])
@pytest.mark.parametrize("mode, caller", [("signal", "on_own_stack"),
                                          ("altstack", "on_alternate_stack")])
def test_handler_is_joined_to_what_it_interrupted(variant, mode, caller):
    assert_whole(profile(mode, variant=variant).within("leaf"),
                 "leaf", "handler", "interrupted", caller, *from_main(variant))


def test_recursion_2000_deep_is_whole():
    for row in profile("recurse", 2000).within("leaf"):
        assert row["complete"] and names(row).count("recurse") == 2000


def test_stack_beyond_the_limit_says_so_and_the_flag_raises_it():
    result = profile("recurse", 10000)
    assert {row["reason"] for row in result.within("leaf")} == {"stack_limit"}
    assert result.health["incomplete"]["stack_limit"] >= result.samples_in("leaf")
    assert "--stack-size" in result.notes
    for row in profile("recurse", 10000, options=["--stack-size", "2M"]).within("leaf"):
        assert row["complete"] and names(row).count("recurse") == 10000


@pytest.mark.architecture
def test_vdso_is_unwound():
    rows = [row for row in profile("vdso").rows
            if any(frame["module"] == "[vdso]" for frame in row["stack"])]
    assert rows
    assert_whole(rows, "main", "_start")


@pytest.mark.architecture
@pytest.mark.parametrize("variant", ["pie", "lld", "mold"])
def test_plt_entry_is_named_and_unwound(variant):
    assert_whole(profile("plt", 200, variant).within("sched_getcpu@plt"),
                 "sched_getcpu@plt", "spin_in_plt", "main", "_start")


@pytest.mark.architecture
@pytest.mark.parametrize("mode, amount", [("realigned", 300), ("hollow", 128)])
def test_odd_frames_are_whole(mode, amount):
    assert_whole(profile(mode, amount).within("leaf"), "leaf", mode, "main", "_start")


@pytest.mark.architecture
def test_fiber_ends_at_its_own_start():
    for row in profile("fiber").within("leaf"):
        assert row["complete"] and names(row)[-3:-1] == ["leaf", "in_fiber"]


@pytest.mark.architecture
def test_goroutines_are_whole_and_only_their_own_stack_is_copied():
    result = report("-F", 999, "--", build("goroutines.go"))
    for row in result.within("main.leaf"):
        if names(row)[0] == "main.leaf":
            assert row["complete"] and names(row)[1] == "main.spin"
            assert names(row)[-1].startswith("runtime.goexit")
    assert result.health["stack_bytes"] / result.count() < 8192


@pytest.mark.architecture
def test_32_bit_process_is_marked(tmp_path):
    source = tmp_path / "spin.c"
    triple, leave = (("armv7-linux-gnueabi", "mov r7, #1; mov r0, #0; svc #0") if IS_ARM else
                     ("i386-linux-gnu", "mov $1, %eax; xor %ebx, %ebx; int $0x80"))
    source.write_text("void _start(void) { for (volatile int i = 0; i < 100000000; i++);"
                      f'__asm__("{leave}"); }}')
    subprocess.run(["clang", f"--target={triple}", "-fuse-ld=lld", "-nostdlib", "-static", source,
                    "-o", tmp_path / "spin"], check=True)
    result = report("-F", 999, "--", tmp_path / "spin")
    assert {row["reason"] for row in result.within("_start")} == {"32_bit_process"}


@pytest.mark.parametrize("name", workloads.NAMES)
def test_debian_programs_are_whole(name, tmp_path):
    result = report("-F", 1999, "--", *workloads.command(name, 1.5, tmp_path))
    assert result.count() > 500 and result.health["lost"] == 0
    assert result.completeness >= 0.995, result.health


def test_shares_are_true():
    result = profile("split", 2100)
    total = result.samples_in("leaf")
    assert total > 1500
    for function, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        sigma = math.sqrt(share * (1 - share) / total)
        assert abs(result.samples_in(function) / total - share) < 4 * sigma
