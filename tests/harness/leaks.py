"""Talking to the programs that leak, such as targets/leaks.c, and reading reports about them."""

from harness.process import read_line
from harness.tracer import names


def ask(target, requests=0):
    """Has it serve so many requests more, and returns the numbers that it answers with."""
    target.send(requests)
    return [int(word) for word in read_line(target.process.stdout).split()]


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
