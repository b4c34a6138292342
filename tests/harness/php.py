"""Every PHP that the tests run: Debian 12's and 13's, and conda-forge's for the other series.

A variant is a series, optionally with "+opcache", "+jit" (the tracing JIT) or "+function-jit".
"""

import json
import re
from pathlib import Path

from harness import conda, debian
from harness.build import SOURCES
from harness.process import read_line

SCRIPTS = SOURCES / "php"
INSTALLED = "8.2"
SERIES = ["7.4", "8.0", "8.1", "8.2", "8.4", "8.5"]
WITH_JIT = [f"{series}+jit" for series in SERIES[1:]] + ["8.2+function-jit", "8.5+function-jit"]
JIT_MODES = {"opcache": "disable", "jit": "tracing", "function-jit": "function"}


def series_of(variant):
    return variant.partition("+")[0]


def debian_13():
    return debian.unpacked("php-8.4", [f"php8.4-{part}"
                                       for part in ("cli", "common", "fpm", "opcache")])


def conda_prefix(series):
    return conda.program(f"php={series}", "php", folder=f"php-{series}").parent.parent


def program(series, name):
    """The words that start "php", Debian's "php-fpm" or conda-forge's "php-cgi"."""
    path = f"usr/{'sbin' if name == 'php-fpm' else 'bin'}/{name}{series}"
    if series == INSTALLED:
        return [Path("/", path)]
    if series == "8.4":
        return debian.command(debian_13(), path)
    return [conda_prefix(series) / "bin" / name]


def loading(series, setting, name):
    """The line that loads an extension; none if the extension is built in."""
    root = (Path("/usr/lib/php/20220829") if series == INSTALLED else
            debian_13() / "usr/lib/php" if series == "8.4" else conda_prefix(series) / "lib/php")
    return [f"{setting}={path}" for path in root.rglob(f"{name}.so")]


def settings(variant):
    """The lines of its php.ini."""
    series, _, mode = variant.partition("+")
    lines = ["error_reporting=E_ALL & ~E_DEPRECATED", "display_errors=stderr",
             *loading(series, "extension", "ctype")]
    if not mode:
        return [*lines, "opcache.enable=0"]
    return [*lines, *loading(series, "zend_extension", "opcache"), "opcache.enable_cli=1",
            "opcache.file_update_protection=0", f"opcache.jit={JIT_MODES[mode]}",
            f"opcache.jit_buffer_size={0 if mode == 'opcache' else '32M'}"]


def script(variant, name, *arguments):
    """name is a path, or one in tests/targets/php."""
    return [*program(series_of(variant), "php"), "-n",
            *(f"-d{line}" for line in settings(variant)), SCRIPTS / name, *arguments]


def start_busy(start, command, **options):
    """Starts a script that prints its stack and then works on. Returns it and the stack."""
    target = start(*command, ready=None, **options)
    stack = json.loads(read_line(target.process.stdout))
    target.expect("ready")
    return target, stack


def php_frames(row):
    """Without those in brackets, which stand for what the interpreter is doing."""
    return [frame for frame in row.get("stack", [])
            if frame["kind"] == "php" and not (frame["function"] or "").startswith("[")]


def php_names(row):
    return [frame["function"] for frame in php_frames(row)]


def plain_name(name):
    """PHP and tracer spell closures and included files differently, and PHP by version too."""
    name = re.sub(r"[\w\\]*\{closure.*", "{closure}", name or "")
    return re.sub(r"^(\{include:.*|(include|require)(_once)?|\{eval\}|eval)$", "{include}", name)


def plain(stack):
    return [[plain_name(name), file, line] for name, file, line in stack]


def as_told(row):
    """A row's frames, to compare with plain() of the program's own stack."""
    return plain([frame["function"], frame.get("file"), frame.get("line", 0)]
                 for frame in php_frames(row))


def ends_in(row, stack):
    return as_told(row)[-len(stack):] == plain(stack)


def write_deep_program(folder, depth):
    """No two frames share a function, a class or a file, which is the dearest case."""
    for level in range(1, depth - 1):
        body = (f"return Layer{level + 1}::handle{level + 1}() + 1;" if level < depth - 2 else
                'echo json_encode(own_stack()), "\\nready\\n"; for (;;) { work(); }')
        (folder / f"layer{level}.php").write_text(
            f"<?php class Layer{level} {{ static function handle{level}() {{ {body} }} }}")
    (folder / "main.php").write_text(f"""<?php
        require '{SCRIPTS}/backtrace.php';
        for ($level = 1; $level < {depth - 1}; $level++) {{ require __DIR__ . "/layer$level.php"; }}
        function work() {{
            for ($i = 0, $words = []; $i < 20000; $i++) {{ $words["word $i"] = $i * $i % 7; }}
        }}
        Layer1::handle1();""")
    return folder / "main.php"
