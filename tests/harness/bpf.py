"""What the kernel holds for a tracer."""

import contextlib
import ctypes
import os
import re
import struct
from pathlib import Path

from harness import IS_ARM

SYS_BPF = 280 if IS_ARM else 321
PROG_GET_FD_BY_ID, MAP_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD, ENABLE_STATS = 13, 14, 15, 32
GET_FD_BY_ID = {"prog": PROG_GET_FD_BY_ID, "map": MAP_GET_FD_BY_ID, "link": 30}
PROG_LOAD, RAW_TRACEPOINT_OPEN, TYPE_RAW_TRACEPOINT = 5, 17, 17


def bpf(command, attributes):
    buffer = ctypes.create_string_buffer(attributes)
    return ctypes.CDLL(None).syscall(SYS_BPF, command, buffer, len(attributes))


def objects_of(pid, kind):
    """The fdinfo of each distinct "map", "prog" or "link" that a process holds."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").glob("*"):
        with contextlib.suppress(OSError):
            info = dict(re.findall(r"(\w+):\s+(\S+)", path.read_text()))
            if f"{kind}_type" in info:
                found[info[f"{kind}_id"]] = info
    return list(found.values())


def all_objects_of(pid):
    """Pairs of a kind and an id."""
    return [(kind, int(info[f"{kind}_id"]))
            for kind in GET_FD_BY_ID for info in objects_of(pid, kind)]


def exists(kind, number):
    fd = bpf(GET_FD_BY_ID[kind], struct.pack("III", number, 0, 0))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def info_of(opener, number, wanted):
    """What the kernel fills in of a bpf_prog_info or bpf_map_info; None if the object is gone."""
    fd = bpf(opener, struct.pack("III", int(number), 0, 0))
    if fd < 0:
        return None
    info = ctypes.create_string_buffer(wanted, len(wanted))
    assert bpf(OBJ_GET_INFO_BY_FD, struct.pack("IIQ", fd, len(info), ctypes.addressof(info))) == 0
    os.close(fd)
    return info.raw


def machine_code(program_id):
    """What the JIT made of a program; None if it is gone."""
    code = ctypes.create_string_buffer(1 << 20)
    info = info_of(PROG_GET_FD_BY_ID, program_id,
                   struct.pack("16xI4xQ", len(code), ctypes.addressof(code)))
    return info and code.raw[:struct.unpack_from("16xI", info)[0]]


def private_stack_frames(program_id):
    """How many of its functions start with movabs $..., %r9; add %gs:..., %r9."""
    return len(re.findall(rb"\x49\xb9.{8}\x65\x4c\x03", machine_code(program_id), re.S))


@contextlib.contextmanager
def timing_programs():
    """The kernel times every BPF program for as long as this descriptor is open."""
    fd = bpf(ENABLE_STATS, struct.pack("I", 0))
    assert fd >= 0
    try:
        yield
    finally:
        os.close(fd)


@contextlib.contextmanager
def empty_programs(*tracepoints):
    """Programs that only return, on raw tracepoints: the least that anything there can cost."""
    code = ctypes.create_string_buffer(struct.pack("B7xB7x", 0xb7, 0x95))
    licence = ctypes.create_string_buffer(b"Dual BSD/GPL")
    with contextlib.ExitStack() as stack:
        for tracepoint in tracepoints:
            name = ctypes.create_string_buffer(tracepoint.encode())
            program = bpf(PROG_LOAD, struct.pack("IIQQ", TYPE_RAW_TRACEPOINT, 2,
                                                 ctypes.addressof(code), ctypes.addressof(licence)))
            stack.callback(os.close, program)
            stack.callback(os.close, bpf(RAW_TRACEPOINT_OPEN,
                                         struct.pack("QI", ctypes.addressof(name), program)))
        yield


def source_of(program):
    """A program's object and name. libbpf puts eight letters of the first in a map's name."""
    map_ids = (ctypes.c_uint32 * 64)()
    wanted = struct.pack("52xIQ16x", len(map_ids), ctypes.addressof(map_ids))
    info = info_of(PROG_GET_FD_BY_ID, program["prog_id"], wanted)
    maps = [info_of(MAP_GET_FD_BY_ID, map_id, bytes(40))[24:] for map_id in map_ids if map_id]
    source, = {match[1] for name in maps if (match := re.match(rb"([a-z]+)\w*\.rodata", name))}
    return source.decode(), info[64:].rstrip(b"\0").decode()


def programs_that_ran(pid):
    """As OBJECT/NAME. Runs are counted only within timing_programs()."""
    return {"/".join(source_of(program)) for program in objects_of(pid, "prog")
            if int(program["run_cnt"])}
