"""The first inputs of each target. They are made afresh, and each must be understood."""

import ctypes
import functools
import gzip
import json
import struct
import subprocess
import tempfile
from pathlib import Path

from fuzz.v8_seeds import v8_heap, v8_positions, v8_translations
from harness import TOP, TRACER, made_up
from harness.build import build
from harness.interpreters import script
from harness.process import Target

SOURCES = Path(__file__).parent / "sources"
CODE = SOURCES / "code.cpp"
STORED = TOP / "tests" / "e2e" / "stored"
SMALL = "-nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"


def made_by(command, source=""):
    """The file "out" that a shell command leaves in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["sh", "-ec", command], input=source.encode(), cwd=folder, check=True)
        return (Path(folder) / "out").read_bytes()


def library(compiler, flags, then=""):
    return made_by(f"{compiler} -O2 -fPIC -shared {SMALL} {flags} {CODE} -o out; {then}")


def unwind():
    with_handlers = library("g++", "-s")
    expressions = """
        .text; .cfi_sections .debug_frame; .cfi_startproc; .fill 32, 1, 0x90
        .cfi_remember_state; .cfi_escape 0x0f, 6, 0x77, 0, 0x06, 0x31, 0x33, 0x24; .fill 16, 1, 0x90
        .cfi_restore_state; .cfi_register 3, 4; .cfi_val_offset 6, -16; .cfi_undefined 12
        .cfi_escape 0x10, 13, 7, 0x12, 0x28, 1, 0, 0x96, 0x23, 8; .fill 16, 1, 0x90
        .cfi_endproc; push %rbp; mov %rsp, %rbp; sub $32, %rsp; call .; leave; ret; .fill 20
    """
    return [with_handlers, library("clang++", "-s -Wl,--no-eh-frame-hdr"),
            made_by(f"gcc -shared {SMALL} -x assembler - -o out", expressions)]


def usdt():
    def with_operands(operands):
        return made_by(f"gcc -shared {SMALL} -x assembler - -o out", f"""
            .text; site: nop; ret
            .data; semaphore: .short 0; .type g, @object; g: .quad 0; .size g, 8
            .section .tdata, "awT"; .type t, @object; t: .quad 0; .size t, 8
            .section .stapsdt.base, "a"; base: .byte 0
            .section .note.stapsdt, "", @note; .long 8, 2f - 1f, 3; .asciz "stapsdt"
            1: .quad site, base, semaphore; .asciz "app", "tick", "{operands}"; 2: .balign 4
        """)

    return [with_operands(operands) for operands in [
        "-4@%eax 8@(%rsp) -4@$-1 8f@%rax 1@%ah 8@%xmm0 %r15 -2@-0x18(%rbp, %rsi, 2)",
        "-4@g(%rip) -4@4+g(%rip) -4@g+4(%rip) -4@g(,%rsi,4) -4@%fs:t@tpoff 8@t@dtpoff(%rax)"]]


def symbols():
    return [library("g++", ""), library("g++", "-s -fcf-protection -Wl,-z,ibtplt"),
            made_by(f"g++ -O2 -g1 -c {CODE} -o out")]


def go():
    return [made_by(f"gcc -s {SMALL} -Wl,-e0 {flags} {SOURCES / 'go_tables.s'} -o out")
            for flags in ["-static", "-static -Wa,--defsym,OLD=1", "-shared"]]


def dwarf():
    def holding(part):
        return (f"for name in $(readelf -SW {part} | grep -o '[.]debug_[a-z_.]*'); do "
                f"objcopy --dump-section $name=part {part} copy; "
                "objcopy --add-section $name=part out; done")

    split = "-g -gsplit-dwarf -Xclang -split-dwarf-file -Xclang input.dwp -c -o out.o"
    return [
        *(library("g++", flags) for flags in
          ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-g -gdwarf64", "-g -gz"]),
        library("clang++", "-gdwarf-5 -ffunction-sections"),
        made_by(f"clang++ -O2 -fPIC {split} {CODE}; gcc -shared {SMALL} out.o -o out; "
                + holding("out.dwo")),
        made_by(f"g++ -O2 -fPIC -gdwarf-4 -gsplit-dwarf -c {CODE} -o out.o; dwp -o all out.dwo; "
                f"gcc -shared {SMALL} out.o -o out; " + holding("all"))]


def perf_map():
    return [b"1000 100 first\n0x1100 0x80 a name with spaces\r\n00001040 400 later\n1800 48 cut",
            b"".join(b"%x %x f%d\n" % (0x1000 + i * 97 % 4096, 1 + i * 31 % 300, i)
                     for i in range(100))]


def jitdump():
    def record(kind, time_ns, body):
        return struct.pack("IIQ", kind, 16 + len(body), time_ns) + body

    def load(address, time_ns, name):
        return record(0, time_ns, struct.pack("8x4Q", address, address, 0x100, 1) + name + b"\0")

    lines = record(2, 1, struct.pack("QQ", 0x1000, 2) + struct.pack("QII", 0x1040, 7, 0)
                   + b"a.js\0" + struct.pack("QII", 0x1080, 9, 0) + b"\xff\0")
    cie = struct.pack("II", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
    fde = struct.pack("IIiI", 20, 28, -0x120, 0x100) + b"\0\x41\x0e\x10\x86\2\0\0"
    rules = record(4, 1, struct.pack("3Q", 52, 4, 52) + cie + fde + b"\1\x1b\3\x3b")
    move = record(1, 4, struct.pack("8x5Q", 0x1800, 0x1000, 0x1800, 0x100, 1))
    return [struct.pack("6I2Q", 0x4a695444, 1, 40, 62, padding, 1, 0, 0) + lines + rules
            + load(0x1000, 1, b"first") + load(0x1080, 2, b"second") + move + record(3, 5, b"")
            for padding in (0, 0xdeadbeef)]


def pool_sites():
    """Takes a block from a pool in %rdx and from one in %r12, and branches."""
    return [bytes.fromhex(code) + b"\x90" * 8 for code in
            ["488b4208 830201 488b08 48894a08 4885c9 7400",
             "498b5c2408 41ff0424 488b13 4989542408 4885d2 7500"]]


def script_lines():
    def whole(position, index, table):
        return struct.pack("IIB", 10, position, len(index)) + index + table

    ruby_index = b"\1" * 48 + struct.pack("QQ", 2, 1) + b"\x11" * 64
    return [whole(20, b"", whole.__code__.co_linetable),
            whole(4, b"", b"\2\1\4\x80\6\xff\x08\3"),
            whole(150, ruby_index, b"".join(struct.pack("I8x", 1 + i) for i in range(40)))]


def hotspot():
    """Both layouts, interrupted in the body of the compiled method, with nothing damaged."""
    return [struct.pack("<BHBBB", is_new, 0x930, 8, 0, 0) for is_new in (0, 1)]


def python_tasks():
    """Only a word that is not in use is changed."""
    return [struct.pack("<HBh", 2047, 1, 0)]


def expr():
    return [text.encode() for text in [
        'pid, str(arg0, 32), *(uint32_t*)(arg1 + 8) >> 2, probe != "a\\x3ab", str(arg1, arg2)',
        "duration > 1.5ms && (errno == ENOENT || !retval) /* why */ && ~rank % 3 <= -0x10u",
        'glob(after(str(arg1)), "/[a-c]?*.x") + *(int*)uaddr("a")',
        "rank * *(double*)arg0 / (unsigned char)(rank - 1 << 63) ^ 9223372036854775807 | 07",
        "usdt:/bin/app:a:b, U:c /comm == 'x'/ { @n[pid, ustack(perf, 5)] = count(); @s += arg0 }",
        'uretprobe:"a b":f { @h[func] = lhist(retval, -10, 100, 5); @m = stats(duration); }',
        "k:f /pid/ { @t[tid] = nsecs } kr:f /@t[tid]/ { @ = hist(nsecs - @t[tid]); delete(@t) }",
        't:a:b { printf("%-5s %08lx%%", comm, arg0); join(arg1) } s:cs:9 { @[ustack(2)]++ }',
        'BEGIN { printf("%d", 1) } u:a:f { @++ } i:s:1 { time(); print(@, 3); clear(@); exit() }',
        "profile:hz:99 { @[kstack, cpu]++ } p:ms:10 { @t = hist(tid) }"]]


def config():
    query = {"by": ["arg0", "comm"], "where": "arg1 > 0", "hist": "arg2", "stack": True}
    endpoint = {"url": "http://127.0.0.1:4318", "headers": {"a": "b"}, "token_file": "token",
                "timeout": "5s", "interval": "10s", "queue_size": "1M"}
    return [(TOP / "deploy" / "postgresql.json").read_bytes(),
            *(json.dumps(each).encode() for each in [
                {"listen": "[::1]:1", "token_file": "token", "history": "1m", "labels": {"a": "b"},
                 "profile": {"frequency": 9, "by": "tid", "select": {"cgroup": "/a", "name": "b"}}},
                {"otlp": {**endpoint, "signals": ["logs"]}, "pyroscope": endpoint},
                {"profile": False, "jobs": [
                    {"name": "a", "type": "usdt", "probes": "a:b", "select": {"name": "a*"},
                     "unit": "ms", "buckets": [1, "20ms"], "max_series": 9, **query},
                    {"name": "b", "type": "func", "functions": ["a:b.*"], "exclude": "a:c",
                     "regex": True, "returns": "sites", "select": {"exe": "a"}}]}])]


@functools.cache
def reports(extension):
    """A profile, a histogram and the stored recordings, as tracer writes them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        waker = {**made_up.sample("main;flush;unlock", 1), "kind": "traced", "pid": 2, "comm": "a"}
        profile = made_up.save(folder / "profile.json", [
            {**made_up.sample("main@3;work@9", 5), "waker": waker, "holder": waker},
            made_up.sample("main@4;rest", 2, at=3, pid=2)])
        calls = made_up.save(folder / "calls.json", [
            {"name": "f", "keys": {"a": -1, "b": "x", "c": 0.5, "d": None},
             **made_up.values({-40: 1, 7: 2, 2**63: 1})}], command="func", hist="arg0")
        return [made_by(f"{TRACER} report {path} -o o{extension} > log 2>&1; mv o{extension} out")
                for path in [profile, calls, *sorted(STORED.glob("*.tracer"))]]


