"""What the kernel holds for a tracer."""

import contextlib
import ctypes
import os
import re
import struct
from pathlib import Path

SYS_BPF, PROG_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD, ENABLE_STATS = 321, 13, 15, 32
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


def machine_code(program_id):
    """What the JIT made of a program; None if it is gone."""
    fd = bpf(PROG_GET_FD_BY_ID, struct.pack("III", int(program_id), 0, 0))
    if fd < 0:
        return None
    code = ctypes.create_string_buffer(1 << 20)
    info = ctypes.create_string_buffer(struct.pack("16xI4xQ", len(code), ctypes.addressof(code)))
    assert bpf(OBJ_GET_INFO_BY_FD, struct.pack("IIQ", fd, 32, ctypes.addressof(info))) == 0
    os.close(fd)
    return code.raw[:struct.unpack_from("16xI", info.raw)[0]]


def private_stack_frames(program_id):
    """How many of its functions start with movabs $..., %r9; add %gs:..., %r9."""
    return len(re.findall(rb"\x49\xb9.{8}\x65\x4c\x03", machine_code(program_id), re.S))


@contextlib.contextmanager
def timing_programs():
    """The kernel times every BPF program for as long as this descriptor is open."""
    fd = bpf(ENABLE_STATS, struct.pack("I", 0))
    assert fd >= 0
    yield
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
