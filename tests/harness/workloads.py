"""Debian's own programs, stripped and without frame pointers, each kept busy for a while."""

from harness import TOP
from harness.build import build

PYTHON = """
import json, re, time, zlib
end = time.process_time() + %f
while time.process_time() < end:
    text = json.dumps([{"id": i, "tags": sorted(str(i * 7919))} for i in range(2000)])
    re.findall(r"[0-9]+", zlib.decompress(zlib.compress(text.encode(), 1)).decode())
    json.loads(text)
"""
PERL = """my $end = %f;
while ((times)[0] < $end) { my %%h = map { $_ => join ",", sort split //, $_ * 7919 } 1 .. 5000;
s/(\\d),/$1;/g for values %%h }"""
SQL = """with recursive c(x) as (select 1 union all select x + 1 from c limit %d)
select count(distinct printf('%%x', x * x %% 9973)), max(x) from c"""
COMPILE = """for i in $(seq %d); do gcc -O1 -D_GNU_SOURCE "$0" -pthread -o "$1/a.out"; done"""


def command(name, seconds, folder):
    """Roughly that much CPU time; folder is for its output."""
    if name == "python3":
        return ["/usr/bin/python3", "-c", PYTHON % seconds]
    if name == "perl":
        return ["/usr/bin/perl", "-e", PERL % seconds]
    if name == "sqlite3":
        return ["sqlite3", ":memory:", SQL % (seconds * 1e6)]
    if name == "xz":
        data = folder / "data"
        with open("/usr/bin/python3", "rb") as source:
            data.write_bytes((source.read() * int(1 + seconds))[:int(seconds * 2.5e6)])
        return ["xz", "-f", str(data)]
    if name == "gcc":
        return ["sh", "-c", COMPILE % (seconds * 6), str(TOP / "tests/targets/plugin_host.c"),
                str(folder)]
    assert name == "rust"
    return [build("words.rs"), str(seconds)]


NAMES = ["python3", "xz", "perl", "sqlite3", "gcc", "rust"]
