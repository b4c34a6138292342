"""Writing and drawing large reports."""

import os
import subprocess
import time

from bench.measure import MB, bar, table
from harness import TRACER
from harness.browser import chromium
from harness.made_up import save_many_stacks

STACKS = 100_000
KINDS = ["tracer", "pprof", "folded", "html"]
SHAPES = {"branching": True, "random": False}
ROUNDS = 5
# Until the first frame after the page's script has been painted.
AWAIT_PAINT = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def seconds(*command):
    began = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - began


def convert(source, destination):
    destination.unlink(missing_ok=True)
    return seconds(TRACER, "report", source, "-o", destination)


def recording(folder, count, shape):
    path = folder / f"{shape}-{count}.tracer"
    save_many_stacks(folder / "stacks.folded", count, shares_callers=SHAPES[shape])
    convert(folder / "stacks.folded", path)
    return path


def writing(folder):
    """a recording of 100,000 distinct stacks of depth 50 is read, and written in each format"""
    rows, slowest, steepest = [], 0, 0
    for shape in SHAPES:
        sources = [recording(folder, count, shape) for count in (STACKS // 10, STACKS)]
        for kind in KINDS:
            output = folder / f"out.{kind}"
            few, many = [min(convert(source, output) for _ in range(ROUNDS)) for source in sources]
            slowest, steepest = max(slowest, many), max(steepest, many / few)
            rows.append([f"{shape}, {kind}", f"{many:.2f}", f"{many / few:.1f}",
                         f"{os.path.getsize(output) / MB:.1f}"])
        if SHAPES[shape]:
            peer = seconds("go", "tool", "pprof", "-proto", "-output", folder / "peer.pprof",
                           folder / "out.pprof")
            ours = convert(folder / "out.pprof", folder / "ours.pprof")
    table(["stacks, format", "s", "to a tenth of them", "MB"], rows)
    print(f"  pprof to pprof takes {ours:.2f} s, {ours / peer:.2f} of go tool pprof's {peer:.2f} s")
    bar(slowest < 2, f"each is written in under 2 s: {slowest:.2f}")
    bar(steepest <= 12, f"ten times the stacks cost at most twelve times the time: {steepest:.1f}")


def drawing(folder):
    """the page of those stacks, in headless Chromium without a GPU"""
    rows = []
    with chromium() as browser:
        for shape in SHAPES:
            page = folder / f"{shape}.html"
            convert(recording(folder, STACKS, shape), page)
            loads = []
            for _ in range(ROUNDS):
                browser.get("about:blank")
                browser.get(page.as_uri())
                loads.append(browser.execute_async_script(AWAIT_PAINT))
            steps = [browser.execute_script(
                f"const began = performance.now(); {step}; return performance.now() - began")
                for step in ["flame.zoomTo(flame.levels[2][0].node)", "go({search: 'step_12'})",
                             "go({zoom: null, callers: 1})"]]
            rows.append([shape, os.path.getsize(page) / MB, sorted(loads)[ROUNDS // 2], *steps])
    table(["stacks", "MB", "drawn ms", "zoom ms", "search ms", "callers ms"],
          [[shape, f"{size:.1f}", *(f"{ms:.0f}" for ms in times)] for shape, size, *times in rows])
    size, drawn = (max(row[column] for row in rows) for column in (1, 2))
    bar(size < 10, f"the page is under 10 MB: {size:.1f}")
    bar(drawn < 1000, f"it is drawn in under 1 s: {drawn / 1000:.2f}")


def cost(*command):
    """The peak memory in bytes, and the CPU seconds."""
    measured = subprocess.run(["/usr/bin/time", "-f", "%M %U %S", *command], check=True, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    kib, user, system = map(float, measured.stderr.splitlines()[-1].split())
    return kib * 1024, user + system


def reading(folder):
    """a report of those stacks is read from each format, and written as a recording"""
    source = recording(folder, STACKS, "branching")
    rows, peaks = [], {}
    for kind in ["tracer", "json", "pprof", "folded"]:
        path = folder / f"in.{kind}"
        convert(source, path)
        peaks[kind], cpu = cost(TRACER, "report", path, "-o", folder / "out.tracer")
        rows.append([kind, f"{os.path.getsize(path) / MB:.1f}", f"{peaks[kind] / MB:.0f}",
                     f"{cpu:.2f}"])
        path.unlink()
    table(["format", "file MB", "peak MB", "CPU s"], rows)
    ratio = peaks["json"] / peaks["tracer"]
    bar(ratio <= 2, f"JSON takes at most twice the memory of a recording: {ratio:.2f}")


BENCHMARKS = [writing, reading, drawing]
