"""Complete is not yet correct: at random stops, every frame must be the one that gdb finds.

A stop is a context switch, so `--event context-switches` sees the very stack that gdb then reads.
"""

import bisect
import functools
import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import TIMEOUT, workloads
from harness.process import wait_until

STOPS = 80


@functools.cache
def layout(path):
    """Segments, unwind entries and symbols, as readelf sees them."""
    text = subprocess.run(["readelf", "-W", "-l", "-s", "-n", "-wN", "-wf", path],
                          capture_output=True, text=True).stdout
    segments = [[int(field, 16) for field in match] for match in
                re.findall(r"LOAD +0x(\w+) 0x(\w+) 0x\w+ 0x(\w+) 0x\w+ R E", text)]
    starts = sorted(int(start, 16) for start in re.findall(r"FDE cie=\w+ pc=(\w+)\.\.", text))
    # libc's other symbols are in its debug file.
    for build_id in re.findall(r"Build ID: (\w\w)(\w+)", text):
        debug = "/usr/lib/debug/.build-id/{}/{}.debug".format(*build_id)
        text += subprocess.run(["readelf", "-W", "-s", debug], capture_output=True,
                               text=True).stdout
    symbols = {}
    for value, size, name in re.findall(r"\d+: (\w+) +(\w+) I?FUNC +\w+ +\w+ +\d+ ([^@\s]+)", text):
        start = int(value, 16)
        symbols.setdefault(name, []).append(range(start, start + int(size, 0)))
    return segments, starts, symbols


def is_same_frame(frame, address, maps):
    start, offset, path = next((low, offset, path) for low, high, offset, path in maps
                               if low <= address < high)
    if frame["module"] != path or path == "[vdso]":
        return frame["module"] == path
    segments, starts, symbols = layout(path)
    offset += address - start
    vaddr = next(offset - at + base for at, base, size in segments if at <= offset < at + size)
    name = frame.get("symbol", frame["function"])
    if name is None:
        return frame["address"] == starts[bisect.bisect(starts, vaddr) - 1]
    if name.endswith("@plt"):
        return not any(vaddr in span for spans in symbols.values() for span in spans)
    return any(vaddr in span for span in symbols[name])


def ticks_of(pid):
    """Those of the main thread, which is the one that gets the signals."""
    return int(Path(f"/proc/{pid}/task/{pid}/stat").read_text().split()[13])


@pytest.mark.parametrize("name", [pytest.param("python3", marks=pytest.mark.architecture), "xz",
                                  pytest.param("perl", marks=pytest.mark.architecture), "sqlite3",
                                  "rust"])
def test_frames_equal_gdbs(name, start, trace, tmp_path):
    target = start(*workloads.command(name, 30, tmp_path), ready=None)
    wait_until(lambda: ticks_of(target.pid) > 5, "the program to get going")
    tracer = trace("-p", target.pid, "--event", "context-switches", "--each")
    with open(tmp_path / "log", "w") as log:
        gdb = start("gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent",
                    "-iex", "set auto-load off", "-iex", "set debuginfod enabled off",
                    "-p", target.pid, "-x", Path(__file__).with_name("gdb_stops.py"), ready=None,
                    stdout=log, stderr=log,
                    env={**os.environ, "STOPS": str(STOPS), "RESULT": str(tmp_path / "stops")})
    wait_until(lambda: "attached" in (tmp_path / "log").read_text(), "gdb")
    chance, deadline = random.Random(1), time.monotonic() + TIMEOUT
    while gdb.process.poll() is None and time.monotonic() < deadline:
        # On a loaded machine, it may not have moved since its last stop.
        ticks = ticks_of(target.pid)
        wait_until(lambda: gdb.process.poll() is not None or ticks_of(target.pid) > ticks, "it")
        time.sleep(chance.uniform(0, 0.01))
        os.kill(target.pid, signal.SIGUSR1)
    events = tracer.lines()

    truth = json.loads((tmp_path / "stops").read_text())
    maps = [(int(low, 16), int(high, 16), int(offset, 16), path) for low, high, offset, path in
            re.findall(r"(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(.+)", truth["maps"])]
    assert len({tuple(stop["frames"]) for stop in truth["stops"]}) > STOPS / 4
    for stop in truth["stops"]:
        event = [event for event in events
                 if event["tid"] == stop["tid"] and int(event["time_unix_ns"]) < stop["time"]][-1]
        ours = [frame for frame in event["stack"]
                if frame["kind"] == "native" and not frame["inlined"]]
        assert event["complete"] and len(ours) == len(stop["frames"]), (ours, stop)
        for frame, address in zip(ours, stop["frames"]):
            assert is_same_frame(frame, address, maps), (frame, hex(address))
