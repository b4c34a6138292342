"""Usage: deep.py DEPTH. Works at the end of a chain of distinct functions, f0 to fDEPTH-1.

For each line of input, it spins for that many seconds of CPU time, and prints that time and how
much of it was taken from it: the sum of the gaps between readings of its own CPU clock."""

import sys
import time

GAP_NS = 5000


def spin(seconds):
    clock, taken = time.thread_time_ns, 0
    began = last = clock()
    end = began + int(seconds * 1e9)
    while last < end:
        now = clock()
        if now - last > GAP_NS:
            taken += now - last
        last = now
    print(last - began, taken, flush=True)


def serve():
    print("ready", flush=True)
    while line := sys.stdin.readline().strip():
        spin(float(line))


depth = int(sys.argv[1])
sys.setrecursionlimit(depth + 100)
text = "".join(f"def f{i}(a, b):\n    c = a + b\n    return f{i + 1}(b, a) or c\n"
               for i in range(depth))
scope = {f"f{depth}": lambda a, b: serve()}
exec(compile(text, "/srv/shop/app/services/checkout/chain.py", "exec"), scope)
scope["f0"](1, 2)
