"""Talking to the programs that leak, such as targets/leaks.c, and reading reports about them."""

import json
import time

from harness import TIMEOUT
from harness.process import read_line
from harness.tracer import Report, names


def ask(target, requests=0):
    """Has it serve so many requests more, and returns the numbers that it answers with."""
    target.send(requests)
    return [int(word) for word in read_line(target.process.stdout).split()]


def await_reading(tracer, is_wanted):
    """The first interval that passes. Readings replace each other, so none is a sum."""
    deadline = time.monotonic() + TIMEOUT
    while not is_wanted(reading := Report(json.loads(tracer.process.stdout.readline()))):
        assert time.monotonic() < deadline, [(names(row), row.get("memory"))
                                             for row in reading.rows]
    return reading


def amounts(report, function):
    """The blocks and bytes of the stacks that hold a function."""
    rows = [row for row in report.rows if function in names(row)]
    return (sum(row["count"] for row in rows),
            sum(row.get("value", {}).get("sum", 0) for row in rows))


def fact(row, name):
    return row.get("memory", {}).get(name, 0)


def growing(report):
    """The rows that are accused of leaking."""
    return [row for row in report.rows if fact(row, "growing_bytes")]