def recording():
    def body_of(file):
        body, frame = ctypes.create_string_buffer(1 << 20), file[12:]
        size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(body, len(body), frame, len(frame))
        return body.raw[:size]

    files = [*reports(".tracer"), (STORED / "v1-profile.tracer").read_bytes()]
    return [files[0], *map(body_of, files)]


def folded():
    text = "app;main;work_[k] 5\r\n[incomplete];a b;c 1.5\napp;{main} 7\n"
    return [reports(".folded")[0], text.encode(), text.encode("utf-16"),
            gzip.compress(text.encode(), mtime=0)]


def perf_script():
    return [b"a b 4/5 [001] 1.5: 70 cpu-clock:\n\tff f+0x1 (inlined)\n  a.c:3\n"
            b"\tff g(int) (/a (deleted))\n\nc 6 2.5: 1 faults:  1f [unknown] (/b)\n"]


def syscall_notes():
    """The first calls of each table, whose arguments all point at each kind of note."""
    data = struct.pack("<2Q", 64, 5) * 4 + b"a\0b\0" * 4
    notes = b"".join(struct.pack("<QIHH", 64, len(data), kind, 0) + data for kind in range(4))
    return [struct.pack("<H6Qq", call, *[64] * 6, 2) + notes
            for call in [*range(0, 300, 4), 0x4003]]


