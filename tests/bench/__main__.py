"""Usage: python3 -m bench [WORD...]    runs the benchmarks whose names hold one of the words."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

MODULES = [importlib.import_module(f"bench.{found.name}")
           for found in pkgutil.iter_modules([str(Path(__file__).parent)])
           if found.name != "__main__"]
BENCHMARKS = [each for module in MODULES for each in getattr(module, "BENCHMARKS", [])]


def main(words):
    if os.geteuid() != 0:
        sys.exit("Benchmarks trace, so they need root: sudo make bench")
    for name in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(name, None)
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs")
    for benchmark in BENCHMARKS:
        if not words or any(word in benchmark.__name__ for word in words):
            print(f"\n{benchmark.__name__}: {benchmark.__doc__}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Path(folder))


main(sys.argv[1:])
