"""Installs now what the tests would otherwise take from conda-forge one by one, as they need it."""

import shutil

from harness import conda, interpreters, runtimes

if shutil.which("micromamba"):
    runtimes.julia()
    conda.program("opentelemetry-proto", "python")
    for version in interpreters.PYTHONS + interpreters.RUBIES:
        interpreters.interpreter(version)