def instructions():
    return [library("g++", flags, "objcopy -O binary -j .text out") for flags in ("", "-O0")]


def procfs():
    return [b"3: -> FLOCK  ADVISORY  WRITE 1234 08:01:5678 0 EOF",
            b"1000-2000 r-xp 00001000 08:01 42  /a b (deleted)\n3000-4000 rw-s 0 00:00 0\n"]


def harmless_damage():
    """Nothing is added to one word, and then to many."""
    return [b"".join(struct.pack("<IBi", 7919 * index, 1, 0) for index in range(count))
            for count in (1, 400)]


# The processes whose memory the targets in live.c read.
PROCESSES = {
    "goroutines": lambda: Target(build("parked.go"), "scenes"),
    "greenlets": lambda: Target(*script("python-3.11", "parked_greenlets"), skips_lines=True),
}

SEEDS = {
    **dict.fromkeys(PROCESSES, harmless_damage),
    **{make.__name__: make for make in
       [unwind, usdt, symbols, go, dwarf, perf_map, jitdump, script_lines, pool_sites,
        hotspot, expr, config, recording, folded, perf_script, v8_heap, v8_positions,
        v8_translations, python_tasks, syscall_notes, instructions, procfs]},
    "json": lambda: reports(".json"),
    "pprof": lambda: [gzip.decompress(file) for file in reports(".pb.gz")],
}
