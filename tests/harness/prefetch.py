"""Installs now what the tests would otherwise take from conda-forge one by one, as they need it."""

import shutil

from harness import conda, interpreters, java, node, php, runtimes, tasks

if shutil.which("micromamba"):
    runtimes.julia()
    tasks.newest_go()
    tasks.newest_gevent()
    for version in java.VERSIONS:
        java.home(version)
    conda.program("opentelemetry-proto", "python")
    for version in interpreters.PYTHONS + interpreters.RUBIES:
        interpreters.interpreter(version)
    for series in php.SERIES:
        php.program(series, "php")
    for version in node.VERSIONS:
        node.program(version)
    node.unknown_program()
